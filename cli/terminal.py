"""Printing. Text from users and models is never read as markup or as escape codes."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from reasonlab.core import (
    Access,
    Column,
    Excerpt,
    InputError,
    Section,
    Table,
    Trace,
    counted,
    visible,
)
from reasonlab.plugins.toolkit.presenting import Glossary, condensed, text_of
from reasonlab.plugins.toolkit.progress import say

_MAX_ROWS = 40
_LINE = 400
_STEPS_AROUND = 2
_PIPE_WIDTH = 120
_GAP = 3


def output() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal and "COLUMNS" not in os.environ:
        console.width = _PIPE_WIDTH
    return console


def plain(text: object, style: str = "") -> Text:
    return Text(visible(text), style)


def print_rows(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for header in headers:
        table.add_column(plain(header), overflow="fold")
    for row in rows:
        table.add_row(*(value if isinstance(value, Text) else plain(value) for value in row))
    output().print(table)


def print_sections(
    sections: Mapping[str, Section], whole: bool = False, terms: Mapping[str, str] = {}
) -> None:
    """Each term is defined once, under the first section that shows it."""
    console, glossary, defined = output(), Glossary(terms), set[str]()
    for section in sections.values():
        console.print()
        console.print(plain(section.title, "bold"))
        if section.finding:
            print_prose(section.finding)
        first = section.tables[:1] if not section.brief else []
        tables = [*first, *(one for one in section.tables[1:] if whole or one.leading)]
        for table in tables:
            console.print(plain(f"\n{table.title}", "bold") if len(tables) > 1 else "")
            _print_table(table)
        shown = text_of(attrs.evolve(section, tables=tables, charts=()))
        for term, meaning in glossary.terms_in(shown).items():
            if term not in defined:
                defined.add(term)
                print_prose(f"{term}: {meaning}", "dim")
        for excerpt in () if section.brief else section.excerpts:
            _print_excerpt(excerpt)
        for warning in section.warnings:
            print_prose(f"Warning: {warning}", "yellow")


def print_prose(text: str, style: str = "") -> None:
    """It is wrapped at a terminal, and left whole in a pipe, where it may be searched."""
    console = output()
    console.print(plain(text, style), soft_wrap=not console.is_terminal)


def _print_excerpt(excerpt: Excerpt) -> None:
    def line(prefix: str, text: str, style: str) -> None:
        flat = " ".join(text.split())
        shown = flat if len(flat) <= _LINE else f"{flat[:_LINE]}…"
        print_prose(prefix + shown, style)

    console = output()
    console.print()
    line("", excerpt.title, "bold")
    line("  Q: ", excerpt.question, "dim")
    first = max(0, (excerpt.marked or 0) - _STEPS_AROUND)
    for place, step in list(enumerate(excerpt.steps))[first : first + 2 * _STEPS_AROUND + 1]:
        marked = place == excerpt.marked
        line(f"{'>' if marked else ' '} {place + 1}. ", step, "red" if marked else "")
        if marked and excerpt.note:
            line("     ^ ", excerpt.note, "yellow")
    if excerpt.marked is None and excerpt.note:
        line("  ", excerpt.note, "yellow")


def print_trace(title: str, trace: Trace) -> None:
    """A whole trace, with each scorer's mark on each step."""

    def line(text: str, style: str = "") -> None:
        console.print(plain(text, style), soft_wrap=True)

    console = output()
    graded = {True: "right", False: "wrong", None: "ungraded" if trace.gold else "no gold"}[
        trace.correct
    ]
    line(f"{title} · {trace.id}: {graded if trace.status == 'ok' else trace.status}", "bold")
    line(trace.question, "dim")
    for place, step in enumerate(trace.steps):
        firsts = {name: one for name, one in trace.verdicts.items() if one.first_error == place}
        scores = [
            f"{name} {one.scores[place]:.2g}"
            for name, one in trace.verdicts.items()
            if place < len(one.scores) and one.scores[place] is not None
        ]
        notes = [trace.channels[place].replace("_", " ")] * (trace.channels[place] != "reply")
        notes += ["corrected later"] * any(
            place in one.corrected for one in trace.verdicts.values()
        )
        scores = [*notes, *scores]
        line(
            f"{'>' if firsts else ' '} {place + 1}. {step}"
            + f"  [{', '.join(scores)}]" * bool(scores),
            "red" if firsts else "",
        )
        for name, verdict in firsts.items():
            line(f"     ^ {name}: {verdict.reason or 'the first bad step'}", "yellow")
    if not trace.steps:
        line(trace.error or trace.response)
    for name, verdict in trace.verdicts.items():
        if verdict.status != "ok":
            line(f"{name} could not check this trace. {verdict.reason}".strip(), "dim")
        elif verdict.first_error is None:
            line(f"{name} found no error.", "dim")
    golds = " | ".join([trace.gold or "none", *trace.other_golds])
    how = f" Graded: {trace.graded_by}{' (a guess)' * trace.guessed}." * bool(trace.graded_by)
    line(f"Answer: {trace.answer or 'none'}. Gold: {golds}.{how}\n")


def ask_consent(risky: Sequence[Access]) -> None:
    """At a terminal, go on only if the user agrees. A script is not asked."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return
    for one in risky:
        what = f"run code from {one.code}" if one.code else f"send {one.variable} to {one.host}"
        say(f"This spec file would {what}.", "yellow")
    say("Go on? [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InputError("Nothing was run. --yes agrees without the question.")


def ask_first_error(title: str, trace: Trace) -> int | None:
    """Show a trace without any scorer's marks, and read which step is first wrong, from 0.

    Raises `EOFError` when the user wants to stop.
    """
    print_trace(title, attrs.evolve(trace, verdicts={}))
    while True:
        said = input(f"First wrong step (1 to {len(trace.steps)}), c if all are right, q to stop: ")
        said = said.strip().lower()
        if said in ("q", "quit"):
            raise EOFError
        if said in ("c", "clean", "none", "-1"):
            return None
        if said.isdecimal() and len(said) < 9 and 1 <= int(said) <= len(trace.steps):
            return int(said) - 1


def _print_table(table: Table) -> None:
    """One that is too wide is printed in parts, each with its labels, so no number is broken."""
    table, shared = condensed(table)
    if shared:
        print_prose(shared, "dim")
    rows = table.rows[:_MAX_ROWS]
    cells = [
        [_cell(column, value) for column, value in zip(table.columns, row, strict=True)]
        for row in rows
    ]
    worded = [any(isinstance(row[at], str) for row in rows) for at in range(len(table.columns))]
    # A column of words can fold, down to its longest word or a modest width.
    widths = [
        max(
            *map(len, [*column.title.split(), ""]),
            *(min(row[at].cell_len, 22 if worded[at] else 99) for row in cells),
            0,
        )
        for at, column in enumerate(table.columns)
    ]
    labels = list(range(max(1, worded.index(False)) if False in worded else 1))
    room = output().width - sum(widths[at] + _GAP for at in labels)
    parts: list[list[int]] = [[]]
    for at in range(len(labels), len(widths)):
        if parts[-1] and sum(widths[one] + _GAP for one in parts[-1]) + widths[at] > room:
            parts.append([])
        parts[-1].append(at)
    for part in parts:
        if part is not parts[0]:
            output().print()
        drawn = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for at in labels + part:
            width = None if worded[at] else widths[at]
            drawn.add_column(
                plain(table.columns[at].title), overflow="fold", width=width, no_wrap=False
            )
        for row in cells:
            drawn.add_row(*(row[at] for at in labels + part))
        output().print(drawn)
    if len(table.rows) > _MAX_ROWS:
        print_prose(f"The report has {counted(len(table.rows) - _MAX_ROWS, 'more row')}.", "dim")
    if table.note:
        print_prose(table.note, "dim")


def _cell(column: Column, value: Any) -> Text:
    text, interval = column.show(value)
    return Text.assemble(
        plain(text), plain(f" {interval.replace(' ', '')}" if interval else "", "dim")
    )
