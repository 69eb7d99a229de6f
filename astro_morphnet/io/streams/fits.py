"""FITS binary tables, a run of records at a time."""

import pickle
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np
from astropy.io import fits
from astropy.table import Table

from ...arrays import Array
from ..choice import Choice, choose_table
from ..columns import encode
from ..content import open_unpacked
from ..fits import write_fits
from ..reading import read_content
from .chunks import Chunk, Source, as_chunk, chunk_rows, masked_in, specimen

_BLOCK = 2880
#: The standard makes NAXIS2 the fifth card.
_ROWS_CARD = slice(4 * 80, 5 * 80)


def fits_source(path: Path, choice: Choice) -> Source | None:
    with open_unpacked(path) as file, fits.open(file) as hdus:
        tables = [hdu for hdu in hdus if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
        hdu = tables[choose_table([hdu.name for hdu in tables], choice)]
        places, header = hdu.fileinfo(), hdu.header
    rows, width = header["NAXIS2"], header["NAXIS1"]
    if isinstance(hdu, fits.TableHDU) or header["PCOUNT"] or not rows:
        return None
    primary = fits.PrimaryHDU().header.tostring().encode()

    def tables_of(step: int) -> Iterator[Table]:
        """Make each run of records a small file of its own."""
        with open_unpacked(path) as file:
            file.seek(places["hdrLoc"])
            cards = file.read(places["datLoc"] - places["hdrLoc"])
            for start in range(0, rows, step):
                count = min(step, rows - start)
                if len(records := file.read(count * width)) < count * width:
                    raise ValueError("it is cut short. Fetch it again")
                parts = primary, _with_rows(cards, count), records, bytes(-len(records) % _BLOCK)
                yield read_content(b"".join(parts), path.name, None)

    def chunks() -> Iterator[Chunk]:
        step = chunk_rows(header["TFIELDS"], width)
        return (as_chunk(table.columns) for table in tables_of(step))

    return Source(next(tables_of(1))[:0], rows, chunks, lambda: masked_in(chunks()))


class FitsSink:
    """The header comes first but depends on every row, so the chunks wait in ``spool``."""

    def __init__(self, file: IO[bytes], spool: IO[bytes]) -> None:
        self.file, self.spool = file, spool
        self.lengths: list[int] = []
        self.masked: set[str] = set()
        #: What decides each column's layout: its longest text or its lowest integer.
        self.cells: dict[str, Array] = {}

    def encode(self, chunk: Chunk) -> dict[str, tuple[Array, Array | None]]:
        return {
            name: (encode(v) if v.dtype.kind == "U" else v, mask if mask.any() else None)
            for name, (v, mask) in chunk.items()
        }

    def write(self, encoded: dict[str, tuple[Array, Array | None]]) -> None:
        for name, (values, mask) in encoded.items():
            cell = self.cells.get(name, np.zeros((), values.dtype))
            if values.dtype.kind == "S":
                cell = np.array("x" * max(values.itemsize, len(str(cell)) * (name in self.cells)))
            elif values.dtype.kind == "i":
                cell = np.array((values if mask is None else values[~mask]).min(initial=int(cell)))
            self.cells[name] = cell
            if mask is not None:
                self.masked.add(name)
        self.lengths.append(len(values))
        pickle.dump(encoded, self.spool, protocol=5)

    def finish(self, header: Table) -> None:
        sample = BytesIO()
        write_fits(specimen(header, self.cells, self.masked), sample)
        content, rows = sample.getvalue(), sum(self.lengths)
        with fits.open(BytesIO(content)) as hdus:
            places, stored = hdus[1].fileinfo(), hdus[1].columns
            fields, dtype = [(c.name, c.null, c.bzero) for c in stored], stored.dtype
        self.file.write(content[: places["hdrLoc"]])
        self.file.write(_with_rows(content[places["hdrLoc"] : places["datLoc"]], rows))
        self.spool.seek(0)
        for length in self.lengths:
            records = np.zeros(length, dtype.newbyteorder(">"))
            self._fill(records, pickle.load(self.spool), iter(fields))
            self.file.write(records.view(np.uint8).data)
        self.file.write(bytes(-rows * dtype.itemsize % _BLOCK))

    def _fill(self, records: Array, encoded: dict[str, Any], fields: Iterator[Any]) -> None:
        for name, (values, mask) in encoded.items():
            field, null, zero = next(fields)
            cells = records[field]
            cells[...] = _stored(values, zero).reshape(cells.shape)
            if null is not None and mask is not None:
                cells[mask.reshape(cells.shape)] = null
            elif null is None and name in self.masked and values.dtype.kind in "biu":
                marks = np.zeros(values.shape, bool) if mask is None else mask
                records[next(fields)[0]] = _stored(marks, None).reshape(cells.shape)


def _stored(values: Array, zero: int | None) -> Array:
    """FITS has letters for booleans, and shifts unsigned integers into signed ones."""
    if values.dtype.kind == "b":
        return np.where(values, np.int8(ord("T")), np.int8(ord("F")))
    return values - values.dtype.type(zero) if zero else values


def _with_rows(cards: bytes, rows: int) -> bytes:
    card = fits.Card("NAXIS2", rows, "length of dimension 2").image.encode()
    return cards[: _ROWS_CARD.start] + card + cards[_ROWS_CARD.stop :]
