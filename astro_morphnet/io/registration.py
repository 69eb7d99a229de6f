"""Teach astropy's ``Table.read`` the exports of SkyServer and VizieR."""

__all__ = ["register_readers"]


def register_readers() -> None:
    """Register the readers."""
