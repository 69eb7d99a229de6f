"""Features from SDSS-like catalogue rows."""

from .extractor import BALL, CATALOGUE, STRUCTURE

__all__ = ["BALL", "CATALOGUE", "STRUCTURE"]
