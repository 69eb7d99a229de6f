"""The linear control: one neuron, solved exactly."""

from typing import Any, Self

import numpy as np

from ..arrays import Array, Progress, State


class Linear:
    """Weighted least squares. A missing feature is put at its average."""

    coefficients: Array

    def fit(self, x: Array, y: Array, *, weights: Array, seed: int, progress: Progress) -> None:
        design = _with_bias(x)
        weighted = design.T * weights
        self.coefficients = np.linalg.lstsq(weighted @ design, weighted @ y, rcond=1e-10)[0]

    def predict(self, x: Array) -> Array:
        outputs = _with_bias(x) @ self.coefficients
        if outputs.ndim == 1:
            return outputs
        outputs = np.clip(outputs, 0.01, None)  # a plane cannot stay between 0 and 1
        return outputs / outputs.sum(axis=1, keepdims=True)

    @staticmethod
    def outputs(options: dict[str, Any]) -> tuple[str, ...]:
        return ("value", "classes")

    def get_state(self) -> State:
        return {"coefficients": self.coefficients}

    @classmethod
    def from_state(cls, state: State) -> Self:
        self = cls()
        self.coefficients = state["coefficients"]
        return self


def _with_bias(x: Array) -> Array:
    return np.column_stack([np.nan_to_num(x), np.ones(len(x))])
