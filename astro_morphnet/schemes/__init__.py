"""Type schemes, and conversions between them."""

from .scheme import Scheme, SchemeLike, choose_scheme, read_labels
from .spelling import parse_type
from .stages import (
    CLASS_OF_STAGE,
    CLASSES,
    STAGE_NAMES,
    STAGES,
    class_index,
    shimasaku_to_t,
    t_to_class,
    t_to_hubble,
    t_to_shimasaku,
)

__all__ = [
    "CLASSES",
    "CLASS_OF_STAGE",
    "STAGES",
    "STAGE_NAMES",
    "Scheme",
    "SchemeLike",
    "choose_scheme",
    "class_index",
    "parse_type",
    "read_labels",
    "shimasaku_to_t",
    "t_to_class",
    "t_to_hubble",
    "t_to_shimasaku",
]
