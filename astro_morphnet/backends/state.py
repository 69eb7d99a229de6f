"""Saving a back end whose state is a few of its attributes."""

from typing import ClassVar, Self

from ..arrays import State
from ..plugin import Backend


class PlainState(Backend):
    """A back end that saves the attributes named in ``saved``: arrays and JSON values."""

    saved: ClassVar[tuple[str, ...]]

    def get_state(self) -> State:
        return {name: getattr(self, name) for name in self.saved}

    @classmethod
    def from_state(cls, state: State) -> Self:
        self = cls()
        for name in cls.saved:
            setattr(self, name, state[name])
        return self


def renamed(state: State, **new_names: str) -> State:
    """Give the keys that release 0.1.0 wrote their present names."""
    return {new_names.get(key, key): value for key, value in state.items()}
