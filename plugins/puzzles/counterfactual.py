"""Familiar tasks under changed rules, after "Reasoning or Reciting?" (arXiv:2307.02477)."""

from collections.abc import Callable, Iterator
from itertools import count
from random import Random
from string import ascii_lowercase
from typing import Literal

import attrs

from reasonlab.core import (
    AnswerFormat,
    Conversation,
    Outcome,
    Problem,
    Segment,
    Split,
    about,
    derive_rng,
)
from reasonlab.plugins.toolkit.answers import NumberFormat, TextFormat, WordFormat
from reasonlab.plugins.toolkit.asking import AsksThrough, InnerNeeds, with_measurements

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


def _base_task(rng: Random) -> Variants:
    base, answer_format = rng.choice((7, 8, 9)), NumberFormat()
    a, b = (f"{rng.randint(1, base - 1)}{rng.randint(0, base - 1)}" for _ in range(2))

    def added(base: int) -> Question:
        rule = f"All numbers here are in base {base}, whose digits are 0 to {base - 1}."
        return Question(
            rule, f"What is {a} + {b}?", _in_base(int(a, base) + int(b, base), base), answer_format
        )

    tens = rng.randint(1, base - 2)
    after = f"Which number comes right after {tens}{base - 1}?"
    check = Question(added(base).rule, after, f"{tens + 1}0", answer_format)
    return Variants(added(base), added(10), check, added(10).gold)


def _caesar_shift(word: str, shift: int) -> str:
    return "".join(ascii_lowercase[(ascii_lowercase.index(letter) + shift) % 26] for letter in word)


def _cipher_task(rng: Random) -> Variants:
    # Shifts near 13 take as much counting as ROT13, but are rare in training data.
    shift, word, answer_format = rng.choice((11, 12, 14, 15)), rng.choice(_WORDS), TextFormat()

    def decoded(shift: int) -> Question:
        rule = f"A cipher moves each letter {shift} places forward, and after z comes a."
        return Question(
            rule, f'Which word was written as "{_caesar_shift(word, shift)}"?', word, answer_format
        )

    letter = rng.choice("bcdefghjk")
    check_text = f'Which letter is "{letter}" written as?'
    check = Question(decoded(shift).rule, check_text, _caesar_shift(letter, shift), answer_format)
    return Variants(decoded(shift), decoded(13), check, _caesar_shift(word, shift - 13))


def _week_task(rng: Random) -> Variants:
    length, ahead = rng.choice((4, 5, 6)), rng.randint(8, 30)
    today, answer_format = rng.randrange(length), WordFormat(_DAYS, "the day")

    def later(length: int) -> Question:
        rule = f"A week has {length} days, which then repeat: {', '.join(_DAYS[:length])}."
        text = f"Today is {_DAYS[today]}. Which day is it in {ahead} days?"
        return Question(rule, text, _DAYS[(today + ahead) % length], answer_format)

    text = f"Which day comes right after {_DAYS[length - 1]}?"
    check = Question(later(length).rule, text, _DAYS[0], answer_format)
    return Variants(later(length), later(7), check, later(7).gold)


def _precedence_task(rng: Random) -> Variants:
    (a, b, c), answer_format = (rng.randint(2, 9) for _ in range(3)), NumberFormat()
    text, usual, changed = rng.choice(
        [(f"{a} + {b} * {c}", a + b * c, (a + b) * c), (f"{a} * {b} + {c}", a * b + c, a * (b + c))]
    )
    rule, question = "Here, {} is done before {}.", f"What is {text}?"
    operations = ("addition", "multiplication")
    check_text = f"In {text}, which operation is done first?"
    return Variants(
        Question(rule.format(*operations), question, str(changed), answer_format),
        Question(rule.format(*operations[::-1]), question, str(usual), answer_format),
        Question(
            rule.format(*operations), check_text, operations[0], WordFormat(operations, "its name")
        ),
        str(usual),
    )


_TASKS: dict[str, Callable[[Random], Variants]] = {
    "base": _base_task,
    "cipher": _cipher_task,
    "week": _week_task,
    "precedence": _precedence_task,
}


@attrs.frozen
class Counterfactual:
    """Familiar tasks under a changed rule, where the usual rule always gives another answer.

    The tasks are addition in another base, an unusual cipher shift, a shorter week, and addition
    before multiplication.
    """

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
                variants = _TASKS[task](rng)
                key = (
                    variants.usual.text if task != "cipher" else variants.changed.text,
                    variants.changed.rule,
                )
                if variants.habit != variants.changed.gold and (key not in seen or tries > 50):
                    break
            seen.add(key)
            problem = variants.changed.problem(f"{task}-{seed}-{number}")
            yield attrs.evolve(problem, factors={"task": task}, structure=variants)


@attrs.frozen
class RuleCheck(AsksThrough):
    """Ask a counterfactual task under its changed rule and its usual one, and check the rule.

    `loss` is the accuracy lost to the change, on the problems whose check shows that the rule was
    understood. `follows_usual_rule` is how often the changed question gets the usual rule's answer.
    """

    name = "rule-check"
    axis = "counterfactual"
    needs = InnerNeeds("convention")
    shown_metrics = dict.fromkeys(
        ("right_under_usual_rule", "understood", "follows_usual_rule"), "share"
    )

    def converse(self, problem: Problem, rng: Random) -> Conversation[Outcome]:
        if not isinstance(variants := problem.structure, Variants):
            (outcome,) = yield from self.ask([problem], rng)
            return outcome
        # A template may name a factor, so the controls have the same ones.
        controls = [
            attrs.evolve(question.problem(name), factors=problem.factors)
            for name, question in (("usual", variants.usual), ("check", variants.check))
        ]
        problems = [problem, *controls]
        outcomes = yield from self.ask(problems, rng)
        right, usual, understood = (
            correct for _, correct in map(self.answer_of, problems, outcomes)
        )
        habit = attrs.evolve(problem, gold=variants.habit)
        metrics = {
            "control": usual,
            "right_under_usual_rule": usual,
            "understood": understood,
            "follows_usual_rule": self.answer_of(habit, outcomes[0])[1],
            "cut_off": outcomes[0].reply.truncated or outcomes[1].reply.truncated,
            **({"loss": usual - right} if understood else {}),
        }
        details = {
            "change": f"The usual rule gives {variants.habit}.",
            "shortcut": [variants.habit],
        }
        return with_measurements(outcomes[0], metrics, details)
