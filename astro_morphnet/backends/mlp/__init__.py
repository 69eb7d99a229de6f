"""Multilayer perceptrons, trained as one stacked ensemble."""

from .backend import MLP

__all__ = ["MLP"]
