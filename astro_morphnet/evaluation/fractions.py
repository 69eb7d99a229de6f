"""Class fractions and their intervals, from class probabilities.

Probabilities and priors have the shape (classes, rows).
"""

import numpy as np

from ..arrays import Array
from ..schemes import CLASSES

#: What each choice of ``prior`` does, in the words that reports use.
PRIORS = {
    "model": "probabilities summed",
    "group": "corrected to each group's own mix of types",
    "sample": "corrected to the whole sample's mix of types",
}
#: The rms error in log odds that a bin's rows share, if the probabilities explain none of the
#: variance of their types. recipes/class_fractions.py measures it.
SYSTEMATIC = 0.7
#: Pseudo-counts that hold each side at its training share: a few to steady small samples, and a
#: share of the rows, because no sample differs from the training galaxies in its mix alone.
#: Every side gets as many, so that a rare one cannot run away.
PSEUDO_COUNT, PSEUDO_SHARE = 5.0, 0.05
#: Real flux-limited samples depart from the prior by up to 0.08 through their selection alone,
#: which the fit would magnify. So the correction is only half applied at this departure.
TOLERANCE = 0.11
_SIGMAS, _TAIL = 1.96, 0.025

#: How much commoner each side is than in training, and the covariance of the logarithms.
Shift = tuple[Array, Array]


def systematic_slope(mean: Array, mean_square: Array) -> Array:
    """Give a fraction's systematic error for each unit of `SYSTEMATIC`.

    An error d in the log odds of every row moves a fraction f by d mean(p (1 - p)), however many
    rows there are. What the model did not see can matter only as far as it left the types
    unexplained, so d is taken to scale with that share of the variance f (1 - f).
    """
    return (mean - mean_square) ** 2 / (np.abs(mean * (1 - mean)) + 1e-9)


def with_interval(n: float, mean: Array, mean_square: Array, variance: Array | float = 0) -> Array:
    """Give the fractions, lows and highs, from the moments of ``n`` rows' probabilities p.

    Drawing the rows gives a fraction f the variance var(p) / n, and the uncertainty of their
    types adds mean(p (1 - p)) / n. The two sum to the binomial f (1 - f) / n. The interval is
    Wilson's, for the size of sample that would have this, the systematic and any other variance.
    """
    mean = mean.clip(0, 1)
    binomial = mean * (1 - mean)
    variance = variance + (SYSTEMATIC * systematic_slope(mean, mean_square)) ** 2
    extra = _SIGMAS**2 * (1 / n + variance / (binomial + 1e-9))
    centre = (mean + extra / 2) / (1 + extra)
    half = np.sqrt(extra * binomial + extra**2 / 4) / (1 + extra)
    # A sum of small probabilities does not show that the class is there at all.
    low = np.where((1 - mean) ** n > _TAIL, 0, centre - half)
    high = np.where(mean**n > _TAIL, 1, centre + half)
    return np.array([mean, low, high])


def summed_fractions(probabilities: Array, weights: Array, variance: Array | float = 0) -> Array:
    """Give each class's mean probability and its 95% interval, as an array (3, classes)."""
    weights = _effective(weights)
    n = weights.sum()
    return with_interval(n, probabilities @ weights / n, probabilities**2 @ weights / n, variance)


class PriorShift:
    """Corrects the probabilities of rows that were chosen by their true types.

    ``prior`` is the mix of classes that each row's probabilities assume.
    """

    def __init__(
        self, classes: tuple[str, ...], probabilities: Array, weights: Array, prior: Array
    ) -> None:
        self.probabilities, self.weights = probabilities, weights
        self.prior = np.broadcast_to(prior, probabilities.shape)
        # Neighbouring Hubble classes overlap too much for their mix to be measured, so only the
        # balance of the two sides, early and late, is.
        own = np.eye(len(classes))
        self.sides = (
            np.array([own[:2].sum(axis=0), own[2:].sum(axis=0)]) if classes == CLASSES else own
        )

    def fit(self, rows: Array) -> Shift:
        """Fit as Saerens, Latinne & Decaestecker (2002) do, but with a prior for each row."""
        weights = _effective(self.weights[rows])
        posterior = self.sides @ self.probabilities[:, rows]
        prior = np.maximum(self.sides @ self.prior[:, rows], 1e-6)
        pseudo = (PSEUDO_COUNT + PSEUDO_SHARE * weights.sum()) / len(posterior)
        factors = np.ones(len(posterior))
        for _ in range(500):
            found = factors * (posterior @ (weights / (factors @ posterior))) + pseudo
            updated = found / (prior @ (weights / (factors @ prior)) + pseudo)
            factors, previous = updated / updated.mean(), factors
            if np.abs(factors - previous).max() < 1e-5:
                break
        scores = _scaled(posterior, factors) - _scaled(prior, factors)
        covariance = np.linalg.inv((scores * weights) @ scores.T + np.diag(pseudo * factors))
        departure = np.abs((posterior - prior) @ weights).max() / weights.sum()
        return factors ** (departure**4 / (departure**4 + TOLERANCE**4)), covariance

    def fractions(self, rows: Array, shift: Shift, members: Array) -> Array:
        """Do as `summed_fractions` after a shift; ``members`` (sums, classes) joins classes."""
        (factors, covariance), weights = shift, self.weights[rows]
        shifted = _scaled(self.probabilities[:, rows], factors @ self.sides)
        weighted = shifted * weights / weights.sum()
        slopes = members @ (
            weighted.sum(axis=1)[:, None] * self.sides.T - weighted @ (self.sides @ shifted).T
        )
        variance = np.einsum("cs,st,ct->c", slopes, covariance, slopes)
        fraction, low, high = summed_fractions(members @ shifted, weights, variance)
        # If the rows were after all chosen by the model's own inputs, the plain sum is right.
        plain = summed_fractions(members @ self.probabilities[:, rows], weights)[0]
        return np.array([fraction, np.minimum(low, plain), np.maximum(high, plain)])


def _scaled(probabilities: Array, factors: Array) -> Array:
    return probabilities * factors[:, None] / (factors @ probabilities)


def _effective(weights: Array) -> Array:
    """Scale weights so that they sum to Kish's effective sample size."""
    weights = weights / weights.max()
    return weights * weights.sum() / (weights @ weights)
