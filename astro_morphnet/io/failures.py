"""Moved to files.py."""

from .files import cause_of, reported_as

__all__ = ["cause_of", "reported_as"]
