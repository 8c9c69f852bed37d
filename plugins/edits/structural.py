"""Shifts that only a problem's own structure can carry out. They skip any other problem."""

from random import Random
from typing import Literal

import attrs

from reasonlab.core import Problem, about, within
from reasonlab.plugins.edits.shortcuts import with_shortcut, without_shortcut
from reasonlab.plugins.toolkit.structures import (
    Amendable,
    Choosable,
    Recordable,
    Structure,
    Symbolisable,
    Twistable,
)

_LAYOUTS: tuple[Literal["table", "json"], ...] = ("table", "json")


@attrs.frozen
class Relevant:
    """Add a remark that does change the answer, so that ignoring every remark fails.

    The answer needs as many steps as before. It works on generated problems that can amend
    themselves.
    """

    name = "relevant"
    axis = "distraction"
    changes_gold = True
    needs = ("question",)

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        if not isinstance(problem.structure, Amendable):
            return None
        return _with_new_answer(problem, problem.structure.amended(rng))


@attrs.frozen
class Twist:
    """Change one condition of a well-known puzzle, so that its well-known answer is wrong."""

    name = "twist"
    axis = "recital"
    changes_gold = True
    needs = ("question",)

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        if not isinstance(problem.structure, Twistable):
            return None
        return _with_new_answer(problem, problem.structure.twisted(rng))


@attrs.frozen
class Choices:
    """Offer options, with the right one in a random position, to find a favoured position.

    It works on generated problems that can draw their own options.
    """

    name = "choices"
    axis = "order"
    changes_gold = True
    needs = ("question",)
    count: int = attrs.field(
        default=4, validator=within(2, 10), metadata=about("How many options to offer.")
    )

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        if not isinstance(problem.structure, Choosable):
            return None
        return _with_same_answer(problem, problem.structure.with_choices(rng, self.count))


@attrs.frozen
class Symbols:
    """Replace a generated problem's familiar names with unfamiliar symbols."""

    name = "symbols"
    axis = "surface"
    symmetric = True
    changes_gold = True
    needs = ("question",)

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        if not isinstance(problem.structure, Symbolisable):
            return None
        return _with_same_answer(problem, problem.structure.symbolised(rng))


@attrs.frozen
class Records:
    """Give a generated problem's facts as a table or as JSON, instead of prose."""

    name = "records"
    axis = "surface"
    needs = ("question",)
    layout: Literal["mixed", "table", "json"] = attrs.field(
        default="mixed", metadata=about("`mixed` picks one of the others for each problem.")
    )

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        if not isinstance(problem.structure, Recordable):
            return None
        layout = rng.choice(_LAYOUTS) if self.layout == "mixed" else self.layout
        return _with_same_answer(problem, problem.structure.as_records(rng, layout))


def _with_new_answer(problem: Problem, structure: Structure | None) -> Problem | None:
    """Rewrite a problem whose answer must change. By default its shortcut is the old answer."""
    if structure is None:
        return None
    edited = structure.rewrite(without_shortcut(problem))
    # Options may have been redrawn, so answers are compared by their text and not their label.
    old_answers = [problem.choices.get(gold, gold) for gold in problem.golds]
    if edited.gold is None or edited.choices.get(edited.gold, edited.gold) in old_answers:
        return None
    if edited.choices:
        old_answers = [label for label, text in edited.choices.items() if text in old_answers]
    return with_shortcut(edited, edited.factors.get("shortcut") or old_answers)


def _with_same_answer(problem: Problem, structure: Structure) -> Problem | None:
    """Rewrite a problem whose answer stays, though it may be written in another way."""
    edited = structure.rewrite(without_shortcut(problem))
    if edited.question == problem.question:
        return None
    if edited.gold == problem.gold:
        return edited
    # With no list, the old gold would be taken for a shortcut's answer.
    return with_shortcut(edited, edited.factors.get("shortcut", ()))
