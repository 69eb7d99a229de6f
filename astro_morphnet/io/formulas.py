"""Keep text from running as a formula when a spreadsheet opens a CSV file.

A leading apostrophe marks such a cell as text. Text that already looks marked gets one more,
so removing one always restores the original.
"""

import re

import numpy as np

from ..arrays import Array

__all__ = ["protect", "unprotect"]

_SIGNED_VALUE = r"""(?: [+-]+ | [+-]inf | [+-][\d.][\d\ .:hdms°'"]* (?:[eE][+-]?\d+)? ) \Z"""
_FORMULA = re.compile(rf"'* \s* (?!{_SIGNED_VALUE}) [=+\-@]", re.VERBOSE)


def protect(text: Array) -> Array:
    """Put an apostrophe before formulas, but not before signed numbers and angles."""
    formula = _is_formula(text)
    return np.strings.add(np.where(formula, "'", ""), text) if formula.any() else text


def unprotect(text: Array) -> Array:
    """Undo `protect`."""
    marked = np.flatnonzero(np.strings.startswith(text, "'"))
    marked = marked[_is_formula(text[marked])]
    restored = text.copy()
    restored[marked] = [cell[1:] for cell in text[marked]]
    return restored


def _is_formula(text: Array) -> Array:
    formula = np.isin(text.astype("U1"), list("'=+-@ \t\r\n"))
    formula[formula] = [bool(_FORMULA.match(cell)) for cell in text[formula].tolist()]
    return formula
