"""The CNN on Keras: the compiled training step, and export."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...arrays import Array
from ..framework import ACTIVATIONS, keras, tf
from ..mlp.keras_model import Ensemble
from ..mlp.network import Network
from .network import ConvNetwork
from .options import Options

ops = keras.ops
#: The weight of the extra labels' loss beside the main label's.
_EXTRA_WEIGHT = 24.0


def _forward(
    network: ConvNetwork, parameters: Any, pictures: Any, others: Any, dropout: Any = 1
) -> Any:
    return network.forward(parameters, pictures, others, ops, ACTIVATIONS, ops.conv, dropout)


def _sampled(pictures: Any, positions: Any, axis: int) -> Any:
    """Interpolate each picture along an axis, at its own ``positions`` (pictures, length)."""
    below, above = (
        tf.gather(pictures, ops.cast(pixels, "int32"), axis=axis, batch_dims=1)
        for pixels in (ops.floor(positions), ops.ceil(positions))
    )
    share = ops.expand_dims(positions % 1, 3 - axis)[..., None]
    return below + share * (above - below)


class Trainer:
    """One network's variables, and a step of its optimiser compiled by XLA."""

    def __init__(
        self, network: ConvNetwork, start: Sequence[Array], gains: Array, options: Options
    ) -> None:
        self.network, self.gains, self.options = network, gains, options
        self.variables = [
            keras.Variable(array, name="first" if index == 0 else f"layer{index}")
            for index, array in enumerate(start)
        ]
        # Muon reaches in a few thousand steps what takes Adam several times as many.
        self.optimizer = keras.optimizers.Muon(
            weight_decay=options.weight_decay,
            adam_weight_decay=options.weight_decay,
            momentum=0.9,
            rms_rate=0.2,
            exclude_layers=["first"],
        )
        self.optimizer.build(self.variables)
        self.step = tf.function(self._step, jit_compile=True, autograph=False)

    @property
    def parameters(self) -> list[Array]:
        return [variable.numpy() for variable in self.variables]

    def jitter(self, rng: np.random.Generator) -> dict[str, Array]:
        """Draw a minibatch's augmentation: turns, flips, sizes, contrasts, noise and dropout.

        ``down`` and ``across`` say where each row and column of a picture is to be sampled.
        """
        network, options = self.network, self.options
        (height, width, channels), rows = network.picture, options.batch_size

        def scatter(size: float, *shape: int) -> Array:
            return size * options.jitter * rng.standard_normal((rows, *shape), np.float32)

        def zoomed(length: int, centre: float, zoom: Array) -> Array:
            pixels = np.arange(length, dtype=np.float32) + 0.5
            return np.clip(centre + (pixels - centre) * zoom - 0.5, 0, length - 1)

        if network.periodic:  # rows are radii, and columns are angles
            columns = np.arange(width, dtype=np.float32)
            if options.jitter:
                columns = np.roll(columns, rng.integers(width))[:: rng.choice((1, -1))]
            across = np.tile(columns, (rows, 1))
            down = zoomed(height, 0, np.exp(scatter(0.05, 1)))
        else:
            flips = rng.choice(np.array([1, -1 if options.jitter else 1], np.float32), (2, rows, 1))
            zooms = flips * np.exp(scatter(0.05, 1))
            down, across = map(zoomed, (height, width), (height / 2, width / 2), zooms)
        kept = rng.random((rows, network.pooled), np.float32) >= options.dropout
        return {
            "down": down,
            "across": across,
            "gains": np.exp(scatter(0.1, 1, 1, channels)),
            "others": scatter(0.15, 2 * network.others),
            "dropout": kept / np.float32(1 - options.dropout),
        }

    def _step(self, rows: dict[str, Any], jitter: dict[str, Any], learning_rate: Any) -> Any:
        pictures, others = self.network.split(rows["x"], self.gains, ops)
        pictures = _sampled(_sampled(pictures, jitter["down"], 1), jitter["across"], 2)
        pictures = pictures * jitter["gains"]
        parameters = [tf.identity(variable.value) for variable in self.variables]
        with tf.GradientTape() as tape:
            tape.watch(parameters)
            outputs, odds = _forward(
                self.network,
                parameters,
                pictures,
                others + jitter["others"],
                dropout=jitter["dropout"],
            )
            targets = ops.transpose(rows["y"])
            losses = self.network.head.losses(outputs, targets, self.options.ordinal, ops)
            loss = ops.mean(losses[0] * rows["weights"])
            known = ~ops.isnan(rows["extra"])
            cross_entropy = ops.softplus(odds) - odds * ops.where(known, rows["extra"], 0.0)
            extra = ops.sum(ops.where(known, cross_entropy, 0.0)) / max(np.prod(odds.shape), 1)
            total = loss + _EXTRA_WEIGHT * extra
        self.optimizer.learning_rate = learning_rate
        self.optimizer.apply(tape.gradient(total, parameters), self.variables)
        return loss


@keras.saving.register_keras_serializable("astro_morphnet")
class ConvEnsemble(Ensemble):
    """The networks as a Keras layer: scaled features in, the members' mean out."""

    def members(self, x: Any) -> tuple[Network, Any]:
        network, weights = ConvNetwork.from_state(self.settings["network"]), self.weights
        inputs = network.split(x, np.array(self.settings["gains"], np.float32), ops)
        each = len(weights) // self.settings["members"]
        members = [weights[start : start + each] for start in range(0, len(weights), each)]
        outputs = [_forward(network, member, *inputs)[0] for member in members]
        return network.head, ops.concatenate(outputs)
