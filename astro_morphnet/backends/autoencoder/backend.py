"""The autoencoder as a back end."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from ...arrays import Array, Progress, finite_rows
from ...checks import is_count, refuse_unknown, require, require_count
from ...chunking import row_chunks
from ...plugin import Output
from .. import clustering
from ..mlp import MLP
from ..mlp.backend import can_be_missing, check_size, fit_labelled
from ..mlp.options import Options
from ..mlp.training import Problem
from ..state import PlainState
from .network import Bottleneck
from .outliers import OutlierScorer

_MLP_OPTIONS = (
    *("hidden", "activation", "learning_rate", "batch_size", "weight_decay"),
    *("hide", "validation", "epochs", "patience", "max_time"),
)
#: Where the loss stops being quadratic, as a share of the squared error that PCA leaves.
_KNEE = 0.4


class Autoencoder(PlainState):
    """A network that learns to give back its input through a few latent coordinates.

    Labels never shape it: with them, an MLP learns to read types from the coordinates.

    This is ``backend="autoencoder"``. Give its options to `~astro_morphnet.train`.

    Parameters
    ----------
    components : int, default 2
        The number of latent coordinates, which must be fewer than the inputs.
    clusters : int, default 5
        The number of clusters into which k-means groups the coordinates, up to 200.
    hidden : tuple of int, default (48, 48)
        The sizes of the encoder's hidden layers; the decoder has them in reverse.
    weight_decay : float, default 0.1
        How strongly the network is drawn back to linear principal components.
    hide : float, default 0.02
        Input dropout: the share of inputs blanked at random in training.
    validation : float, default 0.15
        The share of rows held out, to decide when to stop.
    learning_rate : float, optional
        Adam's: 0.004, and less beyond 64 inputs.
    activation, batch_size, epochs, patience, max_time : optional
        As for `~astro_morphnet.backends.mlp.MLP`.

    Attributes
    ----------
    centre, axes, spreads
        The mean and principal axes of the bottleneck's values, and the spread along each.
    centres
        The clusters, in latent coordinates.

    Examples
    --------
    >>> table = morphnet.read("examples/simulated_galaxies.csv")
    >>> model = morphnet.train(table, None, backend="autoencoder", epochs=5)
    >>> morphnet.classify(table, model)["latent"].shape
    (500, 2)
    """

    keywords = ("variance",)
    unsupervised = True
    saved = ("parameters", "centre", "axes", "spreads", "centres")
    learns = ("classes", "value")
    nested: Mapping[str, Any] = {
        "network": Bottleneck.from_state,
        "scorer": lambda state: OutlierScorer(**state),
        "classifier": MLP.from_state,
    }
    descriptions: Mapping[str, str] = {
        "latent": "Non-linear principal components, the widest first",
        "outlier_score": "How unlike the training rows; about 1 is ordinary",
        "cluster": clustering.DESCRIPTION,
    }

    network: Bottleneck
    parameters: Array
    centre: Array
    axes: Array
    spreads: Array
    centres: Array
    scorer: OutlierScorer
    classifier: MLP | None = None
    held_out: Array
    history: list[dict[str, Any]]
    summary: dict[str, Any]

    def fit(
        self,
        x: Array,
        y: Array | None,
        *,
        weights: Array,
        seed: int,
        progress: Progress,
        variance: Array | None = None,
        **options: Any,
    ) -> None:
        components, clusters, training = _read_options(options, x.shape[1])
        x, rng = clustering.bounded(x), np.random.default_rng(seed)
        self.summary = {"components": components}
        inliers = clustering.inliers(x)
        self._train(x[inliers], components, training, rng, progress)
        some = clustering.sample(np.arange(len(x))[inliers], rng)
        codes, reconstruction = self._through(x[some])
        self.scorer = OutlierScorer.fit(
            x[some], reconstruction, None if variance is None else variance[some], rng
        )
        self._orient(codes, reconstruction, rng)
        trend = np.eye(components)[0]
        self.centres = clustering.ordered_centres(
            self._latent(codes), np.ones(len(codes)), clusters, trend, rng
        )
        self.summary["clusters"] = len(self.centres)
        if y is not None:
            known = finite_rows(y)
            latent = self._latent(self._through(x[known])[0]) / self.spreads
            self.classifier, self.held_out = fit_labelled(
                latent, y, weights, seed=seed, progress=progress, hide=0
            )

    def _train(
        self,
        x: Array,
        components: int,
        options: Options,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        features, hidden = x.shape[1], tuple(map(int, options.hidden))
        indicators = can_be_missing(x, options)
        self.network = network = Bottleneck(
            features, indicators, hidden, features, options.activation, "value", components
        )
        check_size(network, options)
        problem = Problem(
            network, x, x, np.ones(len(x)), options, loss_unit=1, rng=rng, progress=progress
        )
        (member,) = problem.members
        learnt = np.nan_to_num(x[clustering.sample(np.flatnonzero(member.weights), rng)])
        axes, spreads = clustering.principal_axes(learnt, components, rng)
        network.start_as_pca(problem.start, axes, np.maximum(spreads, 0.01 * spreads[0]))
        lost = np.sum(learnt**2, axis=1) - np.sum((learnt @ axes.T) ** 2, axis=1)
        problem.loss_parameter = np.float32(max(_KNEE * lost.mean(), 1e-4 * spreads[0] ** 2))
        checked = x[clustering.sample(member.held_out, rng)]

        def explained(parameters: Array) -> float:
            self.parameters = parameters
            lost = np.nansum((checked - self._through(checked)[1]) ** 2)
            return float(1 - lost / np.nansum(checked**2))

        from ..mlp.optimizers import minibatch  # imports Keras

        minibatch(problem)
        if np.nansum(checked**2):
            self.summary["explained_by_pca"] = explained(problem.start)
            self.summary["explained_variance"] = explained(member.best[None])
        self.parameters, self.history = member.best[None], [member.history]

    def _orient(self, codes: Array, reconstruction: Array, rng: np.random.Generator) -> None:
        """The bottleneck has no scale or direction of its own: take the features'."""
        self.centre = codes.mean(axis=0)
        slopes = np.linalg.lstsq(codes - self.centre, reconstruction)[0]
        plane = clustering.principal_axes((codes - self.centre) @ slopes, len(slopes), rng)[0]
        self.axes = (slopes @ plane.T).astype(np.float32)
        self.spreads = self._latent(codes).std(axis=0) + np.float32(1e-6)

    def _through(self, x: Array) -> tuple[Array, Array]:
        """Give the bottleneck's values and the reconstruction, rows first."""
        chunks = [
            self.network.run(self.parameters, self.network.encode(x[rows].T))
            for rows in row_chunks(len(x), self.network.chunk_rows(1))
        ]
        codes, outputs = (np.concatenate(part, axis=2)[0].T for part in zip(*chunks, strict=True))
        return codes, outputs

    def _latent(self, codes: Array) -> Array:
        return (codes - self.centre) @ self.axes

    def run(self, x: Array, variance: Array | None = None) -> Output:
        x = clustering.bounded(x)
        codes, reconstruction = self._through(x)
        latent = self._latent(codes)
        columns = {
            "latent": latent,
            "outlier_score": self.scorer.score(x, reconstruction, variance),
            "cluster": clustering.nearest_centre(latent, self.centres).astype(np.int32),
        }
        prediction = (
            None if self.classifier is None else self.classifier.predict(latent / self.spreads)
        )
        return Output(prediction, columns, reconstruction=reconstruction)

    def predict(self, x: Array, variance: Array | None = None) -> Any:
        return self.run(x, variance).prediction

    def to_keras(self) -> Any:
        """Give a Keras model of ``latent`` and the scaled ``reconstruction``."""
        from .keras_model import Autoencoding

        settings = {"network": asdict(self.network), "centre": self.centre, "axes": self.axes}
        return Autoencoding.model(self.network.features, [self.parameters], **settings)


def _read_options(options: dict[str, Any], features: int) -> tuple[int, int, Options]:
    """Give the numbers of components and of clusters, and how to train."""
    refuse_unknown(options, ("components", "clusters", *_MLP_OPTIONS), "autoencoder")
    chosen = {
        "components": min(2, max(features - 1, 1)),
        "clusters": 5,
        "hidden": (48, 48),
        "weight_decay": 0.1,
        "hide": 0.02,
        "validation": 0.15,
        # Every weight of a neuron takes a step of this size, so many inputs need smaller ones.
        "learning_rate": 0.004 * min(1, (64 / features) ** 0.5),
    } | {name: value for name, value in options.items() if value is not None}
    components, clusters = chosen.pop("components"), chosen.pop("clusters")
    narrow = is_count(components) and components < features
    require("components", components, narrow, f"from 1, and fewer than the {features} inputs")
    require_count("clusters", clusters, clustering.MAX_CLUSTERS)
    training = Options.given(chosen | {"ensemble": 1, "init": "glorot", "optimizer": "adam"})
    require("hidden", training.hidden, training.hidden, "at least one layer (or use backend='pca')")
    require("activation", "hardlim", training.activation != "hardlim", "one with a gradient")
    return int(components), int(clusters), training
