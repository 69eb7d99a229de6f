"""A pretrained ConvNeXt, fine-tuned on Keras and run on NumPy."""

from .backend import ConvNeXt

__all__ = ["ConvNeXt"]
