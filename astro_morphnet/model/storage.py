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

FORMAT_VERSION = 2
#: The most that a file may unpack to, and the most of that which may be JSON. Parsed JSON takes
#: up to 25 times its size; a trained model's is under 1 MiB.
MAX_BYTES, MAX_JSON_BYTES = 2**30, 2**25
_ARRAY = "__array__"
_HEADER_BYTES = 128
_LIMITS = "for a file: 1 GiB unpacked, of which 32 MiB may be JSON"


def save_state(state: State, path: str | os.PathLike[str], *, overwrite: bool) -> None:
    content, arrays = _split({"format": FORMAT_VERSION, "state": state, "sha256": _checksum(state)})
    arrays = {"json": np.frombuffer(content, np.uint8), **arrays}
    size = sum(array.nbytes + _HEADER_BYTES for array in arrays.values())
    if size > MAX_BYTES or len(content) + _HEADER_BYTES > MAX_JSON_BYTES:
        raise WriteError(f"The model is above the limit {_LIMITS}. Train a smaller one.")
    with atomic_output(path, overwrite=overwrite) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, **arrays)


def load_state(path: Path) -> State:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > MAX_BYTES or archive.getinfo("json.npy").file_size > MAX_JSON_BYTES:
            raise ModelFileError(f"{path} is above a model's limit {_LIMITS}.")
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
    return _from_format_1(state) if content["format"] == 1 else state


def _from_format_1(state: State) -> State:
    """Format 1 recorded no versions of extractors, and kept two fields outside the calibration."""
    state["inputs"]["versions"] = dict.fromkeys(state["inputs"]["extractors"], 1)
    for name in "missing_variance", "missing_parts":
        state["calibration"][name] = state.pop(name)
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
