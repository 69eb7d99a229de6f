"""Classifying many files into a folder, in a way that can be run again."""

import contextlib
import functools
import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from astropy.table import Table

from ..arrays import Progress
from ..errors import MorphnetError, OptionError, OutputExistsError, WriteError
from ..io import atomic_output
from ..io.failures import reported_as
from ..io.folders import table_ending, tables_in
from ..io.reading import Paths
from ..io.writing import FORMATS
from ..model import Model, as_model, model_names
from ..parallel import Workers
from ..reports.progress import progress_callback
from ..version import __version__
from .streaming import classify_file

#: The folder, among the outputs, that says how each was made.
RECEIPTS = ".morphnet"


def classify_files(
    paths: Paths,
    folder: str | os.PathLike[str],
    model: Model | str | os.PathLike[str] | None = None,
    *,
    format: str | None = None,
    overwrite: bool = False,
    progress: Progress | bool | None = None,
    scheduler: Any = None,
    **arguments: Any,
) -> Table:
    """Write a typed table for each input, passing over those that are done already.

    An output counts as done if it is unchanged since it was made, by this version, from the same
    unchanged input, model and arguments. A file that fails does not stop the others.

    Parameters
    ----------
    paths
        Tables, or folders of them.
    folder
        Where the outputs go, under the inputs' names. It is made if need be.
    format
        The outputs' ending, such as ``"parquet"``. By default it is each input's, or ``"fits"``.
    overwrite
        Make every output again, and replace columns that have the results' names.
    **arguments
        As for `classify_file`, like the rest.

    Returns
    -------
    Table
        Each file's ``input``, ``output``, ``status`` (``done``, ``skipped`` or ``failed``),
        ``rows`` and ``error``.
    """
    inputs, folder = (
        [Path(path).expanduser() for path in tables_in(paths)],
        Path(folder).expanduser(),
    )
    outputs = [folder / _output_name(path, format) for path in inputs]
    _check_names(inputs, outputs)
    model = None if model is None else as_model(model)
    recipe = {"version": __version__, "model": _fingerprint(model), "arguments": arguments}
    lines = []
    with Workers(scheduler) as workers, progress_callback(progress, "Classifying") as callback:
        with reported_as(WriteError, f"make the folder {folder}"):
            (folder / RECEIPTS).mkdir(parents=True, exist_ok=True)
        for index, (path, output) in enumerate(zip(inputs, outputs, strict=True)):

            def advance(done: int, rows: int, index: int = index) -> None:
                callback(1000 * index + 1000 * done // rows, 1000 * len(inputs))

            make = functools.partial(
                classify_file,
                path,
                output,
                model,
                overwrite=overwrite,
                progress=advance,
                scheduler=workers,
                **arguments,
            )
            try:
                outcome = *_ensure(path, output, recipe, make, again=overwrite), ""
            except MorphnetError as error:
                outcome = "failed", 0, str(error)
            lines.append((str(path), str(output), *outcome))
            advance(1, 1)
    return Table(rows=lines, names=("input", "output", "status", "rows", "error"))


def _ensure(
    path: Path, output: Path, recipe: dict[str, Any], make: Callable[[], int], *, again: bool
) -> tuple[str, int]:
    """Make an output unless its receipt shows that it is done; give its status and rows."""
    receipt = output.parent / RECEIPTS / f"{output.name}.json"
    source = {"input": str(path.resolve()), "input_state": _state(path)}
    wanted = json.loads(json.dumps(recipe | source, default=repr))
    if output.exists() and not again:
        with contextlib.suppress(OSError, ValueError, KeyError):
            made = json.loads(receipt.read_text())
            if made == wanted | {"output_state": _state(output), "rows": made["rows"]}:
                return "skipped", made["rows"]
        raise OutputExistsError(
            f"{output} exists, but was not made from this input, model and options. Delete it, "
            "or make every output again with overwrite=True (--overwrite)."
        )
    rows = make()
    with atomic_output(receipt, overwrite=True) as temporary:
        temporary.write_text(json.dumps(wanted | {"output_state": _state(output), "rows": rows}))
    return "done", rows


def _state(path: Path) -> list[list[int]]:
    """Give the size and time of a file, or of each in a folder."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [[file.stat().st_size, file.stat().st_mtime_ns] for file in files if file.is_file()]


def _fingerprint(model: Model | None) -> str:
    if model is None:
        return _digest("".join(_fingerprint(as_model(name)) for name in model_names()).encode())
    return _digest(json.dumps(model.get_state(), default=_digest_array).encode())


def _digest_array(array: Any) -> str:
    return _digest(array.tobytes())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _output_name(path: Path, format: str | None) -> str:
    if format is not None and table_ending(Path(f"a.{format}")) != f".{format}".lower():
        names = ", ".join(suffix[1:] for suffix in FORMATS)
        raise OptionError(f"format must be one of {names}, perhaps with .gz, not {format!r}.")
    name, ending = Path(os.path.abspath(path)).name, table_ending(path)  # noqa: PTH100
    if ending and format is None:
        return name
    stem = name[: -len(ending)] if ending else name if path.is_dir() else path.stem
    return f"{stem}.{format or 'fits'}"


def _check_names(inputs: list[Path], outputs: list[Path]) -> None:
    name, count = Counter(output.name.lower() for output in outputs).most_common(1)[0]
    if count > 1:
        raise OptionError(f"{count} inputs would all be written as {name}. Rename or part them.")
    if replaced := {path.resolve() for path in inputs} & {path.resolve() for path in outputs}:
        raise OptionError(f"{min(replaced)} would replace an input. Choose another folder.")
