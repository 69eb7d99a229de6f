"""What the built-in back ends share: they declare their state and their outputs."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, is_dataclass
from typing import Any, ClassVar, Self

from ..arrays import State
from ..plugin import Backend

_RENAMED = {
    "watched": "indicators",
    "traits": "extra_labels",
    "alarms": "flag_rules",
    "reader": "classifier",
}


class PlainState(Backend):
    """A back end that is saved as a few of its attributes."""

    #: The attributes that hold arrays and JSON values.
    saved: ClassVar[tuple[str, ...]] = ()
    #: Those that hold a dataclass or a back end, or None, with what rebuilds each from its state.
    nested: Mapping[str, Callable[[Any], Any]] = {}
    #: What `outputs` says, whatever the options.
    learns: ClassVar[tuple[str, ...]] = ("classes",)

    @classmethod
    def outputs(cls, options: Mapping[str, Any]) -> tuple[str, ...]:
        return cls.learns

    def get_state(self) -> State:
        return {name: _plain(getattr(self, name)) for name in (*self.saved, *self.nested)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        self, state = cls(), state | renamed(state)
        for name in self.saved:
            setattr(self, name, state[name])
        for name, rebuild in self.nested.items():
            setattr(self, name, state[name] and rebuild(state[name]))
        return self


def renamed(state: State) -> State:
    """Give the keys that release 0.1.0 wrote their present names."""
    return {_RENAMED.get(key, key): value for key, value in state.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return value.get_state() if isinstance(value, Backend) else value
