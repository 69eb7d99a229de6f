"""What the checks share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from astropy.table import Table

from ..plugin import registry
from ..tables import unmask


def expect(holds: Any, rule: str) -> None:
    if not holds:
        raise AssertionError(f"The plugin breaks a rule: {rule}.")


@contextmanager
def succeeding(rule: str) -> Iterator[None]:
    """Say which rule an exception breaks."""
    try:
        yield
    except AssertionError:
        raise
    except Exception as error:
        raise AssertionError(f"The plugin breaks a rule: {rule}. It raised {error!r}.") from error


def expect_error(kind: type[Exception], call: Callable[[], object], rule: str) -> None:
    with succeeding(rule):
        try:
            call()
        except kind:
            return
    expect(False, rule)


def loaded(kind: str, plugin: Any) -> Any:
    """Give a plugin, named or not, as the package would get it: with its base class's defaults."""
    if isinstance(plugin, str):
        return registry.find(kind, plugin).load()
    return registry.Entry(kind, "under test", "a test", plugin).load()


@contextmanager
def registered(kind: str, plugin: Any) -> Iterator[str]:
    """Give a name by which the public verbs find the plugin."""
    name, entries = "under test", registry.entries()
    entries[kind, name] = registry.Entry(kind, name, "a test", loaded(kind, plugin))
    try:
        yield name
    finally:
        del entries[kind, name]


def same(first: Any, second: Any, rounding: float = 0) -> bool:
    """Whether two arrays or columns have the same shape, mask and values."""
    (ours, mask), (theirs, their_mask) = unmask(first), unmask(second)
    if not np.array_equal(mask, their_mask):
        return False
    if ours.dtype.kind == theirs.dtype.kind == "f":
        return np.allclose(ours[~mask], theirs[~mask], rounding, rounding, equal_nan=True)
    if ours.dtype.hasobject:  # such as coordinates, or arrays of several sizes
        return list(map(repr, ours[~mask])) == list(map(repr, theirs[~mask]))
    return np.array_equal(ours[~mask], theirs[~mask])


def same_table(first: Table, second: Table) -> bool:
    is_alike = first.colnames == second.colnames and repr(first.meta) == repr(second.meta)
    return is_alike and all(same(first[name], second[name]) for name in first.colnames)
