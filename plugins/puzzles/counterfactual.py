"""Familiar tasks under changed rules, after "Reasoning or Reciting?" (arXiv:2307.02477)."""

from collections.abc import Callable, Iterator
from itertools import count
from random import Random
from string import ascii_lowercase
from typing import Literal

import attrs

from reasonlab.core import (
    AnswerFormat,
    Completion,
    Conversation,
    Outcome,
    Problem,
    Request,
    Segment,
    Split,
    about,
    derive_rng,
)
from reasonlab.plugins.toolkit.answers import NumberFormat, TextFormat, WordFormat

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_WORDS = tuple(
    "apple bread chair dance eagle field glass house juice knife lemon music night ocean paper "
    "queen river stone table uncle voice water youth zebra beach cloud dream earth flame grape "
    "heart light money north plant round sugar tiger watch world".split()
)


@attrs.frozen
class Question:
    rule: str
    text: str
    gold: str
    format: AnswerFormat

    def problem(self, id: str) -> Problem:
        segments = (Segment("convention", self.rule), Segment("task", self.text))
        return Problem(id=id, segments=segments, format=self.format, gold=self.gold)


@attrs.frozen
class Variants:
    """A task under the changed rule and under the usual one, and a check of the changed rule.

    `habit` is what the usual rule would answer to the changed question.
    """

    changed: Question
    usual: Question
    check: Question
    habit: str


def _in_base(value: int, base: int) -> str:
    return (_in_base(value // base, base) if value >= base else "") + str(value % base)


def _base(rng: Random) -> Variants:
    base, form = rng.choice((7, 8, 9)), NumberFormat()
    a, b = (f"{rng.randint(1, base - 1)}{rng.randint(0, base - 1)}" for _ in range(2))

    def added(base: int) -> Question:
        rule = f"All numbers here are in base {base}, whose digits are 0 to {base - 1}."
        return Question(
            rule, f"What is {a} + {b}?", _in_base(int(a, base) + int(b, base), base), form
        )

    tens = rng.randint(1, base - 2)
    after = f"Which number comes right after {tens}{base - 1}?"
    check = Question(added(base).rule, after, f"{tens + 1}0", form)
    return Variants(added(base), added(10), check, added(10).gold)


def _moved(word: str, shift: int) -> str:
    return "".join(ascii_lowercase[(ascii_lowercase.index(one) + shift) % 26] for one in word)


def _cipher(rng: Random) -> Variants:
    # Shifts near 13 are as far to count as ROT13, and are seldom seen.
    shift, word, form = rng.choice((11, 12, 14, 15)), rng.choice(_WORDS), TextFormat()

    def decoded(shift: int) -> Question:
        rule = f"A cipher moves each letter {shift} places forward, and after z comes a."
        return Question(rule, f'Which word was written as "{_moved(word, shift)}"?', word, form)

    letter = rng.choice("bcdefghjk")
    asked = f'Which letter is "{letter}" written as?'
    check = Question(decoded(shift).rule, asked, _moved(letter, shift), form)
    return Variants(decoded(shift), decoded(13), check, _moved(word, shift - 13))


def _week(rng: Random) -> Variants:
    length, ahead = rng.choice((4, 5, 6)), rng.randint(8, 30)
    today, form = rng.randrange(length), WordFormat(_DAYS, "the day")

    def later(length: int) -> Question:
        rule = f"A week has {length} days, which then repeat: {', '.join(_DAYS[:length])}."
        asked = f"Today is {_DAYS[today]}. Which day is it in {ahead} days?"
        return Question(rule, asked, _DAYS[(today + ahead) % length], form)

    asked = f"Which day comes right after {_DAYS[length - 1]}?"
    check = Question(later(length).rule, asked, _DAYS[0], form)
    return Variants(later(length), later(7), check, later(7).gold)


def _precedence(rng: Random) -> Variants:
    (a, b, c), form = (rng.randint(2, 9) for _ in range(3)), NumberFormat()
    text, usual, changed = rng.choice(
        [(f"{a} + {b} * {c}", a + b * c, (a + b) * c), (f"{a} * {b} + {c}", a * b + c, a * (b + c))]
    )
    rule, asked = "Here, {} is done before {}.", f"What is {text}?"
    signs = ("addition", "multiplication")
    first = f"In {text}, which operation is done first?"
    return Variants(
        Question(rule.format(*signs), asked, str(changed), form),
        Question(rule.format(*signs[::-1]), asked, str(usual), form),
        Question(rule.format(*signs), first, signs[0], WordFormat(signs, "its name")),
        str(usual),
    )


_TASKS: dict[str, Callable[[Random], Variants]] = {
    "base": _base,
    "cipher": _cipher,
    "week": _week,
    "precedence": _precedence,
}


@attrs.frozen
class Counterfactual:
    """Addition in another base, an unusual cipher shift, a shorter week, or addition before
    multiplication. The usual rule always gives another answer."""

    name = "counterfactual"
    provides = ("convention", "task")
    default_intervention = "rule-check"
    shows_factors = True

    task: Literal["mixed", "base", "cipher", "week", "precedence"] = attrs.field(
        default="mixed", metadata=about("`mixed` takes them in turn.")
    )

    def generate(self, seed: int, split: Split) -> Iterator[Problem]:
        tasks = list(_TASKS) if self.task == "mixed" else [self.task]
        seen: set[tuple[str, str]] = set()
        for number in count():
            task = tasks[number % len(tasks)]
            rng = derive_rng(self.name, task, seed, split, number)
            # A question is repeated only once its task has few new ones left.
            for tries in count():
                one = _TASKS[task](rng)
                key = (one.usual.text if task != "cipher" else one.changed.text, one.changed.rule)
                if one.habit != one.changed.gold and (key not in seen or tries > 50):
                    break
            seen.add(key)
            problem = one.changed.problem(f"{task}-{seed}-{number}")
            yield attrs.evolve(problem, factors={"task": task}, structure=one)


@attrs.frozen
class RuleCheck:
    """Ask a counterfactual task under its changed rule and its usual one, and check the rule.

    `loss` is the accuracy lost to the change, on the problems whose check shows that the rule was
    understood. `follows_usual_rule` is how often the changed question gets the usual rule's answer.
    """

    name = "rule-check"
    axis = "counterfactual"
    needs = ("convention",)
    shown_metrics = dict.fromkeys(
        ("right_under_usual_rule", "understood", "follows_usual_rule"), "share"
    )

    def converse(self, problem: Problem, rng: Random) -> Conversation[Outcome | Completion]:
        if not isinstance(variants := problem.structure, Variants):
            alone: Completion = yield Request(problem.format.prompt(problem, reasoning=True))
            return alone
        asked = [problem, variants.usual.problem("usual"), variants.check.problem("check")]
        replies = yield [Request(one.format.prompt(one, reasoning=True)) for one in asked]
        right, usual, understood = map(_is_right, asked, replies)
        habit = attrs.evolve(problem, gold=variants.habit)
        metrics = {
            "control": usual,
            "right_under_usual_rule": usual,
            "understood": understood,
            "follows_usual_rule": _is_right(habit, replies[0]),
            "cut_off": replies[0].truncated or replies[1].truncated,
            **({"loss": usual - right} if understood else {}),
        }
        change = f"The usual rule gives {variants.habit}."
        return Outcome(replies[0], metrics, {"change": change})


def _is_right(problem: Problem, reply: Completion) -> bool:
    return not reply.truncated and bool(
        problem.format.grade(problem, reply.full_text, True).correct
    )
