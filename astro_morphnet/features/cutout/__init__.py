"""The galaxy as a square picture, for networks that were pretrained on photographs."""

from .extractor import CUTOUT

__all__ = ["CUTOUT"]
