"""The hooks.

Each returns a dict from the name that users type to the plugin. A value may be a
``"module:attribute"`` string, which is imported only when the plugin is used.
"""

import os

import pluggy

from .base import Backend, Extractor, Fetcher, NamedModel, Report

GROUP = "astro_morphnet"

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def morphnet_fetchers() -> dict[str, Fetcher | str]:
    """Offer functions that get a table from an archive."""
    raise NotImplementedError


@hookspec
def morphnet_extractors() -> dict[str, Extractor | str]:
    """Offer objects that turn a table's columns into a model's inputs."""
    raise NotImplementedError


@hookspec
def morphnet_backends() -> dict[str, type[Backend] | str]:
    """Offer classes that learn from arrays."""
    raise NotImplementedError


@hookspec
def morphnet_reports() -> dict[str, Report | str]:
    """Offer functions that show or write a result."""
    raise NotImplementedError


@hookspec
def morphnet_panels() -> dict[str, object]:
    """Offer `Panel` objects, which add tables, notes and figures to the built-in reports."""
    raise NotImplementedError


@hookspec
def morphnet_models() -> dict[str, NamedModel | os.PathLike[str] | str]:
    """Offer trained models: each a `NamedModel`, or just its ``source``."""
    raise NotImplementedError


@hookspec
def morphnet_photometry() -> dict[str, object]:
    """Offer `PhotometricSystem` objects, which say how to read a survey's catalogues."""
    raise NotImplementedError
