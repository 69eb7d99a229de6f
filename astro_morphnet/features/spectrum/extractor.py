"""The "spectrum" extractor."""

import warnings
from typing import ClassVar

import numpy as np
from astropy.utils.exceptions import AstropyWarning

from ...arrays import Array
from ...errors import OptionError
from ...flags import Flag
from ...io.failures import cause_of
from ...io.spectra import Spectrum, TooLargeError, to_vacuum
from ...plugin import Columns, Features
from .grid import EDGES, WAVELENGTHS, estimate_variance, rebin
from .indices import INDICES, SHAPES, measure_indices
from .sources import Sources
from .stars import stars_and_quasars

#: The share of the grid that a spectrum must cover.
MIN_OVERLAP = 0.45
#: Pixels wider than this, in rest-frame Angstrom, do not show the lines that types rest on.
MAX_STEP = 30
#: The mean flux here is made 1. It is free of strong lines, and in view out to z = 0.4.
_NORMAL = (WAVELENGTHS > 4150) & (WAVELENGTHS < 5800) & (np.abs(WAVELENGTHS - 4935) > 90)
#: Below these signal-to-noise ratios: of that mean, there is no signal; of its bins, little.
_DETECTED, _FAINT = 5, 3
#: In air: the sky's brightest line, and the atmosphere's A band, which calibration takes out.
_SKY_LINE, _A_BAND = (5567, 5589), (7590, 7690)
_NO_PIXELS = Flag.UNREADABLE | Flag.OVERSIZED | Flag.BLANK | Flag.NO_REDSHIFT


class SpectrumExtractor:
    automatic = True
    options = ("air", "calibrated")
    chunk_rows = 1024
    reported: ClassVar = {"spec_redshift": "The redshift that took the spectrum to its rest frame"}
    features: ClassVar = {
        "spec_flux": "f_lambda over its trimmed mean at 4150-5800 A, in 800 bins of 4 A "
        "from 3700 to 6900 A (rest frame, vacuum)",
        "spec_d4000": "4000 A break: f_nu at 4000-4100 A over that at 3850-3950 A",
        **{
            name: f"Rest-frame equivalent width of {index.title}; emission is positive"
            for name, index in INDICES.items()
        },
        **SHAPES,
    }
    units = dict.fromkeys(INDICES, "Angstrom")

    def extract(self, columns: Columns, air: bool = False, calibrated: bool = True) -> Features:
        """``air`` and ``calibrated`` describe the spectra whose own source does not say."""
        if not {type(air), type(calibrated)} <= {bool, np.bool_}:
            raise OptionError("air and calibrated must each be True or False.")
        sources = Sources(columns)
        redshift, kinds = sources.redshifts(), sources.kinds()
        flux, variance = np.full((2, len(columns), len(WAVELENGTHS)), np.nan)
        flags = np.zeros(len(columns), np.int32)
        notes: dict[str, None] = {}
        with (
            warnings.catch_warnings(action="ignore", category=AstropyWarning),
            np.errstate(all="ignore"),
        ):
            for row, load in sources.loaders():
                try:
                    spectrum = load()
                except Exception as error:  # parsers raise almost any type for a damaged file
                    flag = Flag.OVERSIZED if isinstance(error, TooLargeError) else Flag.UNREADABLE
                    flags[row] = flag
                    cause = cause_of(error).partition("\n")[0]
                    notes[f"A spectrum could not be read: {cause.rstrip('.')}."] = None
                    continue
                # A survey's pixels are as observed, so a 0 beside its file is a placeholder.
                if np.isnan(redshift[row]) or (redshift[row] == 0 and spectrum.redshift > -1):
                    redshift[row] = spectrum.redshift
                kinds[row] = kinds[row] or spectrum.kind
                flags[row], binned = _on_grid(spectrum, redshift[row], air, calibrated)
                if binned:
                    flux[row], variance[row] = binned
            flags |= _normalise(flux, variance, measured=flags & _NO_PIXELS == 0)
            measures = {"spec_flux": (flux, variance)} | measure_indices(flux, variance)
            flags |= stars_and_quasars(kinds, redshift, measures) * np.int32(Flag.NOT_A_GALAXY)
            values = {name: pair[0].astype(np.float32) for name, pair in measures.items()}
            variances = {name: pair[1].astype(np.float32) for name, pair in measures.items()}
        values["spec_redshift"] = redshift
        return Features(values, flags, dict.fromkeys(values, sources.used), [*notes][:5], variances)


def _on_grid(
    spectrum: Spectrum, redshift: float, air: bool, calibrated: bool
) -> tuple[int, tuple[Array, Array] | None]:
    """Give a spectrum's flags and, if it has them, its flux and variance on the grid."""
    wavelength, flux, variance = spectrum.wavelength, spectrum.flux, spectrum.variance
    calibrated = calibrated if spectrum.calibrated is None else spectrum.calibrated
    flags = 0 if calibrated else int(Flag.UNCALIBRATED_FLUX)
    flags |= 0 if np.fmax.reduce(flux) > np.fmin.reduce(flux) else Flag.BLANK
    if np.isnan(redshift):
        return flags | Flag.NO_REDSHIFT, None
    if flags & Flag.BLANK:
        return flags, None
    for low, high in () if calibrated else (_SKY_LINE, _A_BAND):
        flux = np.where((wavelength > low) & (wavelength < high), np.nan, flux)
    if variance is None:
        variance = estimate_variance(flux)
    if air if spectrum.air is None else spectrum.air:
        wavelength = to_vacuum(wavelength)
    edges = EDGES * (1 + redshift)
    first, last = np.searchsorted(wavelength, edges[[0, -1]])
    steps = np.diff(wavelength[first:last])
    if np.count_nonzero(steps > MAX_STEP * (1 + redshift)) > len(steps) / 2:
        flags |= Flag.TOO_FEW_INPUTS
    return flags, rebin(wavelength, flux, variance, edges)


def _normalise(flux: Array, variance: Array, measured: Array) -> Array:
    """Scale rows in place, and flag those with too few bins or too little signal."""
    known = ~np.isnan(flux)
    counted = known & _NORMAL
    bins = counted.sum(axis=1)
    # Without its highest and lowest twentieth, since one cosmic ray can outshine the galaxy.
    ranks = (np.arange(_NORMAL.sum()) + 0.5) / bins[:, None]
    middle = np.abs(ranks - 0.5) < 0.45
    level = np.sort(flux[:, _NORMAL], axis=1).sum(axis=1, where=middle) / middle.sum(axis=1)
    # By weights, so that a few very noisy bins cannot hide a signal.
    weights = np.sum(level[:, None] ** 2 / variance, axis=1, where=counted)
    narrow = measured & ((known.mean(axis=1) < MIN_OVERLAP) | (bins < 20))
    blank = measured & ~narrow & ~((level > 0) & (weights > _DETECTED**2))
    level[blank | ~(level > 0)] = np.nan
    flux /= level[:, None]
    variance /= level[:, None] ** 2
    faint = ~blank & (weights < _FAINT**2 * bins)
    return (narrow * Flag.LITTLE_OVERLAP | blank * Flag.BLANK | faint * Flag.LOW_SIGNAL).astype(
        np.int32
    )


SPECTRUM = SpectrumExtractor()
