"""The largest tables that are read. docs/files.md states these limits."""

from collections import Counter
from collections.abc import Iterable

MAX_COLUMNS, MAX_CELL, MAX_REPEATS = 20_000, 100_000, 100
#: Past this many bytes, a file may unpack to only so many times its size.
FREE_BYTES, MAX_RATIO = 2**28, 100


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise ValueError(
            f"it has {count:,} columns, and the limit is {MAX_COLUMNS:,}. Keep those that you "
            "need, or store runs of them as vector columns"
        )


def check_repeats(names: Iterable[str]) -> None:
    """astropy's time to number the columns of one name grows as the square of their count."""
    for name, count in Counter(names).most_common(1):
        if count > MAX_REPEATS:
            raise ValueError(
                f"it has {count:,} columns named {name!r}, and the limit in its format is "
                f"{MAX_REPEATS}. Rename them"
            )


def check_cell(length: int, column: str) -> None:
    if length > MAX_CELL:
        raise ValueError(
            f"a cell in column {column!r} has {length:,} characters, and the limit is "
            f"{MAX_CELL:,}. Shorten it"
        )


def check_unpacked(unpacked: float, packed: int, ratio: int = MAX_RATIO) -> None:
    if unpacked > max(FREE_BYTES, ratio * packed):
        raise ValueError(
            f"it unpacks to over {FREE_BYTES >> 20} MiB and over {ratio} times its size, which is "
            "the limit. If it is a real table, save it without compression"
        )
