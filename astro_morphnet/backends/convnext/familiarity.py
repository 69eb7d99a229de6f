"""How far a picture lies from those that a network learnt from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...arrays import Array

#: The share of the training rows' like that lies beyond a distance of 1.
UNFAMILIAR_SHARE = 0.01


@dataclass(frozen=True)
class Familiarity:
    """Mahalanobis's distance in a network's pooled channels (Lee et al. 2018, arXiv:1807.03888).

    Early stages count too, since they see textures that the last has learnt to ignore.
    """

    centre: Array
    whitening: Array

    @classmethod
    def fit(cls, channels: Array, unseen: Array) -> Self:
        """Describe the training rows' ``channels``, and take the unit from ``unseen`` rows'."""
        variances, axes = np.linalg.eigh(np.cov(channels.T))
        # The fewer the rows, the less their smallest variances mean.
        floor = variances.mean() * max(len(variances) / len(channels), 0.01)
        fitted = cls(channels.mean(axis=0), axes / np.sqrt(variances.clip(0) + floor))
        unit = np.quantile(fitted.distance(unseen), 1 - UNFAMILIAR_SHARE)
        return replace(fitted, whitening=(fitted.whitening / unit).astype(np.float16))

    def distance(self, channels: Array) -> Array:
        return np.linalg.norm((channels - self.centre) @ self.whitening.astype(np.float32), axis=1)
