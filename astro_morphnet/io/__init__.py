"""Tables in and out. The mess of real files stops here."""

from .conversion import Data, as_table
from .inputs import read
from .output import atomic_output, check_not_input, check_output, check_table_output
from .registration import register_readers
from .stacking import split_stack
from .writing import write

__all__ = [
    "Data",
    "as_table",
    "atomic_output",
    "check_not_input",
    "check_output",
    "check_table_output",
    "read",
    "register_readers",
    "split_stack",
    "write",
]
