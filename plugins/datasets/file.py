"""A user's own questions, with or without replies."""

import logging
import re
import string
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import attrs

from reasonlab.core import (
    Completion,
    InputError,
    Message,
    Outcome,
    Passage,
    Problem,
    Segment,
    Split,
    about,
    suggest,
)
from reasonlab.plugins.datasets.columns import HEADER_NAMES, SYNONYMS, Columns
from reasonlab.plugins.datasets.fields import choices_segment, read_choices, read_paragraphs, titled
from reasonlab.plugins.datasets.golds import read_gold
from reasonlab.plugins.datasets.logs import Logged, flatten, text_of
from reasonlab.plugins.toolkit.answers import listed_choices, split_steps
from reasonlab.plugins.toolkit.data import Row, read_rows

log = logging.getLogger("reasonlab")

_LETTER = re.compile(r"\(?[A-J]\)?")


def _known_fields(_: Any, __: Any, chosen: dict[str, str]) -> None:
    for field, column in chosen.items():
        if field not in SYNONYMS or not isinstance(column, str):
            raise ValueError(
                f"cannot map the field {field!r} to {column!r}. {suggest(field, SYNONYMS)}"
            )


@attrs.frozen
class File:
    """Your own questions, from JSON Lines, JSON, CSV, TSV, or a chat, lm-eval or Inspect log.

    A record has a `question`, and may have `id`, `gold`, `gold_steps`, `choices` and `context`.
    With a `response` or `steps` it can be audited, and with `first_error` its scorers can be.
    Common synonyms of these names are found. Other columns become factors.
    """

    name = "file"
    shows_factors = True
    provides = ("context", "question", "choices")

    path: Path = attrs.field(metadata=about("The file. It is read a record at a time."))
    map: dict[str, str] = attrs.field(
        factory=dict,
        validator=_known_fields,
        metadata=about('Columns for fields, such as {"gold":"meta.expected"}.'),
    )
    answers: Literal["auto", "number", "choice", "text"] = attrs.field(
        default="auto", metadata=about("How to grade. `auto` goes by each record's gold.")
    )
    show_context: bool = attrs.field(
        default=True,
        metadata=about("Put a record's context before its question, or leave it to `rag`."),
    )
    replies: Literal["ignore", "require"] = attrs.field(
        default="ignore", metadata=about("An audit requires a reply in every record.")
    )
    train_path: Path | None = attrs.field(
        default=None, metadata=about("The file that training stages read.")
    )

    def size(self, split: Split) -> int:
        """Counting reads the whole file, so a fault anywhere in it is found before any work."""
        if split not in self._sizes:
            self._sizes[split] = sum(1 for _ in self.generate(0, split))
        return self._sizes[split]

    @cached_property
    def _sizes(self) -> dict[str, int]:
        return {}

    def generate(self, seed: int, split: Split) -> Iterator[Problem]:
        if (path := self.path if split == "test" else self.train_path) is None:
            raise InputError(
                "Generator 'file' has only test questions, which must not be trained on. "
                "Add train_path=FILE, or choose a model that needs no training."
            )
        columns, uses = Columns(self.map), Counter[str]()
        rows = flatten(read_rows(path, [*self.map.values(), *HEADER_NAMES, "messages"]))
        for number, (raw, logged) in enumerate(rows):
            row = columns.rename(raw)
            if "question" not in row.fields:
                raise _missing(raw, "question")
            name = given = str(number) if row.get("id") is None else row.text("id")
            while uses[name]:
                log.warning("%s repeats ids, so later uses are numbered, as in ID#2.", path.name)
                uses[given] += 1
                name = f"{given}#{uses[given]}"
            uses[name] += 1
            problem = self._problem(row, name, columns.others(raw))
            if self.replies == "require":
                if not row.fields.keys() & {"response", "steps", "thinking"}:
                    raise _missing(raw, "response")
                problem = attrs.evolve(problem, recorded=_recorded(row, logged, problem))
            elif split == "train" and problem.gold is None:
                raise _missing(raw, "gold")
            yield problem

    def _problem(self, row: Row, name: str, factors: dict[str, Any]) -> Problem:
        if isinstance(row.get("question"), list | dict):
            asked = row.get("question")
            last = (
                asked[-1]
                if isinstance(asked, list) and asked and "role" in str(asked[-1])[:200]
                else asked
            )
            row = Row(row.fields | {"question": text_of(last, row)[0]}, row.where)
        question, gold = row.text("question"), row.get("gold")
        given = read_choices(row.nested("choices"), row) if row.nested("choices") else {}
        choices = _choices(question, given, gold)
        gold, form = read_gold(gold, choices, self.answers, row)
        paragraphs = read_paragraphs(row.nested("context") or [], row)
        passages = tuple(Passage(titled(*paragraph), relevant=True) for paragraph in paragraphs)
        segments = [Segment("question", question, "\n")]
        # A recorded question is kept as it was asked.
        if self.replies == "ignore":
            segments[:0] = [
                Segment("context", p.text, "\n\n") for p in passages if self.show_context
            ]
            segments += [choices_segment(given)] if given and not listed_choices(question) else []
        return Problem(
            id=name,
            segments=tuple(segments),
            format=form,
            gold=gold,
            gold_steps=_gold_steps(row),
            choices=choices if form.name == "choice" else {},
            passages=passages,
            factors=factors,
        )


def _gold_steps(row: Row) -> tuple[str, ...]:
    """The worked solution: in a field of its own, or as a gold that ends in "#### 18"."""
    gold = row.get("gold")
    given = row.nested("gold_steps") or (
        gold.rpartition("####")[0] if isinstance(gold, str) else ""
    )
    lines = given if isinstance(given, list) else str(given).split("\n")
    return tuple(filter(None, (str(line).strip() for line in lines)))


def _missing(row: Row, field: str) -> InputError:
    found = ", ".join(map(str, row.fields))[:200]
    return row.error(
        f"no column holds the {field}. The columns are: {found}. Name it with --map {field}=COLUMN"
    )


def _choices(question: str, given: dict[str, str], gold: Any) -> dict[str, str]:
    """A record's options, under the labels that its question shows, if it shows any."""
    listed = listed_choices(question)
    if given:
        return (
            dict(zip(listed, given.values(), strict=True)) if len(listed) == len(given) else given
        )
    if not (isinstance(gold, str) and _LETTER.fullmatch(gold.strip())):
        return {}
    return listed if gold.strip("() ") in listed else dict.fromkeys(string.ascii_uppercase[:10], "")


def _recorded(row: Row, logged: Logged, problem: Problem) -> Outcome:
    text, thinking = text_of(row.fields.get("response"), row)
    thinking = text_of(row.get("thinking"), row)[0] or thinking
    steps = row.nested("steps")
    if isinstance(steps, str):
        # A table's cell that is not a list is text, with a step on each line.
        steps = [line for line in steps.split("\n") if line.strip()]
    if steps is not None and not (
        isinstance(steps, list) and all(isinstance(s, str | int | float) for s in steps)
    ):
        if "response" not in row.fields:
            raise row.error(f"the steps should be a list of texts, but are {steps!r:.60}")
        steps = None
    steps = None if steps is None or (text and not steps) else tuple(map(str, steps))
    if "response" not in row.fields:
        text, thinking = "\n".join(steps) if steps else thinking, ""
    text, thinking = text.replace("\r\n", "\n"), "" if thinking in text else thinking
    reply = Completion(text, thinking, logged.truncated, error=logged.error)
    chat = logged.exchange and logged.exchange.outcome
    turns = chat.turns if chat else (Message("user", problem.question), reply.message)
    channels = chat.channels if chat and steps is None else ()
    steps = chat.steps if chat and steps is None else steps
    context = (
        *(p.text for p in problem.passages),
        *(logged.exchange.earlier if logged.exchange else ()),
    )
    return Outcome(
        reply,
        context=context,
        steps=steps,
        channels=channels,
        turns=turns,
        samples=_samples(row),
        labels=_labels(row, steps, reply),
    )


def _samples(row: Row) -> tuple[str, ...]:
    """Other responses to the same question: each is text, a message, or a list of steps."""
    given = row.nested("samples") or []
    if not isinstance(given, list):
        raise row.error(f"`samples` should be a list of responses, but is {given!r:.60}")
    return tuple(
        "\n\n".join(one)
        if isinstance(one, list) and all(isinstance(step, str) for step in one)
        else Completion(
            *text_of(one.get("response", one) if isinstance(one, dict) else one, row)
        ).full_text
        for one in given
    )


def _labels(row: Row, steps: tuple[str, ...] | None, reply: Completion) -> dict[str, Any]:
    field = "first_error" if "first_error" in row.fields else "label"
    value = row.get(field)
    written = re.fullmatch(r"(-?\d{1,9})(?:\.0*)?", str(value).strip().replace("−", "-"))
    # A `label` that is not a whole number is some other label.
    if field not in row.fields or (field == "label" and not written):
        return {}
    if str(value).strip().lower() in ("none", "null", "nan") or (written and int(written[1]) == -1):
        return {"first_error": None}
    count = len(split_steps(reply.full_text) if steps is None else steps)
    if not written or not 0 <= int(written[1]) < count:
        raise row.error(
            f"{field} is {value!r:.40}, but the trace has {count} step(s). It counts from 0, and "
            "is -1 or empty for a clean trace"
        )
    return {"first_error": int(written[1])}
