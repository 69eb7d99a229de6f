"""Getting a table from an archive."""

import inspect
from typing import Any

from astropy.table import Table

from ..checks import call_checked
from ..plugin import registry
from ..reports.progress import progress_callback


def fetch(source: str, targets: object = None, **options: Any) -> Table:
    """Get a table from an archive.

    Parameters
    ----------
    source
        ``"sdss"``, ``"sdss-spectra"``, ``"photometry"``, ``"cutouts"``, ``"vizier"``,
        ``"simbad"``, ``"ned"``, or any other fetcher that `plugins` lists.
    targets
        A SkyCoord, names, SDSS object IDs, or a table (or its path) that holds any of these.
    **options
        The fetcher's own, as listed by ``help(astro_morphnet.fetchers.sdss.fetch)`` and so on.
        The built-in ones all take ``columns``, ``timeout``, ``retries``, ``session`` and
        ``progress``.

    Returns
    -------
    Table
        With targets, a row for each, in their order, masked where nothing was found.

    Raises
    ------
    FetchError
        If the archive cannot be reached, or gives an error or only part of a result.

    Examples
    --------
    With no targets, no request is sent.

    >>> from astropy.table import Table
    >>> targets = Table({"ra": [187.706], "dec": [12.391]})
    >>> len(morphnet.fetch("sdss", targets[:0]))
    0
    >>> morphnet.classify(morphnet.fetch("sdss", targets))  # doctest: +SKIP
    """
    fetcher, title = registry.find("fetcher", source).load(), f"fetcher {source!r}"
    if "progress" not in inspect.signature(fetcher).parameters:
        return call_checked(fetcher, title, targets, **options)
    with progress_callback(options.pop("progress", None), "Fetching") as progress:
        return call_checked(fetcher, title, targets, progress=progress, **options)
