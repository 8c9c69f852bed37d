"""The same options under other labels."""

import re
from collections.abc import Mapping
from itertools import pairwise
from random import Random

import attrs

from reasonlab.core import Problem
from reasonlab.plugins.edits.references import movable_labels
from reasonlab.plugins.toolkit.answers import labels_in, listed_choices

_SEPARATOR = re.compile(r"(?:[,;]? (?:or|and)|[,;])$")
_MAX_TRIES = 50


@attrs.frozen
class Options:
    """Put a question's options in another order, so that the right one has another label.

    A closing "all of the above" or "none of the above" stays in place. A question is skipped, and
    counted, if that is its answer, if it or an option may refer to options by label or position,
    or if its options are words in a language other than English.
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
        starts, ends = zip(*spans.values(), strict=True)
        first_label = re.compile(r"\(?\w+[.):][ \t]+$")
        stem = problem.question.replace(
            text, first_label.sub("", text[: starts[0]]) + text[ends[-1] :]
        )
        movable = movable_labels(option_texts, stem)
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
