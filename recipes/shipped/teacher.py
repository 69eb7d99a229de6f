"""A slow, accurate model of the experts, for the shipped network to learn from.

Networks and trees err differently, and their blend beats either. The teacher is told which
catalogue gave each label, so it can speak on any one catalogue's scale.
"""

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor

from astro_morphnet.backends.mlp import MLP
from astro_morphnet.model.calibration import tilted
from astro_morphnet.model.scaling import Scaler
from astro_morphnet.schemes import STAGES, choose_scheme

from .samples import all_features, as_features, is_reference

SCHEME = choose_scheme("t", None)
CATALOGUES = ("nair", "efigi", "manga", "buta", "califa", "evcc", "rc3")


class Teacher:
    def __init__(self, experts: pd.DataFrame, seed: int) -> None:
        self.scaler = Scaler.fit(as_features(all_features(experts)))
        x, labels = self._inputs(experts, experts.T_source), experts["T"].to_numpy()
        weights = 1.0 + is_reference(experts)
        weights /= weights.mean()
        self.networks = MLP()
        self.networks.fit(
            x,
            SCHEME.shares(labels),
            weights=weights,
            seed=seed,
            progress=lambda done, total: None,
            ensemble=10,
            ordinal=3,
            weight_decay=10,
        )
        self.trees = [
            HistGradientBoostingRegressor(
                max_iter=400,
                learning_rate=0.03,
                max_features=0.3,
                early_stopping=False,
                random_state=seed,
            ),
            ExtraTreesRegressor(
                100, min_samples_leaf=3, max_features=0.4, n_jobs=-1, random_state=seed
            ),
        ]
        for trees in self.trees:
            trees.fit(_with_slopes(x), labels, sample_weight=weights)

    def _inputs(self, rows: pd.DataFrame, catalogue: pd.Series) -> np.ndarray:
        marks = catalogue.to_numpy()[:, None] == np.array(CATALOGUES)
        return np.column_stack([self.scaler.apply(as_features(all_features(rows))), marks])

    def predict(self, rows: pd.DataFrame, catalogue: pd.Series) -> np.ndarray:
        """Give the networks' probabilities, tilted to the blend's mean."""
        x = self._inputs(rows, catalogue)
        chances = self.networks.predict(x).astype(float)
        trees = np.mean([trees.predict(_with_slopes(x)) for trees in self.trees], axis=0)
        return tilted(chances.T, STAGES, 0.55 * chances @ STAGES + 0.45 * trees).T


def _with_slopes(x: np.ndarray) -> np.ndarray:
    """Trees cut along axes, so give them each colour less its trend with g - r as well."""
    return np.column_stack([x, x[:, [0, 2, 3]] - x[:, [1]]])
