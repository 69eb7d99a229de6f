"""Text tables, a block of lines at a time.

A column's type depends on all of its cells, so a first pass collects a few examples of each.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import IO

from astropy.table import Table

from ..columns import mask_of, unique_names
from ..content import as_text, open_unpacked
from ..delimited import first_row_at, split_rows, write_names, write_rows
from ..header import Header, find_header
from ..rows import LONGEST_ROW, Examples, Rows, find_examples, parse_rows, type_examples
from .chunks import Chunk, Map, Source, as_chunk, chunk_bytes


def text_source(path: Path, mapper: Map, *, spaces_delimit: bool) -> Source:
    with open_unpacked(path) as file:
        top = file.read(LONGEST_ROW)
    top = top[: _last_line_end(top) or None]
    header = find_header(as_text(top), spaces_delimit=spaces_delimit)
    nothing = split_rows(header, b"")
    names = unique_names(nothing.names)

    def blocks() -> Iterator[tuple[bytes, int]]:
        return _blocks(path, header, first_row_at(header, top))

    def rows_of(block: tuple[bytes, int]) -> Rows:
        return replace(split_rows(header, block[0]), names=names, before=block[1])

    def survey(block: tuple[bytes, int]) -> tuple[int, Examples]:
        as_text(block[0])
        return find_examples(rows_of(block))

    examples: Examples = {name: set() for name in names}
    rows = 0
    for count, found in mapper(survey, blocks()):
        rows += count
        for name in names:
            examples[name] |= found[name]
    sample = type_examples(nothing, examples)

    def parse(block: tuple[bytes, int]) -> Chunk:
        columns = parse_rows(rows_of(block), examples=examples).columns
        return as_chunk({name: columns[name] for name in sample.colnames})

    masked = {name for name, column in sample.columns.items() if mask_of(column).any()}
    return Source(sample[:0], rows, lambda: mapper(parse, blocks()), lambda: masked)


def _blocks(path: Path, header: Header, start: int) -> Iterator[tuple[bytes, int]]:
    """Give runs of whole rows, each with the number of lines before it."""
    size, rest = chunk_bytes(len(header.names)) // 2, b""
    lines = -1  # the first line break is the header's
    with open_unpacked(path) as file:
        file.seek(start)
        while more := file.read(size):
            block = rest + more
            end = _last_row_end(block, header.delimiter)
            if len(block) - end > LONGEST_ROW:  # the parser says why
                end = len(block)
            rest = block[end:]
            yield block[:end], max(lines, 0)
            lines += block.count(b"\n", 0, end)
    if rest:
        yield rest, max(lines, 0)


def _last_line_end(block: bytes) -> int:
    return (block.rfind(b"\n") + 1) or (block.rfind(b"\r") + 1)


def _last_row_end(block: bytes, delimiter: str) -> int:
    """A quote that starts a cell holds line breaks; any other, as in 12'30", is just a mark."""
    if delimiter == " " or b'"' not in block:
        return _last_line_end(block)
    edge = rf"{re.escape(delimiter)}\r\n"
    starts_cell = rf"(?<![^{edge}])|(?<![^{edge} ] )(?<= )"
    quoted = rf'(?:{starts_cell})"(?:[^"]++|"")*+"'
    mark = rf'(?!{starts_cell})"'
    rows = re.match(rf'(?:(?:[^"\r\n]++|{quoted}|{mark})*+[\r\n])*+'.encode(), block)
    return rows.end() if rows else 0


class TextSink:
    def __init__(self, file: IO[bytes], delimiter: str) -> None:
        self.file, self.delimiter, self.started = file, delimiter, False

    def encode(self, chunk: Chunk) -> tuple[list[str], BytesIO]:
        text = BytesIO()
        return write_rows(chunk, text, self.delimiter), text

    def write(self, encoded: tuple[list[str], BytesIO]) -> None:
        if not self.started:
            write_names(encoded[0], self.file, self.delimiter)
        self.started = True
        self.file.write(encoded[1].getbuffer())

    def finish(self, header: Table) -> None:
        """Text keeps no meta."""
