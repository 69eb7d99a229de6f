"""Training one network: minibatches, the learning rate's schedule, and the best epoch."""

import math
import time
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from ...arrays import Array, Progress
from ...errors import TrainingError


class Trainable(Protocol):
    """A network with its optimiser."""

    #: Takes a minibatch, its jitter and the learning rate, and gives the loss.
    step: Callable[[dict[str, Array], dict[str, Array], Array], Any]

    @property
    def parameters(self) -> list[Array]: ...

    def jitter(self, rng: np.random.Generator) -> dict[str, Array]: ...


class Schedule(Protocol):
    """The options that set the length and pace of training."""

    @property
    def epochs(self) -> int: ...
    @property
    def batch_size(self) -> int: ...
    @property
    def learning_rate(self) -> float: ...
    @property
    def max_time(self) -> float: ...
    @property
    def ensemble(self) -> int: ...


def train_member(
    trainer: Trainable,
    columns: dict[str, Array],
    rows: Array,
    options: Schedule,
    *,
    validate: Callable[[list[Array]], float] | None,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[list[Array], dict[str, Any]]:
    """Learn from some ``rows`` of the ``columns``; give the parameters and history."""
    steps = math.ceil(len(rows) / options.batch_size)
    total, allowed = steps * options.epochs, options.max_time / options.ensemble
    history: dict[str, Any] = {"training_loss": [], "validation_loss": [], "stopped_by": "epochs"}
    best, began = trainer.parameters, time.monotonic()
    for epoch in range(1, options.epochs + 1):
        losses: list[float] = []
        for batch in np.resize(rng.permutation(rows), (steps, options.batch_size)):
            step = (epoch - 1) * steps + len(losses)
            # The rate falls to nothing at the last step, or at the deadline if that is sooner.
            left = 1 - max(step / total, (time.monotonic() - began) / allowed)
            warm_up = (step + 1) / min(100, total / 10)
            rate = options.learning_rate * np.clip(min(warm_up, 1.3 * left), 0, 1)
            minibatch = {name: column[batch] for name, column in columns.items()}
            jitter = trainer.jitter(rng)
            losses.append(float(trainer.step(minibatch, jitter, np.asarray(rate, np.float32))))
            progress(step + 1, total)
            if left <= 0:
                history["stopped_by"] = "time"
                break
        if not np.mean(losses) < 1e6:
            raise TrainingError(f"Training diverged at epoch {epoch}. Lower learning_rate.")
        history["training_loss"].append(float(np.mean(losses)))
        if validate:
            history["validation_loss"].append(validate(trainer.parameters))
        if not validate or np.argmin(history["validation_loss"]) == epoch - 1:
            best, history["best_epoch"] = trainer.parameters, epoch
        if history["stopped_by"] == "time":
            break
    return best, history
