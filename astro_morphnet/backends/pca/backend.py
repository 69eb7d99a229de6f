"""Principal components as a back end."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...arrays import Array, Progress, finite_rows
from ...checks import require, require_count
from ...errors import OptionError
from ...plugin import Backend, Group, Output
from ..mlp import MLP
from ..mlp.backend import fit_labelled
from ..state import PlainState
from .components import Components, Part, Projection, array_columns
from .fitting import chunks, fit_components

MAX_COMPONENTS = 100
#: Lahav's eight describe a spectrum; a network gains from more.
COMPONENTS, COMPONENTS_WITH_LABEL = 8, 16
#: Pairs of opposite draws from a noisy row's scores, over which the network is averaged.
_PAIRS = 12
_NETWORK_OPTIONS = {"weight_decay": 10.0}


class PCA(PlainState):
    """Principal components that allow for noise and gaps; with a label, an MLP on their scores.

    This is ``backend="pca"``. Give its options to `~astro_morphnet.train`. The components are
    those of the array features or, with none, of the scalars. Scalars beside an array have
    components of their own, only to fill their gaps and weigh their noise for the network.
    `~astro_morphnet.Model.fine_tune` keeps the components, and trains the network further.

    Parameters
    ----------
    components : int, optional
        The number of components, up to 100: 8 by default, or 16 with a label.
    compress : bool, optional
        Work on asinh of the offset from the median, so that emission lines do not take over, and
        distrust values 6 sigma from the fit. By default this is done only with a label, an array
        feature and variances.
    **options
        With a label, those of `~astro_morphnet.backends.mlp.MLP`, where ``weight_decay`` is now
        10 by default and ``ordinal`` is 8.

    References
    ----------
    Tipping, M. E. & Bishop, C. M. 1999, JRSS B, 61, 611

    Examples
    --------
    >>> table = morphnet.read("examples/simulated_galaxies.csv")
    >>> model = morphnet.train(table, None, backend="pca", components=3)
    >>> morphnet.classify(table, model)["pc"].shape
    (500, 3)
    """

    keywords = ("groups", "variance", "start")
    unsupervised = True
    nested: Mapping[str, Any] = {
        "parts": lambda parts: list(map(Part.from_state, parts)),
        "network": MLP.from_state,
    }
    ordered_defaults: Mapping[str, float] = {"ordinal": 8.0}
    descriptions: Mapping[str, str] = {
        "pc": "Scores on the principal components, largest first",
        "outlier_score": "Root mean square misfit to the components; about 1 for an ordinary row",
    }

    parts: list[Part]
    network: MLP | None = None
    held_out: Array
    history: list[dict[str, Any]]

    @classmethod
    def outputs(cls, options: Mapping[str, Any]) -> tuple[str, ...]:
        return MLP.outputs(
            {k: v for k, v in options.items() if k not in ("components", "compress")}
        )

    def fit(
        self,
        x: Array,
        y: Array | None,
        *,
        weights: Array,
        seed: int,
        progress: Progress,
        groups: Mapping[str, Group] | None = None,
        variance: Array | None = None,
        components: int | None = None,
        compress: bool | None = None,
        start: Backend | None = None,
        **options: Any,
    ) -> None:
        if isinstance(start, PCA):
            if (components, compress) != (None, None):
                raise OptionError("Fine-tuning keeps the components. Leave out their options.")
            options["start"] = start.network
        if components is None:
            components = COMPONENTS if y is None else COMPONENTS_WITH_LABEL
        require_count("components", components, MAX_COMPONENTS)
        require("compress", compress, compress in (None, False, True), "True or False")
        if y is None and options:
            raise OptionError(
                f"With no label, 'pca' takes components and compress, not {min(options)!r}."
            )
        if compress is None:
            has_array = any(group.shape for group in (groups or {}).values())
            compress = y is not None and variance is not None and has_array
        main, rng = array_columns(groups, x.shape[1]), np.random.default_rng(seed)
        self.parts = start.parts if isinstance(start, PCA) else []
        for marks, count in (main, int(components)), (~main, MAX_COMPONENTS):
            if marks.any() and not start:
                noise = None if variance is None else variance[:, marks]
                found = fit_components(x[:, marks], noise, weights, count, rng, compressed=compress)
                gains = _gains(found, beside=bool(self.parts))
                self.parts.append(Part(np.flatnonzero(marks), found, gains))
        if y is None:
            progress(1, 1)
            return
        inputs, options = self.inputs(x, variance)[finite_rows(y)], _NETWORK_OPTIONS | options
        self.network, self.held_out = fit_labelled(
            inputs, y, weights, seed=seed, progress=progress, **options
        )
        self.history = self.network.history

    @property
    def summary(self) -> dict[str, Any]:  # type: ignore[override]
        """The share of the variance that each component explains."""
        found = self.parts[0].components
        count, width = found.axes.shape
        shares = found.variances / (found.variances.sum() + found.residual * (width - count))
        return {"components": count, "explained_variance": shares.round(6).tolist()}

    def inputs(self, x: Array, variance: Array | None) -> Array:
        """Give what the network takes."""

        def of_chunk(rows: slice) -> Array:
            pairs = zip(self.parts, self._project(x, variance, rows), strict=True)
            return np.hstack([part.inputs(found.scores) for part, found in pairs])

        return np.concatenate([of_chunk(rows) for rows in chunks(x)])

    def predict(self, x: Array, variance: Array | None = None) -> Array:
        return np.asarray(self.run(x, variance).prediction)

    def run(self, x: Array, variance: Array | None = None) -> Output:
        scores = np.empty((len(x), len(self.parts[0].gains)), np.float32)
        misfit, rebuilt = np.empty(len(x), np.float32), np.empty(x.shape, np.float32)
        predictions = []
        for rows in chunks(x):
            projections = self._project(x, variance, rows)
            for part, projection in zip(self.parts, projections, strict=True):
                rebuilt[rows, part.columns] = part.components.reconstruct(projection.scores)
            scores[rows] = projections[0].scores
            misfit[rows] = self.parts[0].components.misfit(projections[0])
            if self.network:
                inflation = None if variance is None else np.fmax(misfit[rows], 1)
                predictions.append(self._average(self.network, projections, inflation))
        scores[np.isnan(misfit)] = np.nan
        prediction = np.concatenate(predictions) if predictions else None
        return Output(prediction, {"pc": scores, "outlier_score": misfit}, reconstruction=rebuilt)

    def _project(self, x: Array, variance: Array | None, rows: slice) -> list[Projection]:
        noise = None if variance is None else variance[rows]
        return [part.project(x[rows], noise) for part in self.parts]

    def _average(
        self, network: MLP, projections: list[Projection], inflation: Array | None
    ) -> Array:
        """Average the network over the scores' errors, times ``inflation`` for a poor fit.

        So noise widens the prediction, although the network is never told how noisy a row is.
        """
        inputs, rng = [], np.random.default_rng(0)  # every row gets the same draws
        for part, projection in zip(self.parts, projections, strict=True):
            scores = projection.scores[:, None]
            if inflation is not None:
                deviates = rng.normal(size=(len(part.gains), _PAIRS))
                deviates /= np.sqrt(np.mean(deviates**2, axis=1, keepdims=True))
                errors = part.components.errors(projection, deviates).transpose(0, 2, 1)
                scores = scores + inflation[:, None, None] * np.hstack([errors, -errors])
            inputs.append(part.inputs(scores))
        drawn = np.concatenate(inputs, axis=2)
        outputs = network.predict(drawn.reshape(-1, drawn.shape[2]))
        return outputs.reshape(*drawn.shape[:2], *outputs.shape[1:]).mean(axis=1)

    def to_keras(self) -> Any:
        """Give the scores or, with a label, the network's output, for rows taken as noiseless."""
        from ..framework import keras
        from .keras_model import Scores

        parts = self.get_state()["parts"][: None if self.network else 1]
        inputs = sum(len(part.columns) for part in self.parts)
        scores = Scores.model(inputs, [], parts=parts, network=bool(self.network))
        if self.network is None:
            return scores
        return keras.Model(scores.input, self.network.to_keras()(scores.output))


def _gains(found: Components, *, beside: bool) -> Array:
    """Scale scores for the network. Whitened in full, the last would count as much as the first."""
    spreads = np.sqrt(found.signal + found.residual)
    if beside:
        return np.full(len(spreads), 0.5 / np.sqrt(np.mean(spreads**2)))
    return 2 / (spreads**0.8 * spreads[0] ** 0.2)
