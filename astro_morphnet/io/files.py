"""Opening a file, choosing one of its tables, and saying why that failed."""

import bz2
import gzip
import lzma
import os
import re
import warnings
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import Any

from astropy.utils.exceptions import AstropyWarning

from ..errors import MorphnetError, MorphnetWarning, ReadError
from ..quiet import ignoring
from ..tables import as_text
from .limits import MAX_RATIO, check_unpacked

PathLike = str | os.PathLike[str]
#: A table's position or name among those of its file.
Choice = int | str | None

FITS_SIGNATURE = b"SIMPLE  ="
URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
CUT_SHORT = "it is cut short. Fetch it again"
NOT_TEXT = (
    "it is not FITS, Parquet, VOTable, HDF5, .npy or UTF-8 text. "
    "Save it as one of those (in a spreadsheet, as CSV UTF-8)"
)
# astropy's get_readable_fileobj leaves a copy of every bzip2 file in the temporary folder (8.0).
# pyarrow's input_stream goes by the name, and has no xz.
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b\x08": gzip, b"BZh": bz2, b"\xfd7z": lzma}


def local_path(path: PathLike) -> Path:
    with reported_as(ReadError, f"read {path}"):
        if URL.match(os.fspath(path)):
            raise ValueError("it is a URL. Download the file first")
        return Path(path).expanduser().absolute()


@contextmanager
def open_unpacked(path: Path) -> Iterator[Any]:
    """Open a file as a stream that undoes gzip, bzip2 or xz as far as it is read."""
    with path.open("rb") as packed, _unpacking(packed) as file:
        yield file


def read_blocks(path: Path, size: int = 2**24) -> Iterator[bytes]:
    """Go through a file's unpacked bytes, within the limit on those."""
    with path.open("rb") as opened:
        packed = opened if opened.seekable() else BufferedReader(BytesIO(opened.read()))  # a pipe
        with _unpacking(packed) as file:
            while block := file.read(size):
                check_unpacked(file.tell(), packed.tell())
                yield block


def check_packing(path: Path) -> None:
    """Unpack a file for as long as it looks to be past the limit, to refuse it before any work."""
    with path.open("rb") as packed, _unpacking(packed) as file:
        while file.read(2**22) and file.tell() > MAX_RATIO * packed.tell():
            check_unpacked(file.tell(), packed.tell())


def load(path: Path) -> bytes:
    """Give all of a file's unpacked bytes."""
    return b"".join(read_blocks(path))


def _unpacking(packed: Any) -> Any:
    module = _UNPACKERS.get(packed.peek(3)[:3])
    return module.open(packed) if module else packed


def file_text(content: bytes) -> str:
    """Give the text of a file, which must be UTF-8."""
    return as_text(content.removeprefix(BOM_UTF8), "strict")


def choose_table(names: Sequence[str], choice: Choice) -> int:
    """Give the index of the chosen table. A name may omit its folder part and its ``.dat``."""
    if not names:
        raise ValueError("it holds no table")
    listing = ", ".join(f"{index} ({name or 'unnamed'})" for index, name in enumerate(names))
    if choice is None:
        if len(names) > 1:
            warnings.warn(
                f"The file holds {len(names)} tables: {listing}. Reading the first; "
                "pick another with table=1.",
                MorphnetWarning,
                stacklevel=2,
            )
        return 0
    for index, name in enumerate(names):
        short = name.rpartition("/")[2].partition(".dat")[0]
        if str(choice).lower() in (str(index), name.lower(), short.lower()):
            return index
    raise ValueError(f"it has no table {choice!r}. Choose from {listing}")


@contextmanager
def reported_as(
    kind: type[MorphnetError], action: str, caught: type[Exception] = Exception
) -> Iterator[None]:
    """Raise `kind` for a failure: by default any, since parsers raise almost any type.

    The format modules raise ValueError with the cause and the cure; this adds the file's name.
    """
    try:
        yield
    except MorphnetError:
        raise
    except caught as error:
        raise kind(f"Cannot {action}: {cause_of(error)}.") from error


def cause_of(error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError):
        return NOT_TEXT
    return str(getattr(error, "strerror", None) or str(error) or type(error).__name__).rstrip(".")


def quietly() -> Any:
    """Silence astropy's remarks on files that bend their standard."""
    return ignoring(AstropyWarning)
