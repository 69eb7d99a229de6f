"""Rest-frame spectra on one grid, and their lines and breaks."""

from ...io.spectra import SpectrumData, to_vacuum
from .extractor import SPECTRUM
from .grid import EDGES, WAVELENGTHS, rebin
from .indices import LINES
from .source import SpectrumSource

__all__ = [
    "EDGES",
    "LINES",
    "SPECTRUM",
    "WAVELENGTHS",
    "SpectrumData",
    "SpectrumSource",
    "rebin",
    "to_vacuum",
]
