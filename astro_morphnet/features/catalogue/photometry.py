"""Magnitudes and colours, dereddened and brought to the system of SDSS model magnitudes."""

import functools

import numpy as np

from ...arrays import Array
from ...errors import OptionError
from ...flags import Flag
from ...tables import fold_name
from . import names
from .names import BANDS, Family
from .reader import Quantities, Reader, Source

#: A/E(B-V) of Schlegel, Finkbeiner & Davis (1998).
EXTINCTION_LAW = {"u": 5.155, "g": 3.793, "r": 2.751, "i": 2.086, "z": 1.479}
#: The median over the training galaxies, used where a table gives no extinction.
TYPICAL_REDDENING = 0.027

#: What to add to u, g, r, i and z to get model magnitudes: medians over galaxies measured both
#: ways, with r held fixed.
SYSTEM_OFFSETS = {
    "model": (0.0, 0.0, 0.0, 0.0, 0.0),
    "petro": (0.080, 0.021, 0.0, -0.010, -0.057),
    "nsa": (0.140, 0.010, 0.0, -0.026, -0.042),
    "nsa_flux": (0.104, 0.022, 0.010, 0.002, -0.002),  # "nsa" plus the NSA's own AB corrections
}
SYSTEM_NAMES = {
    "model": "SDSS model magnitudes",
    "petro": "SDSS Petrosian magnitudes",
    "nsa": "NASA-Sloan Atlas, AB",
    "nsa_flux": "NASA-Sloan Atlas, raw fluxes",
}

#: Fainter than this, the two shallow bands hold noise.
DETECTION_LIMITS = {"u": 23.0, "z": 21.5}

Located = dict[str, tuple[Source, Family]]


def read_photometry(
    reader: Reader, *, z_is_band: bool, photometry: str | None, dereddened: bool | None
) -> Quantities:
    """Read ``mag_*``, colours given as such, and Petrosian and PSF magnitudes less the model's."""
    if photometry not in (None, *SYSTEM_OFFSETS):
        raise OptionError(f"photometry must be one of {tuple(SYSTEM_OFFSETS)}, not {photometry!r}.")
    if dereddened not in (None, True, False):
        raise OptionError(f"dereddened must be True or False, not {dereddened!r}.")
    total = _locate(reader, names.TOTAL_FAMILIES, z_is_band)
    petrosian = _locate(reader, names.PETROSIAN_FAMILIES)
    colours = {name: source for name in names.COLOURS if (source := reader.locate((name,), "r"))}
    # Model colours are much the less noisy, and worth the loss of one band.
    use_petrosian = len(petrosian) > len(total) + (len(total) > 2) or (
        photometry == "petro" and petrosian
    )
    main = petrosian if use_petrosian else total
    found = Quantities()
    if not main and not colours:
        return found

    implied = next((family.system for _, family in main.values() if family.system), None)
    if implied is None and reader.columns.has(*names.NSA_MARKS):
        implied = "nsa"
    system = photometry or implied or "model"
    assumed = not (photometry or implied)
    found.flag(Flag.ASSUMED_PHOTOMETRY, assumed)
    found.notes.append(f"Photometry: {SYSTEM_NAMES[system]}{' (assumed)' if assumed else ''}")
    offsets = dict(zip(BANDS, SYSTEM_OFFSETS[system], strict=True))
    dust = functools.cache(
        _Extinction(reader, found, dereddened, usually_corrected=system == "nsa")
    )

    def magnitude(located: Located, band: str, *, corrected: bool = True) -> Array:
        source, family = located[band]
        values = reader.magnitude(source, nanomaggies=family.nanomaggies)
        values = reader.without(values, values > DETECTION_LIMITS.get(band, np.inf))
        if corrected == family.dereddened:
            return values
        return values - dust(band) if corrected else values + dust(band)

    for band, (source, _) in main.items():
        found.add(f"mag_{band}", magnitude(main, band) + offsets[band], source)
    for name, source in colours.items():
        blue, red = name.split("_")
        if blue not in main or red not in main:
            correction = offsets[blue] - offsets[red] - (dust(blue) - dust(red))
            found.add(name, reader.numbers(source) + correction, source)
    # Only against SDSS's own model do these differences measure the profile.
    if system in ("model", "petro"):
        psf = _locate(reader, names.PSF_FAMILIES)
        for kind, other, bands in ("petro", petrosian, BANDS), ("psf", psf, "r"):
            for band in sorted(set(bands) & other.keys() & total.keys()):
                excess = magnitude(other, band, corrected=False)
                excess -= magnitude(total, band, corrected=False)
                found.add(f"{kind}_minus_model_{band}", excess, other[band][0], total[band][0])
    return found


def _locate(reader: Reader, families: tuple[Family, ...], z_is_band: bool = False) -> Located:
    located = {}
    mapped, johnson = reader.columns.mapped.values(), reader.columns.has(*names.JOHNSON_MARKS)
    for band in BANDS:
        options = []
        for family in families:
            patterns = tuple(
                f"={pattern}" if johnson and pattern.startswith("{}") else pattern
                for pattern in family.patterns
                if pattern != "{}" or band != "z" or z_is_band
            )
            if source := reader.locate(patterns, band):
                options.append((source, family))
        if options:
            source, family = min(options, key=lambda option: option[0].column not in mapped)
            located[band] = source, _family_by_name(source.column, band) or family
    return located


def _family_by_name(column: str, band: str) -> Family | None:
    """A column mapped to ``mag_r`` keeps what its own name implies."""
    for family in names.TOTAL_FAMILIES + names.PETROSIAN_FAMILIES:
        if family.system and fold_name(column) in (name.format(band) for name in family.patterns):
            return family
    return None


class _Extinction:
    """Each band's Galactic extinction; the first use of a guess is flagged."""

    def __init__(
        self, reader: Reader, found: Quantities, dereddened: bool | None, *, usually_corrected: bool
    ) -> None:
        self.reader, self.found, self.dereddened = reader, found, dereddened
        self.guess = 0.0 if usually_corrected and dereddened is None else TYPICAL_REDDENING
        self.sources = {
            band: source for band in "rgiuz" if (source := reader.locate(names.EXTINCTION, band))
        }
        self.reddening = reader.locate(names.REDDENING, "r")

    def __call__(self, band: str) -> Array | float:
        if self.dereddened:
            return self._noted(0.0, "already removed")
        law = EXTINCTION_LAW[band]
        if self.sources:
            given = band if band in self.sources else next(iter(self.sources))
            source, factor = self.sources[given], law / EXTINCTION_LAW[given]
        elif self.reddening:
            source, factor = self.reddening, law
        else:
            self.found.flag(Flag.ASSUMED_EXTINCTION, True)
            return self._noted(law * self.guess, f"E(B-V) = {self.guess} (assumed)")
        values = self.reader.numbers(source) * factor
        blank = np.isnan(values)
        self.found.flag(Flag.ASSUMED_EXTINCTION, blank)
        values[blank] = law * self.guess
        return self._noted(values, "from the table")

    def _noted(self, values: Array | float, how: str) -> Array | float:
        if (note := f"Extinction: {how}") not in self.found.notes:
            self.found.notes.append(note)
        return values
