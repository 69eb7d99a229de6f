"""What a plugin needs: the hook marker, the four protocols, and the built-ins' own helpers."""

from ..arrays import Array, Progress, State
from ..io import atomic_output
from ..sky.joining import add_distance, align, beside, recorded
from ..sky.positions import Positions, search_radius
from ..sky.targets import ROW, Targets
from ..table_view import Columns
from .hooks import hookimpl
from .importing import keeping_random_state
from .protocols import Backend, Extractor, Features, Fetcher, Output, Report

__all__ = [
    "ROW",
    "Array",
    "Backend",
    "Columns",
    "Extractor",
    "Features",
    "Fetcher",
    "Output",
    "Positions",
    "Progress",
    "Report",
    "State",
    "Targets",
    "add_distance",
    "align",
    "atomic_output",
    "beside",
    "hookimpl",
    "keeping_random_state",
    "recorded",
    "search_radius",
]
