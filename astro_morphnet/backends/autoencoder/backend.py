"""The autoencoder as a back end."""

from dataclasses import asdict
from typing import Any, ClassVar, Self

import numpy as np

from ...arrays import Array, Progress, State, finite_rows
from ...blocks import row_blocks
from ...plugin import Output
from .. import clustering
from ..mlp import MLP
from ..mlp.backend import check_size, fit_labelled, watched_features
from ..mlp.options import Options
from ..mlp.problem import Problem
from .network import Bottleneck
from .options import read_options
from .outliers import Scorer

_ARRAYS = ("parameters", "centre", "axes", "spreads", "centres")
#: Where the loss stops being quadratic, as a share of the squared error that PCA leaves.
_KNEE = 0.4


class Autoencoder:
    """A network that learns to give back its input through a few latent coordinates.

    Labels never shape it: with them, an MLP learns to read types from the coordinates.

    Attributes
    ----------
    centre, axes, spreads
        The mean and principal axes of the bottleneck's values, and the spread along each.
    centres
        The clusters, in latent coordinates.
    """

    unsupervised = True
    descriptions: ClassVar = {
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
    scorer: Scorer
    reader: MLP | None = None
    held_out: Array
    history: list[dict[str, Any]]
    summary: dict[str, Any]

    @staticmethod
    def outputs(options: dict[str, Any]) -> tuple[str, ...]:
        return ("classes", "value")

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
        components, clusters, training = read_options(options, x.shape[1])
        x, rng = clustering.bounded(x), np.random.default_rng(seed)
        self.summary = {"components": components}
        tame = clustering.tame_rows(x)
        self._train(x[tame], components, training, rng, progress)
        some = clustering.sample(np.arange(len(x))[tame], rng)
        codes, reconstruction = self._through(x[some])
        self.scorer = Scorer.fit(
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
            self.reader, self.held_out = fit_labelled(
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
        watched = watched_features(x, options)
        self.network = network = Bottleneck(
            features, watched, hidden, features, options.activation, "value", components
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
        problem.loss_setting = np.float32(max(_KNEE * lost.mean(), 1e-4 * spreads[0] ** 2))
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
        blocks = [
            self.network.run(self.parameters, self.network.encode(x[rows].T))
            for rows in row_blocks(len(x), self.network.block_rows(1))
        ]
        codes, outputs = (np.concatenate(part, axis=2)[0].T for part in zip(*blocks, strict=True))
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
        prediction = None if self.reader is None else self.reader.predict(latent / self.spreads)
        return Output(prediction, columns, reconstruction=reconstruction)

    def predict(self, x: Array, variance: Array | None = None) -> Any:
        return self.run(x, variance).prediction

    def get_state(self) -> State:
        return {name: getattr(self, name) for name in _ARRAYS} | {
            "network": asdict(self.network),
            "scorer": asdict(self.scorer),
            "reader": self.reader and self.reader.get_state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        self = cls()
        for name in _ARRAYS:
            setattr(self, name, state[name])
        self.network = Bottleneck.from_state(state["network"])
        self.scorer = Scorer(**state["scorer"])
        self.reader = state["reader"] and MLP.from_state(state["reader"])
        return self

    def to_keras(self) -> Any:
        """Gives the latent coordinates and the reconstruction."""
        from .graphs import export

        return export(self.network, self.parameters, self.centre, self.axes)
