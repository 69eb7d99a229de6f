"""One call of `classify`, as work that can be cut into pieces and sent anywhere."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from astropy.table import Column, MaskedColumn, Table

from ..blocks import Stack, row_blocks
from ..evaluation.columns import masked_column, result_columns
from ..model import Model
from ..model.inputs import Inputs
from ..model.merging import add_remarks
from ..model.results import add_record, add_results, clashes
from ..model.running import Run
from ..plugin import Features
from .parallel import Workers

#: The most catalogue rows for one thread at a time. Finding the columns takes a few milliseconds.
PIECE_ROWS = 2**17


@dataclass
class Results:
    """The result columns of some rows, and ``found``: their features' names, sources and notes."""

    columns: dict[str, Column] = field(default_factory=dict)
    found: Features = field(default_factory=lambda: Features({}, np.zeros(0, np.int32)))

    def note(self, features: Features) -> None:
        self.found.values |= {name: np.zeros(0) for name in features.values}
        add_remarks(self.found, features)

    @classmethod
    def join(cls, pieces: Iterable[tuple[slice, Self]], rows: int) -> Self:
        """Put pieces end to end, holding one at a time."""
        whole, values, masks, models = cls(), Stack(rows), Stack(rows), {}
        for at, piece in pieces:
            if at.stop - at.start == rows:
                return piece
            whole.note(piece.found)
            models = piece.columns
            values.put(at, {name: np.asarray(column) for name, column in models.items()})
            masks.put(at, {k: v.mask for k, v in models.items() if isinstance(v, MaskedColumn)})
        for name, like in models.items():
            own = {"mask": masks[name], "fill_value": like.fill_value} if name in masks else {}
            whole.columns[name] = type(like)(
                values[name], unit=like.unit, description=like.description, copy=False, **own
            )
        return whole


@dataclass(frozen=True)
class Job:
    """A model and the other arguments of `classify`."""

    model: Model
    columns: Mapping[str, str] | None
    prefix: str
    overwrite: bool
    options: Mapping[str, Any]

    def results(self, table: Table) -> Results:
        model, results = self.model, Results()
        run = Run(model, len(table), denoised=list(model.scaler.arrays))
        reported = Stack(len(table))
        for rows, features in model.chunks(table, self.columns, self.options):
            run.add(rows, features)
            values = features.values
            reported.put(rows, {k: values[k] for k in model.inputs.reported if k in values})
            results.note(features)
        results.columns = result_columns(run.prediction) | run.output_columns()
        for name, column in run.reconstruction_columns().items():
            column.description = f"Denoised: {column.description}"
            results.columns[f"{name}_denoised"] = column
        results.columns |= feature_columns(reported, model.inputs)
        return results

    def rehearse(self, table: Table) -> tuple[Results, list[str]]:
        """Raise now what the table's columns would raise after long work.

        Gives the results of no rows, and the names of the columns that the work needs.
        """
        empty = table[:0]
        results = self.results(empty)
        clashes(empty, results.columns, self.prefix, self.overwrite)
        return results, self.model.inputs.columns_read(empty, self.columns, self.options)

    def pieces(self, table: Table) -> list[slice]:
        step = self.model.inputs.chunk_rows(table, self.columns)
        if self.model.thread_safe and step > PIECE_ROWS:
            step = math.ceil(step / math.ceil(step / PIECE_ROWS))
        return row_blocks(len(table), step)

    def share(
        self, tables: Iterable[Table], workers: Workers, advance: Callable[[int], None]
    ) -> Iterator[Results]:
        """Give each table's results. ``advance`` is called with the rows of each piece done."""
        places: deque[tuple[slice, int]] = deque()
        if self.model.thread_safe:
            # Once it has freed a block this large, glibc reuses smaller ones. Until then it gives
            # back each piece's arrays, and fetching them again costs a catalogue a tenth more.
            np.empty(30 * 2**20, np.uint8)

        def cut() -> Iterator[Table]:
            for table in tables:
                for rows in self.pieces(table):
                    places.append((rows, len(table)))
                    yield table[rows]

        def one_table(first: Results) -> Iterator[tuple[slice, Results]]:
            for piece in itertools.chain([first], done):
                rows, length = places.popleft()
                advance(rows.stop - rows.start)
                yield rows, piece
                if rows.stop == length:
                    return

        done = workers.map(self.results, cut(), thread_safe=self.model.thread_safe)
        for first in done:
            yield Results.join(one_table(first), places[0][1])

    def attach(self, table: Table, results: Results) -> Table:
        """Add the results and the record to a table that is not the user's own."""
        typed = add_results(table, results.columns, self.prefix, self.overwrite)
        add_record(typed, self.prefix, self.model, results.found, self.columns, self.options)
        return typed


def feature_columns(values: Stack, inputs: Inputs) -> dict[str, Column]:
    return {name: masked_column(array, **inputs.describe(name)) for name, array in values.items()}


def only(table: Table, names: list[str]) -> Table:
    """Give some of the columns, without copying them."""
    return type(table)([table[name] for name in names], names=names, copy=False)
