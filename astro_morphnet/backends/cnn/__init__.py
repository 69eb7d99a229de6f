"""The convolutional network."""

from .backend import CNN

__all__ = ["CNN"]
