"""Output files that appear whole or not at all."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from astropy.table import Table

from ..errors import OutputExistsError, WriteError
from .files import PathLike, reported_as
from .formats import format_of
from .paths import named_files


def check_output(path: PathLike, *, overwrite: bool) -> None:
    """Raise now, before any long work, if a file cannot be written."""
    path = Path(path).expanduser()
    with reported_as(WriteError, f"write {path}", OSError):
        folder = path.resolve().parent
        if not folder.is_dir():
            raise WriteError(f"Cannot write {path}: there is no folder {folder}. Create it first.")
        if path.exists() and not path.is_file():
            raise WriteError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        if path.exists() and not overwrite:
            raise OutputExistsError(
                f"{path} exists. Choose another name, or replace it with overwrite=True."
            )
        if not os.access(folder, os.W_OK):
            raise WriteError(f"Cannot write {path}: {folder} is read-only. Choose another folder.")


def check_table_output(path: PathLike, *, overwrite: bool) -> None:
    """Do as `check_output`, and raise if the name implies no table format."""
    format_of(path)
    check_output(path, overwrite=overwrite)


def check_not_input(
    output: PathLike | Sequence[PathLike],
    inputs: Iterable[PathLike | Table],
    others: Collection[str] = (),
) -> None:
    """Raise if an output would replace an input under any name, or lie in an input folder.

    A table stands for the images and spectra that it names, also in the columns ``others``.
    """
    given_outputs = [output] if isinstance(output, str | os.PathLike) else output
    outputs = [Path(each).expanduser() for each in given_outputs]
    files = {key: each for each in outputs if (key := _identity(each))}
    places = [(each, each.parent, Path(os.path.realpath(each)).parent) for each in outputs]
    folders = {key: each for each, *both in places for one in both if (key := _identity(one))}
    for given in inputs:
        if isinstance(given, Table):
            read: Iterable[PathLike] = named_files(given, others) if files else ()
        elif inside := folders.get(_identity(path := Path(given).expanduser())):
            raise WriteError(
                f"{inside} is in the input folder {given}, so it would replace an input or be "
                "read as one. Write it in another folder."
            )
        else:
            read = path.iterdir() if files and path.is_dir() else [path]
        for file in read:
            if same := files.get(_identity(file)):
                raise WriteError(f"{same} would replace an input, {file}. Choose another name.")


def _identity(path: PathLike) -> tuple[int, ...]:
    """Give what a file has in common with its links, or () if there is no such file."""
    with suppress(OSError, ValueError):
        state = Path(path).stat()
        return state.st_dev, state.st_ino
    return ()


@contextmanager
def atomic_output(path: PathLike, *, overwrite: bool, ending: str = "") -> Iterator[Path]:
    """Give a temporary path that becomes `path` only if the block succeeds.

    Parameters
    ----------
    path : str or path-like
        The file to be written. A symbolic link is followed, not replaced.
    overwrite : bool
        Whether an existing file may be replaced.
    ending : str, optional
        Added to the temporary name.

    Yields
    ------
    pathlib.Path
        An unused name in the same folder, with the same suffixes.

    Raises
    ------
    WriteError
        If the file exists and `overwrite` is false, if it cannot be written, and for any
        `OSError` in the block.

    Examples
    --------
    >>> import tempfile
    >>> from astro_morphnet.plugin import atomic_output
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with atomic_output(f"{folder}/note.txt", overwrite=False) as temporary:
    ...         temporary.write_text("whole")
    5
    """
    check_output(path, overwrite=overwrite)
    path = Path(path).expanduser()
    target = path.resolve()
    # Only a name: the caller creates the file, so it gets the umask's permissions.
    temporary = target.with_name(f".{os.urandom(6).hex()}-{path.name}{ending}")
    with reported_as(WriteError, f"write {path}", OSError):
        try:
            yield temporary
            check_output(path, overwrite=overwrite)  # another run may have finished meanwhile
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
