"""What the families share: the edits, the rendering of a problem, and the generator."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from random import Random
from string import ascii_uppercase
from typing import ClassVar, NamedTuple, Self

import attrs

from reasonlab.core import (
    InputError,
    Problem,
    Segment,
    Split,
    Trace,
    Verdict,
    about,
    derive_rng,
    within,
)
from reasonlab.plugins.puzzles.families.steps import check_values
from reasonlab.plugins.puzzles.families.vocabulary import Wordings
from reasonlab.plugins.toolkit.answers import ChoiceFormat, NumberFormat

PLAIN_DEPTH = 2
"""Problems up to this depth are kept short and plain, so that a weak model can start. They have the
factor `warm_up`, so that the step up from them is not taken for a collapse with depth."""
_PLAIN_WORDINGS = 3
_MAX_SHUFFLES = 20
_SYMBOL_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
# Few names begin like this, so a dependence on initials does not carry over to the symbols.
_SYMBOL_INITIALS = "QVWXZ"
_SYMBOL_LENGTH = 4


class Sentence(NamedTuple):
    """A fact, remark or question: its kind, its template, and the values for that template."""

    kind: str
    wording: str
    slots: Mapping[str, str | int]

    def text(self, slot: str) -> str:
        return str(self.slots[slot])

    def number(self, slot: str) -> int:
        return int(self.slots[slot])


class Step(NamedTuple):
    """A step that the answer needs: what it is about, what it finds, and its worked line."""

    subject: str
    value: str
    line: str


@attrs.frozen
class Writer:
    """Chooses a wording for each new sentence, from those of one split."""

    wordings: Wordings
    split: Split
    plain: bool

    def write(self, rng: Random, kind: str, **slots: str | int) -> Sentence:
        wordings = self.wordings[kind][self.split]
        wording = rng.choice(wordings[:_PLAIN_WORDINGS] if self.plain else wordings)
        return Sentence(kind, wording, slots)

    def remark(self, rng: Random, kind: str, **slots: str | int) -> Sentence:
        return Sentence(kind, rng.choice(self.wordings[kind][self.split]), slots)


@attrs.frozen(kw_only=True)
class Puzzle(ABC):
    """The structure of a problem, with every edit that the probe makes.

    `facts` are in their logical order. They and the `remark` decide the answer. The other
    fields say how they are told: `order` lists the indices of the facts that are shown, `scene`
    holds the slots that all sentences share, and `symbols` maps names to what is shown for them.
    """

    records: ClassVar[Mapping[str, Mapping[str, str]]]
    """For each kind of fact, the templates of its columns and of their values."""

    writer: Writer
    scene: Mapping[str, str]
    facts: tuple[Sentence, ...]
    question: Sentence
    order: Sequence[int] = attrs.field()
    remark: Sentence | None = None
    symbols: Mapping[str, str] = attrs.field(factory=dict)
    layout: str = "prose"
    options: tuple[int, ...] = ()
    shortcut: tuple[int, ...] = ()

    @order.default
    def _logical_order(self) -> Sequence[int]:
        return range(len(self.facts))

    @abstractmethod
    def steps(self) -> list[Step]:
        """Return the steps that the answer needs. The last one's value is the answer."""

    @abstractmethod
    def _names(self) -> list[str]:
        """Return the familiar names, each once."""

    @abstractmethod
    def _needed(self) -> list[int]:
        """Return the indices of facts without any one of which the answer is open."""

    @abstractmethod
    def _lure(self, rng: Random) -> tuple[Sentence, int, Sequence[int]]:
        """Return an irrelevant remark, the number it points to, and the answers if it is used."""

    @abstractmethod
    def _amend(self, rng: Random) -> Self:
        """Return a copy with a remark that changes the answer, but not the number of steps."""

    def _candidates(self) -> list[int]:
        """Return the possible answers, if there are few."""
        return []

    def _wrong_options(self, rng: Random, wanted: int) -> list[int]:
        others = self._wrong_candidates()
        return rng.sample(others, min(wanted, len(others)))

    def _wrong_candidates(self) -> list[int]:
        answer = self.answer
        return [number for number in self._candidates() if number != answer]

    def _answer_as_told(self, order: Sequence[int]) -> int | None:
        """Return the result of applying the facts in this order, if that gives one."""
        return None

    def _shown(self, name: str) -> str:
        return self.symbols.get(name, name)

    def _slots(self, sentence: Sentence) -> dict[str, str]:
        slots = {**self.scene, **sentence.slots}
        return {slot: self._shown(str(value)) for slot, value in slots.items()}

    @property
    def answer(self) -> int:
        return int(self.steps()[-1].value)

    def rewrite(self, problem: Problem) -> Problem:
        steps = self.steps()
        answer = steps[-1].value
        choices = dict(zip(ascii_uppercase, map(str, self.options), strict=False))
        labels = {option: label for label, option in choices.items()}
        factors = {
            **{k: v for k, v in problem.factors.items() if k not in ("shortcut", "chance")},
            "depth": len(steps),
            "values": [[step.subject, step.value] for step in steps],
        }
        if self.writer.plain:
            factors["warm_up"] = True
        shortcut = [str(number) for number in self.shortcut if str(number) != answer]
        segments = [Segment("question", self._text(), "\n")]
        form = problem.format
        if choices:
            listed = "\n".join(f"{label}. {option}" for label, option in choices.items())
            segments.append(Segment("choices", listed))
            shortcut = [labels[wrong] for wrong in shortcut if wrong in labels]
            form = form if problem.choices else ChoiceFormat()
        else:
            form = NumberFormat() if problem.choices else form
            if candidates := self._candidates():
                factors["chance"] = 1 / len(candidates)
        if shortcut:
            factors["shortcut"] = shortcut
        return attrs.evolve(
            problem,
            segments=tuple(segments),
            format=form,
            gold=labels[answer] if choices else answer,
            gold_steps=tuple(step.line for step in steps),
            choices=choices,
            factors=factors,
            structure=self,
        )

    def _text(self) -> str:
        facts = [self.facts[index] for index in self.order]
        ending = [self.remark, self.question] if self.remark else [self.question]
        if self.layout == "prose":
            return self._prose([*facts, *ending])
        records = [self._record(fact) for fact in facts]
        listed = _as_tables(records) if self.layout == "table" else _as_json(records)
        return f"{listed}\n\n{self._prose(ending)}"

    def _prose(self, sentences: Sequence[Sentence]) -> str:
        texts = (sentence.wording.format_map(self._slots(sentence)) for sentence in sentences)
        return " ".join(text[0].upper() + text[1:] for text in texts)

    def _record(self, fact: Sentence) -> dict[str, str]:
        slots = self._slots(fact)
        return {
            column.format_map(slots): value.format_map(slots)
            for column, value in self.records[fact.kind].items()
        }

    def embellished(self, rng: Random) -> tuple[Self, int]:
        remark, number, shortcut = self._lure(rng)
        edited = attrs.evolve(self, remark=remark, shortcut=tuple(shortcut))
        return self._with_options_kept(edited, rng), number

    def padded(self, rng: Random) -> Self:
        remark = self.writer.remark(rng, "placebo", **self.question.slots)
        return self._with_options_kept(attrs.evolve(self, remark=remark, shortcut=()), rng)

    def amended(self, rng: Random) -> Self | None:
        if self.remark:
            return None
        edited = attrs.evolve(self._amend(rng), shortcut=(self.answer,))
        return self._with_options_kept(edited, rng)

    def _with_options_kept(self, edited: Self, rng: Random) -> Self:
        """Draw new options for an edited copy, if its answer differs from this one's."""
        if self.options and edited.answer != self.answer:
            return edited.with_choices(rng, len(self.options))
        return edited

    def shuffled(self, rng: Random) -> Self:
        """Prefer an order that gives a wrong answer when it is applied as told."""
        answer, current = self.answer, list(self.order)
        order, told = current, None
        for _ in range(_MAX_SHUFFLES):
            if (drawn := rng.sample(current, len(current))) == current:
                drawn.reverse()
            order, told = drawn, self._answer_as_told(drawn)
            if told not in (None, answer):
                break
        return attrs.evolve(self, order=order, shortcut=() if told is None else (told,))

    def with_choices(self, rng: Random, count: int) -> Self:
        """Offer `count` options, or every possible answer if there are fewer."""
        options = [self.answer, *self._wrong_options(rng, min(count, len(ascii_uppercase)) - 1)]
        rng.shuffle(options)
        return attrs.evolve(self, options=tuple(options))

    def symbolised(self, rng: Random) -> Self:
        names = self._names()
        symbols: dict[str, None] = {}
        while len(symbols) < len(names):
            letters = [
                rng.choice(_SYMBOL_INITIALS),
                *rng.sample(_SYMBOL_LETTERS, _SYMBOL_LENGTH - 1),
            ]
            symbols["".join(letters)] = None
        return attrs.evolve(self, symbols=dict(zip(names, symbols, strict=True)))

    def as_records(self, rng: Random, layout: str) -> Self:
        if layout not in ("table", "json"):
            raise InputError(f"Unknown layout {layout!r}. Choose 'table' or 'json'.")
        return attrs.evolve(self, layout=layout)

    def omitted(self, rng: Random) -> Self:
        dropped = rng.choice(self._needed())
        order = [index for index in self.order if index != dropped]
        return attrs.evolve(self, order=order, shortcut=())


def _as_tables(records: Sequence[Mapping[str, str]]) -> str:
    """Return one Markdown table for each set of columns."""
    tables: dict[tuple[str, ...], list[Sequence[str]]] = {}
    for record in records:
        columns = tuple(record)
        rows = tables.setdefault(columns, [columns, ["---"] * len(columns)])
        rows.append(list(record.values()))
    return "\n\n".join(
        "\n".join(f"| {' | '.join(row)} |" for row in rows) for rows in tables.values()
    )


def _as_json(records: Sequence[Mapping[str, str]]) -> str:
    lines = (
        json.dumps({key: int(text) if text.isdigit() else text for key, text in record.items()})
        for record in records
    )
    return "[\n  " + ",\n  ".join(lines) + "\n]"


@attrs.frozen
class Family(ABC):
    """A generator of one family's problems."""

    name: ClassVar[str]
    wordings: ClassVar[Wordings]
    provides = ("question",)
    redundant_shifts = ("rename", "layout", "distractor", "options")

    depth: int = attrs.field(
        default=4, validator=within(1, 1000), metadata=about("Steps that the answer needs.")
    )

    @abstractmethod
    def _draw(self, rng: Random, writer: Writer) -> Puzzle: ...

    def easier(self) -> Self | None:
        return attrs.evolve(self, depth=self.depth // 2) if self.depth > 1 else None

    def check_steps(self, trace: Trace) -> Verdict:
        return check_values(trace)

    def generate(self, seed: int, split: Split) -> Iterator[Problem]:
        stem = f"{self.name}-{self.depth}-{split}-{seed}"
        writer = Writer(self.wordings, split, plain=self.depth <= PLAIN_DEPTH)
        form = NumberFormat()
        for number in count():
            blank = Problem(id=f"{stem}-{number}", segments=(), format=form, gold=None)
            yield self._draw(derive_rng(stem, number), writer).rewrite(blank)
