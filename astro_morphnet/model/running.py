"""Running a model over a table's features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from astropy.table import MaskedColumn

from ..arrays import Array
from ..blocks import Stack, block_rows, row_blocks
from ..evaluation import Prediction
from ..evaluation.columns import masked_column
from ..flags import MASKING, Flag
from ..plugin import Features, Output
from .batch import Batch
from .rows import absent, applicable_flags

if TYPE_CHECKING:
    from .core import Model

#: These leave a row without any result. A row out of range still has its distances and scores.
UNUSABLE = np.int32(MASKING & ~Flag.FAR_OUT_OF_RANGE)
#: Threads wait for each other between NumPy's calls, so each call should have much to do.
_THREADED_ROWS = 2**14
_TOO_FEW = np.int32(Flag.TOO_FEW_INPUTS)


class Run:
    """All that a model says about a table, filled in chunk by chunk.

    Parameters
    ----------
    denoised
        Features to reconstruct in the rows that have them.
    imputed
        Features to reconstruct in every usable row.
    """

    def __init__(
        self, model: "Model", rows: int, denoised: Sequence[str] = (), imputed: Sequence[str] = ()
    ) -> None:
        self.model, self.denoised, self.imputed = model, denoised, imputed
        self.prediction = Prediction.empty(model.scheme, rows)
        self.outputs, self.reconstructions = Stack(rows), Stack(rows)

    def add(self, rows: slice, features: Features) -> None:
        """Take the features of some consecutive rows."""
        model = self.model
        width = len(model.scaler.centre)
        step = block_rows(width, _THREADED_ROWS) if model.thread_safe else block_rows(width)
        for block in row_blocks(len(features), step):
            at = slice(rows.start + block.start, rows.start + block.stop)
            if len(features):
                self._add_block(at, features[block])
            else:
                self._add_no_rows()
        self.prediction[rows].blank_untyped()

    def output_columns(self) -> dict[str, MaskedColumn]:
        """Give the back end's own columns."""
        descriptions = getattr(self.model.backend, "descriptions", {})
        return {
            name: masked_column(values, self._unusable, description=descriptions.get(name))
            for name, values in self.outputs.items()
        }

    def reconstruction_columns(self) -> dict[str, MaskedColumn]:
        return {
            name: masked_column(values, self._unusable, **self.model.inputs.describe(name))
            for name, values in self.reconstructions.items()
        }

    @property
    def _unusable(self) -> Array:
        return self.prediction.flags & UNUSABLE != 0

    def _add_block(self, rows: slice, features: Features) -> None:
        model, result = self.model, self.prediction[rows]
        batch = Batch.scale(features, model.scaler, type(model.backend))
        missing, excess = model.scaler.missing(batch.x), model.domain.excess(features)
        output = batch.run(model.backend, supervised=model.supervised)
        flags = applicable_flags(features.flags, model.scheme)
        flags = flags | (missing.all(axis=1) & (flags & UNUSABLE == 0)) * _TOO_FEW
        if output.flags is not None:
            flags |= np.where(flags & UNUSABLE, 0, output.flags)
        outside = np.flatnonzero(excess)
        result.flags[:] = flags
        result.flags[outside] |= np.where(
            excess[outside] >= 1, Flag.FAR_OUT_OF_RANGE, Flag.OUT_OF_RANGE
        )
        if model.supervised and output.prediction is not None:
            self._calibrate(result, output.prediction, missing, excess)
        self._keep(rows, output, batch.x)

    def _add_no_rows(self) -> None:
        """Learn the columns' dtypes from one average row: a back end need not take none."""
        model = self.model
        batch = Batch.scale(Features({}, np.zeros(1, np.int32)), model.scaler, type(model.backend))
        batch.x[:] = 0
        output = batch.run(model.backend, supervised=False)
        columns = {name: values[:0] for name, values in output.columns.items()}
        reconstruction = None if output.reconstruction is None else output.reconstruction[:0]
        empty = replace(output, columns=columns, reconstruction=reconstruction)
        self._keep(slice(0, 0), empty, batch.x[:0])

    def _calibrate(self, result: Prediction, output: Array, missing: Array, excess: Array) -> None:
        model = self.model
        widening = np.where(excess > 0, 1.1 + 0.4 * np.minimum(excess, 1), np.float32(1))
        distribution = model.calibration.distribution(output, widening)
        result.probabilities[:] = model.scheme.membership @ distribution
        if model.scheme.has_t:
            mean, error = model.calibration.moments(distribution, model.scheme)
            if model.missing_variance.any() or model.missing_parts:
                error = np.sqrt(error**2 + self._missing_variance(missing))
            result.t[:], result.error[:] = mean, error * widening

    def _missing_variance(self, missing: Array) -> Array:
        """A part that is missing whole counts once, in place of its features."""
        variance, singly = np.zeros(len(missing), np.float32), missing.copy("K")
        for part in self.model.missing_parts:
            lacking = missing[:, part["features"]].all(axis=1)
            variance[lacking] += part["variance"]
            singly[np.ix_(lacking, part["features"])] = False
        return variance + singly @ self.model.missing_variance

    def _keep(self, rows: slice, output: Output, x: Array) -> None:
        scaler = self.model.scaler
        self.outputs.put(rows, output.columns)
        if output.reconstruction is not None:
            for name in (*self.denoised, *self.imputed):
                values = scaler.unscale(output.reconstruction, name)
                if name in self.denoised:
                    values[absent(x[:, scaler.slices[name]])] = np.nan
                self.reconstructions.put(rows, {name: values})
