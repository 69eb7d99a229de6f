"""How far a picture lies from those that a network learnt from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...arrays import Array

#: The share of unseen galaxies that lies beyond a distance of 1.
UNFAMILIAR_SHARE = 0.02
#: The channels of the first three stages.
_EARLY = 280


@dataclass(frozen=True)
class Familiarity:
    """Mahalanobis's distance in a network's pooled channels (Lee et al. 2018, arXiv:1807.03888).

    Only the early stages count: the last has learnt to ignore whatever does not bear on a type.
    """

    centre: Array
    whitening: Array

    @classmethod
    def fit(cls, channels: Array, *unseen: Array) -> Self:
        """Describe the training rows' ``channels``, and take the unit from ``unseen`` rows'.

        Of several unseen samples, the least familiar sets it.
        """
        channels = channels[:, :_EARLY]
        variances, axes = np.linalg.eigh(np.cov(channels.T))
        # The fewer the rows, the less their smallest variances mean.
        floor = variances.mean() * max(len(variances) / len(channels), 0.01)
        fitted = cls(channels.mean(axis=0), axes / np.sqrt(variances.clip(0) + floor))
        unit = max(np.quantile(fitted.distance(each), 1 - UNFAMILIAR_SHARE) for each in unseen)
        return replace(fitted, whitening=(fitted.whitening / unit).astype(np.float16))

    def distance(self, channels: Array) -> Array:
        offsets = channels[:, :_EARLY] - self.centre
        return np.linalg.norm(offsets @ self.whitening.astype(np.float32), axis=1)
