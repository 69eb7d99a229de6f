"""Features from the rows of any survey's catalogue."""

from .extractor import BALL, CATALOGUE, STRUCTURE

__all__ = ["BALL", "CATALOGUE", "STRUCTURE"]
