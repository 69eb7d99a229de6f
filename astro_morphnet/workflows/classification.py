"""Adding types or features to a table."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from astropy.table import Table

from ..arrays import Progress
from ..blocks import Stack
from ..errors import OptionError
from ..evaluation.columns import flag_column
from ..io import as_table
from ..model import Model
from ..model.choosing import choose_inputs
from ..model.inputs import Inputs
from ..model.loading import as_model
from ..model.merging import merge
from ..model.results import add_results, clashes, copy_table, share_table
from ..plugin import registry
from ..reports.progress import progress_callback
from .job import Job, feature_columns, only
from .lazy import classify_lazily, is_lazy
from .parallel import Workers


def classify(
    data: Any,
    model: Model | str | os.PathLike[str] | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    prefix: str = "",
    overwrite: bool = False,
    progress: Progress | bool | None = None,
    scheduler: Any = None,
    copy: bool = True,
    **options: Any,
) -> Any:
    """Give every row a Hubble type with a calibrated error.

    Parameters
    ----------
    data
        A Table, QTable, pandas DataFrame or path; or a Dask DataFrame or LSDB catalogue.
    model
        A `Model`, the name of a shipped one, or a file. The default is the first of
        ``"image"``, ``"catalogue"`` and ``"spectrum"`` whose columns the table has.
    columns
        Your column for any of our quantities, as in ``{"redshift": "z"}``.
    prefix
        Put before each result column's name.
    overwrite
        Replace columns that have those names.
    progress
        A function of rows done and rows in all, or whether to show a bar. By default a bar
        appears on a terminal while many images or spectra are read.
    scheduler
        Where a long table's pieces run: ``"synchronous"``, ``"threads"``, ``"processes"``, or a
        Dask ``Client`` or its scheduler's address. By default a catalogue uses threads, and
        images and spectra one core; ``"auto"`` moves those to processes if they take long.
    copy
        With False, the result shares the input's columns, which spares a wide table the copy.
    **options
        For the model's extractors, such as ``photometry`` and ``dereddened`` for catalogues.

    Returns
    -------
    Table
        A copy of the input with the result columns. A row that cannot be typed is masked, and
        its ``morph_flags`` say why. An input column of spectra or images above 32 MiB is not
        copied: the result has a read-only view of it. Dask and LSDB input gives a lazy result
        of its own kind.
    """
    if is_lazy(data):
        if scheduler is not None:
            raise OptionError("A lazy table runs where you compute it. Leave scheduler out.")
        return classify_lazily(data, model, columns, prefix, overwrite, options)
    table = as_table(data)
    job = Job(as_model(model, table, columns), columns, prefix, overwrite, options)
    duplicate = copy_table if copy else share_table
    with (
        Workers.of(scheduler) as workers,
        _watching(job.model.inputs, table, columns, progress, "Classifying") as advance,
    ):
        if len(job.pieces(table)) == 1 and workers.is_local:
            results = job.results(table)
            advance(len(table))
            return job.attach(duplicate(table), results)
        needed = only(table, job.rehearse(table)[1])
        duplicated = workers.meanwhile(duplicate, table)
        (results,) = job.share([needed], workers, advance)
        return job.attach(duplicated(), results)


def extract(
    data: Any,
    features: str | Iterable[str],
    *,
    columns: Mapping[str, str] | None = None,
    prefix: str = "",
    overwrite: bool = False,
    progress: Progress | bool | None = None,
    **options: Any,
) -> Table:
    """Add the named extractors' features to a copy of a table, with ``feature_flags``.

    Features that the table cannot give are left out. The other arguments are as for `classify`.
    """
    table = as_table(data)
    inputs = choose_inputs(table, features, columns)
    if inputs.plain:
        raise OptionError(
            f"{next(iter(inputs.plain))!r} is a column already. Name extractors: "
            f"{', '.join(registry.names('extractor'))}."
        )
    clashes(table, ["feature_flags"], prefix, overwrite)
    values, flags = Stack(len(table)), np.zeros(len(table), np.int32)
    with _watching(inputs, table, columns, progress, "Measuring") as advance:
        for rows, measured in inputs.chunks(table, columns, options, join=merge):
            values.put(rows, measured.values)
            flags[rows] = measured.flags
            advance(len(measured))
    added = feature_columns(values, inputs) | {"feature_flags": flag_column(flags)}
    return add_results(copy_table(table), added, prefix, overwrite)


@contextlib.contextmanager
def counting(
    progress: Progress | bool | None, task: str, rows: int
) -> Iterator[Callable[[int], None]]:
    """Give a function to call with each further number of rows done."""
    done = 0

    def advance(more: int) -> None:
        nonlocal done
        done += more
        callback(done, max(rows, done))

    with progress_callback(progress if rows else False, task) as callback:
        yield advance


def _watching(
    inputs: Inputs,
    table: Table,
    columns: Mapping[str, str] | None,
    progress: Progress | bool | None,
    task: str,
) -> contextlib.AbstractContextManager[Callable[[int], None]]:
    """One chunk is not worth a bar."""
    is_short = progress is None and len(table) <= inputs.chunk_rows(table, columns)
    return counting(False if is_short else progress, task, len(table))
