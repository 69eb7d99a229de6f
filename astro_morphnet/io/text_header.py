"""Finding the delimiter, names and units at the top of a text table.

astropy and Arrow must be told where a header is, and would take a title for it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from astropy.units import UnrecognizedUnit

from ..tables import BLANKS
from .columns import parse_unit
from .limits import check_columns

#: A quoted cell, in which a quote is doubled.
QUOTED = r'"(?:[^"]++|"")*+"'
#: A spreadsheet may have saved a comment in quotes. Its own #N/A and the like are cells.
COMMENT = (
    r"[ \t]*+(?!\"?#(?:N/A|DIV/0!|NUM!|VALUE!|REF!))"
    r'(?:#[^\r\n]*|(?="#)(?:"(?:[^"\r\n]++|"")*+"[,;|\t ]*+)++(?![^\r\n]))'
)
DELIMITERS = "\t|;,"  # ties go to the earlier: commas also occur inside cells
_LINE = re.compile(rf"{COMMENT}|(?:(?<![^{DELIMITERS}\r\n]){QUOTED}|[^\r\n])++")
_NUMBER = re.compile(r"[+-]?(\d++[.,]?\d*+|[.,]\d++)([eE][+-]?\d+)?")
_FITS_TYPE = re.compile(r"\d*[LBIJKAED]")
_SAMPLE_LINES, _SAMPLE_BYTES = 60, 2**18


@dataclass(frozen=True)
class Header:
    """How to read the rows of a text table, which start after ``size`` bytes."""

    names: list[str]
    delimiter: str
    size: int = 0
    units: Sequence[str] = ()
    comments: list[str] = field(default_factory=list)
    #: Whether a row that starts with # is a comment. If all of them do, it is part of a name.
    has_comments: bool = True


def find_header(text: str, delimiters: str) -> Header:
    """Find the header, passing over comments and titles."""
    comments, lines = _top_lines(text)
    sample = [line[0] for line in lines] or [_remark(line[0]) for line in comments[-1:]]
    if not sample:
        raise ValueError("it is empty")
    delimiter, width = _choose_delimiter(sample, delimiters)
    check_columns(width)
    rows = [split_cells(line[0], delimiter) for line in lines]
    starts = [line.start() for line in lines] + [len(text)]
    first_full = next((i for i, row in enumerate(rows) if _fills(row, width)), 0)

    def commented_rows(start: int, end: int) -> list[list[str]]:
        remarks = (_remark(line[0]) for line in comments if start <= line.start() < end)
        return [row for remark in remarks if len(row := split_cells(remark, delimiter)) == width]

    def header(names: list[str], end: int, units: list[str], has_comments: bool = True) -> Header:
        above = [_remark(comment[0]).strip() for comment in comments if comment.start() < end]
        return Header(names, delimiter, len(text[:end].encode()), units, above, has_comments)

    # The names may be in a comment, at the top or below some titles, with data straight after.
    has_titles = not commented_rows(0, starts[0]) and not any(
        map(_count_numbers, rows[:first_full])
    )
    end = starts[first_full if has_titles else 0]
    names, units = _names_and_units(commented_rows(0, end))
    if not rows and (width == 1 or not names):
        raise ValueError("it holds only comments")
    if names and (not rows or _count_numbers(rows[first_full]) or _is_all_text(names, rows)):
        return header(names, end, units)

    # Or else they are a row, below which may come units, commented or not, and a rule.
    last = _row_of_names(rows, first_full, width)
    names, below = rows[last], commented_rows(starts[last], starts[last + 1])
    if _looks_like_data(names):
        raise ValueError(
            f"no line of {width} column names comes before the values {lines[last][0][:80]!r}. "
            "Add or mend the header"
        )
    if last == len(rows) - 1 and below and all(map(_count_numbers, below)):
        return header(names, lines[last].end(), [], has_comments=False)
    units = []
    if is_unit_line(rows[last + 1 :], width):
        last, units = last + 1, as_units(rows[last + 1])
    elif below and is_unit_line([below[0], *rows[last + 1 :]], width):
        units = as_units(below[0])
    if width > 1 and last + 1 < len(rows) and not "".join(rows[last + 1]).strip("-=:"):
        last += 1
    return header(names, lines[last].end(), units)


def _row_of_names(rows: list[list[str]], first_full: int, width: int) -> int:
    """The names are in the first row of the full width, but for two cases."""
    index = first_full
    if _count_numbers(rows[index]) or not any(map(_count_numbers, rows[index + 1 : index + 2])):
        # A line too wide for a title is the header of rows that do not match it.
        index = next((i for i in range(index) if _count_filled(rows[i]) > max(width / 2, 1)), index)
    names_groups = not all(rows[index]) and _is_lower_header(rows[index + 1 :], width)
    return index + names_groups


def _top_lines(text: str) -> tuple[list[re.Match[str]], list[re.Match[str]]]:
    """Give the first comments, and the first lines that are neither comments nor blank."""
    comments: list[re.Match[str]] = []
    lines: list[re.Match[str]] = []
    for line in _LINE.finditer(text):
        if line[0].strip(f' "{DELIMITERS}'):
            (comments if re.fullmatch(COMMENT, line[0]) else lines).append(line)
        if len(lines) > _SAMPLE_LINES or (len(lines) > 5 and line.end() > _SAMPLE_BYTES):
            break
    return comments, lines


def _remark(comment: str) -> str:
    """Give a comment without its #, and without quotes that were put around the whole of it."""
    whole = re.fullmatch(rf"\s*({QUOTED})[\s{DELIMITERS}]*", comment)
    return re.sub(r'^\s*("?)#+', r"\1", unquoted(whole[1]) if whole else comment)


def _choose_delimiter(lines: list[str], delimiters: str) -> tuple[str, int]:
    """Give the delimiter that splits most lines alike, and the number of columns."""
    best, best_width, best_count = delimiters[0] if len(delimiters) == 1 else ",", 1, 0
    bare = [re.sub(rf"(?<![^\s{DELIMITERS}]){QUOTED}", "x", line) for line in lines]
    for delimiter in delimiters:
        widths = Counter(len(line.split(None if delimiter == " " else delimiter)) for line in bare)
        count, width = max((count, width) for width, count in widths.items())
        if width > 1 and count > best_count and not (delimiter == " " and best_count > 1):
            best, best_width, best_count = delimiter, width, count
    return best, best_width


def split_cells(line: str, delimiter: str) -> list[str]:
    cell = rf"(?:^|[{delimiter}]) *+({QUOTED}(?= *(?:[{delimiter}]|$))|[^{delimiter}]*)"
    if line.startswith(delimiter) and delimiter != " ":
        line = " " + line
    cells = re.findall(rf"{QUOTED}|\S+" if delimiter == " " else cell, line)
    return [unquoted(cell).strip() for cell in cells]


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def unquoted(cell: str) -> str:
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"') if is_quoted else cell


def _names_and_units(comments: list[list[str]]) -> tuple[list[str], list[str]]:
    """Give the last comment that is not of types or units, and any units."""
    units: list[str] = []
    while len(comments) > 1 and all(_FITS_TYPE.fullmatch(c) or _is_unit(c) for c in comments[-1]):
        cells = comments.pop()
        units = units if any(map(_FITS_TYPE.fullmatch, cells)) else as_units(cells)
    return comments[-1] if comments else [], units


def as_units(row: list[str]) -> list[str]:
    """Give a row's cells without their brackets, and "" for those that mean no unit."""
    bare = (re.sub(r"^[\[(](.*)[\])]$", r"\1", cell).strip("-") for cell in row)
    return ["" if unit.lower() in BLANKS else unit for unit in bare]


def _is_unit(cell: str) -> bool:
    return not isinstance(parse_unit(*as_units([cell])), UnrecognizedUnit)


def is_unit_line(rows: list[list[str]], width: int) -> bool:
    """Whether the first row has no numbers, and mostly units above the numbers of the others."""
    if len(rows) < 2 or len(rows[0]) != width or _count_numbers(rows[0]):
        return False
    numeric = {i for row in rows[1:] for i, cell in enumerate(row) if _NUMBER.fullmatch(cell)}
    cells = [cell for i, cell in enumerate(as_units(rows[0])) if cell and i in numeric]
    return bool(cells) and 2 * sum(map(_is_unit, cells)) >= len(cells)


def _is_lower_header(rows: list[list[str]], width: int) -> bool:
    """Whether the first row, below one that names groups of columns, has the names themselves."""
    if len(rows) < 2 or is_unit_line(rows, width) or not _count_numbers(rows[1]):
        return False
    names = {cell for cell in rows[0] if cell.lower() not in BLANKS}
    return len(names) == width and not _count_numbers(rows[0])


def _fills(row: list[str], width: int) -> bool:
    """Tell a row from a title, which a spreadsheet may have padded to the full width."""
    is_padded_title = width > 1 and not any(row[1:])
    return len(row) == width and not is_padded_title and _count_filled(row) >= min(width - 1, 3)


def _is_all_text(names: list[str], rows: list[list[str]]) -> bool:
    is_prose = len(names) == 1 or any(" " in name for name in names)
    return len(rows) > 1 and not is_prose and not any(map(_count_numbers, rows))


def _looks_like_data(row: list[str]) -> bool:
    has_fraction = any("." in cell and _NUMBER.fullmatch(cell) for cell in row)
    return has_fraction or 2 * _count_numbers(row) >= _count_filled(row)


def _count_numbers(row: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in row)


def _count_filled(row: list[str]) -> int:
    return sum(map(bool, row))
