"""From parsed arguments to a verb's call, and from its result to files and reports."""

import itertools
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from astropy.table import Table

from ..errors import OptionError
from ..evaluation import Evaluation
from ..io import check_output, check_table_output, read, write
from ..io.folders import tables_in
from ..model import Model
from ..workflows import classification, dispatch

_REPORT_KINDS = {".html": "html", ".htm": "html", ".json": "json", ".txt": "terminal"}
_REPORT_KINDS |= dict.fromkeys((".png", ".pdf", ".svg", ""), "figures")
#: Arguments that are the command's own, and no keywords of a verb.
_OWN = (
    *("run", "input", "inputs", "table", "out", "report", "overwrite", "quiet"),
    *("column", "option", "fetch", "fetch_option", "targets", "names"),
)


def keywords_of(chosen: Namespace) -> dict[str, Any]:
    keywords = {name: value for name, value in vars(chosen).items() if name not in _OWN}
    for name in keywords.keys() & {"features", "labels", "models"}:
        keywords[name] = list(itertools.chain(*keywords[name]))
    if "column" in chosen:
        keywords["columns"] = dict(chosen.column)
    return keywords | dict(getattr(chosen, "option", ()))


def report_kind(path: str) -> str:
    suffix = "" if Path(path).is_dir() else Path(path).suffix.lower()
    if suffix not in _REPORT_KINDS:
        raise OptionError(f"{path} must end in one of {' '.join(_REPORT_KINDS)}or be a folder.")
    return _REPORT_KINDS[suffix]


def _data(chosen: Namespace) -> Any:
    given = vars(chosen)
    paths = [given[name] for name in ("input", "targets") if name in given]
    paths = tables_in(chosen.inputs) if "inputs" in chosen else paths
    if not paths:
        return given.get("names")
    table = read(paths if len(paths) > 1 else paths[0], table=given.get("table"))
    if "fetch" in chosen:
        return dispatch.fetch(chosen.fetch, table, **dict(given.get("fetch_option", ())))
    return table


def run_verb(
    chosen: Namespace,
    verb: Callable[..., Any],
    *,
    makes: type = Table,
    shown: bool = True,
    **more: Any,
) -> None:
    """Read, call the verb, write and report. Outputs are checked first, so no work is lost."""
    overwrite, out = "overwrite" in chosen, getattr(chosen, "out", None)
    reports = [*getattr(chosen, "report", ()), *([out] if out and makes is Evaluation else ())]
    kinds = {path: report_kind(path) for path in reports}
    for path in reports:
        if not Path(path).is_dir():
            check_output(path, overwrite=overwrite)
    if out and makes is not Evaluation:
        (check_table_output if makes is Table else check_output)(out, overwrite=overwrite)
    result = verb(_data(chosen), **more | keywords_of(chosen))
    if out and makes is Table:
        write(result, out, overwrite=overwrite)
    elif out and makes is Model:
        result.save(out, overwrite=overwrite)
    # Of several sets of results in a table, the report is on the new one.
    about = (
        {"prefix": chosen.prefix} if verb is classification.classify and "prefix" in chosen else {}
    )
    for path, kind in kinds.items():
        dispatch.report(result, kind, path, overwrite=overwrite, **about)
    if shown and "quiet" not in chosen:
        dispatch.report(result, **about)
