"""Classifying a file of any size."""

import contextlib
import functools
import os
from collections.abc import Callable, Mapping
from typing import Any

from astropy.table import MaskedColumn, Table

from ..arrays import Progress
from ..io import check_table_output, read, write
from ..io.choice import Choice
from ..io.folders import tables_in
from ..io.reading import Paths
from ..io.streams import Sink, Source, as_chunk, can_stream_to, open_sink, open_sources
from ..model import Model, as_model
from ..parallel import Workers
from ..plugin import keeping_random_state
from ..reports.progress import progress_callback
from ..results.record import add_record, attach, clashes, merge_notes, records, share_table
from .classify import classify
from .report import report as show_report

#: The most chunks that wait to be parsed, and to be written.
_CHUNKS_AHEAD = 4


def classify_file(
    path: Paths,
    output: str | os.PathLike[str] | None,
    model: Model | str | os.PathLike[str] | None = None,
    *,
    table: Choice = None,
    report: bool = False,
    columns: Mapping[str, str] | None = None,
    prefix: str = "",
    overwrite: bool = False,
    overwrite_columns: bool = False,
    input_format: str | None = None,
    progress: Progress | bool | None = None,
    scheduler: Any = None,
    **options: Any,
) -> int:
    """Do as ``write(classify(read(path)), output)``, in memory that does not grow with the rows.

    Large FITS, Parquet and text tables go a chunk at a time to FITS, Parquet, CSV or TSV. Other
    files are read whole.

    Parameters
    ----------
    path
        A file, or several or a folder of them, which are stacked.
    output
        The file to write, which appears whole or not at all; or None.
    table
        As for `read`.
    report
        Print the terminal report.
    overwrite
        Replace the output.
    overwrite_columns
        Replace columns that have the results' names.

    The other arguments are as for `classify`.

    Returns
    -------
    int
        The number of rows.
    """
    if output is not None:
        check_table_output(output, overwrite=overwrite)
    paths = tables_in(path)
    with Workers.of(scheduler) as workers:
        source = None
        if output is None or can_stream_to(output):
            mapper = functools.partial(workers.in_threads, most=_CHUNKS_AHEAD)
            source = open_sources(paths, table, mapper)
        if source is not None:
            model = as_model(model, source.header, columns, options)
            arguments = {"columns": columns, "scheduler": workers, **options}
            with progress_callback(progress, "Classifying") as callback:
                stream = _Stream(source, model, arguments, prefix, overwrite_columns, report)
                stream.run(output, overwrite, callback)
            if report:
                stream.show()
            return stream.rows
    whole = read(paths if len(paths) > 1 else paths[0], table=table)
    model = as_model(model, whole, columns, options)
    names = model.predict(whole[:0], columns=columns, **options).colnames
    clashes(whole, names, prefix, overwrite_columns, "overwrite_columns")
    typed = classify(
        whole,
        model,
        columns=columns,
        prefix=prefix,
        overwrite=True,
        progress=progress,
        scheduler=scheduler,
        copy=False,
        **options,
    )
    if output is not None:
        write(typed, output, overwrite=overwrite)
    if report:
        show_report(typed, prefix=prefix)
    return len(typed)


class _Stream:
    """Reading, classifying and writing, a chunk at a time."""

    def __init__(
        self,
        source: Source,
        model: Model,
        arguments: dict[str, Any],
        prefix: str,
        overwrite: bool,
        counted: bool,
    ) -> None:
        from ..reports.tally import Tally  # slow to import

        self.source, self.prefix, self.rows = source, prefix, 0
        self.predict: Callable[[Table], Table] = lambda table: model.predict(table, **arguments)
        #: These have no rows, but gather every chunk's notes.
        self.results = self.predict(source.header)
        reading = {name: value for name, value in arguments.items() if name != "scheduler"}
        self.needed = model.required_columns(source.header, **reading)
        names = self.results.colnames
        self.replaced = clashes(source.header, names, prefix, overwrite, "overwrite_columns")
        self.tally = Tally({}) if counted else None

    def run(self, output: str | os.PathLike[str] | None, overwrite: bool, tell: Progress) -> None:
        opened: contextlib.AbstractContextManager[Sink | None] = contextlib.nullcontext()
        if output is not None:
            opened = open_sink(output, self._header, self._masked, overwrite=overwrite)
        with opened as sink:
            for chunk in self.source.chunks():
                table = self.source.table(chunk, self.needed)
                results, record = self.predict(table), records(self.results)[""]
                notes = merge_notes(record["notes"], records(results)[""]["notes"])
                add_record(self.results, "", record | {"notes": notes})
                self.rows += len(table)
                tell(self.rows, max(self.rows, self.source.rows, 1))
                if self.tally:
                    typed = attach(table, results, self.prefix, True)
                    self.tally.add(self.tally.of(typed, self.prefix))
                if sink:
                    kept = {
                        name: cells for name, cells in chunk.items() if name not in self.replaced
                    }
                    added = as_chunk({self.prefix + k: each for k, each in results.columns.items()})
                    sink.write(sink.encode(kept | added))

    def show(self) -> None:
        assert self.tally
        with keeping_random_state():
            from ..reports.terminal import print_tally

        print_tally(self.tally, self._header(), self.prefix)

    def _header(self) -> Table:
        return attach(share_table(self.source.header), self.results, self.prefix, True)

    def _masked(self) -> set[str]:
        ours = {k for k, v in self.results.columns.items() if isinstance(v, MaskedColumn)}
        return (self.source.masked() - set(self.replaced)) | {self.prefix + k for k in ours}
