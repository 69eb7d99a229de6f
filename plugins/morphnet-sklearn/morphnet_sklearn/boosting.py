"""The "boosting" back end."""

from typing import Any, Self

import numpy as np
from astro_morphnet import PluginError, TrainingError
from astro_morphnet.plugin import Array, Backend, Progress, State

from .fitting import ensemble, fit, learnable
from .trees import Trees

_CHECKED_ROWS = 200


class Boosting(Backend):
    """Histogram gradient boosting.

    Parameters
    ----------
    max_iter, learning_rate, max_leaf_nodes, min_samples_leaf, l2_regularization
        As in scikit-learn's ``HistGradientBoostingRegressor``; `fit` shows the defaults.

    Attributes
    ----------
    baseline
        What the trees' sums are added to.
    present
        Which classes had training rows; None if it learnt values.
    estimator
        scikit-learn's own object; only after `fit`, since it cannot be saved.
    """

    thread_safe = True
    trees: Trees
    baseline: Array
    present: Array | None
    estimator: Any

    def fit(
        self,
        x: Array,
        y: Array,
        *,
        weights: Array,
        seed: int,
        progress: Progress,
        max_iter: int = 120,
        learning_rate: float = 0.06,
        max_leaf_nodes: int = 12,
        min_samples_leaf: int = 20,
        l2_regularization: float = 5.0,
    ) -> None:
        kind = "Regressor" if y.ndim == 1 else "Classifier"
        booster = getattr(ensemble(), f"HistGradientBoosting{kind}")(
            max_iter=max_iter,
            learning_rate=learning_rate,
            max_leaf_nodes=max_leaf_nodes,
            min_samples_leaf=min_samples_leaf,
            l2_regularization=l2_regularization,
            early_stopping=False,
        )
        x, self.present = learnable(x), None if y.ndim == 1 else y.sum(axis=0) > 0
        if self.present is None:
            fit(booster, x, y, weights, seed)
        elif self.present.sum() < 2:
            raise TrainingError("Boosting needs rows of at least two classes. Add more labels.")
        else:  # a row shared between classes counts once in each, by its share
            rows, classes = np.nonzero(y)
            fit(booster, x[rows], classes, weights[rows] * y[rows, classes], seed)
        self._export(booster, x[:_CHECKED_ROWS])
        progress(1, 1)

    def _export(self, booster: Any, x: Array) -> None:
        """These trees have no public form, so the copy is tried against the original."""
        trees = [_arrays(tree.nodes) for round_ in booster._predictors for tree in round_]
        self.estimator, self.trees = booster, Trees.join(trees, booster.n_trees_per_iteration_)
        self.baseline = booster._baseline_prediction.ravel()
        theirs = booster.predict(x) if self.present is None else booster.decision_function(x)
        if not np.allclose((self.trees.total(x) + self.baseline).ravel(), theirs.ravel(), 0, 1e-3):
            raise PluginError(
                "morphnet-sklearn cannot read this scikit-learn's trees. Upgrade morphnet-sklearn."
            )

    def predict(self, x: Array) -> Array:
        scores = self.trees.total(x) + self.baseline
        if self.present is None:
            return scores[:, 0]
        if scores.shape[1] == 1:  # two classes share one score: the log odds of the second
            scores = np.column_stack([np.zeros(len(x)), scores])
        odds = np.zeros((len(x), len(self.present)))
        odds[:, self.present] = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def get_state(self) -> State:
        return {"trees": dict(vars(self.trees)), "baseline": self.baseline, "present": self.present}

    @classmethod
    def from_state(cls, state: State) -> Self:
        self = cls()
        self.trees = Trees(**state["trees"])
        self.baseline, self.present = state["baseline"], state["present"]
        return self


def _arrays(nodes: Array) -> dict[str, Array]:
    return {
        "children": np.column_stack([nodes["left"], nodes["right"]]),
        "feature": nodes["feature_idx"],
        "threshold": nodes["num_threshold"],
        "missing_left": nodes["missing_go_to_left"],
        "value": nodes["value"][:, None],
    }
