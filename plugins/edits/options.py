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
_MAX_TRIES = 50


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
        if not problem.golds or not (location := _locate_options(problem, choices)):
            return None
        segment_index, spans = location
        text = problem.segments[segment_index].text
        option_texts = {label: text[start:end] for label, (start, end) in spans.items()}
        # A gold is either labels, which must be updated, or an option's text, which stays.
        label_by_text = (
            {}
            if problem.choices
            else {option.lower(): label for label, option in option_texts.items()}
        )
        gold_labels = [
            [label_by_text[gold.lower()]]
            if gold.lower() in label_by_text
            else labels_in(gold, choices)
            for gold in problem.golds
        ]
        numeric = not problem.choices and any(label.isdigit() for label in choices)
        movable = _movable_labels(option_texts, problem.question)
        correct_labels = {label for labels in gold_labels for label in labels}
        if not all(gold_labels) or (
            numeric and not all(gold.lower() in label_by_text for gold in problem.golds)
        ):
            return None
        for _ in range(_MAX_TRIES):
            moves = dict(zip(movable, rng.sample(movable, len(movable)), strict=True))
            if {moves.get(label, label) for label in correct_labels} != correct_labels:
                break
        else:
            return None
        moved = option_texts | {new: option_texts[old] for old, new in moves.items()}
        for label, (start, end) in reversed(spans.items()):
            text = text[:start] + moved[label] + text[end:]
        segments = list(problem.segments)
        segments[segment_index] = attrs.evolve(segments[segment_index], text=text)
        gold, *others = (
            old
            if old.lower() in label_by_text
            else ", ".join(sorted(moves.get(label, label) for label in labels))
            for old, labels in zip(problem.golds, gold_labels, strict=True)
        )
        if shortcut := problem.factors.get("shortcut"):
            moved_shortcut = [moves.get(label, label) for label in shortcut]
            problem = attrs.evolve(problem, factors={**problem.factors, "shortcut": moved_shortcut})
        return attrs.evolve(
            problem,
            segments=tuple(segments),
            choices=moved if problem.choices else {},
            gold=gold,
            other_golds=tuple(others),
            gold_steps=(),  # A worked solution names the old labels.
            structure=None,
        )


def _locate_options(
    problem: Problem, choices: Mapping[str, str]
) -> tuple[int, dict[str, tuple[int, int]]] | None:
    """Return the index of the segment that lists the options, and each option's span in it."""
    if len(choices) < 2 or not all(choices.values()):
        return None
    for index, segment in reversed(list(enumerate(problem.segments))):
        text, marks = segment.text, []
        stop = len(text)
        for label, option in reversed(list(choices.items())):
            pattern = rf"(?<!\w)\(?(?i:{re.escape(label)})[.):][ \t]+({re.escape(option)})"
            if not (matches := list(re.finditer(pattern, text[:stop]))):
                break
            marks.append(matches[-1])
            stop = matches[-1].start()
        else:
            marks.reverse()
            if any(
                text[previous.end() : following.start()].strip(" \t\r\n,;-*")
                for previous, following in pairwise(marks)
            ):
                return None
            inline = "\n" not in text[marks[0].end() : marks[-1].start()]
            texts = [mark[1] for mark in marks]
            if inline:
                texts = _strip_punctuation(texts)
            spans = [
                (mark.start(1), mark.start(1) + len(option))
                for mark, option in zip(marks, texts, strict=False)
            ]
            return (index, dict(zip(choices, spans, strict=True))) if spans else None
    return None


def _strip_punctuation(options: list[str]) -> list[str]:
    """Return inline options without the punctuation of the sentence around them."""
    *leading, last = (_SEPARATOR.sub("", option) for option in options)
    if re.search(r"[.?!] \S", last):
        return []  # It is unclear where the last option ends.
    return [*leading, last if leading[-1].endswith(".") else last.rstrip(".?")]


def _movable_labels(options: Mapping[str, str], question: str) -> list[str]:
    """Return the labels whose options mean the same in any position. Empty if unsure."""
    labels = list(options)
    any_label = rf"\(?(?:{'|'.join(map(re.escape, labels))})\)?"
    cites_label = re.compile(
        rf"(?<![\w.°]){any_label}(?:,| and| or| nor| ?&| ?\+|, and|, or) ?{any_label}(?![\w.]\w)"
        rf"|\b(?:only|both|either|neither|not|except|same as|than) {any_label}"
        r"(?:\W*$| (?:is|are|but)\b)"
        rf"|^{any_label} (?:only|alone|but|is (?:correct|true|right))",
        re.IGNORECASE,
    )
    texts = list(options.values())
    if (
        len(set(texts)) < len(texts)
        or _BY_POSITION.search(question)
        or any(map(cites_label.search, texts))
    ):
        return []
    while labels and _ABOUT_THE_REST.search(options[labels[-1]]):
        labels.pop()
    cites_position = re.compile(
        r"\b(?:the|listed|mentioned|as) (?:above|below)\b(?! [a-z]+ [a-z])", re.I
    )
    if any(
        _ABOUT_THE_REST.search(options[label]) or cites_position.search(options[label])
        for label in labels
    ):
        return []
    return labels
