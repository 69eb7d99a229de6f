"""Classifying a file of any size."""

import contextlib
import functools
import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from astropy.table import MaskedColumn, Table

from ..arrays import Progress
from ..io import check_table_output, read, write
from ..io.choice import Choice
from ..io.folders import tables_in
from ..io.reading import Paths
from ..io.streams import Chunk, Sink, Source, as_chunk, can_stream_to, open_sink, open_sources
from ..model import Model
from ..model.loading import as_model
from ..model.results import clashes, share_table
from ..plugin import keeping_random_state
from . import dispatch
from .classification import classify, counting
from .job import Job, Results, only
from .parallel import Workers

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
        Replace the output, and columns that have the results' names.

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
            job = Job(as_model(model, source.header, columns), columns, prefix, overwrite, options)
            with counting(progress, "Classifying", source.rows) as advance:
                stream = _Stream(source, job, workers, counted=report)
                stream.run(output, advance)
            if report:
                stream.show()
            return stream.rows
    typed = classify(
        read(paths if len(paths) > 1 else paths[0], table=table),
        model,
        columns=columns,
        prefix=prefix,
        overwrite=overwrite,
        progress=progress,
        scheduler=scheduler,
        copy=False,
        **options,
    )
    if output is not None:
        write(typed, output, overwrite=overwrite)
    if report:
        dispatch.report(typed, prefix=prefix)
    return len(typed)


class _Stream:
    """Reading, classifying and writing, each a few chunks ahead of the next."""

    def __init__(self, source: Source, job: Job, workers: Workers, *, counted: bool) -> None:
        from ..reports.tally import Tally  # slow to import

        self.source, self.job, self.workers, self.rows = source, job, workers, 0
        #: These have no rows, but gather every chunk's notes.
        self.results, self.needed = job.rehearse(source.header)
        self.replaced = clashes(source.header, self.results.columns, job.prefix, job.overwrite)
        self.tally = Tally({}) if counted else None

    def run(self, output: str | os.PathLike[str] | None, advance: Callable[[int], None]) -> None:
        job = self.job
        opened: contextlib.AbstractContextManager[Sink | None] = contextlib.nullcontext()
        if output is not None:
            opened = open_sink(output, self._header, self._masked, overwrite=job.overwrite)

        def prepare(done: tuple[Chunk, Table, Results]) -> tuple[Any, ...]:
            chunk, table, results = done
            kept = {name: cells for name, cells in chunk.items() if name not in self.replaced}
            added = as_chunk({job.prefix + name: each for name, each in results.columns.items()})
            tally = self.tally and self.tally.of(job.attach(table, results), job.prefix)
            return len(table), results.found, tally, sink and sink.encode(kept | added)

        with opened as sink:
            prepared = self.workers.in_threads(prepare, self._classified(advance), _CHUNKS_AHEAD)
            for rows, found, tally, encoded in prepared:
                self.rows += rows
                self.results.note(found)
                if self.tally:
                    self.tally.add(tally)
                if sink:
                    sink.write(encoded)

    def show(self) -> None:
        with keeping_random_state():
            from rich.console import Console

            from ..reports.terminal import print_summary

        assert self.tally
        job, header = self.job, self._header()
        own = [name for name in self.results.columns if name.startswith(("t_type", "p_", "morph_"))]
        counted = only(header, [job.prefix + name for name in own])
        counted.meta = header.meta
        summary = self.tally.summary(counted, job.prefix)
        if self.results.columns.keys() & {"som_x", "cluster", "outlier_score"}:
            summary.notes.append("For maps, clusters and outliers, report on the output file.")
        print_summary(summary, Console())

    def _classified(self, advance: Callable[[int], None]) -> Iterator[tuple[Chunk, Table, Results]]:
        waiting: deque[tuple[Chunk, Table]] = deque()

        def tables() -> Iterator[Table]:
            for chunk in self.source.chunks():
                waiting.append((chunk, self.source.table(chunk, self.needed)))
                yield waiting[-1][1]

        for results in self.job.share(tables(), self.workers, advance):
            yield *waiting.popleft(), results

    def _header(self) -> Table:
        return self.job.attach(share_table(self.source.header), self.results)

    def _masked(self) -> set[str]:
        ours = {k for k, v in self.results.columns.items() if isinstance(v, MaskedColumn)}
        return (self.source.masked() - set(self.replaced)) | {self.job.prefix + k for k in ours}
