"""A table's spectra, one at a time, with each row's redshift and class."""

import functools
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from astropy.utils.exceptions import AstropyWarning

from ...arrays import Array
from ...errors import ColumnError, MorphnetWarning, NoInputsError, OptionError
from ...flags import Flag
from ...io import spectra
from ...io.files import cause_of
from ...io.spectra import SpectrumData
from ...quiet import ignoring
from ...table_view import Columns
from ...tables import listing, unmask
from ..catalogue import names
from ..catalogue.redshift import as_redshift, is_coordinate, is_z_a_band

__all__ = ["SpectrumSource"]

#: These measure distance, not how far the lines have moved.
_CORRECTED_REDSHIFTS = ("zdist", "z_cmb", "zcmb")
_CLASSES = (*names.SPECTRAL_CLASSES, *names.COMMON_CLASSES, *names.OBJECT_CODES, "spectype")
#: The sky's brightest line, and the atmosphere's A band, which calibration takes out.
_SKY_LINE, _A_BAND = (5567, 5589), (7590, 7690)
_MOST_NOTES = 5

Result = TypeVar("Result")


class SpectrumSource:
    """The spectra that a table holds or names, for an extractor to measure.

    Parameters
    ----------
    columns : Columns
        The view of the table that an extractor is given.
    air : bool, optional
        Whether wavelengths are in air, for spectra that do not say.
    calibrated : bool, optional
        Whether the instrument's response has been divided out, for spectra that do not say.

    Attributes
    ----------
    sources : tuple of str
        The columns that hold the spectra and their redshifts.
    redshift, kind : numpy.ndarray
        Each row's redshift or NaN, and its class: "galaxy", "qso", "star" or "". `measure` fills
        the table's gaps from the spectra's own files.

    Raises
    ------
    NoInputsError
        If the table has no spectra.

    Examples
    --------
    >>> from astropy.table import Table
    >>> from astro_morphnet.table_view import Columns
    >>> pixels = {"rest_wavelength": np.arange(400.0, 700), "flux": np.ones(300)}
    >>> table = Table({"spectrum": [pixels, "absent.fits"], "redshift": [0.1, 0.1]})
    >>> source = SpectrumSource(Columns(table))
    >>> results, flags, notes = source.measure(lambda spectrum: round(spectrum.wavelength[0]))
    >>> results, notes
    ([4400, None], ['A spectrum could not be read: there is no such file.'])
    """

    def __init__(self, columns: Columns, *, air: bool = False, calibrated: bool = True) -> None:
        if not {type(air), type(calibrated)} <= {bool, np.bool_}:
            raise OptionError("air and calibrated must each be True or False.")
        self._columns, self._air, self._calibrated = columns, air, calibrated
        self._cells, self._arrays = _spectrum_columns(columns)
        pixels = [
            n for n, each in columns.table.columns.items() if each.ndim == 2 and _has_pixels(each)
        ]
        unmapped = (name for name in pixels if spectra.unused_note((name,)) and columns.find(name))
        self._doubtful = spectra.unused_note(tuple(unmapped))
        self._picker = _first(columns, ("spectrum_id", "targetid"))
        self.redshift, redshift_columns = _redshifts(columns)
        self.kind = _kinds(columns)
        held = [self._cells] if self._cells else self._arrays.values()
        self.sources = (*held, *redshift_columns)

    def measure(
        self, function: Callable[[SpectrumData], Result]
    ) -> tuple[list[Result | None], Array, list[str]]:
        """Call a function on each row's spectrum.

        Parameters
        ----------
        function : callable
            It gets a `SpectrumData` in the observed frame and in vacuum, with the row's redshift.

        Returns
        -------
        results : list
            What it gave, or None where the spectrum could not be read.
        flags : numpy.ndarray
            ``UNREADABLE`` or ``OVERSIZED`` for those rows, and ``UNCALIBRATED_FLUX``.
        notes : list of str
            The first few causes, and whatever was given and not used, which is also a warning.
        """
        results: list[Result | None] = [None for _ in range(len(self._columns))]
        flags = np.zeros(len(results), np.int32)
        causes: dict[str, None] = {}
        unused = dict.fromkeys(self._unused_columns())
        for row, load in self._cell_loaders() if self._cells else self._array_loaders():
            try:
                with ignoring(AstropyWarning):
                    spectrum = load()
            except Exception as error:  # parsers raise almost any type for a damaged file
                too_large = isinstance(error, spectra.TooLargeError)
                flags[row] = Flag.OVERSIZED if too_large else Flag.UNREADABLE
                cause = cause_of(error).partition("\n")[0].rstrip(".")
                causes[f"A spectrum could not be read: {cause}."] = None
                continue
            unused |= dict.fromkeys(spectrum.unused)
            spectrum = self._as_observed(spectrum, row)
            flags[row] = 0 if spectrum.calibrated else Flag.UNCALIBRATED_FLUX
            results[row] = function(spectrum)
        for note in [*unused][:_MOST_NOTES]:
            warnings.warn(note, MorphnetWarning, stacklevel=2)
        return results, flags, [*causes][:_MOST_NOTES] + [*unused][:_MOST_NOTES]

    def _as_observed(self, spectrum: SpectrumData, row: int) -> SpectrumData:
        # A survey's pixels are as observed, so a 0 beside its file is a placeholder.
        if np.isnan(self.redshift[row]) or (self.redshift[row] == 0 and spectrum.redshift > -1):
            self.redshift[row] = spectrum.redshift
        if spectrum.rest_frame and np.isnan(self.redshift[row]):
            self.redshift[row] = 0
        self.kind[row] = self.kind[row] or spectrum.kind
        wavelength, flux = spectrum.wavelength, spectrum.flux
        stretch = 1 + self.redshift[row] if spectrum.rest_frame else 1
        calibrated = self._calibrated if spectrum.calibrated is None else spectrum.calibrated
        for low, high in () if calibrated else (_SKY_LINE, _A_BAND):
            flux = np.where(
                (wavelength > low / stretch) & (wavelength < high / stretch), np.nan, flux
            )
        if self._air if spectrum.air is None else spectrum.air:
            wavelength = spectra.to_vacuum(wavelength)
        return replace(
            spectrum,
            wavelength=wavelength * stretch,
            flux=flux,
            air=False,
            rest_frame=False,
            calibrated=bool(calibrated),
            redshift=float(self.redshift[row]),
            kind=str(self.kind[row]),
        )

    def _unused_columns(self) -> list[str]:
        if not (self._cells and self._arrays):
            return list(self._doubtful)
        listed = ", ".join(map(repr, self._arrays.values()))
        return [f"The spectra are those in {self._cells!r}, so the arrays {listed} were not used."]

    def _array_loaders(self) -> Iterator[tuple[int, Callable[[], SpectrumData]]]:
        table = self._columns.table
        arrays = {key: _rows(table[name]) for key, name in self._arrays.items()}
        units = {key: self._columns.unit(name) for key, name in self._arrays.items()}
        axis = self._arrays[spectra.choose_columns(tuple(arrays))["axis"]]
        try:
            facts = spectra.column_frame(table[axis], table.meta)
        except ValueError as error:
            raise ColumnError(f"Cannot use the column {axis!r}: {error}.") from None

        def load(row: int) -> SpectrumData:
            cells = {key: values[row] for key, values in arrays.items()}
            own = {key: getattr(cell, "unit", None) or units[key] for key, cell in cells.items()}
            return spectra.from_columns(cells, own, **facts)

        return ((row, functools.partial(load, row)) for row in range(len(table)))

    def _cell_loaders(self) -> Iterator[tuple[int, Callable[[], SpectrumData]]]:
        table = self._columns.table
        ids = _texts(table[self._picker]) if self._picker else [""] * len(table)
        files: dict[str, list[int]] = {}
        for row, cell in enumerate(_rows(table[self._cells])):
            if cell is None or cell is np.ma.masked or isinstance(cell, float):
                cell = ""
            if isinstance(cell, str | bytes | os.PathLike):
                files.setdefault(os.fsdecode(cell).strip(), []).append(row)
            else:
                yield row, functools.partial(spectra.from_object, cell)
        for name, rows in files.items():
            file = _File(name)
            yield from ((row, functools.partial(file.load, ids[row])) for row in rows)


class _File:
    """A file that is opened once, however many rows name it."""

    def __init__(self, name: str) -> None:
        self.error: Exception | None = None
        try:
            if not name:
                raise ValueError("no file is named")
            with ignoring(AstropyWarning):
                self.entries = {e.id: e for e in spectra.open_spectra(Path(name).expanduser())}
        except Exception as error:
            self.error = error.with_traceback(None)  # whose frames would hold the file's bytes

    def load(self, wanted: str) -> SpectrumData:
        if self.error:
            raise self.error.with_traceback(None)
        if len(self.entries) == 1:
            return next(iter(self.entries.values())).load()
        if wanted not in self.entries:
            raise ValueError(
                f"the file holds {len(self.entries)} objects, and spectrum_id names none of them. "
                "Get a row for each with morphnet.read"
            )
        return self.entries[wanted].load()


def _spectrum_columns(columns: Columns) -> tuple[str | None, dict[str, str]]:
    """Name the column of files or objects, if it is to be used, and the arrays by their meaning."""
    table = columns.table

    def kind(name: str) -> str:
        return "V" if table[name].ndim > 1 else np.dtype(getattr(table[name], "dtype", "f")).kind

    arrays, taken = {}, set()
    for key in (*columns.mapped, *table.colnames):
        meaning = spectra.parse_name(key) if kind(columns.mapped.get(key, key)) in "VO" else None
        if meaning and meaning.part not in taken and (name := columns.find(key)):
            arrays[key] = name
            if key in columns.mapped and key != "spectrum" and meaning.part != "bad":
                taken.add(meaning.part)
    cells = columns.find("spectrum")
    if cells and kind(cells) not in "VOSUT":
        cells = None
    # `spectrum` is the flux only where there is no other.
    others = {key: name for key, name in arrays.items() if name != cells}
    chosen = spectra.choose_columns(tuple(others)) or spectra.choose_columns(tuple(arrays))
    if chosen and not (cells and kind(cells) in "SUT"):
        used = [key for part, key in chosen.items() if part in ("axis", "flux", "noise")]
        used += [key for key in chosen.values() if _has_pixels(table[arrays[key]])]
        return None, {key: arrays[key] for key in used}
    if not cells:
        raise NoInputsError(
            "The table has no spectra. Looked for a column `spectrum` of files or specutils "
            "objects, and for `wavelength` and `flux` with an array in each row. "
            f"{listing(table)} If yours have other names, map them, as in "
            "columns={'spectrum': 'my_files'}. If it is one spectrum, make it a cell: "
            "Table({'spectrum': [dict(pixels)]})."
        )
    if table[cells].ndim == 2:
        raise ColumnError(
            f"The column {cells!r} holds fluxes without wavelengths. Add a column "
            "`wavelength` of the same shape."
        )
    return cells, {key: name for key, name in others.items() if _has_pixels(table[name])}


def _has_pixels(column: Any) -> bool:
    """Tell a spectrum's mask from a catalogue's flags for each band, or a picture's mask."""
    return bool(column.ndim == 1 or (column.ndim == 2 and column.shape[1] >= spectra.MIN_PIXELS))


def _redshifts(columns: Columns) -> tuple[Array, list[str]]:
    """Give each row's redshift, and the columns that they came from."""
    aliases = [name for name in names.REDSHIFT if name not in (*_CORRECTED_REDSHIFTS, "z_noqso")]
    speeds = [name for name in names.VELOCITY if not is_coordinate(columns, name)]
    name, noqso = _first(columns, (*aliases, *speeds)), columns.find("z_noqso")
    mapped = columns.is_mapped("z") or name in columns.mapped.values()
    if mapped or (name and name == _first(columns, aliases) and not columns.is_mapped("z_noqso")):
        name, noqso = columns.find("z") if columns.is_mapped("z") else name, None
    elif not is_z_a_band(columns, redshift_known=bool(name or noqso)):
        name = columns.find("z")
    redshift = np.full(len(columns), np.nan)
    for column in (used := [column for column in (name, noqso) if column]):
        if columns.table[column].ndim > 1:
            raise ColumnError(f"The redshift {column!r} needs one value in each row.")
        values, velocity = columns.numbers(column, dtype=float), _first(columns, names.VELOCITY)
        values = as_redshift(columns, column, values, velocity=column == velocity)
        # z_noqso is the better fit to BOSS's galaxies, and is 0 for every earlier spectrum.
        redshift = np.where((values > -1) & ((values != 0) | (column != noqso)), values, redshift)
    return redshift, used


def _kinds(columns: Columns) -> Array:
    kinds = np.full(len(columns), "", "U6")
    for name in filter(None, map(columns.find, reversed(_CLASSES))):
        if columns.table[name].ndim == 1:
            for kind in "galaxy", "qso", "star":
                kinds[columns.equals(name, kind)] = kind
    return kinds


def _first(columns: Columns, aliases: Iterable[str]) -> str | None:
    ordered = sorted(aliases, key=lambda alias: not columns.is_mapped(alias))
    return next(filter(None, map(columns.find, ordered)), None)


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
