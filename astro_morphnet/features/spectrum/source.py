"""A table's spectra, one at a time, with each row's redshift and class."""

import functools
import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from astropy.utils.exceptions import AstropyWarning

from ...arrays import Array
from ...errors import ColumnError, MorphnetWarning, OptionError
from ...flags import Flag
from ...io import spectra
from ...io.files import cause_of
from ...io.spectra import SpectrumData
from ...quiet import ignoring
from ...table_view import Columns
from ...tables import as_text, unmask
from .columns import first_found, read_kinds, read_redshifts, spectrum_columns

__all__ = ["SpectrumSource"]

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
    ([4400, None], ['The spectrum absent.fits could not be read: there is no such file.'])
    """

    def __init__(self, columns: Columns, *, air: bool = False, calibrated: bool = True) -> None:
        if not {type(air), type(calibrated)} <= {bool, np.bool_}:
            raise OptionError("air and calibrated must each be True or False.")
        self._columns, self._air, self._calibrated = columns, air, calibrated
        self._cells, self._arrays, self._unused = spectrum_columns(columns)
        self._picker = first_found(columns, ("spectrum_id", "targetid"))
        self.kind = read_kinds(columns)
        self.redshift, redshift_columns = read_redshifts(columns, self.kind)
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
        causes: dict[str, str] = {}
        unused = dict.fromkeys(self._unused)
        for row, load in self._cell_loaders() if self._cells else self._array_loaders():
            try:
                with ignoring(AstropyWarning):
                    spectrum = load()
            except Exception as error:  # parsers raise almost any type for a damaged file
                too_large = isinstance(error, spectra.TooLargeError)
                flags[row] = Flag.OVERSIZED if too_large else Flag.UNREADABLE
                cause = cause_of(error).partition("\n")[0].rstrip(".")
                causes.setdefault(cause, f"{self._name_of(row)} could not be read: {cause}.")
                continue
            unused |= dict.fromkeys(spectrum.unused)
            spectrum = self._as_observed(spectrum, row)
            flags[row] = 0 if spectrum.calibrated else Flag.UNCALIBRATED_FLUX
            results[row] = function(spectrum)
        for note in [*unused][:_MOST_NOTES]:
            warnings.warn(note, MorphnetWarning, stacklevel=2)
        return results, flags, [*causes.values()][:_MOST_NOTES] + [*unused][:_MOST_NOTES]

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

    def _name_of(self, row: int) -> str:
        cell = self._columns.table[self._cells][row] if self._cells else None
        return (
            f"The spectrum {cell}" if isinstance(cell, str | os.PathLike) and cell else "A spectrum"
        )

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


def _rows(column: Any) -> Any:
    """Give a plain array if nothing is masked: its rows are far quicker to take."""
    values, mask = unmask(column)
    return np.ma.array(values, mask=mask) if mask.any() else values


def _texts(column: Any) -> list[str]:
    """Spell identifiers as the files do, whatever type they have come to have."""
    values, mask = unmask(column)
    cells = (as_text(cell) if isinstance(cell, bytes) else cell for cell in values.tolist())
    texts = [str(cell).strip().removesuffix(".0") for cell in cells]
    return ["" if hidden else text for text, hidden in zip(texts, mask.tolist(), strict=True)]
