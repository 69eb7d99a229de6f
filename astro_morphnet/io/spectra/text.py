"""Spectra as text. The table reader parses the rows; this finds what the columns are."""

import itertools
import re
from contextlib import suppress
from typing import Any

import numpy as np

from ...arrays import Array
from ..text_header import DELIMITERS
from .headers import header_facts, stated_frame
from .names import BRACKETED, as_unit, choose_columns, parse_name
from .pixels import MIN_PIXELS, SpectrumData, as_floats, check_size, from_columns, is_axis

_ROW = re.compile(r'[\s"]*[+-]?\.?\d[\d.,]*([ed][+-]?\d+)?"?\s*([\s,;|]|$)', re.IGNORECASE)
_TITLE = re.compile(rf"[^\W\d][\w./-]*(?:\s*(?:{BRACKETED.pattern}))*")
_LISTED = re.compile(r"(?i)\W*(?:col(?:umn)?\s*)?\(?(\d{1,2})\)?[\s:=.-]+([^\W\d].*)")
_KEYWORD = re.compile(r"""\W*(\w+)\s*[=:]\s*['"]?([^'"]*?)['"]?\s*(?: / .*)?""")
_NOT_F_LAMBDA = re.compile(r"(?i)\b([mun]?Jy|janskys?|f_?nu|AB[ _]?mag\w*)\b|/ ?Hz|Hz\^?-1")


def holds_spectrum(start: str) -> bool:
    """Judge by the start of a file, and say no to anything that may be a catalogue."""
    above, rows = _split(start.splitlines()[:-1])
    if len(rows) < MIN_PIXELS or (width := len(_columns(rows[:2]))) < 2:
        return False
    names = _names(above, width)[0]
    # Any other names above the columns make it a table of something else.
    titled = any(len(_titles(line, width)) == width or line[0] != "#" for line in above[-3:])
    if not names and (titled or width > 4):
        return False
    columns = _columns(rows[: 3 * MIN_PIXELS])
    named = dict(zip(names, columns, strict=False)) or _by_position(columns)
    return is_axis(as_floats(named[choose_columns(tuple(named))["axis"]]))


def read_text(text: str) -> SpectrumData:
    check_size(text.count("\n"))
    above, rows = _split(text.splitlines())
    if not rows or len(columns := _columns(rows)) < 2:
        raise ValueError("it is neither FITS nor columns of wavelength and flux")
    names, remarks = _names(above, len(columns))
    facts = stated_frame("\n".join(remarks)) | header_facts(_keywords(remarks))
    named = dict(zip(names, columns, strict=False))
    if not names:
        titles = [line for line in above[-2:] if any(map(parse_name, _titles(line, len(columns))))]
        if titles and len(_titles(titles[-1], len(columns))) == len(columns):
            raise ValueError(f"its columns are {titles[-1]!r}. Name two wavelength and flux")
        named = _by_position(columns)
    if len(names or named) + (not names and named["wavelength"] is not columns[0]) < len(columns):
        note = "A text spectrum has columns without names, which were not used. If one is an error "
        facts["unused"] = (note + "or a mask, add a line such as '# wavelength flux error mask'.",)
    units = _units(remarks, list(named), len(columns)) if names else {}
    flux = choose_columns(tuple(named))["flux"]
    name: Any = parse_name(flux)
    stated = units.get(flux) or name.unit or name.implied or "flux_unit" in facts
    if not stated and (hint := _NOT_F_LAMBDA.search("\n".join(remarks))):
        raise ValueError(
            f"its header mentions {hint[0]!r}, but gives the flux no unit. Put one in the line of "
            "names, as in '# wavelength flux[mJy]'"
        )
    return from_columns(named, units, **facts)


def _split(lines: list[str]) -> tuple[list[str], list[str]]:
    """Give the lines above the first number, and the rows."""
    lines = [line for line in lines if line.strip(' \t,;"')]
    first = next((i for i, line in enumerate(lines) if _ROW.match(line)), len(lines))
    rows = [line for line in lines[first:] if not line.lstrip().startswith("#")]
    return [line.strip() for line in lines[:first]], rows


def _columns(rows: list[str]) -> list[Any]:
    """Read rows, below a line of names made from the first so that it has their delimiters."""
    from ..delimited import read_delimited  # Arrow is slow to import

    has_decimal_commas = re.search(r"[;\t]|^\s*\d+,\d+ +[-\d]", rows[0])
    cell = r'"[^"]*"|[^\s;|]+' if has_decimal_commas else r'"[^"]*"|[^\s,|]+'
    blank = r"|(?<![^,;|])(?![^,;|])"
    header = re.sub(cell + blank, lambda found: f"c{found.start()}", rows[0])
    text = "\n".join([header, *rows, ""])
    return list(read_delimited(text.encode(), DELIMITERS + " ").itercols())


def _names(above: list[str], width: int) -> tuple[list[str], list[str]]:
    """Give the leading columns' names, from one line or a numbered list, and the other lines."""
    listed = {int(found[1]): found[2] for found in map(_LISTED.fullmatch, above) if found}
    lines = {line: _titles(line, width) for line in above[:-30:-1]}
    lines[""] = [listed.get(n + 1, "") for n in range(width)]
    for line, titles in sorted(lines.items(), key=lambda item: len(item[1]) != width):
        if len(titles) != width:  # only those before the first unknown one are surely in place
            titles = list(itertools.takewhile(parse_name, titles))[:width]
        if choose_columns(tuple(titles)):
            names = [t if t not in titles[:i] else f"{t} {i}" for i, t in enumerate(titles)]
            return names, [other for other in above if other != line]
    return [], above


def _titles(line: str, width: int) -> list[str]:
    """Split a line of names, which may have several words and a unit each."""
    line = line.lstrip("#!%\\ ").strip("|")
    for separator in r"[;\t|]", r",(?![^(\[]*[)\]])", r"\s{2,}(?![\s(\[])":
        if len(titles := re.split(separator, line)) == width:
            return [title.strip(" \"'") for title in titles]
    titles = [found[0] for found in _TITLE.finditer(line[:2000])]
    for at in reversed(range(len(titles) - 1)):
        if len(titles) > width and parse_name(joined := " ".join(titles[at : at + 2])):
            titles[at : at + 2] = [joined]
    return titles


def _units(remarks: list[str], names: list[str], width: int) -> dict[str, str]:
    """Find a line of units: one whose cell for the wavelengths is a unit of theirs."""
    axis = names.index(choose_columns(tuple(names))["axis"])
    for line in remarks[:-4:-1]:
        bracketed = list(map("".join, BRACKETED.findall(line)))
        for cells in bracketed, _titles(line, width), line.lstrip("#").split():
            if len(cells) > axis + 1 and as_unit(cells[axis].strip("[]()")).is_equivalent("m"):
                return {name: cell.strip("[]") for name, cell in zip(names, cells, strict=False)}
    return {}


def _keywords(remarks: list[str]) -> dict[str, Any]:
    """Read remarks such as ``# redshift = 0.03`` as a header."""
    keywords: dict[str, Any] = {}
    for found in filter(None, (_KEYWORD.fullmatch(line[:200]) for line in remarks)):
        key, value = found[1].upper(), found[2]
        keywords[key] = {"T": True, "TRUE": True, "F": False, "FALSE": False}.get(
            value.upper(), value
        )
        with suppress(ValueError):
            keywords[key] = float(value)
    return keywords


def _by_position(columns: list[Any]) -> dict[str, Array]:
    """Take the first two columns, after any that numbers the pixels."""
    first = as_floats(columns[0])
    counts = (np.diff(first) == 1).all() and first[0] % 1 == 0
    if counts and len(columns) > 2 and is_axis(as_floats(columns[1])):
        columns = columns[1:]
    elif counts and first[0] <= 1:
        raise ValueError("its first column numbers the pixels. Add their wavelengths")
    return {"wavelength": columns[0], "flux": columns[1]}
