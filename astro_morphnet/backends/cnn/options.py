"""The CNN's options, their defaults and their checks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
from ...flags import Flag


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
    periodic: bool | None = None
    flags: Mapping[str, Flag | str] = field(default_factory=dict)
    thresholds: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def given(cls, options: Mapping[str, Any]) -> Self:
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
        require("periodic", self.periodic, self.periodic in (None, False, True), "True or False")

    def flag_rules(self, extra_labels: Sequence[str]) -> list[tuple[int, float, int]]:
        """Give each flag's extra label (by index), the log odds that raise it, and its bit."""
        flags, thresholds, known = self.flags, self.thresholds, Flag.__members__
        valid = isinstance(flags, Mapping) and all(
            name in extra_labels and (isinstance(flag, Flag) or str(flag) in known)
            for name, flag in flags.items()
        )
        wanted = f"a dict from some of extra_labels={list(extra_labels)} to flags, as 'EDGE_ON'"
        require("flags", flags, valid, wanted)
        valid = isinstance(thresholds, Mapping) and all(
            name in flags and is_number(p) and 0 < p < 1 for name, p in thresholds.items()
        )
        require("thresholds", thresholds, valid, "a dict from labels in flags to probabilities")
        rules = []
        for name, flag in flags.items():
            p, bit = thresholds.get(name, 0.5), flag if isinstance(flag, Flag) else known[flag]
            rules.append((extra_labels.index(name), math.log(p / (1 - p)), int(bit)))
        return rules
