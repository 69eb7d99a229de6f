"""Measuring how a freshly fitted back end behaves."""

from typing import Any

import numpy as np
from astropy.table import Table

from ..arrays import Array
from ..evaluation import Evaluation, Prediction
from ..model.calibration import Calibration
from ..plugin import Backend
from ..schemes import Scheme

PROBE_ROWS = 500


def missing_variance(backend: Backend, calibration: Calibration, scheme: Scheme, x: Array) -> Array:
    """Blank each feature in turn: the error must grow by as much as the type moves."""
    extra = np.zeros(x.shape[1], np.float32)
    if not scheme.has_t:
        return extra

    def moments(x: Array) -> tuple[Array, Array]:
        return calibration.moments(calibration.distribution(backend.predict(x)), scheme)

    probe = x[np.random.default_rng(0).permutation(len(x))[:PROBE_ROWS]]
    mean, error = moments(probe)
    for feature in range(x.shape[1]):
        moved, widened = moments(np.where(np.arange(x.shape[1]) == feature, np.nan, probe))
        needed = (moved - mean) ** 2 + error**2 - widened**2
        extra[feature] = max(needed.mean(), 0)
    return extra


def held_out_scores(
    calibration: Calibration, scheme: Scheme, output: Array, labels: Array
) -> dict[str, Any]:
    distribution = calibration.distribution(output)
    prediction = Prediction.empty(scheme, len(labels))
    prediction.probabilities[:] = scheme.membership @ distribution
    if scheme.has_t:
        prediction.t[:], prediction.error[:] = calibration.moments(distribution, scheme)
    metrics = Evaluation(Table(), prediction, labels, title="").metrics
    # These rows set the error, and only typed rows were trained on: neither score could fail.
    return {name: value for name, value in metrics.items() if name not in ("coverage", "untyped")}
