"""The CNN's options, their defaults and their checks."""

import math
from dataclasses import dataclass
from typing import Any, Self

from ...checks import (
    given_options,
    is_count,
    is_number,
    require,
    require_count,
    require_positive,
    require_share,
)


@dataclass(frozen=True)
class Options:
    """The options that the docstring of `CNN` describes."""

    channels: tuple[int, ...] = (24, 32, 48, 64, 64)
    hidden: int = 128
    ensemble: int = 1
    epochs: int = 30
    batch_size: int = 64
    learning_rate: float = 0.004
    weight_decay: float = 0.05
    dropout: float = 0.2
    jitter: float = 1.0
    ordinal: float = 0.0
    validation: float = 0.15
    max_time: float = math.inf

    @classmethod
    def given(cls, options: dict[str, Any]) -> Self:
        return cls(**given_options(options, cls, "CNN", sizes="channels"))

    def __post_init__(self) -> None:
        sound = 1 <= len(self.channels) <= 16 and all(
            is_count(size) and size <= 512 for size in self.channels
        )
        require("channels", self.channels, sound, "up to 16 layer sizes of 1 to 512")
        limits = {"hidden": 4096, "ensemble": 32, "epochs": 100_000, "batch_size": 4096}
        for name, most in limits.items():
            require_count(name, getattr(self, name), most)
        for name in "dropout", "validation":
            require_share(name, getattr(self, name))
        for name in "weight_decay", "ordinal", "jitter":
            value = getattr(self, name)
            require(name, value, is_number(value) and 0 <= value < math.inf, "0 or more")
        for name in "learning_rate", "max_time":
            require_positive(name, getattr(self, name))
