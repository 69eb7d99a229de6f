"""Giving the base classes' defaults to plugins that do not inherit them."""

import functools
import inspect
from typing import Any

from ..arrays import State
from .base import Backend, Extractor

#: The keywords that a back end gets by just naming them in ``fit``.
_KEYWORDS = ("groups", "shapes", "extra_labels", "variance")
#: An extractor must inherit to offer any others, so that no namesake is taken for one.
_MEMBERS = (
    *("features", "options", "automatic", "version", "reported", "units", "chunk_rows"),
    *("thread_safe", "extract"),
)


def as_extractor(plugin: Any) -> Extractor:
    """Give an `Extractor` with the members of any object that has some of them."""
    if isinstance(plugin, Extractor):
        return plugin
    extractor = Extractor()
    for name in _MEMBERS:
        setattr(extractor, name, getattr(plugin, name, getattr(Extractor, name)))
    if not isinstance(extractor.version, int):  # it is its package's
        del extractor.version
    return extractor


@functools.cache
def as_backend(plugin: Any) -> type[Backend]:
    """Give a `Backend` subclass for a class that lacks the base, or only names keywords in fit."""
    named = [name for name in _KEYWORDS if name in inspect.signature(plugin.fit).parameters]
    inherits = issubclass(plugin, Backend)
    declared = plugin.keywords if inherits else ()
    if inherits and set(named) <= set(declared):
        return plugin

    def from_state(cls: Any, state: State) -> Any:
        backend = super(adapted, cls).from_state(state)
        backend.__class__ = cls  # the plugin may have named its own class
        return backend

    members = {"keywords": (*declared, *named), "from_state": classmethod(from_state)}
    adapted: Any = type(plugin.__name__, (plugin,) if inherits else (plugin, Backend), members)
    return adapted
