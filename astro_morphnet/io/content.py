"""Moved to files.py."""

from .files import FITS_SIGNATURE, as_text, open_unpacked

__all__ = ["FITS_SIGNATURE", "as_text", "open_unpacked"]
