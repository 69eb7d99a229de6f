"""The CNN as a back end."""

import functools
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Self

import numpy as np

from ...arrays import Array, Progress, State, finite_rows
from ...chunking import row_chunks
from ...errors import LabelError, OptionError
from ...plugin import Group, Output
from ..mlp.network import ACTIVATIONS, scale_targets
from ..mlp.training import held_out_mean, split_rows
from ..state import PlainState
from .network import ConvNetwork
from .options import Options

#: The most values in one picture.
MAX_PICTURE = 2**18
# The patches of so many values fit the processor's cache.
_CHUNK_VALUES = 2**16


class CNN(PlainState):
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
    periodic : bool, optional
        Whether the picture's columns are angles, so that the last lies beside the first. By
        default that is so only if its extractor says so, as ``"image"`` does.
    flags : dict, optional
        The `~astro_morphnet.Flag`, or its name, that each of some ``extra_labels`` raises, as in
        ``{"is_edge_on": "EDGE_ON"}``. Extra labels run from 0 to 1, and each gives a column
        ``<label>_score``, its uncalibrated probability.
    thresholds : dict, optional
        The score above which each of those labels raises its flag; 0.5 by default.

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

    keywords = ("groups", "extra_labels")
    saved = ("members", "gains", "scale", "extra_labels", "flag_rules")
    learns = ("classes", "value")
    nested: Mapping[str, Any] = {"network": ConvNetwork.from_state}
    default_features = ("image",)
    ordered_defaults: Mapping[str, float] = {"ordinal": 1.5}

    network: ConvNetwork
    members: list[list[Array]]
    #: What brings each of the picture's channels to unit spread.
    gains: Array
    #: The mean and spread of the values learnt.
    scale: tuple[float, float]
    extra_labels: list[str]
    #: As `Options.flag_rules` gives them.
    flag_rules: list[tuple[int, float, int]]
    held_out: Array
    history: list[dict[str, Any]]

    def fit(
        self,
        x: Array,
        y: Array,
        *,
        weights: Array,
        seed: int,
        progress: Progress,
        groups: Mapping[str, Group] | None = None,
        extra_labels: Mapping[str, Array] | None = None,
        **options: Any,
    ) -> None:
        chosen, extra_labels = Options.given(options), extra_labels or {}
        self.extra_labels = list(extra_labels)
        self.flag_rules = chosen.flag_rules(self.extra_labels)
        self.network = _design(groups or {}, y, len(extra_labels), chosen)
        # A row may have extra labels alone, as a star has no type.
        known = finite_rows(y)
        targets = np.zeros((len(x), self.network.outputs))
        targets[known], self.scale = scale_targets(y[known])
        extra = np.empty((len(x), len(extra_labels)))
        for index, (name, values) in enumerate(extra_labels.items()):
            if values.ndim != 1 or (values < 0).any() or (values > 1).any():
                raise LabelError(
                    f"The extra label {name!r} must be one number from 0 to 1 in each row. "
                    "Scale it, and blank the codes for an unknown value."
                )
            extra[:, index] = values
        columns = {"x": x, "y": targets, "weights": weights * known, "extra": extra}
        columns = {name: array.astype(np.float32, copy=False) for name, array in columns.items()}
        self._train(columns, chosen, np.random.default_rng(seed), progress)

    def _train(
        self,
        columns: dict[str, Array],
        options: Options,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        from .keras_model import Trainer  # imports Keras
        from .training import train_member

        network, x, weights = self.network, columns["x"], columns["weights"]
        order = rng.permutation(len(x))
        spreads = network.split(x[order[:1000]], np.ones(1))[0].std(axis=(0, 1, 2))
        self.gains = (1 / np.where(spreads > 0, spreads, 1)).astype(np.float32)

        def validation_loss(rows: Array, parameters: list[Array]) -> float:
            outputs = self._forward([parameters], x[rows])[0]
            losses = network.head.losses(outputs, columns["y"][rows].T, options.ordinal)[0]
            return float(np.average(losses, weights=weights[rows]))

        def report(done: int, steps: int) -> None:
            progress(len(self.members) * steps + done, options.ensemble * steps)

        self.members, self.history, held_out = [], [], []
        for index in range(options.ensemble):
            held, training = split_rows(order, index, options.validation)
            parameters, history = train_member(
                Trainer(network, network.initial(rng), self.gains, options),
                columns,
                training,
                options,
                validate=functools.partial(validation_loss, held) if weights[held].any() else None,
                rng=rng,
                progress=report,
            )
            self.members.append(parameters)
            self.history.append(history)
            held_out.append((held, self._forward([parameters], x[held])[0]))
        mean = held_out_mean(network.head, len(x), held_out)
        self.held_out = network.head.unscale(mean, self.scale)

    @property
    def descriptions(self) -> dict[str, str]:  # type: ignore[override]
        """A column for each extra label."""
        return {f"{n}_score": f"Uncalibrated probability of {n}" for n in self.extra_labels}

    def predict(self, x: Array) -> Array:
        return np.asarray(self.run(x).prediction)

    def run(self, x: Array) -> Output:
        outputs, odds = self._forward(self.members, x)
        head, odds, flags = self.network.head, odds.mean(axis=0), np.zeros(len(x), np.int32)
        for label, threshold, flag in self.flag_rules:
            flags[odds[:, label] > threshold] |= flag
        scores = dict(zip(self.descriptions, ACTIVATIONS["logsig"](odds.T), strict=False))
        return Output(head.unscale(head.average(outputs), self.scale), scores, flags)

    def _forward(self, members: list[list[Array]], x: Array) -> tuple[Array, Array]:
        """Give each member's outputs, and its log odds of the extra labels."""
        outputs = np.empty((len(members), self.network.outputs, len(x)), np.float32)
        odds = np.empty((len(members), len(x), self.network.extra_labels), np.float32)
        for rows in row_chunks(len(x), max(_CHUNK_VALUES // x.shape[1], 1)) if len(x) else ():
            inputs = self.network.split(x[rows].astype(np.float32, copy=False), self.gains)
            for index, member in enumerate(members):
                outputs[index, :, rows], odds[index, rows] = self.network.forward(member, *inputs)
        return outputs, odds

    @classmethod
    def from_state(cls, state: State) -> Self:
        # Release 0.1.0 did not name the extra labels, so they give flags but no columns.
        return super().from_state({"extra_labels": []} | state)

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


def _design(groups: Mapping[str, Group], y: Array, extra: int, options: Options) -> ConvNetwork:
    found = [group for group in groups.values() if len(group.shape) > 1]
    if len(found) != 1 or len(found[0].shape) > 3:
        raise OptionError(
            "The CNN needs one picture among its features: features='image', or a column of "
            "arrays shaped (height, width) or (height, width, channels)."
        )
    picture = (*found[0].shape, 1)[:3]
    if math.prod(picture) > MAX_PICTURE or picture[2] > 16:
        raise OptionError(
            f"The pictures are shaped {picture}, and the limit is {MAX_PICTURE:,} values in up to "
            "16 channels, which come last. Use features='image', which frames and shrinks them."
        )
    return ConvNetwork(
        picture=picture,
        start=found[0].columns.start,
        others=sum(math.prod(group.shape) for group in groups.values()) - math.prod(picture),
        channels=tuple(map(int, options.channels)),
        hidden=int(options.hidden),
        outputs=1 if y.ndim == 1 else y.shape[1],
        extra_labels=extra,
        periodic=bool(found[0].periodic if options.periodic is None else options.periodic),
    )
