"""Tables in and out. The mess of real files stops here."""

from .conversion import as_table
from .output import atomic_output, check_output
from .reading import read
from .registration import register_readers
from .writing import check_table_output, write

__all__ = [
    "as_table",
    "atomic_output",
    "check_output",
    "check_table_output",
    "read",
    "register_readers",
    "write",
]
