"""Listing the plugins."""

from astropy.table import Table

from ..plugin import registry


def plugins() -> Table:
    """List the fetchers, extractors, back ends, reports, models and so on that are installed.

    Returns
    -------
    Table
        Each one's ``kind``, ``name`` and ``package``.

    Examples
    --------
    >>> found = morphnet.plugins()
    >>> "catalogue" in found["name"][found["kind"] == "model"]
    True
    """
    lines = [(entry.kind, entry.name, entry.package) for entry in registry.entries().values()]
    return Table(rows=lines, names=("kind", "name", "package"))
