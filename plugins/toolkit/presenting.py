"""Helpers that the terminal and the report share, to define terms and shorten tables."""

import re
from collections.abc import Mapping

import attrs

from reasonlab.core import CellRecord, Run, Section, Table

__all__ = ["Glossary", "condensed", "model_of", "text_of"]

_TERMS = {
    "gold": "the right answer, which the model is not shown.",
    "shift": "a change to the test problems, away from those of the baseline.",
    "seed": "one repeat of the experiment, with other random draws.",
    "exact match": "the share of replies that equal the expected one, with any steps that it has.",
    "edit distance": (
        "the share of characters that must change to give the expected reply. 0 is best."
    ),
    "BLEU": "the overlap of runs of words with the expected reply. 1 is best.",
    "RIS": "the Reasoning Integrity Score: the mean of a trace's step scores, from 0 to 1.",
    "RWR": "right for wrong reasons: the share of right answers that have a low RIS.",
    "flagged": "a scorer names a step as the first error. It may be mistaken.",
    "F1": "the harmonic mean of two rates, which is high only if both are.",
    "purity": "the share of failures that are of their cluster's commonest kind.",
    "AMI": "adjusted mutual information: 1 if the clusters match the kinds, and 0 by chance.",
    "Brier score": "the mean squared gap between confidence and being right. 0 is best.",
    "kappa": "agreement beyond chance, from 0 for none to 1.",
    "cot": "chain of thought: the model is asked to work step by step.",
}


class Glossary:
    """Definitions of reasonlab's terms, and of those that a run's components declare."""

    def __init__(self, terms: Mapping[str, str]) -> None:
        self._terms = {**terms, **{k: v for k, v in _TERMS.items() if k not in terms}}

    def terms_in(self, text: str) -> dict[str, str]:
        return {
            term: definition
            for term, definition in self._terms.items()
            if _pattern(term).search(text)
        }


def _pattern(term: str) -> re.Pattern[str]:
    # A name with a digit, such as f1, also counts inside a run of such names.
    if term[-1:].isdigit() and term.islower():
        return re.compile(rf"(?<![A-Za-z]){re.escape(term)}(?!\d)|\[{re.escape(term.upper())}\]")
    return re.compile(rf"(?<![\w\[]){re.escape(term)}s?\b", re.IGNORECASE if term.islower() else 0)


def text_of(section: Section) -> str:
    """Return the text of a section that is searched for glossary terms."""
    words = [section.finding, *(chart.title for chart in section.charts)]
    for table in section.tables:
        words += [column.title for column in table.columns]
        labels = (value for row in table.rows for value in row[:4] if isinstance(value, str))
        words += dict.fromkeys(labels)
    return " ".join(words)


def condensed(table: Table) -> tuple[Table, str]:
    """Return the table without its constant columns, and a line that gives their values."""
    if len(table.rows) < 2:
        return table, ""
    first = table.rows[0]
    constant = [
        i
        for i in range(len(table.columns))
        if isinstance(first[i], str | int) and all(row[i] == first[i] for row in table.rows)
    ]
    if not constant or len(table.columns) - len(constant) < 2:
        return table, ""
    kept = [i for i in range(len(table.columns)) if i not in constant]
    shorter = attrs.evolve(
        table,
        columns=[table.columns[i] for i in kept],
        rows=[[row[i] for i in kept] for row in table.rows],
    )
    values = (f"{table.columns[i].title}: {first[i]}" for i in constant if first[i] != "")
    return shorter, " · ".join(values)


def model_of(run: Run, cell: CellRecord) -> str:
    """Return the model that answered in a cell, or "" if its replies were recorded."""
    return cell.labels["model"] if run.traits(cell.cell_id).asks_model else ""
