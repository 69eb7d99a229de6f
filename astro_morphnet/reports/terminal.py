"""The report for a terminal, a pipe or a text file."""

from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..io import atomic_output
from .classified import Classified, as_subject
from .content import Section, Summary, is_number, show
from .shading import shade
from .summary import classified_summary, summarise
from .tally import Tally

BAR_WIDTH = 40


def make_report(result: Any, output: Path | None, *, overwrite: bool, **options: Any) -> None:
    summary = summarise(as_subject(result, **options))
    if output is None:
        print_summary(summary, Console())
        return
    with (
        atomic_output(output, overwrite=overwrite) as path,
        path.open("w", encoding="utf-8") as file,
    ):
        print_summary(summary, Console(file=file, width=80, color_system=None))


def print_tally(tally: Tally, header: Any, prefix: str) -> None:
    """Print the report on a table that was streamed; ``header`` is that table without rows."""
    summary = classified_summary(Classified(header, prefix=prefix), tally)
    if {prefix + name for name in ("som_x", "cluster", "outlier_score")} & set(header.colnames):
        summary.notes.append("For maps, clusters and outliers, report on the output file.")
    print_summary(summary, Console())


def print_summary(summary: Summary, console: Console) -> None:
    # Everything goes through Text, so that nothing in a user's names is read as markup.
    def text(value: Any, style: str = "") -> Text:
        return Text(show(value).encode(console.encoding, "replace").decode(console.encoding), style)

    def table(section: Section) -> Table:
        drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name, first in zip(section.header, section.rows[0], strict=True):
            number = is_number(first)
            drawn.add_column(text(name), justify="right" if number else "left", overflow="fold")
        rows = section.rows
        if section.bar:
            index, block = (
                section.header.index(section.bar),
                "#" if console.options.ascii_only else "█",
            )
            longest = max(row[index] for row in rows) or 1
            rows = [(*row, block * round(BAR_WIDTH * row[index] / longest)) for row in rows]
            drawn.add_column(style="cyan")
        for row in rows:
            drawn.add_row(*map(text, row))
        return drawn

    console.print(text(summary.title, "bold"))
    if summary.caution:
        console.print(text(f"Caution: {summary.caution}", "bold yellow"))
    for note in summary.notes:
        console.print(text(note))
    for section in summary.sections:
        console.line()
        if section.title:
            console.print(text(section.title, "bold"))
        console.print(table(section))
    for layer in summary.layers:
        lines, key = shade(layer, console.width)
        console.line()
        console.print(text(layer.title, "bold"), text(key))
        for line in lines:
            console.print(Text.assemble(*line), no_wrap=True)
