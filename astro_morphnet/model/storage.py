"""The model file: a zip of ``.npy`` arrays, one of which holds JSON. Loading runs no code."""

import hashlib
import json
import math
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array, State
from ..errors import ModelFileError, WriteError
from ..io import atomic_output

FORMAT_VERSION = 1
MAX_BYTES = 2**30
_ARRAY = "__array__"
_HEADER_BYTES = 128


def save_state(state: State, path: str | os.PathLike[str], *, overwrite: bool) -> None:
    content, arrays = _split({"format": FORMAT_VERSION, "state": state, "sha256": _checksum(state)})
    arrays = {"json": np.frombuffer(content, np.uint8), **arrays}
    if sum(array.nbytes + _HEADER_BYTES for array in arrays.values()) > MAX_BYTES:
        raise WriteError("The model is above 1 GiB, the limit for a file. Train a smaller one.")
    with atomic_output(path, overwrite=overwrite) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, **arrays)


def load_state(path: Path) -> State:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ModelFileError(f"{path} unpacks to more than 1 GiB, the limit for a model.")
        unread = {member.filename: member for member in archive.infolist()}

        def array(name: str) -> Array:
            # Once each, so that the limit holds for memory too.
            return _read_array(archive, unread.pop(f"{name}.npy"))

        content = json.loads(
            array("json").tobytes(),
            object_hook=lambda item: array(item[_ARRAY]) if _ARRAY in item else item,
        )
    if content["format"] > FORMAT_VERSION:
        raise ModelFileError(f"{path} is from a later astro-morphnet. Upgrade to open it.")
    state = dict(content["state"])
    if content["sha256"] != _checksum(state):
        raise ValueError("it has been changed since it was saved")
    return state


def _split(content: State) -> tuple[bytes, dict[str, Any]]:
    """Give the JSON, and the arrays that it names."""
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            raise WriteError(f"A model holds only arrays and JSON, not {type(value).__name__}.")
        name = f"array{len(arrays)}"
        arrays[name] = np.asarray(value)
        return {_ARRAY: name}

    return json.dumps(content, default=set_aside).encode(), arrays


def _checksum(state: State) -> str:
    """A zip's own checksums are renewed by any tool that edits it; this one is not."""
    text, arrays = _split(state)
    digest = hashlib.sha256(text)
    for array in arrays.values():
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    npy = np.lib.format
    with archive.open(member) as file:
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        # NumPy allocates what the header claims before it reads anything.
        claimed = math.prod(shape) * max(dtype.itemsize, 1)
        if not dtype.hasobject and claimed != member.file_size - file.tell():
            raise ValueError(f"{member.filename} does not hold the shape {shape} that it claims")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)
