"""The model file: a zip of ``.npy`` arrays, one of which holds JSON. Loading runs no code."""

import json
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


def save_state(state: State, path: str | os.PathLike[str], *, overwrite: bool) -> None:
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            raise WriteError(f"A model holds only arrays and JSON, not {type(value).__name__}.")
        name = f"array{len(arrays)}"
        arrays[name] = value
        return {_ARRAY: name}

    text = json.dumps({"format": FORMAT_VERSION, "state": state}, default=set_aside)
    with atomic_output(path, overwrite=overwrite) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, json=np.frombuffer(text.encode(), np.uint8), **arrays)


def load_state(path: Path) -> State:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ModelFileError(f"{path} unpacks to more than 1 GiB, the limit for a model.")

        def array(name: str) -> Array:
            with archive.open(f"{name}.npy") as file:
                return np.lib.format.read_array(file, allow_pickle=False)

        content = json.loads(
            array("json").tobytes(),
            object_hook=lambda item: array(item[_ARRAY]) if _ARRAY in item else item,
        )
    if content["format"] > FORMAT_VERSION:
        raise ModelFileError(f"{path} is from a later astro-morphnet. Upgrade to open it.")
    return dict(content["state"])
