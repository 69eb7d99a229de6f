"""What a report says, apart from how it looks. Every built-in report draws on this."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from astropy.table import Table

from ..errors import OptionError
from ..evaluation import Evaluation
from ..evaluation.fractions import Fractions
from ..flags import MEANINGS
from ..model import Model
from ..model.typed import TypedTable
from ..schemes import STAGE_NAMES, t_to_hubble

#: Larger confusion matrices do not fit a terminal or a page.
MAX_TABULATED_CLASSES = 12

#: A column by which each of the package's other tables is known.
_LISTED = {"importance", "fraction", "bias_err", "observed", "recall", "package", "description"}

_METRICS = {
    "rms": "T, model against label",
    "bias": "T, model minus label",
    "correlation": "of T with the label",
    "accuracy": "share in the right class",
    "untyped": "share of labelled rows left untyped",
    "balanced_accuracy": "mean recall of the classes",
    "within_one": "share within one class",
    "coverage": "share within t_type_err; 0.68 is ideal",
}


@dataclass
class Section:
    """A small table. ``bar`` names a column that may also be drawn as bars."""

    title: str
    header: tuple[str, ...]
    rows: list[tuple[Any, ...]]
    bar: str | None = None


@dataclass
class Summary:
    title: str
    notes: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    caution: str = ""

    def add(self, title: str, header: Any, rows: Any, bar: str | None = None) -> None:
        if rows := [tuple(row) for row in rows]:
            self.sections.append(Section(title, tuple(header), rows, bar))


def show(value: Any) -> str:
    """Write one cell, without the control characters that could drive a terminal."""
    if value is None or value is np.ma.masked:
        return "-"
    if isinstance(value, float | np.floating):
        return "-" if np.isnan(value) else f"{value:.3f}"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    return "".join(char if char.isprintable() else "?" for char in str(value))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number)


def is_typed(table: Table) -> bool:
    return any(name.endswith("morph_class") for name in table.colnames)


def summarise(result: Any) -> Summary:
    if isinstance(result, Evaluation):
        return _evaluation(result)
    if isinstance(result, Model):
        return _model(result)
    return _typed(TypedTable(result)) if is_typed(result) else _listing(result)


def _typed(results: TypedTable) -> Summary:
    probabilities, record = results.probabilities(), results.record
    typed = np.isfinite(probabilities.sum(axis=0))
    summary = Summary(f"{typed.sum():,} of {len(typed):,} rows typed")
    if record:
        summary.notes = [
            f"Model: {record['model']} (astro-morphnet {record['version']})",
            *record["notes"],
        ]
    if results.has("t_type") and typed.any():
        summary.notes.append(
            f"Median t_type_err: {np.nanmedian(results.numbers('t_type_err')):.2f}"
        )
        stages = t_to_hubble(results.numbers("t_type"))
        counts = [(name, t, np.sum(stages == name)) for t, name in enumerate(STAGE_NAMES, -6)]
        summary.add("Type distribution (t_type, rounded)", ("stage", "T", "rows"), counts, "rows")
    if typed.any():
        best = np.bincount(probabilities[:, typed].argmax(axis=0), minlength=len(probabilities))
        fractions = Fractions(results.classes, probabilities, np.ones(len(typed)), results.priors())
        how = "corrected for the model's prior" if record else "prior unknown, so uncorrected"
        summary.add(
            f"Class fractions ({how}; 95% interval)",
            ("class", "most probable for", "fraction", "low", "high"),
            zip(results.classes, best, *fractions.estimate(typed), strict=True),
        )
    flags = np.asarray(results.column("morph_flags"), int)
    causes = [(flag.name, np.count_nonzero(flags & flag), why) for flag, why in MEANINGS.items()]
    summary.add("Flags", ("flag", "rows", "meaning"), (cause for cause in causes if cause[1]))
    inputs = [(name, ", ".join(columns)) for name, columns in record.get("inputs", {}).items()]
    summary.add("Inputs", ("input", "from columns"), inputs)
    if record.get("absent"):
        summary.notes.append(f"Not in the table: {', '.join(record['absent'])}")
    return summary


def _evaluation(result: Evaluation) -> Summary:
    counts = (
        f"{result.metrics['n']:,} rows scored; {result.unlabelled:,} left out for lack of a label"
    )
    summary = Summary(f"Evaluation of {result.title}", [counts], caution=result.caution)
    intervals = result.intervals
    summary.add(
        "Metrics (95% bootstrap interval)",
        ("metric", "value", "low", "high", "meaning"),
        (
            (name, result.metrics[name], *intervals[name], meaning)
            for name, meaning in _METRICS.items()
            if not np.isnan(result.metrics[name])
        ),
    )
    header = ("class", "n", "precision", "low", "high", "recall", "low", "high")
    summary.add("Classes", header, result.per_class.iterrows())
    if len(classes := result.scheme.classes) <= MAX_TABULATED_CLASSES:
        rows = ((name, *counts) for name, counts in zip(classes, result.confusion, strict=True))
        summary.add("Confusion (labels down, model across)", ("label", *classes), rows)
    return summary


def _model(model: Model) -> Summary:
    card = model.card
    summary = Summary(
        f"Model {model.name}", [card[k] for k in ("description", "credits") if k in card]
    )
    facts = {"back end": model.backend_name, "scheme": model.scheme.name}
    facts |= {name: _words(value) for name, value in card.get("training", {}).items()}
    if stops := [member["stopped_by"] for member in card.get("history", ())]:
        facts["stopped by"] = ", ".join(sorted(set(stops)))
    if "recalibrated" in card:
        facts["recalibrated"] = _words(card["recalibrated"])
    summary.add("Training", ("item", "value"), facts.items())
    for title, scores in card.get("scores", {}).items():
        summary.add(f"Scores: {title}", ("measure", "value"), scores.items())
    summary.add("Prior", ("class", "share"), zip(model.scheme.classes, model.prior, strict=True))
    limits = [(name, *model.domain.limits.get(name, [np.nan] * 4)) for name in model.features]
    summary.add("Inputs", ("input", "masked below", "from", "to", "masked above"), limits)
    return summary


def _words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={item}" for name, item in value.items()) or "defaults"
    return ", ".join(value) or "none" if isinstance(value, list) else show(value)


def _listing(table: Table) -> Summary:
    """One of the package's own small tables."""
    names, summary = table.colnames, Summary("astro-morphnet")
    if names[:4] == ["a", "b", "n", "rms"]:
        experts = list(dict.fromkeys([*table["a"], *table["b"]]))
        rms = {frozenset((a, b)): value for a, b, value in table.iterrows("a", "b", "rms")}
        matrix = [(a, *(rms.get(frozenset((a, b)), np.nan) for b in experts)) for a in experts]
        summary.add("rms difference in T", ("expert", *experts), matrix)
        names = ["a", "b", "n", "rms", "rms_low", "rms_high", "bias"]
    elif "behind" in names:
        score = "accuracy" if np.isnan(table["rms"]).all() else "rms"
        names = [names[0], score, "untyped", "loss", "behind", "behind_low", "behind_high"]
    elif _LISTED.isdisjoint(names):
        raise OptionError("There is nothing to report on this table. Classify it first.")
    summary.add("", names, table.iterrows(*names))
    return summary
