"""One function for each subcommand; its docstring is its help."""

import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from astropy.table import Table

from ..errors import MorphnetError, OptionError
from ..evaluation import Evaluation
from ..model import Model
from ..model.loading import as_model, load_model, shipped_names
from ..workflows import (
    batches,
    classification,
    clusters,
    comparisons,
    dispatch,
    experts,
    streaming,
    training,
)
from ..workflows.fractions import type_fractions
from .messages import printable, say
from .running import keywords_of, report_kind, run_verb


def classify(chosen: Namespace) -> None:
    """Give each row a Hubble type."""
    if "fetch_option" in chosen and "fetch" not in chosen:
        raise OptionError("--fetch-option needs --fetch, as in --fetch sdss.")
    given, out = vars(chosen), getattr(chosen, "out", None)
    own: dict[str, Any] = {"overwrite": "overwrite" in chosen, "scheduler": "auto"}
    keywords: dict[str, Any] = own | {"table": given.get("table")} | keywords_of(chosen)
    needs_whole_table = "fetch" in chosen or "report" in chosen
    if out and _is_folder(out):
        if needs_whole_table:
            raise OptionError("--fetch and --report need one output file, not a folder.")
        _tell(batches.classify_files(chosen.inputs, out, **keywords), quiet="quiet" in chosen)
        return
    if "format" in chosen:
        raise OptionError("--format is for a folder of outputs. A file's name gives its format.")
    if needs_whole_table:
        run_verb(chosen, classification.classify, copy=False, **own)
    else:
        streaming.classify_file(chosen.inputs, out, report="quiet" not in chosen, **keywords)


def _is_folder(out: str) -> bool:
    return out.endswith(("/", os.sep)) or not Path(out).suffix or Path(out).expanduser().is_dir()


def _tell(files: Table, *, quiet: bool) -> None:
    """List what became of each file, and fail if any did."""
    failed = files[files["status"] == "failed"]
    for path, output, status, rows in files.iterrows("input", "output", "status", "rows"):
        if not quiet:
            made = "" if status == "failed" else f" -> {output} ({rows:,} rows)"
            sys.stdout.write(printable(f"{status}: {path}{made}") + "\n")
    for path, error in failed.iterrows("input", "error"):
        say(f"error: {error}" if path in error else f"error: {path}: {error}")
    if len(failed):
        raise MorphnetError(f"{len(failed)} of {len(files)} files failed. Mend them and run again.")


def fractions(chosen: Namespace) -> None:
    """Estimate class fractions from a typed table."""
    run_verb(chosen, type_fractions)


def cluster_types(chosen: Namespace) -> None:
    """Count the known types in each cluster of a classified table."""
    run_verb(chosen, clusters.cluster_types)


def extract(chosen: Namespace) -> None:
    """Add an extractor's features to a table."""
    overwrite = "overwrite" in chosen
    run_verb(chosen, classification.extract, features="auto", overwrite=overwrite)


def train(chosen: Namespace) -> None:
    """Train a model on a table, with labels or without."""
    run_verb(chosen, training.train, makes=Model, label=None)


def recalibrate(chosen: Namespace) -> None:
    """Adjust a model to your labelled rows."""

    def verb(data: Table, model: str | None = None, **keywords: Any) -> Model:
        return as_model(model, data, keywords.get("columns")).recalibrate(data, **keywords)

    run_verb(chosen, verb, makes=Model)


def evaluate(chosen: Namespace) -> None:
    """Score a model on a labelled table."""
    run_verb(
        chosen,
        lambda data, model=None, **kw: training.evaluate(model, data, **kw),
        makes=Evaluation,
    )


def cross_validate(chosen: Namespace) -> None:
    """Score a way of training, out of fold."""
    run_verb(chosen, training.cross_validate, makes=Evaluation)


def compare_models(chosen: Namespace) -> None:
    """Cross-validate several back ends on the same folds."""
    run_verb(chosen, comparisons.compare_models)


def feature_importance(chosen: Namespace) -> None:
    """Rank the features by permutation."""
    run_verb(chosen, comparisons.feature_importance)


def search_features(chosen: Namespace) -> None:
    """Cross-validate subsets of the features."""
    run_verb(chosen, comparisons.search_features)


def compare_experts(chosen: Namespace) -> None:
    """Give the rms difference between each pair of experts."""
    run_verb(chosen, experts.compare_experts)


def fetch(chosen: Namespace) -> None:
    """Get a table from an archive."""
    if "targets" in chosen and "names" in chosen:
        raise OptionError("Give a table of targets or --names, not both.")
    run_verb(chosen, lambda data, source, **kw: dispatch.fetch(source, data, **kw), shown=False)


def report(chosen: Namespace) -> None:
    """Report on a typed table or a model."""
    out, keywords = getattr(chosen, "out", None), keywords_of(chosen)
    if out and "kind" not in keywords:
        keywords["kind"] = report_kind(out)
    dispatch.report(
        keywords.pop("subject"), output=out, overwrite="overwrite" in chosen, **keywords
    )


def models(chosen: Namespace) -> None:
    """List the shipped models, or describe one model."""
    if "name" in chosen:
        dispatch.report(load_model(chosen.name))
    else:
        lines = [(name, load_model(name).card["description"]) for name in shipped_names()]
        dispatch.report(Table(rows=lines, names=("model", "description")))


def plugins(chosen: Namespace) -> None:
    """List the registered plugins."""
    dispatch.report(dispatch.plugins())
