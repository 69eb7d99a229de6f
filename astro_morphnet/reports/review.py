"""The page on which galaxies are typed by eye."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import NamedTuple

from ..errors import OptionError
from ..schemes import STAGE_NAMES

#: E and S0 lie between their neighbours, and a digit is T itself.
STAGE_KEYS = "werasd0123456789i"
#: The page's controls have h, v and z, and x is for no label.
CLASS_KEYS = "1234567890qwertyuiopasdfgjklcbnm"


class Galaxy(NamedTuple):
    """What the page shows of a row, and the ``cells`` that identify it in the saved file."""

    name: str
    picture: str
    type: str
    flags: Sequence[str]
    cells: Sequence[str]


def choices(classes: Sequence[str]) -> list[dict[str, str]]:
    """Give each class its key."""
    if len(classes) > len(CLASS_KEYS):
        raise OptionError(f"The page has keys for {len(CLASS_KEYS)} classes. Group yours.")
    keys = STAGE_KEYS if tuple(classes) == STAGE_NAMES else CLASS_KEYS
    pairs = zip(keys, classes, strict=False)
    found = [{"key": key, "text": name, "cells": _line([name])} for key, name in pairs]
    return [*found, {"key": "x", "text": "Cannot say", "cells": ""}]


def review_page(
    galaxies: Iterable[Galaxy],
    offered: list[dict[str, str]],
    header: Sequence[str],
    **settings: str | bool,
) -> str:
    """Give the page. ``settings`` are ``blind``, the ``file`` to save, and a ``note``."""
    rows = [galaxy._asdict() | {"cells": _line(galaxy.cells)} for galaxy in galaxies]
    # A browser may give all local files one store, and progress fits only these rows and choices.
    content = json.dumps([[(row["cells"], row["picture"]) for row in rows], offered])
    key = f"morphnet-review-{hashlib.sha256(content.encode()).hexdigest()}"
    data = {"rows": rows, "choices": offered, "header": _line(header), "key": key, **settings}
    template = resources.files(__package__).joinpath("review.html").read_text("utf-8")
    return template.replace("$DATA", json.dumps(data).replace("<", r"\u003c"))


def _line(cells: Sequence[str]) -> str:
    """Spell cells as `write` does, so that no spreadsheet runs them and `read` restores them."""
    from ..io.arrow import strings  # imports Arrow
    from ..io.cells import protect
    from ..io.text_header import quoted

    safe = protect(strings(list(cells))).to_pylist()
    return ",".join(cell if cell.replace("_", "").isalnum() else quoted(cell) for cell in safe)
