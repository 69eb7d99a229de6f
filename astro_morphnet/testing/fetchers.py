"""The contract of a fetcher."""

import tempfile
from pathlib import Path
from typing import Any

from astropy.table import Table

from ..errors import MorphnetError
from ..io import read, write
from ..plugin import Fetcher
from ..workflows.fetch import fetch
from .rules import expect, expect_error, registered, same, same_table, succeeding


def check_fetcher(fetcher: str | Fetcher, targets: Table | None = None, **options: Any) -> None:
    """Fetch a few times, and look at the tables. It reaches whatever the fetcher reaches.

    Parameters
    ----------
    fetcher : str or callable
        Its name, or the function.
    targets : Table, optional
        A Table of a few different targets, ideally with one that cannot be found; None for a
        fetch of a whole catalogue.
    **options
        The fetcher's own.

    Raises
    ------
    AssertionError
        With the first rule that it breaks.

    Examples
    --------
    >>> def shout(targets):
    ...     names = targets["name"]
    ...     return Table({"name": names, "loud": np.strings.upper(names)})
    >>> check_fetcher(shout, Table({"name": ["m87", "m51"]}))
    """
    with registered("fetcher", fetcher) as name:
        found = _fetch(name, targets, options)
        with tempfile.TemporaryDirectory() as folder, succeeding("its table can be saved"):
            write(found, path := Path(folder, "fetched.fits"))
            expect(len(read(path)) == len(found), "its table can be saved")
        if targets is not None:
            backwards = _fetch(name, targets[::-1], options)[::-1]
            is_alike = backwards.colnames == found.colnames
            is_alike = is_alike and all(same(found[n], backwards[n]) for n in found.colnames)
            expect(is_alike, "the rows follow the order of the targets")
            _fetch(name, targets[:0], options)
        rule = "an unknown option raises a MorphnetError"
        expect_error(MorphnetError, lambda: fetch(name, targets, no_such_option=1, **options), rule)


def _fetch(name: str, targets: Table | None, options: dict[str, Any]) -> Table:
    given = None if targets is None else targets.copy()
    with succeeding("it takes any number of targets, even none"):
        found = fetch(name, given, **options)
    expect(isinstance(found, Table) and found.colnames, "it gives a Table")
    if targets is not None:
        expect(same_table(given, targets), "it leaves the targets as they were")
        expect(len(found) == len(targets), "there is a row for each target, found or not")
        is_kept = all(n in found.colnames and same(found[n], targets[n]) for n in targets.colnames)
        expect(is_kept, "the targets' own columns are kept")
    return found
