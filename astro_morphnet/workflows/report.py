"""Showing or writing a report."""

import os
import zipfile
from pathlib import Path
from typing import Any

from ..checks import call_checked
from ..evaluation import Evaluation
from ..io import Data, as_table, check_not_input
from ..model import Model, load_model, model_names
from ..plugin import registry


def report(
    result: Data | Evaluation | Model,
    kind: str = "terminal",
    output: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> None:
    """Show or write a report.

    Parameters
    ----------
    result
        A typed table, an `Evaluation`, a `Model`, or a table from a verb such as
        `compare_models`. A path or a model's name also serves.
    kind
        ``"terminal"``, ``"figures"``, ``"html"``, ``"json"``, ``"galaxy"``, or a plugin's.
    output
        The file to write. Without one, ``"terminal"`` and ``"json"`` print.
    overwrite
        Replace that file if it exists.
    **options
        For a typed table: ``prefix``, to choose among several sets of results; ``model``, the one
        that gave them; and ``label`` and ``scheme``, known types to set beside them.
        ``"galaxy"`` takes ``row``.

    Examples
    --------
    >>> morphnet.report(morphnet.classify("examples/simulated_galaxies.csv"), "json")
    {...}
    """
    make = registry.find("report", kind).load()
    if isinstance(result, str | os.PathLike):
        if output is not None and not Path(output).is_dir():
            check_not_input(output, [result])
        if result in model_names() or zipfile.is_zipfile(result):
            result = load_model(result)
    if not isinstance(result, Evaluation | Model):
        result = as_table(result)
    path = None if output is None else Path(output)
    call_checked(make, f"report {kind!r}", result, path, overwrite=overwrite, **options)
