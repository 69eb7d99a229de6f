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
#: The traits' loss beside the label's.
_TRAIT_WEIGHT = 24.0


def _forward(
    network: ConvNetwork, parameters: Any, pictures: Any, others: Any, dropout: Any = 1
) -> Any:
    return network.forward(parameters, pictures, others, ops, ACTIVATIONS, ops.conv, dropout)


class Stepper:
    """One network's variables, and a step of its optimiser compiled by XLA."""

    def __init__(
        self, network: ConvNetwork, start: Sequence[Array], gains: Array, options: Options
    ) -> None:
        self.network, self.gains, self.ordinal = network, gains, options.ordinal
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

    def _step(self, rows: dict[str, Any], jitter: dict[str, Any], learning_rate: Any) -> Any:
        pictures, others = self.network.split(rows["x"], self.gains, ops)
        pictures = ops.take(pictures, jitter["columns"], axis=2)
        pictures = ops.einsum("bij,bjsc->bisc", jitter["stretch"], pictures) * jitter["gains"]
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
            losses = self.network.head.losses(outputs, ops.transpose(rows["y"]), self.ordinal, ops)
            loss = ops.mean(losses[0] * rows["weights"])
            known = ~ops.isnan(rows["traits"])
            surprise = ops.softplus(odds) - odds * ops.where(known, rows["traits"], 0.0)
            side = ops.sum(ops.where(known, surprise, 0.0)) / max(np.prod(odds.shape), 1)
            total = loss + _TRAIT_WEIGHT * side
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
