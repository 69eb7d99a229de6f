"""Pick one of the tables that a file holds."""

import warnings
from collections.abc import Sequence

from ..errors import MorphnetWarning

__all__ = ["Choice", "choose_table"]

Choice = int | str | None


def choose_table(names: Sequence[str], choice: Choice) -> int:
    """Give the index of the chosen table. A name may omit its folder part and its ``.dat``."""
    if not names:
        raise ValueError("it holds no table")
    listing = ", ".join(f"{index} ({name or 'unnamed'})" for index, name in enumerate(names))
    if choice is None:
        if len(names) > 1:
            warnings.warn(
                f"The file holds {len(names)} tables: {listing}. Reading the first; "
                "pick another with read(path, table=...).",
                MorphnetWarning,
                stacklevel=2,
            )
        return 0
    for index, name in enumerate(names):
        short = name.rpartition("/")[2].partition(".dat")[0]
        if str(choice).lower() in (str(index), name.lower(), short.lower()):
            return index
    raise ValueError(f"it has no table {choice!r}. Choose from {listing}")
