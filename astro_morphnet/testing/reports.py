"""The contract of a report."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from ..errors import MorphnetError
from ..plugin import Report
from ..workflows.classify import classify
from ..workflows.evaluate import evaluate
from ..workflows.report import report as make
from ..workflows.train import train
from .rules import expect, registered, same_table, succeeding

_PRECIOUS = b"an earlier file"


def check_report(
    report: str | Report,
    results: Sequence[Any] | None = None,
    *,
    suffix: str = ".txt",
    **options: Any,
) -> None:
    """Write a report of each result. It may decline some with a `MorphnetError`, but not all.

    Parameters
    ----------
    report : str or callable
        Its name, or the function.
    results : sequence, optional
        By default a typed table with an untyped row, an `Evaluation` and a `Model`.
    suffix : str, optional
        How the name of its output must end.
    **options
        The report's own.

    Raises
    ------
    AssertionError
        With the first rule that it breaks.

    Examples
    --------
    >>> from astro_morphnet.plugin import atomic_output
    >>> def describe(result, output, *, overwrite):
    ...     with atomic_output(output, overwrite=overwrite) as path:
    ...         path.write_text(type(result).__name__)
    >>> check_report(describe)
    """
    with registered("report", report) as name:
        written = [_check(name, each, suffix, options) for each in results or _made_up_results()]
    expect(any(written), "it reports at least one of the results")


def _check(name: str, result: Any, suffix: str, options: dict[str, Any]) -> bool:
    before = result.copy() if isinstance(result, Table) else None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"report{suffix}")

        def writes(*, overwrite: bool) -> bool:
            with succeeding(f"it reports the {type(result).__name__}, or raises a MorphnetError"):
                try:
                    make(result, name, path, overwrite=overwrite, **options)
                except MorphnetError:
                    return False
            return True

        if not writes(overwrite=False):
            expect(not any(Path(folder).iterdir()), "a report that fails leaves no file")
            return False
        expect(path.is_file() and path.stat().st_size, "it writes the output")
        expect(before is None or same_table(result, before), "it leaves the table as it was")
        path.write_bytes(_PRECIOUS)
        is_refused = not writes(overwrite=False) and path.read_bytes() == _PRECIOUS
        expect(is_refused, "it refuses to replace a file without overwrite")
        is_replaced = writes(overwrite=True) and path.read_bytes() != _PRECIOUS
        expect(is_replaced, "it replaces a file with overwrite")
    return True


def _made_up_results() -> list[Any]:
    rng = np.random.default_rng(0)
    t = rng.integers(-5, 11, 300)
    table = Table({"T": t, "concentration": 3 - t / 15 + rng.normal(0, 0.1, len(t))})
    table["concentration"][-1] = np.nan
    model = train(table[:200], "T", features="concentration", backend="linear")
    return [classify(table[200:], model), evaluate(model, table[200:], "T"), model]
