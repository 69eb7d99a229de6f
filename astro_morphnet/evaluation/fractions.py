"""Class fractions from probabilities that carry another sample's mix of classes."""

import numpy as np

from ..arrays import Array

#: Imaginary galaxies at the training mix. They steady small samples and rare classes.
PSEUDO_COUNT = 5.0
_SIGMAS = 1.96


def with_own_mix(probabilities: Array, weights: Array, prior: Array) -> Array:
    """Swap the prior in probabilities (classes, rows) for the mix most likely to give them.

    This is the expectation-maximisation of Saerens, Latinne & Decaestecker (2002).
    """
    weights = _effective(weights)
    ratios = probabilities / np.maximum(prior, 1e-9)[:, None]
    mix = prior
    for _ in range(1000):
        counts = mix * (ratios @ (weights / (mix @ ratios))) + PSEUDO_COUNT * prior
        mix, previous = counts / counts.sum(), mix
        if np.abs(mix - previous).max() < 1e-6:
            break
    return ratios * mix[:, None] / (mix @ ratios)


def class_fractions(probabilities: Array, weights: Array, prior: Array | None) -> Array:
    """Give each class's fraction and its 95% interval, as an array (3, classes).

    If the ``prior`` that the probabilities carry is given, they are corrected for it.
    """
    posterior = probabilities if prior is None else with_own_mix(probabilities, weights, prior)
    weights = _effective(weights)
    n = weights.sum()
    fraction = posterior @ weights / n
    variance = fraction * (1 - fraction) / n
    if prior is not None:
        # Fisher information of the mixture: the more the classes overlap, the less is known.
        safe = np.maximum(fraction, 1e-6)
        scores = posterior / safe[:, None]
        inverse = np.linalg.inv((scores * weights) @ scores.T + np.diag(PSEUDO_COUNT / safe))
        totals = inverse.sum(axis=1)  # these impose that the fractions sum to 1
        variance = np.maximum(variance, np.diag(inverse) - totals**2 / totals.sum())
    # Wilson's interval, for the size of sample that would have this variance.
    size = np.minimum(n, (fraction * (1 - fraction) + 1e-12) / (variance + 1e-12 / n))
    extra = _SIGMAS**2 / size
    centre = (fraction + extra / 2) / (1 + extra)
    half = np.sqrt(extra * np.abs(fraction * (1 - fraction)) + extra**2 / 4) / (1 + extra)
    low, high = np.minimum(centre - half, fraction), np.maximum(centre + half, fraction)
    return np.clip([fraction, low, high], 0, 1)


def _effective(weights: Array) -> Array:
    """Scale weights so that they sum to Kish's effective sample size."""
    return weights * weights.sum() / (weights @ weights)
