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
from reasonlab.plugins.toolkit.text import listed, shortened

_MAX_ROWS = 40
_MAX_LINE_LENGTH = 400
_MAX_DEFINITIONS = 3
_CONTEXT_STEPS = 2
_PIPE_WIDTH = 120
_COLUMN_GAP = 3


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
    """Print the sections, defining each term under the first section that uses it."""
    console, glossary, defined = output(), Glossary(terms), set[str]()
    for section in sections.values():
        console.print()
        console.print(plain(section.title, "bold"))
        if section.finding:
            print_prose(section.finding)
        first = section.tables[:1] if not section.brief else []
        tables = [*first, *(table for table in section.tables[1:] if whole or table.leading)]
        tables = [_without_page_only_columns(table) for table in tables if not table.page_only]
        for table in tables:
            console.print(plain(f"\n{table.title}", "bold") if len(tables) > 1 else "")
            _print_table(table)
        shown = text_of(attrs.evolve(section, tables=tables, charts=()))
        new_terms = {k: v for k, v in glossary.terms_in(shown).items() if k not in defined}
        defined.update(new_terms)
        if len(new_terms) > _MAX_DEFINITIONS:
            print_prose(f"The report defines {listed(new_terms)}.", "dim")
        else:
            for term, meaning in new_terms.items():
                print_prose(f"{term}: {meaning}", "dim")
        for excerpt in () if section.brief else section.excerpts:
            _print_excerpt(excerpt)
        for warning in section.warnings:
            print_prose(f"Warning: {warning}", "yellow")


def _without_page_only_columns(table: Table) -> Table:
    kept = [index for index, column in enumerate(table.columns) if not column.page_only]
    rows = [[row[index] for index in kept] for row in table.rows]
    return attrs.evolve(table, columns=[table.columns[index] for index in kept], rows=rows)


def print_prose(text: str, style: str = "") -> None:
    """Print text, wrapped at a terminal but unwrapped in a pipe so that it can be searched."""
    console = output()
    console.print(plain(text, style), soft_wrap=not console.is_terminal)


def _print_excerpt(excerpt: Excerpt) -> None:
    def line(prefix: str, text: str, style: str) -> None:
        print_prose(prefix + shortened(" ".join(text.split()), _MAX_LINE_LENGTH), style)

    if excerpt.brief:
        line("", excerpt.title, "")
        return
    output().print()
    line("", excerpt.title, "bold")
    line("  Q: ", excerpt.question, "dim")
    first = max(0, (excerpt.marked or 0) - _CONTEXT_STEPS)
    last = first + 2 * _CONTEXT_STEPS
    for index, step in list(enumerate(excerpt.steps))[first : last + 1]:
        marked = index == excerpt.marked
        line(f"{'>' if marked else ' '} {index + 1}. ", step, "red" if marked else "")
        if marked and excerpt.note:
            line("     ^ ", excerpt.note, "yellow")
    if excerpt.marked is None and excerpt.note:
        line("  ", excerpt.note, "yellow")


def print_trace(title: str, trace: Trace) -> None:
    """Print a whole trace, with each scorer's score for each step."""
    # Imported here, since loading the step parser would slow the start of every command.
    from reasonlab.plugins.toolkit.graph import Coverage

    def line(text: str, style: str = "") -> None:
        console.print(plain(text, style), soft_wrap=True)

    console = output()
    if trace.correct is None:
        graded = "ungraded" if trace.gold else "no gold"
    else:
        graded = "right" if trace.correct else "wrong"
    if isinstance(variant := trace.factors.get("variant"), Mapping) and "of" in variant:
        # A file's variants share the unshifted cell of their originals.
        parts = [part for part in title.split(" · ") if part != "unshifted"]
        title = " · ".join([*parts, f"{variant['shift']} of {variant['of']}"])
    line(f"{title} · {trace.id}: {graded if trace.status == 'ok' else trace.status}", "bold")
    if not (user_turns := _user_turns(trace)):
        line(trace.question, "dim")
    for index, step in enumerate(trace.steps):
        for text in user_turns.get(index, ()):
            line(f"User: {text}", "dim")
        first_errors = {
            name: verdict
            for name, verdict in trace.verdicts.items()
            if verdict.first_error == index
        }
        scores = [
            f"{name} {verdict.scores[index]:.2g}"
            for name, verdict in trace.verdicts.items()
            if index < len(verdict.scores) and verdict.scores[index] is not None
        ]
        notes = []
        if trace.channels[index] != "reply":
            notes.append(trace.channels[index].replace("_", " "))
        if any(index in verdict.corrected for verdict in trace.verdicts.values()):
            notes.append("corrected later")
        notes += scores
        suffix = f"  [{', '.join(notes)}]" if notes else ""
        prefix = f"{'>' if first_errors else ' '} {index + 1}. "
        indented = step.replace("\n", "\n" + " " * len(prefix))
        line(f"{prefix}{indented}{suffix}", "red" if first_errors else "")
        for name, verdict in first_errors.items():
            line(f"     ^ {name}: {verdict.reason or 'the first bad step'}", "yellow")
    for text in user_turns.get(len(trace.steps), ()):
        line(f"User: {text}", "dim")
    if not trace.steps:
        line(trace.error or trace.response)
    for name, verdict in trace.verdicts.items():
        if verdict.status != "ok":
            line(f"{name} could not check this trace. {verdict.reason}".strip(), "dim")
        elif verdict.first_error is None:
            coverage = Coverage.of(trace, verdict)
            if coverage.steps_checked == coverage.steps:
                line(f"{name} checked {coverage}, and found no error.", "dim")
            else:
                line(
                    f"{name} checked only {coverage}, and found no error there. "
                    "The other steps may be wrong.",
                    "yellow" if coverage.thin_passes else "dim",
                )
    if (
        trace.gold is None
        and trace.correct is None
        and (user_turns or "tool_call" in trace.channels)
    ):
        # The last words of a conversation are no answer.
        line("")
        return
    golds = " | ".join([trace.gold or "none", *trace.other_golds])
    guess = " (a guess)" if trace.guessed else ""
    grading = f" Graded: {trace.graded_by}{guess}." if trace.graded_by else ""
    line(f"Answer: {trace.answer or 'none'}. Gold: {golds}.{grading}\n")


def _user_turns(trace: Trace) -> dict[int, list[str]]:
    """Return what the user said before each step of a recorded chat, if they spoke repeatedly."""
    from reasonlab.plugins.toolkit.data import timeline

    if trace.usage.get("calls"):
        return {}
    said: dict[int, list[str]] = {}
    next_step = 0
    for turn, steps in timeline(trace):
        if steps:
            next_step = steps[-1] + 1
        elif turn.role == "user":
            said.setdefault(next_step, []).append(turn.content)
    return said if len(said) > 1 else {}


def ask_consent(risky: Sequence[Access]) -> None:
    """Ask the user at a terminal to allow these accesses. Scripts are not asked."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return
    for access in risky:
        action = (
            f"run code from {access.code}"
            if access.code
            else f"send {access.variable} to {access.host}"
        )
        say(f"This spec file would {action}.", "yellow")
    say("Go on? [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InputError("Nothing was run. --yes agrees without the question.")


def ask_first_error(title: str, trace: Trace) -> int | None:
    """Show a trace without any scorer's marks, and read which step is first wrong, from 0.

    Raises `EOFError` when the user wants to stop.
    """
    print_trace(title, attrs.evolve(trace, verdicts={}))
    while True:
        prompt = f"First wrong step (1 to {len(trace.steps)}), c if all are right, q to stop: "
        answer = input(prompt).strip().lower()
        if answer in ("q", "quit"):
            raise EOFError
        if answer in ("c", "clean", "none", "-1"):
            return None
        if answer.isdecimal() and len(answer) < 9 and 1 <= int(answer) <= len(trace.steps):
            return int(answer) - 1


def _print_table(table: Table) -> None:
    """Print a table. If it is too wide, split it by column, so that no number is wrapped."""
    table, shared = condensed(table)
    if shared:
        print_prose(shared, "dim")
    rows = table.rows[:_MAX_ROWS]
    cells = [
        [_cell(column, value) for column, value in zip(table.columns, row, strict=True)]
        for row in rows
    ]
    is_text = [
        any(isinstance(row[index], str) for row in rows) for index in range(len(table.columns))
    ]
    # A text column may wrap, so it needs at most 22 characters or its title's longest word.
    widths = [
        max(
            *(min(len(word), 22) for word in [*column.title.split(), ""]),
            *(min(row[index].cell_len, 22 if is_text[index] else 99) for row in cells),
            0,
        )
        for index, column in enumerate(table.columns)
    ]
    # Titles are wrapped only if the table would not fit otherwise.
    titled = [max(w, len(column.title)) for w, column in zip(widths, table.columns, strict=True)]
    longest_cells = [max([0, *(row[i].cell_len for row in cells)]) for i in range(len(widths))]
    if sum(map(max, titled, longest_cells)) + _COLUMN_GAP * (len(widths) - 1) <= output().width:
        widths = titled
    label_columns = list(range(max(1, is_text.index(False)) if False in is_text else 1))
    free_width = output().width - sum(widths[index] + _COLUMN_GAP for index in label_columns)
    parts: list[list[int]] = [[]]
    for index in range(len(label_columns), len(widths)):
        if (
            parts[-1]
            and sum(widths[other] + _COLUMN_GAP for other in parts[-1]) + widths[index] > free_width
        ):
            parts.append([])
        parts[-1].append(index)
    for part in parts:
        if part is not parts[0]:
            output().print()
        rich_table = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for index in label_columns + part:
            width = None if is_text[index] else widths[index]
            rich_table.add_column(
                plain(table.columns[index].title), overflow="fold", width=width, no_wrap=False
            )
        for row in cells:
            rich_table.add_row(*(row[index] for index in label_columns + part))
        output().print(rich_table)
    if len(table.rows) > _MAX_ROWS:
        print_prose(f"The report has {counted(len(table.rows) - _MAX_ROWS, 'more row')}.", "dim")
    if table.note:
        print_prose(table.note, "dim")


def _cell(column: Column, value: Any) -> Text:
    text, interval = column.show(value)
    return Text.assemble(
        plain(text), plain(f" {interval.replace(' ', '')}" if interval else "", "dim")
    )
