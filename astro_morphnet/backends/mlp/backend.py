"""The MLP as a back end."""

from dataclasses import asdict
from typing import Any, ClassVar, Self

import numpy as np

from ...arrays import Array, Progress, State, finite_rows
from ...blocks import row_blocks
from ...errors import OptionError
from .network import Network, scale_targets
from .options import MAX_PARAMETERS, Options
from .problem import Problem, run_blocks


class MLP:
    """An ensemble of multilayer perceptrons: trained on Keras, run on NumPy."""

    ordered_defaults: ClassVar = {"ordinal": 2.0}
    thread_safe = True

    network: Network
    parameters: Array
    #: The mean and spread of the values learnt.
    scale: tuple[float, float]
    held_out: Array
    history: list[dict[str, Any]]

    @staticmethod
    def outputs(options: dict[str, Any]) -> tuple[str, ...]:
        chosen = Options.given(options)
        if chosen.waterfall or chosen.activation == "hardlim":
            return ("classes",)
        # One output keeps the single neuron single, and least squares is made for values.
        analogue = not chosen.hidden or chosen.optimizer == "lm"
        return ("value", "classes") if analogue else ("classes", "value")

    def fit(
        self, x: Array, y: Array, *, weights: Array, seed: int, progress: Progress, **options: Any
    ) -> None:
        chosen = Options.given(options)
        self.network = _design(x, y, chosen)
        targets, self.scale = scale_targets(y)
        problem = Problem(
            self.network,
            x.astype(np.float32),
            targets.astype(np.float32),
            weights,
            chosen,
            loss_unit=self.scale[1] ** 2,
            rng=np.random.default_rng(seed),
            progress=progress,
        )
        from .optimizers import OPTIMIZERS  # imports Keras

        OPTIMIZERS["hardlim" if self.network.head == "hardlim" else chosen.optimizer](problem)
        self.parameters = np.stack([member.best for member in problem.members])
        self.held_out = self._predict_held_out(problem)
        self.history = [member.history for member in problem.members]

    def predict(self, x: Array) -> Array:
        x = x.T.astype(np.float32, copy=False)
        network, parameters, kept = self.network.narrowed(self.parameters, np.isnan(x))
        outputs = np.empty((network.outputs, x.shape[1]), np.float32)
        for rows in row_blocks(x.shape[1], network.block_rows(len(parameters))):
            members = network.forward(parameters, network.encode(x[kept, rows]))
            outputs[:, rows] = network.average(members)
        return network.unscale(outputs, self.scale)

    def _predict_held_out(self, problem: Problem) -> Array:
        total, votes = np.zeros(problem.targets.shape).T, np.zeros(len(problem.x))
        for member in problem.members:
            outputs = run_blocks(self.network, member.best[None], member.held_inputs)
            total[:, member.held_out] += self.network.average(outputs)
            votes[member.held_out] += 1
        return self.network.unscale(total / np.where(votes, votes, np.nan), self.scale)

    def get_state(self) -> State:
        return {"network": asdict(self.network), "parameters": self.parameters, "scale": self.scale}

    @classmethod
    def from_state(cls, state: State) -> Self:
        self = cls()
        self.network = Network.from_state(state["network"])
        self.parameters = state["parameters"].reshape(-1, self.network.size)
        self.scale = tuple(state["scale"])
        return self

    def to_keras(self) -> Any:
        from .graphs import export

        return export(self.network, self.parameters, self.scale)


def fit_labelled(x: Array, y: Array, weights: Array, **options: Any) -> tuple[MLP, Array]:
    """Fit to the rows with a label, which alone ``x`` holds; give held-out output for all."""
    known, network, held_out = finite_rows(y), MLP(), np.full(y.shape, np.nan)
    network.fit(x, y[known], weights=weights[known] / weights[known].mean(), **options)
    held_out[known] = network.held_out
    return network, held_out


def _design(x: Array, y: Array, options: Options) -> Network:
    head = "value" if y.ndim == 1 else "waterfall" if options.waterfall else "softmax"
    outputs = 1 if y.ndim == 1 else y.shape[1]
    if options.activation == "hardlim":
        if options.hidden or outputs != 2:
            raise OptionError(
                "A hard limit has no gradient, so it serves only a single perceptron: use "
                "hidden=() and two labels, with scheme='unordered'."
            )
        head = "hardlim"
    watched, hidden = watched_features(x, options), tuple(map(int, options.hidden))
    network = Network(x.shape[1], watched, hidden, outputs, options.activation, head)
    check_size(network, options)
    return network


def watched_features(x: Array, options: Options) -> tuple[int, ...]:
    return tuple(np.flatnonzero(np.isnan(x).any(axis=0) | (options.hide > 0)).tolist())


def check_size(network: Network, options: Options) -> None:
    if network.size * options.ensemble > MAX_PARAMETERS:
        raise OptionError(
            f"The ensemble would have {network.size * options.ensemble:,} weights and the limit "
            f"is {MAX_PARAMETERS:,}. Use a smaller `hidden` or `ensemble`."
        )
