"""Training one network: minibatches, jitter and the schedule."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ...arrays import Array, Progress
from ...errors import TrainingError
from .keras_model import Stepper
from .network import ConvNetwork
from .options import Options


def train_member(
    stepper: Stepper,
    columns: dict[str, Array],
    rows: Array,
    options: Options,
    *,
    validate: Callable[[list[Array]], float] | None,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[list[Array], dict[str, Any]]:
    """Learn from some ``rows`` of x, y, weights and traits; give the parameters and history."""
    steps = math.ceil(len(rows) / options.batch_size)
    total, allowed = steps * options.epochs, options.max_time / options.ensemble
    history: dict[str, Any] = {"training_loss": [], "validation_loss": [], "stopped_by": "epochs"}
    best, began = stepper.parameters, time.monotonic()
    for epoch in range(1, options.epochs + 1):
        losses: list[float] = []
        for batch in np.resize(rng.permutation(rows), (steps, options.batch_size)):
            step = (epoch - 1) * steps + len(losses)
            # The rate falls to nothing at the last step, or at the deadline if that is sooner.
            left = 1 - max(step / total, (time.monotonic() - began) / allowed)
            warmth = (step + 1) / min(100, total / 10)
            rate = options.learning_rate * np.clip(min(warmth, 1.3 * left), 0, 1)
            minibatch = {name: column[batch] for name, column in columns.items()}
            jitter = _jitter(stepper.network, options, rng)
            losses.append(float(stepper.step(minibatch, jitter, np.asarray(rate, np.float32))))
            progress(step + 1, total)
            if left <= 0:
                history["stopped_by"] = "time"
                break
        if not np.mean(losses) < 1e6:
            raise TrainingError(f"Training diverged at epoch {epoch}. Lower learning_rate.")
        history["training_loss"].append(float(np.mean(losses)))
        if validate:
            history["validation_loss"].append(validate(stepper.parameters))
        if not validate or np.argmin(history["validation_loss"]) == epoch - 1:
            best, history["best_epoch"] = stepper.parameters, epoch
        if history["stopped_by"] == "time":
            break
    return best, history


def _jitter(network: ConvNetwork, options: Options, rng: np.random.Generator) -> dict[str, Array]:
    """Draw one minibatch's turn and flip, and each row's size, contrast, noise and dropout."""
    (height, width, channels), rows = network.picture, options.batch_size

    def scatter(size: float, *shape: int) -> Array:
        return size * options.jitter * rng.standard_normal((rows, *shape), np.float32)

    columns = np.arange(width, dtype=np.int32)
    if options.jitter:
        columns = np.roll(columns, rng.integers(width))[:: rng.choice((1, -1))].copy()
    centres = np.arange(height, dtype=np.float32) + 0.5
    sources = np.clip(centres * np.exp(scatter(0.05, 1)), 0.5, height - 0.5)
    kept = rng.random((rows, network.pooled), np.float32) >= options.dropout
    return {
        "columns": columns,
        "stretch": np.maximum(1 - np.abs(sources[:, :, None] - centres), 0),
        "gains": np.exp(scatter(0.1, 1, 1, channels)),
        "others": scatter(0.15, 2 * network.others),
        "dropout": kept / np.float32(1 - options.dropout),
    }
