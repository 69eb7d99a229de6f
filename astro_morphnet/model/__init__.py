"""Extractors, scaling, back end and calibration as one object; fitting it; and its file."""

from .model import Model
from .registry import ModelLike, as_model, load_model, model_names

__all__ = ["Model", "ModelLike", "as_model", "load_model", "model_names"]
