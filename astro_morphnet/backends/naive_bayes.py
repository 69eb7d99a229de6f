"""The Bayesian control of Lahav (1996): independent Gaussians in each class."""

from typing import Any, Self

import numpy as np

from ..arrays import Array, Progress, State


class NaiveBayes:
    """A missing feature is left out of the product."""

    prior: Array
    means: Array
    variances: Array

    def fit(self, x: Array, y: Array, *, weights: Array, seed: int, progress: Progress) -> None:
        shares = (y * weights[:, None]).T.astype(float)
        filled = np.nan_to_num(x)
        # One imaginary row from the whole (scaled) sample keeps rare classes from collapsing.
        counts = shares @ ~np.isnan(x) + 1
        self.prior = shares.sum(axis=1) / shares.sum()
        self.means = shares @ filled / counts
        self.variances = (shares @ filled**2 + 1) / counts - self.means**2

    def predict(self, x: Array) -> Array:
        filled, precision = np.nan_to_num(x).astype(float), 1 / self.variances
        constant = np.log(self.variances) + self.means**2 * precision
        chi2 = filled**2 @ precision.T - 2 * filled @ (self.means * precision).T
        chi2 += ~np.isnan(x) @ constant.T
        chi2[:, self.prior == 0] = np.inf
        posterior = self.prior * np.exp(-0.5 * (chi2 - chi2.min(axis=1, keepdims=True)))
        return posterior / posterior.sum(axis=1, keepdims=True)

    @staticmethod
    def outputs(options: dict[str, Any]) -> tuple[str, ...]:
        return ("classes",)

    def get_state(self) -> State:
        return {"prior": self.prior, "means": self.means, "variances": self.variances}

    @classmethod
    def from_state(cls, state: State) -> Self:
        self = cls()
        self.prior, self.means, self.variances = state["prior"], state["means"], state["variances"]
        return self
