"""A photometric system, as data: what a survey calls its columns, and what they mean."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ...arrays import Array
from ...errors import PluginError
from .bands import TYPICAL
from .names import MEASURES

#: A function, then the columns whose values it takes.
Formula = tuple[Callable[..., Array], *tuple[str, ...]]


@dataclass(frozen=True)
class Band:
    """One of a survey's filters, and how to turn it into a reference band.

    The reference magnitude is ``AB + offset + slope * colour``.

    Parameters
    ----------
    reference
        The nearest of SDSS's ``u g r i z``, Johnson and Cousins' ``U B V I``, 2MASS's ``J H K``,
        WISE's ``W1`` to ``W4`` and GALEX's ``FUV`` and ``NUV``. If two bands share one, the
        second stands in where the first is missing.
    extinction
        A / E(B-V), for the E(B-V) of Schlegel, Finkbeiner & Davis (1998).
    offset, slope, colour
        The colour term. ``colour`` names two of this system's bands, as in ``"g-r"``, and is
        taken on the AB scale.
    vega
        AB less Vega, for a band whose magnitudes are usually Vega's.
    faintest
        The AB magnitude beyond which a value is noise, and counts as missing.
    spellings
        Other ways in which column names write the band.

    Examples
    --------
    >>> Band("g", extinction=3.172, offset=-0.023, slope=0.207, colour="g-r").reference
    'g'
    """

    reference: str
    extinction: float
    offset: float = 0.0
    slope: float = 0.0
    colour: str = ""
    vega: float = 0.0
    faintest: float = float("inf")
    spellings: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Magnitudes:
    """Columns that give one kind of brightness in each of a system's bands.

    Parameters
    ----------
    kind
        What astronomers call them, such as ``"Kron"``. Colours are taken within one kind.
        Those of the kind ``"PSF"`` give no colours: they only tell stars from galaxies.
    names
        Column names with ``{}`` for the band, best first. They match in any letter case, unless
        they start with ``=``.
    unit
        The unit of a column that has none: ``"mag"`` (the band's usual magnitude), ``"ABmag"``,
        ``"nanomaggy"``, or a flux density such as ``"nJy"``.
    dereddened
        Whether Galactic extinction has been removed already.
    offsets
        What to add to some bands, beyond their colour terms, to allow for the aperture.
    total
        False for a small aperture, which gives colours but not the galaxy's brightness.
    type_error
        What to add in quadrature to ``t_type_err``, for colours unlike any that models learnt.
    absolute
        True for rest-frame absolute magnitudes, which are read only with ``rest_frame=True``.
    scatter
        In place of the system's ``scatter``.
    assumed
        Whether to flag the rows ``ASSUMED_PHOTOMETRY``.
    plain
        True for names that count only if ``photometry=`` or the system's ``marks`` say so.
    only
        The band, for names that do not say it.
    beside, unless
        For names that other surveys use too: the table must have one of the first columns, and
        none of the second.

    Examples
    --------
    >>> Magnitudes("cModel", ["{}_cModelFlux"], unit="nJy").total
    True
    """

    kind: str
    names: Sequence[str]
    unit: str = "mag"
    dereddened: bool = False
    offsets: Mapping[str, float] = field(default_factory=dict)
    total: bool = True
    type_error: float = 0.0
    absolute: bool = False
    scatter: float | None = None
    assumed: bool = False
    plain: bool = False
    only: str = ""
    beside: Sequence[str] = ()
    unless: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class PhotometricSystem:
    """A survey's bands and columns. Offer it through the hook ``morphnet_photometry``.

    Parameters
    ----------
    title
        The survey's name, for reports.
    bands
        Each `Band`, from blue to red, by the name that columns use for it.
    magnitudes
        The kinds of `Magnitudes` that its archives give, best first.
    scatter
        How far its g - r, once converted, scatters about that of SDSS model magnitudes. The
        shipped model takes this as an input, and trusts the colours that much less.
    colours
        Names of ready-made colours, with ``{}`` for each band.
    extinction, transmission
        Names, with ``{}`` for the band, of the Galactic extinction in magnitudes, or of the
        share of light that it lets through. Failing these, E(B-V) is used.
    measures
        For sizes, shapes and redshifts, by our name for each: the columns, best first. A unit
        for a column that has none may follow in brackets, as in ``"flux_radius_r [pix]"``. A
        tuple is a function and the columns that it takes.
    stars
        How to tell a point source: a tuple of a function and its columns, or of a column and
        the words that it may hold.
    marks
        Other columns by which to know the survey's tables.
    described_as
        A regular expression for the survey in the description of a column with a plain name. By
        default it is the title.
    unused
        Columns that are known but not used, with the reason to report.
    full_bands
        In place of ``bands``, where plain or mapped columns give three bands or more.
    vectors
        The bands in each length of vector column. A vector has a name without its ``_{}``.
    pixel_scale
        Arcseconds per pixel.
    depth
        The r magnitude that the survey reaches, for reports.

    Examples
    --------
    >>> bands = {"g": Band("g", extinction=3.3), "r": Band("r", extinction=2.3)}
    >>> PhotometricSystem("My survey", bands, [Magnitudes("total", ["mine_{}"])]).title
    'My survey'
    """

    title: str
    bands: Mapping[str, Band]
    magnitudes: Sequence[Magnitudes]
    scatter: float = 0.04
    colours: Sequence[str] = ()
    extinction: Sequence[str] = ()
    transmission: Sequence[str] = ()
    measures: Mapping[str, Sequence[str | Formula]] = field(default_factory=dict)
    stars: Sequence[Formula | tuple[str, ...]] = ()
    marks: Sequence[str] = ()
    described_as: str = ""
    unused: Mapping[str, str] = field(default_factory=dict)
    full_bands: Mapping[str, Band] = field(default_factory=dict)
    vectors: Sequence[Sequence[str]] = ()
    pixel_scale: float | None = None
    depth: float | None = None

    def __post_init__(self) -> None:
        ends = {end for band in self.bands.values() for end in band.colour.split("-") if end}
        for what, given, known in (
            ("reference band", {band.reference for band in self.bands.values()}, TYPICAL),
            ("band in a colour term", ends, self.bands),
            ("measure", set(self.measures), MEASURES),
        ):
            if unknown := given - set(known):
                raise PluginError(
                    f"The photometric system {self.title!r} has an unknown {what}, "
                    f"{min(unknown)!r}. Use one of: {', '.join(known)}."
                )

    def spellings(self, band: str) -> tuple[str, ...]:
        """Give the ways in which column names write a band."""
        return (band, *self.bands[band].spellings)
