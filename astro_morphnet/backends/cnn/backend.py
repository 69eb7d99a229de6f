"""The CNN as a back end."""

import functools
import math
from dataclasses import asdict
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ...arrays import Array, Progress, State
from ...errors import OptionError
from ...plugin import Output
from ..mlp.network import scale_targets
from ..mlp.training import held_out_mean, split_rows
from .network import ConvNetwork
from .options import Options

#: The most values in one picture.
MAX_PICTURE = 2**18
# The patches of so many values fit the processor's cache.
_BLOCK_VALUES = 2**16


class Alarm(NamedTuple):
    """Raise ``flag`` where a trait's log odds are above ``threshold``."""

    trait: int
    threshold: float
    flag: int


class CNN:
    """An ensemble of small convolutional networks, trained on Keras and run on NumPy.

    This is ``backend="cnn"``. Give its options to `~astro_morphnet.train`. It takes one picture,
    shaped (height, width) or (height, width, channels), and any other features beside it.

    Parameters
    ----------
    channels : tuple of int, default (24, 32, 48, 64, 64)
        The sizes of the 3 x 3 convolutional layers.
    hidden : int, default 128
        The size of the dense layer.
    ensemble : int, default 1
        The number of networks to average.
    epochs : int, default 30
        The number of passes over the rows, during which the learning rate falls to nothing.
    batch_size : int, default 64
        The rows in a minibatch.
    learning_rate : float, default 0.004
        The Muon optimiser's highest rate.
    weight_decay : float, default 0.05
        The Muon optimiser's decay.
    dropout : float, default 0.2
        The share of the dense layer's inputs dropped at each step.
    jitter : float, default 1
        How much to vary each picture's size and contrast; 0 also stops turns and flips.
    ordinal : float, optional
        The weight of the ranked probability score beside the cross-entropy: 1.5 where the classes
        have an order, and otherwise 0.
    validation : float, default 0.15
        The share of rows that pick the best epoch and calibrate the errors.
    max_time : float, optional
        The seconds after which the schedule ends early.

    Examples
    --------
    >>> from astropy.table import Table
    >>> rng = np.random.default_rng(0)
    >>> t = rng.integers(-5, 11, 400)
    >>> table = Table({"T": t, "stamp": rng.normal(t[:, None, None], 1, (400, 8, 8))})
    >>> small = {"channels": (4,), "hidden": 8, "epochs": 2, "validation": 0.3}
    >>> model = morphnet.train(table, "T", features="stamp", backend="cnn", **small)
    >>> len(model.card["history"][0]["training_loss"])
    2
    """

    default_features = ("image",)
    ordered_defaults: ClassVar = {"ordinal": 1.5}

    network: ConvNetwork
    members: list[list[Array]]
    #: What brings each of the picture's channels to unit spread.
    gains: Array
    #: The mean and spread of the values learnt.
    scale: tuple[float, float]
    alarms: tuple[Alarm, ...] = ()
    held_out: Array
    history: list[dict[str, Any]]

    @staticmethod
    def outputs(options: dict[str, Any]) -> tuple[str, ...]:
        return ("classes", "value")

    def fit(
        self,
        x: Array,
        y: Array,
        *,
        weights: Array,
        seed: int,
        progress: Progress,
        shapes: list[tuple[int, ...]],
        **options: Any,
    ) -> None:
        traits = np.zeros((len(x), 0))
        self.learn(x, y, weights, traits, shapes, Options.given(options), seed, progress)

    def learn(
        self,
        x: Array,
        y: Array,
        weights: Array,
        traits: Array,
        shapes: list[tuple[int, ...]],
        options: Options,
        seed: int,
        progress: Progress,
    ) -> None:
        """Fit, along with ``traits`` (rows, traits) from 0 to 1; NaN is unknown."""
        self.network = network = _design(shapes, y, traits, options)
        from .keras_model import Stepper  # imports Keras
        from .training import train_member

        rng = np.random.default_rng(seed)
        order = rng.permutation(len(x))
        spreads = network.split(x[order[:1000]], np.ones(1))[0].std(axis=(0, 1, 2))
        self.gains = (1 / np.where(spreads > 0, spreads, 1)).astype(np.float32)
        targets, self.scale = scale_targets(y)
        columns = {"x": x, "y": targets, "weights": weights, "traits": traits}
        columns = {name: array.astype(np.float32, copy=False) for name, array in columns.items()}

        def validation_loss(rows: Array, parameters: list[Array]) -> float:
            outputs = self._forward([parameters], x[rows])[0]
            losses = network.head.losses(outputs, targets[rows].T, options.ordinal)[0]
            return float(np.average(losses, weights=weights[rows]))

        def report(done: int, steps: int) -> None:
            progress(len(self.members) * steps + done, options.ensemble * steps)

        self.members, self.history = [], []
        held_out = []
        for index in range(options.ensemble):
            held, taught = split_rows(order, index, options.validation)
            parameters, history = train_member(
                Stepper(network, network.initial(rng), self.gains, options),
                columns,
                taught,
                options,
                validate=functools.partial(validation_loss, held) if len(held) else None,
                rng=rng,
                progress=report,
            )
            self.members.append(parameters)
            self.history.append(history)
            held_out.append((held, self._forward([parameters], x[held])[0]))
        mean = held_out_mean(network.head, len(x), held_out)
        self.held_out = network.head.unscale(mean, self.scale)

    def predict(self, x: Array) -> Array:
        return self.assess(x)[0]

    def run(self, x: Array) -> Output:
        prediction, odds = self.assess(x)
        flags = np.zeros(len(x), np.int32)
        for trait, threshold, flag in self.alarms:
            flags[odds[:, trait] > threshold] |= flag
        return Output(prediction, flags=flags)

    def assess(self, x: Array) -> tuple[Array, Array]:
        """Give the prediction and the traits' log odds."""
        outputs, odds = self._forward(self.members, x)
        head = self.network.head
        return head.unscale(head.average(outputs), self.scale), odds.mean(axis=0)

    def _forward(self, members: list[list[Array]], x: Array) -> tuple[Array, Array]:
        outputs = np.empty((len(members), self.network.outputs, len(x)), np.float32)
        odds = np.empty((len(members), len(x), self.network.traits), np.float32)
        block = max(_BLOCK_VALUES // x.shape[1], 1)
        for start in range(0, len(x), block):
            rows = slice(start, start + block)
            inputs = self.network.split(x[rows].astype(np.float32, copy=False), self.gains)
            for index, member in enumerate(members):
                outputs[index, :, rows], odds[index, rows] = self.network.forward(member, *inputs)
        return outputs, odds

    def get_state(self) -> State:
        kept = {name: getattr(self, name) for name in ("members", "gains", "scale", "alarms")}
        return {"network": asdict(self.network), **kept}

    @classmethod
    def from_state(cls, state: State) -> Self:
        self = cls()
        self.network = ConvNetwork.from_state(state["network"])
        self.members, self.gains, self.scale = state["members"], state["gains"], state["scale"]
        self.alarms = tuple(Alarm(*alarm) for alarm in state["alarms"])
        return self

    def to_keras(self) -> Any:
        """Give a Keras model from scaled features to the uncalibrated output."""
        from .keras_model import ConvEnsemble

        return ConvEnsemble.model(
            math.prod(self.network.picture) + self.network.others,
            [array for member in self.members for array in member],
            network=asdict(self.network),
            members=len(self.members),
            gains=self.gains,
            scale=self.scale,
        )


def _design(
    shapes: list[tuple[int, ...]], y: Array, traits: Array, options: Options
) -> ConvNetwork:
    found = [index for index, shape in enumerate(shapes) if len(shape) > 1]
    if len(found) != 1 or len(shapes[found[0]]) > 3:
        raise OptionError(
            "The CNN needs one picture among its features: features='image', or a column of "
            "arrays shaped (height, width) or (height, width, channels)."
        )
    sizes, picture = [math.prod(shape) for shape in shapes], (*shapes[found[0]], 1)[:3]
    if math.prod(picture) > MAX_PICTURE or picture[2] > 16:
        raise OptionError(
            f"The pictures are shaped {picture}, and the limit is {MAX_PICTURE:,} values in up to "
            "16 channels, which come last. Use features='image', which frames and shrinks them."
        )
    return ConvNetwork(
        picture=picture,
        start=sum(sizes[: found[0]]),
        others=sum(sizes) - sizes[found[0]],
        channels=tuple(map(int, options.channels)),
        hidden=int(options.hidden),
        outputs=1 if y.ndim == 1 else y.shape[1],
        traits=traits.shape[1],
    )
