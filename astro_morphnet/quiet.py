"""Silencing a library's warnings without changing the process's filters for good."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

# Python's filters are global, and two threads that each save and restore them would leave one
# thread's temporary filters in place.
_LOCK = threading.RLock()


@contextmanager
def ignoring(*categories: type[Warning]) -> Iterator[None]:
    """Ignore some kinds of warning during a short call. One thread at a time may do so."""
    with _LOCK, warnings.catch_warnings():
        for category in categories:
            warnings.simplefilter("ignore", category)
        yield
