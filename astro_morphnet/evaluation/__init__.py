"""Metrics, splits and statistics, on arrays."""

from .outcome import Evaluation
from .prediction import Prediction

__all__ = ["Evaluation", "Prediction"]
