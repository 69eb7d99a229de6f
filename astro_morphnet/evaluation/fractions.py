"""Class fractions from probabilities that carry another sample's mix of classes.

Probabilities and priors run (classes, rows).
"""

import numpy as np

from ..arrays import Array
from ..schemes import CLASSES

#: Imaginary galaxies that hold each side at its training share: a few to steady small samples,
#: and a share of the real ones, because no sample differs from the training galaxies in its mix
#: alone. Every side gets as many, so that a rare one cannot run away.
PSEUDO_COUNT, PSEUDO_SHARE = 5.0, 0.05
#: Real flux-limited samples depart from the prior by up to 0.08 through their selection alone,
#: which the fit would magnify. So the correction fades in, and is half applied at this departure.
TOLERANCE = 0.11
_SIGMAS = 1.96
#: The columns of a table of fractions, after any that describe its groups.
COLUMNS = ["class", "fraction", "low", "high", "n", "untyped"]

#: How much commoner each side is than in training, and the covariance of the logarithms.
Mix = tuple[Array, Array]


class Fractions:
    """Estimates the fractions in any subset of some typed rows.

    ``prior`` is the mix that each row's probabilities assume; with None they are just summed.
    With ``counted``, each row stands for as many galaxies as its weight.
    """

    def __init__(
        self,
        classes: tuple[str, ...],
        probabilities: Array,
        weights: Array,
        prior: Array | None,
        *,
        counted: bool = False,
    ) -> None:
        self.probabilities, self.weights, self.counted = probabilities, weights, counted
        self.prior = None if prior is None else np.broadcast_to(prior, probabilities.shape)
        # Neighbouring Hubble classes overlap too much for their mix to be measured, so only the
        # balance of early and late is.
        own = np.eye(len(classes))
        self.sides = (
            np.array([own[:2].sum(axis=0), own[2:].sum(axis=0)]) if classes == CLASSES else own
        )

    def estimate(self, rows: Array, mix: Mix | None = None, sums: Array | None = None) -> Array:
        """Give each class's fraction and 95% interval, as an array (3, classes).

        The probabilities first take on ``mix``, which by default is that of the same rows.
        ``sums`` is a matrix (groups, classes) of the classes to estimate together.
        """
        weights = self._weights(rows)
        n, chances = weights.sum(), self.probabilities[:, rows]
        sums = np.eye(len(chances)) if sums is None else sums
        fraction = plain = sums @ (chances @ weights) / n
        variance = np.zeros(len(plain))
        if mix := mix or self.mix(rows):
            factors, covariance = mix
            chances = _scaled(chances, factors @ self.sides)
            each = chances @ weights / n
            shared = (chances * weights) @ (self.sides @ chances).T / n
            fraction, slopes = sums @ each, sums @ (each[:, None] * self.sides.T - shared)
            variance = np.einsum("cs,st,ct->c", slopes, covariance, slopes)
        # Wilson's interval, for the size of sample that would have the whole variance.
        spread = np.abs(fraction * (1 - fraction))
        extra = _SIGMAS**2 * (1 / n + variance / (spread + 1e-9))
        centre = (fraction + extra / 2) / (1 + extra)
        half = np.sqrt(extra * spread + extra**2 / 4) / (1 + extra)
        # If the rows were chosen by the model's own inputs, the plain sum is the right answer.
        ends = np.array([centre - half, centre + half, fraction, plain])
        return np.clip([fraction, ends.min(axis=0), ends.max(axis=0)], 0, 1)

    def mix(self, rows: Array) -> Mix | None:
        """Fit as Saerens, Latinne & Decaestecker (2002) do, but with a prior for each row."""
        if self.prior is None:
            return None
        weights = self._weights(rows)
        chances = self.sides @ self.probabilities[:, rows]
        assumed = np.maximum(self.sides @ self.prior[:, rows], 1e-6)
        imaginary = (PSEUDO_COUNT + PSEUDO_SHARE * weights.sum()) / len(chances)
        factors = np.ones(len(chances))
        for _ in range(500):
            found = factors * (chances @ (weights / (factors @ chances))) + imaginary
            updated = found / (assumed @ (weights / (factors @ assumed)) + imaginary)
            factors, previous = updated / updated.mean(), factors
            if np.abs(factors - previous).max() < 1e-5:
                break
        scores = _scaled(chances, factors) - _scaled(assumed, factors)
        covariance = np.linalg.inv((scores * weights) @ scores.T + np.diag(imaginary * factors))
        departure = np.abs((chances - assumed) @ weights).max() / weights.sum()
        return factors ** (departure**4 / (departure**4 + TOLERANCE**4)), covariance

    def _weights(self, rows: Array) -> Array:
        return self.weights[rows] if self.counted else _effective(self.weights[rows])


def _scaled(probabilities: Array, factors: Array) -> Array:
    return probabilities * factors[:, None] / (factors @ probabilities)


def _effective(weights: Array) -> Array:
    """Scale weights so that they sum to Kish's effective sample size."""
    return weights * weights.sum() / (weights @ weights)
