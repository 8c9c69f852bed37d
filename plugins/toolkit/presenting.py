"""What the terminal and the report both do: define terms, and shorten tables."""

import re
from collections.abc import Mapping

import attrs

from reasonlab.core import Section, Table

__all__ = ["Glossary", "condensed", "text_of"]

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
    """Our own terms, and those of a run's components."""

    def __init__(self, terms: Mapping[str, str]) -> None:
        self._terms = {**terms, **{k: v for k, v in _TERMS.items() if k not in terms}}

    def terms_in(self, text: str) -> dict[str, str]:
        return {term: said for term, said in self._terms.items() if _pattern(term).search(text)}


def _pattern(term: str) -> re.Pattern[str]:
    # A name with a digit, such as f1, also counts inside a run of such names.
    if term[-1:].isdigit() and term.islower():
        return re.compile(rf"(?<![A-Za-z]){re.escape(term)}(?!\d)|\[{re.escape(term.upper())}\]")
    return re.compile(rf"(?<![\w\[]){re.escape(term)}s?\b", re.IGNORECASE if term.islower() else 0)


def text_of(section: Section) -> str:
    """The words of a section in which a reader may meet a term."""
    words = [section.finding, *(chart.title for chart in section.charts)]
    for table in section.tables:
        words += [column.title for column in table.columns]
        words += {value: 0 for row in table.rows for value in row[:4] if isinstance(value, str)}
    return " ".join(words)


def condensed(table: Table) -> tuple[Table, str]:
    """A table without the labels and counts that are the same in every row, and a line of those."""
    if len(table.rows) < 2:
        return table, ""
    first = table.rows[0]
    same = [
        at
        for at in range(len(table.columns))
        if isinstance(first[at], str | int) and all(row[at] == first[at] for row in table.rows)
    ]
    if not same or len(table.columns) - len(same) < 2:
        return table, ""
    kept = [at for at in range(len(table.columns)) if at not in same]
    shorter = attrs.evolve(
        table,
        columns=[table.columns[at] for at in kept],
        rows=[[row[at] for at in kept] for row in table.rows],
    )
    said = (f"{table.columns[at].title}: {first[at]}" for at in same if first[at] != "")
    return shorter, " · ".join(said)
