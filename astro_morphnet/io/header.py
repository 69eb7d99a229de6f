"""Find the delimiter and the column names at the top of a text table."""

import csv
import operator
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from astropy.units import UnrecognizedUnit

from ..tables import BLANKS
from .columns import parse_unit

__all__ = ["Header", "find_header"]

_SAMPLE_LINES = 60
_DELIMITERS = "\t|;,"  # ties go to the earlier: commas also occur inside cells
_LINE = re.compile(r"[^\r\n]+")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_FITS_TYPE = re.compile(r"\d*[LBIJKAED]")


@dataclass(frozen=True)
class Header:
    """The column names, the delimiter, and the size in UTF-8 bytes of the text above the rows."""

    names: list[str]
    delimiter: str
    size: int
    #: From a line below the names, with "" for a column that has none.
    units: Sequence[str] = ()


def find_header(text: str, *, spaces_delimit: bool) -> Header:
    """Find the header, passing over comments and titles."""
    comments, lines = _top_lines(text)
    sample = [line.group() for line in lines or comments[-1:]]
    if not sample:
        raise ValueError("it is empty")
    delimiter, width = _choose_delimiter(sample, spaces_delimit)
    rows = [_split(line.group(), delimiter) for line in lines]
    full = next((i for i, row in enumerate(rows) if _fills(row, width)), 0)
    # Lines that stand above a commented header are titles.
    for first in 0, full:
        end = lines[first].start() if lines else len(text)
        above = [comment.group() for comment in comments if comment.start() < end]
        commented, units = _commented_names(above, delimiter, width)
        if commented or any(map(_count_numbers, rows[:full])):
            break
    if not rows:
        if width == 1 or not commented:
            raise ValueError("it holds only comments")
        return Header(commented, delimiter, len(text.encode()), units)

    # A commented header has data below it; any other comment has the names below it.
    if commented and (_count_numbers(rows[full]) or _is_all_text(commented, rows)):
        return Header(commented, delimiter, len(text[:end].encode()), units)
    if full and not _starts_numbers(rows[full:]):
        # A line too wide for a title is the header of rows that do not match it.
        full = next((i for i in range(full) if _count_filled(rows[i]) > max(width / 2, 1)), full)
    if _looks_like_data(rows[full]):
        raise ValueError(
            f"no line of {width} column names comes before the values "
            f"{lines[full].group()[:80]!r}. Add or mend the header"
        )
    last, units = full, []
    if _is_unit_line(rows[last + 1 :], width):
        last, units = last + 1, _as_units(rows[last + 1])
    if width > 1 and any(map(_is_rule, rows[last + 1 : last + 2])):
        last += 1
    return Header(rows[full], delimiter, len(text[: lines[last].end()].encode()), units)


def _top_lines(text: str) -> tuple[list[re.Match[str]], list[re.Match[str]]]:
    """Give the first comments, and the first lines that are neither comments nor blank."""
    comments: list[re.Match[str]] = []
    lines: list[re.Match[str]] = []
    for line in _LINE.finditer(text):
        if line.group().strip(f' "{_DELIMITERS}'):
            (comments if _is_comment(line.group()) else lines).append(line)
        if len(lines) > _SAMPLE_LINES:
            break
    return comments, lines


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _choose_delimiter(lines: list[str], spaces_delimit: bool) -> tuple[str, int]:
    """Give the delimiter that splits most lines alike, and the number of columns."""
    best, best_width, best_count = ",", 1, 0
    for delimiter in _DELIMITERS + " " * spaces_delimit:
        # Unsplit, a wide table's line would pass the csv module's limit for one cell.
        splits = (delimiter in line or delimiter == " " for line in lines)
        widths = Counter(
            len(_split(line, delimiter)) if can else 1
            for line, can in zip(lines, splits, strict=True)
        )
        count, width = max((count, width) for width, count in widths.items())
        if width > 1 and count > best_count and not (delimiter == " " and best_count > 1):
            best, best_width, best_count = delimiter, width, count
    return best, best_width


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = line.replace("\t", " ").strip()
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _commented_names(
    comments: list[str], delimiter: str, width: int
) -> tuple[list[str], list[str]]:
    """Give the last comment of the right width that is not of types or units, and any units."""
    rows = (_split(comment.lstrip().lstrip("#"), delimiter) for comment in comments)
    candidates, units = [row for row in rows if len(row) == width], list[str]()
    while len(candidates) > 1:
        is_type = [bool(_FITS_TYPE.fullmatch(cell)) for cell in candidates[-1]]
        if not all(map(operator.or_, is_type, map(_is_unit, candidates[-1]))):
            break
        cells = candidates.pop()
        units = units if any(is_type) else _as_units(cells)
    return candidates[-1] if candidates else [], units


def _as_units(row: list[str]) -> list[str]:
    bare = (re.sub(r"^[\[(](.*)[\])]$", r"\1", cell).strip("-") for cell in row)
    return ["" if unit.lower() in BLANKS else unit for unit in bare]


def _is_unit(cell: str) -> bool:
    return not isinstance(parse_unit(*_as_units([cell])), UnrecognizedUnit)


def _is_unit_line(rows: list[list[str]], width: int) -> bool:
    """Whether the first row has no numbers, and mostly units above the numbers of the others."""
    if len(rows) < 2 or len(rows[0]) != width or _count_numbers(rows[0]):
        return False
    numeric = {i for row in rows[1:] for i, cell in enumerate(row) if _NUMBER.fullmatch(cell)}
    cells = [cell for i, cell in enumerate(_as_units(rows[0])) if cell and i in numeric]
    return bool(cells) and 2 * sum(map(_is_unit, cells)) >= len(cells)


def _is_rule(row: list[str]) -> bool:
    return not "".join(row).strip("-=")


def _fills(row: list[str], width: int) -> bool:
    """Tell a row from a title, which a spreadsheet may have padded to the full width."""
    is_padded_title = width > 1 and not any(row[1:])
    return len(row) == width and not is_padded_title and _count_filled(row) >= min(width - 1, 3)


def _is_all_text(names: list[str], rows: list[list[str]]) -> bool:
    is_prose = len(names) == 1 or any(" " in name for name in names)
    return len(rows) > 1 and not is_prose and not any(map(_count_numbers, rows))


def _starts_numbers(rows: list[list[str]]) -> bool:
    return not _count_numbers(rows[0]) and any(map(_count_numbers, rows[1:2]))


def _looks_like_data(row: list[str]) -> bool:
    has_fraction = any("." in cell and _NUMBER.fullmatch(cell) for cell in row)
    return has_fraction or 2 * _count_numbers(row) >= _count_filled(row)


def _count_numbers(row: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in row)


def _count_filled(row: list[str]) -> int:
    return sum(map(bool, row))
