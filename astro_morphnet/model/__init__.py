"""Extractors, scaling, back end and calibration as one object, and its file format."""

from .core import Model
from .loading import load_model

__all__ = ["Model", "load_model"]
