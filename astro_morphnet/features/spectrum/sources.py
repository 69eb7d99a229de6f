"""Finding each row's spectrum, redshift and class in a table."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Array
from ...errors import ColumnError, NoInputsError
from ...io.spectra import COLUMN_NAMES, Entry, Spectrum, from_arrays, from_cell, open_spectra
from ...io.spectra.arrays import AXES, FLUXES
from ...plugin import Columns
from ...tables import listing, unmask
from ..catalogue import names
from ..catalogue.redshift import as_redshift, is_coordinate, is_z_a_band

#: These measure distance, not how far the lines have moved.
_CORRECTED_REDSHIFTS = ("zdist", "z_cmb", "zcmb")
_PICKERS = ("spectrum_id", "targetid")
_CLASSES = (*names.SPECTRAL_CLASSES, *names.COMMON_CLASSES, *names.OBJECT_CODES, "spectype")


class Sources:
    """The columns that hold spectra, or name their files."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self.parts = {
            role: name for role, aliases in COLUMN_NAMES.items() if (name := self._arrays(aliases))
        }
        self.cells = columns.find("spectrum")
        if self.cells and not (self._is_text(self.cells) or self._arrays(("spectrum",))):
            self.cells = None
        has_axis, has_flux = (bool(self.parts.keys() & group) for group in (AXES, FLUXES))
        if has_axis and not has_flux and self._arrays(("spectrum",)):
            self.parts["flux"], has_flux = str(self.cells), True
        if has_axis and has_flux and not (self.cells and self._is_text(self.cells)):
            self.cells = None
        elif not self.cells:
            raise NoInputsError(
                "The table has no spectra. Looked for a column `spectrum` of files or specutils "
                "objects, and for `wavelength` and `flux` with an array in each row. "
                f"{listing(columns.table)} If yours have other names, map them, as in "
                "columns={'spectrum': 'my_files'}."
            )
        self.picker = self._first(_PICKERS)
        self.redshift_column = self._redshift_column()
        held = [self.cells] if self.cells else self.parts.values()
        self.used = tuple(filter(None, (*held, self.redshift_column)))
        self._check_shapes()

    def loaders(self) -> Iterator[tuple[int, Callable[[], Spectrum]]]:
        """Give each row, with a function that gives its spectrum or raises the reason why not."""
        table = self.columns.table
        if not self.cells:
            arrays = {role: _rows(table[name]) for role, name in self.parts.items()}
            units = {role: self.columns.unit(name) for role, name in self.parts.items()}
            for row in range(len(table)):
                yield row, partial(_from_row, arrays, units, row)
            return
        cells = _rows(table[self.cells])
        ids = _texts(table[self.picker]) if self.picker else [""] * len(table)
        files: dict[str, list[int]] = {}
        for row, cell in enumerate(cells):
            if cell is None or cell is np.ma.masked or isinstance(cell, float):
                cell = ""
            if isinstance(cell, str | bytes | os.PathLike):
                files.setdefault(os.fsdecode(cell).strip(), []).append(row)
            else:
                yield row, partial(from_cell, cell)
        for name, rows in files.items():
            file = _File(name)
            for row in rows:
                yield row, partial(file.load, ids[row])

    def redshifts(self) -> Array:
        if not (name := self.redshift_column):
            return np.full(len(self.columns), np.nan)
        values, velocity = self.columns.numbers(name, dtype=float), self._first(names.VELOCITY)
        values = as_redshift(self.columns, name, values, velocity=name == velocity)
        return np.where(values > -1, values, np.nan)

    def kinds(self) -> Array:
        """Give "star", "qso", "galaxy" or "" for each row."""
        kinds = np.full(len(self.columns), "", "U6")
        for name in filter(None, map(self.columns.find, reversed(_CLASSES))):
            if self.columns.table[name].ndim == 1:
                for kind in "galaxy", "qso", "star":
                    kinds[self.columns.equals(name, kind)] = kind
        return kinds

    def _redshift_column(self) -> str | None:
        aliases = [name for name in names.REDSHIFT if name not in _CORRECTED_REDSHIFTS]
        speeds = [name for name in names.VELOCITY if not is_coordinate(self.columns, name)]
        named = self._first((*aliases, *speeds))
        if self.columns.is_mapped("z"):
            return self.columns.find("z")
        if named and (named in self.columns.mapped.values() or named == self._first(aliases)):
            return named
        return (
            named if is_z_a_band(self.columns, redshift_known=bool(named)) else self._first(("z",))
        )

    def _first(self, aliases: Any) -> str | None:
        ordered = sorted(aliases, key=lambda alias: not self.columns.is_mapped(alias))
        return next(filter(None, map(self.columns.find, ordered)), None)

    def _arrays(self, aliases: tuple[str, ...]) -> str | None:
        """Name the first of these columns that has an array, or an object, in each row."""
        for alias in aliases:
            if name := self._first((alias,)):
                column = self.columns.table[name]
                if column.ndim > 1 or getattr(column, "dtype", None) == np.dtype(object):
                    return name
        return None

    def _is_text(self, name: str) -> bool:
        return np.dtype(getattr(self.columns.table[name], "dtype", float)).kind in "SUT"

    def _check_shapes(self) -> None:
        table = self.columns.table
        if self.redshift_column and table[self.redshift_column].ndim > 1:
            raise ColumnError(f"The redshift {self.redshift_column!r} needs one value in each row.")
        if self.cells and table[self.cells].ndim == 2:
            raise ColumnError(
                f"The column {self.cells!r} holds fluxes without wavelengths. Add a column "
                "`wavelength` of the same shape."
            )


class _File:
    """A file that is opened once, however many rows name it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.entries: dict[str, Entry] = {}

    def load(self, wanted: str) -> Spectrum:
        if not self.name:
            raise ValueError("no file is named")
        if not self.entries:
            self.entries = {e.id: e for e in open_spectra(Path(self.name).expanduser())}
        if len(self.entries) == 1:
            return next(iter(self.entries.values())).load()
        if wanted not in self.entries:
            raise ValueError(
                f"the file holds {len(self.entries)} objects, and spectrum_id names none of them. "
                "Get a row for each with morphnet.read"
            )
        return self.entries[wanted].load()


def _from_row(arrays: dict[str, Any], units: dict[str, Any], row: int) -> Spectrum:
    parts = {role: values[row] for role, values in arrays.items()}
    own = {role: getattr(part, "unit", None) or units[role] for role, part in parts.items()}
    return from_arrays(parts, own)


def _rows(column: Any) -> Any:
    """Give a plain array if nothing is masked: its rows are far quicker to take."""
    values, mask = unmask(column)
    return np.ma.array(values, mask=mask) if mask.any() else values


def _texts(column: Any) -> list[str]:
    """Spell identifiers as the files do, whatever type they have come to have."""
    values, mask = unmask(column)
    cells = (cell.decode() if isinstance(cell, bytes) else cell for cell in values.tolist())
    texts = [str(cell).strip().removesuffix(".0") for cell in cells]
    return ["" if hidden else text for text, hidden in zip(texts, mask.tolist(), strict=True)]
