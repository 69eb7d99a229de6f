"""Metrics, splits and statistics, on arrays."""

from .scores import Evaluation

__all__ = ["Evaluation"]
