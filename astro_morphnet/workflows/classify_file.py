"""Classifying a file of any size, a chunk at a time."""

import functools
import itertools
import os
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from astropy.table import Table

from ..arrays import Progress
from ..io import check_not_input, check_table_output
from ..io.chunks import Map, Source
from ..io.files import PathLike
from ..io.inputs import Paths, as_paths, open_inputs
from ..io.paths import mapped_paths
from ..io.reading import Reader
from ..io.stacking import concatenate
from ..io.writing import write_chunks
from ..model import ModelLike, as_model
from ..model.inputs import Request
from ..parallel import Scheduler, Workers
from ..plugin import keeping_random_state
from ..reports.progress import progress_callback
from ..results.record import add_record, attach, clashes, merge_notes, records
from .report import report as show_report

#: The most chunks that wait to be parsed, and to be written.
_CHUNKS_AHEAD = 2


def classify_file(
    path: Paths | Source,
    output: PathLike | None,
    model: ModelLike | None = None,
    *,
    table: int | str | None = None,
    input_format: str | None = None,
    report: bool = False,
    columns: Mapping[str, str] | None = None,
    prefix: str = "",
    overwrite: bool = False,
    overwrite_columns: bool = False,
    progress: Progress | bool | None = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> int:
    """Do as ``write(classify(read(path)), output)``, in memory that does not grow with the rows.

    Large FITS, Parquet and text tables go a chunk at a time to FITS, Parquet, CSV or TSV. Other
    formats are held whole.

    Parameters
    ----------
    path : str, path-like or list of them
        A file, or several or a folder of them, which are stacked.
    output : str, path-like or None
        The file to write, which appears whole or not at all. It may not be one of the inputs,
        nor lie in an input folder.
    model, columns, prefix, progress, scheduler, **options
        As for `classify`.
    table, input_format
        As ``table`` and ``format`` for `read`.
    report : bool, optional
        Print the terminal report.
    overwrite : bool, optional
        Replace the output if it exists.
    overwrite_columns : bool, optional
        Replace the input's columns that have the results' names.

    Returns
    -------
    int
        The number of rows.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     morphnet.classify_file("examples/simulated_galaxies.csv", f"{folder}/typed.parquet")
    500
    """
    if output is not None:
        check_table_output(output, overwrite=overwrite)
    with Workers.of(scheduler) as workers:
        if not isinstance(source := path, Source):  # classify_files opens its own
            paths, files = as_paths(source), [model] if isinstance(model, str | os.PathLike) else []
            check_not_input([] if output is None else output, [*paths, *files])
            reader = Reader(table, input_format, mapped_paths(columns), mapper_of(workers))
            source = open_inputs(paths, reader)
        chunks = source.chunks()
        typed = next(chunks)
        # The results of no rows show bad columns and options at once, and have every column.
        model = as_model(model, typed[:0], columns, options)
        empty = model.predict(typed[:0], columns=columns, **options)
        clashes(typed, empty.colnames, prefix, overwrite_columns, "overwrite_columns")
        if source.rows <= model.inputs.chunk_rows(typed, Request(columns)):
            progress = progress or False  # too short for a bar
        chunks, rows, tally = itertools.chain(iter([typed]), chunks), source.rows, None
        if report and len(typed) < rows:
            from ..reports.tally import Tally  # slow to import

            tally = Tally()

        def typed_chunks(tell: Progress) -> Iterator[Table]:
            nonlocal typed
            done, record = 0, dict[str, Any]()

            def advance(more: int, _: int) -> None:
                tell(done + more, rows)

            for chunk in chunks:
                check_not_input([] if output is None else output, [chunk], mapped_paths(columns))
                results = model.predict(
                    chunk, columns=columns, scheduler=workers, progress=advance, **options
                )
                record = _merged(record, records(results)[""])
                if empty.columns.keys() - results.colnames:  # one file of a stack may give fewer
                    results = concatenate([empty, results])
                add_record(results, "", record)
                typed, done = attach(chunk, results, prefix, overwrite=True), done + len(chunk)
                if tally:
                    tally.add(tally.of(typed, prefix))
                yield typed

        with progress_callback(progress, "Classifying") as callback:
            if output is None:
                deque(typed_chunks(callback), maxlen=0)
            else:
                write_chunks(typed_chunks(callback), output, overwrite, mapper_of(workers))
    if tally:
        with keeping_random_state():
            from ..reports.terminal import print_tally

        print_tally(tally, typed[:0], prefix)
    elif report:
        show_report(typed, prefix=prefix)
    return rows


def mapper_of(workers: Workers) -> Map:
    """Give the ``map`` with which files are parsed and written."""
    return functools.partial(workers.in_threads, most=_CHUNKS_AHEAD)


def _merged(earlier: Mapping[str, Any], record: dict[str, Any]) -> dict[str, Any]:
    """Give the record of the rows so far, from that of the earlier ones and a chunk's."""
    inputs = earlier.get("inputs", {}) | record["inputs"]
    return record | {
        "inputs": inputs,
        "absent": [name for name in record["absent"] if name not in inputs],
        "notes": merge_notes(earlier.get("notes", []), record["notes"]),
    }
