"""The same options under other labels."""

import re
from collections.abc import Mapping
from itertools import pairwise
from random import Random

import attrs

from reasonlab.core import Problem
from reasonlab.plugins.toolkit.answers import labels_in, listed_choices

_ABOUT_THE_REST = re.compile(
    r"\b(?:all|none|both|neither|any|either)(?: of)? (?:the |these )?"
    r"(?:above|these|them|those|options|choices|answers|foregoing|preceding|listed|others?)\b"
    r"|^(?:all|none|both|neither)\W*$|^(?:all|both|none|neither) (?:are|is) (?:correct|true|right)",
    re.IGNORECASE,
)
_BY_POSITION = re.compile(
    r"\b(?:first|second|third|fourth|last|previous|next)(?: two| three)? (?:option|choice|answer)"
    r"|\b(?:options?|choices?|answers?) \(?(?:(?-i:[A-J])|\d)\b(?![.):] )"
    r"|\bthe (?:former|latter)\b",
    re.IGNORECASE,
)
_SEPARATOR = re.compile(r"(?:[,;]? (?:or|and)|[,;])$")
_TRIES = 50


@attrs.frozen
class Options:
    """Put a question's options in another order, so that the right one has another label.

    A closing "all of the above" or "none of the above" stays in place. A question is skipped, and
    counted, if that is its answer, or if it or an option refers to options by label or position.
    """

    name = "options"
    axis = "order"
    changes_gold = True
    needs = ("question",)

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        choices = problem.choices or listed_choices(problem.question)
        if not problem.golds or not (found := _locate(problem, choices)):
            return None
        place, spans = found
        text = problem.segments[place].text
        shown = {label: text[start:end] for label, (start, end) in spans.items()}
        # A gold gives labels, or else spells an option out and stays as it is.
        spelt = {} if problem.choices else {one.lower(): label for label, one in shown.items()}
        golds = [
            [spelt[gold.lower()]] if gold.lower() in spelt else labels_in(gold, choices)
            for gold in problem.golds
        ]
        numeric = not problem.choices and any(label.isdigit() for label in choices)
        movable = _movable(shown, problem.question)
        right = {label for labels in golds for label in labels}
        if not all(golds) or (numeric and not all(g.lower() in spelt for g in problem.golds)):
            return None
        for _ in range(_TRIES):
            moves = dict(zip(movable, rng.sample(movable, len(movable)), strict=True))
            if {moves.get(label, label) for label in right} != right:
                break
        else:
            return None
        moved = shown | {new: shown[old] for old, new in moves.items()}
        for label, (start, end) in reversed(spans.items()):
            text = text[:start] + moved[label] + text[end:]
        segments = list(problem.segments)
        segments[place] = attrs.evolve(segments[place], text=text)
        gold, *others = (
            old if old.lower() in spelt else ", ".join(sorted(moves.get(x, x) for x in labels))
            for old, labels in zip(problem.golds, golds, strict=True)
        )
        return attrs.evolve(
            problem,
            segments=tuple(segments),
            choices=moved if problem.choices else {},
            gold=gold,
            other_golds=tuple(others),
            gold_steps=(),  # A worked solution names the old labels.
            structure=None,
        )


def _locate(
    problem: Problem, choices: Mapping[str, str]
) -> tuple[int, dict[str, tuple[int, int]]] | None:
    """The segment that lists the options, and the span of each option's text in it."""
    if len(choices) < 2 or not all(choices.values()):
        return None
    for place, segment in reversed(list(enumerate(problem.segments))):
        text, marks = segment.text, []
        stop = len(text)
        for label, option in reversed(list(choices.items())):
            pattern = rf"(?<!\w)\(?(?i:{re.escape(label)})[.):][ \t]+({re.escape(option)})"
            if not (found := list(re.finditer(pattern, text[:stop]))):
                break
            marks.append(found[-1])
            stop = found[-1].start()
        else:
            marks.reverse()
            if any(text[a.end() : b.start()].strip(" \t\r\n,;-*") for a, b in pairwise(marks)):
                return None
            inline = "\n" not in text[marks[0].end() : marks[-1].start()]
            texts = _bare([mark[1] for mark in marks]) if inline else [mark[1] for mark in marks]
            spans = [(m.start(1), m.start(1) + len(t)) for m, t in zip(marks, texts, strict=False)]
            return (place, dict(zip(choices, spans, strict=True))) if spans else None
    return None


def _bare(options: list[str]) -> list[str]:
    """Options that run on in one line, without the punctuation of the sentence around them."""
    *leading, last = (_SEPARATOR.sub("", option) for option in options)
    if re.search(r"[.?!] \S", last):
        return []  # It is unclear where the last option ends.
    return [*leading, last if leading[-1].endswith(".") else last.rstrip(".?")]


def _movable(options: Mapping[str, str], question: str) -> list[str]:
    """The labels whose options mean the same wherever they stand. Empty if any is in doubt."""
    labels = list(options)
    label = rf"\(?(?:{'|'.join(map(re.escape, labels))})\)?"
    cites = re.compile(
        rf"(?<![\w.°]){label}(?:,| and| or| nor| ?&| ?\+|, and|, or) ?{label}(?![\w.]\w)"
        rf"|\b(?:only|both|either|neither|not|except|same as|than) {label}"
        r"(?:\W*$| (?:is|are|but)\b)"
        rf"|^{label} (?:only|alone|but|is (?:correct|true|right))",
        re.IGNORECASE,
    )
    texts = list(options.values())
    if (
        len(set(texts)) < len(texts)
        or _BY_POSITION.search(question)
        or any(map(cites.search, texts))
    ):
        return []
    while labels and _ABOUT_THE_REST.search(options[labels[-1]]):
        labels.pop()
    placed = re.compile(r"\b(?:the|listed|mentioned|as) (?:above|below)\b(?! [a-z]+ [a-z])", re.I)
    if any(_ABOUT_THE_REST.search(options[one]) or placed.search(options[one]) for one in labels):
        return []
    return labels
