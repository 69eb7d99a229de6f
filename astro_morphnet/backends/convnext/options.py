"""The ConvNeXt's options, their defaults and their checks."""

import math
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

from ...checks import (
    is_number,
    refuse_unknown,
    require,
    require_count,
    require_positive,
    require_share,
)


@dataclass(frozen=True)
class Options:
    """The options that the docstring of `ConvNeXt` describes."""

    epochs: int = 8
    batch_size: int = 16
    learning_rate: float = 1e-4
    ordinal: float = 0.0
    validation: float = 0.2
    max_time: float = math.inf
    ensemble: ClassVar[int] = 1

    @classmethod
    def given(cls, options: dict[str, Any]) -> Self:
        refuse_unknown(options, [field.name for field in fields(cls)], "ConvNeXt")
        return cls(**{name: value for name, value in options.items() if value is not None})

    def __post_init__(self) -> None:
        if self.epochs != 0:
            require_count("epochs", self.epochs, 100_000)
        require_count("batch_size", self.batch_size, 512)
        require_share("validation", self.validation)
        sound = is_number(self.ordinal) and 0 <= self.ordinal < math.inf
        require("ordinal", self.ordinal, sound, "0 or more")
        for name in "learning_rate", "max_time":
            require_positive(name, getattr(self, name))
