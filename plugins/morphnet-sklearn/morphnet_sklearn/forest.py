"""The "forest" back end."""

from typing import Any, Self

import numpy as np
from astro_morphnet.plugin import Array, Backend, Progress, State

from .fitting import ensemble, fit, learnable
from .trees import Trees


class Forest(Backend):
    """A random forest. Class probabilities are learnt as so many values, so they may be soft.

    Parameters
    ----------
    n_estimators, max_depth, max_features, min_samples_leaf
        As in scikit-learn's ``RandomForestRegressor``; `fit` shows the defaults.
    """

    thread_safe = True
    trees: Trees
    #: scikit-learn's own object; only after `fit`, since it cannot be saved.
    estimator: Any

    def fit(
        self,
        x: Array,
        y: Array,
        *,
        weights: Array,
        seed: int,
        progress: Progress,
        n_estimators: int = 100,
        max_depth: int | None = None,
        max_features: float | str = 0.5,
        min_samples_leaf: int = 8,
    ) -> None:
        forest = ensemble().RandomForestRegressor(
            n_estimators,
            max_depth=max_depth,
            max_features=max_features,
            min_samples_leaf=min_samples_leaf,
        )
        x = learnable(x)
        self.estimator = fit(forest, x, y, weights, seed)
        self.trees = Trees.join([_arrays(each.tree_) for each in forest.estimators_])
        self.held_out = _out_of_bag(forest, x, y)
        progress(1, 1)

    def predict(self, x: Array) -> Array:
        mean = self.trees.total(x) / len(self.trees.roots)
        return mean[:, 0] if mean.shape[1] == 1 else mean

    def get_state(self) -> State:
        return dict(vars(self.trees))

    @classmethod
    def from_state(cls, state: State) -> Self:
        self = cls()
        self.trees = Trees(**state)
        return self


def _arrays(tree: Any) -> dict[str, Array]:
    return {
        "children": np.column_stack([tree.children_left, tree.children_right]),
        "feature": tree.feature,
        "threshold": tree.threshold,
        "missing_left": tree.missing_go_to_left,
        # Only leaves' values are used, and zeros take no room in a file.
        "value": tree.value[:, :, 0] * (tree.children_left < 0)[:, None],
    }


def _out_of_bag(forest: Any, x: Array, y: Array) -> Array:
    """Average the trees that did not see each row. ``oob_prediction_`` gives 0 if all did."""
    total, count = np.zeros(y.shape), np.zeros(len(y))
    for tree, seen in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        if (unseen := np.bincount(seen, minlength=len(y)) == 0).any():
            total[unseen] += tree.predict(x[unseen])
            count += unseen
    return (total.T / np.where(count, count, np.nan)).T
