"""Telling a table's format by its first bytes."""

from codecs import BOM_UTF8
from pathlib import Path

from .content import FITS_SIGNATURE
from .vizier import is_vizier

__all__ = ["PEEK_BYTES", "format_in", "spaces_delimit", "suffix_of"]

PEEK_BYTES = 1024


def format_in(content: bytes) -> str:
    """Give "fits", "votable", "vizier", "parquet", "npy", "ecsv", "html" or else "text"."""
    start = content[:PEEK_BYTES].removeprefix(BOM_UTF8).lstrip()
    signs = {
        "fits": start.startswith(FITS_SIGNATURE),
        "votable": start.startswith((b"<?xml", b"<VOTABLE", b"<!--")),
        "vizier": is_vizier(start),
        "parquet": start.startswith(b"PAR1") and b"\0" in start,
        "npy": start.startswith(b"\x93NUMPY"),
        "ecsv": start.startswith(b"# %ECSV"),
        "html": start.lower().startswith((b"<!doctype", b"<html")),
    }
    return next(filter(signs.get, signs), "text")


def suffix_of(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def spaces_delimit(suffix: str) -> bool:
    return suffix not in (".csv", ".tsv")
