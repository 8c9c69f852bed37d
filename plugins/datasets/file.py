"""A user's own questions, with or without replies."""

import logging
import re
import string
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

import attrs

from reasonlab.core import (
    AnswerFormat,
    InputError,
    Passage,
    Problem,
    Segment,
    Split,
    about,
    suggest,
)
from reasonlab.plugins.datasets.columns import HEADER_NAMES, SYNONYMS, Columns
from reasonlab.plugins.datasets.fields import choices_segment, read_choices, read_paragraphs, titled
from reasonlab.plugins.datasets.golds import gold_texts, read_golds
from reasonlab.plugins.datasets.logs import Logged, exchange_of, flatten, text_of
from reasonlab.plugins.datasets.replies import LoggedFormat, recorded_reply
from reasonlab.plugins.datasets.spool import Spool
from reasonlab.plugins.toolkit.answers import ChoiceFormat, ProseFormat, labels_in, listed_choices
from reasonlab.plugins.toolkit.data import Row, read_rows

log = logging.getLogger("reasonlab")

_LETTER = re.compile(r"\(?[A-J]\)?")

# An audit builds only this many problems up front and leaves the rest to its workers, so that the
# other cores do not wait. Every record is still parsed and has its columns checked.
_BUILT_AHEAD = 2048


class _Record(NamedTuple):
    """A parsed row that has not yet been built into a problem."""

    row: Row
    name: str
    factors: dict[str, Any]
    logged: Logged


@attrs.frozen
class _Excerpt:
    items: Iterable[Problem | _Record]
    build: Callable[[_Record], Problem]

    def __iter__(self) -> Iterator[Problem]:
        return (entry if isinstance(entry, Problem) else self.build(entry) for entry in self.items)


def _validate_map(_: Any, __: Any, mapping: dict[str, str]) -> None:
    for field, column in mapping.items():
        if field not in SYNONYMS or not isinstance(column, str):
            raise ValueError(
                f"cannot map the field {field!r} to {column!r}. {suggest(field, SYNONYMS)}"
            )


@attrs.frozen
class File:
    """Your own questions, from JSON, a table or a workbook, or a chat, lm-eval or Inspect log.

    A record has a `question`, and may have `id`, `gold`, `gold_steps`, `choices` and `context`. A
    `response` or `steps` lets it be audited, and `first_error` lets the scorers be evaluated.
    Common synonyms of these names are recognised. Other columns become factors.
    """

    name = "file"
    shows_factors = True
    provides = ("context", "question", "choices")

    path: Path = attrs.field(metadata=about("The file. It is read a record at a time."))
    map: dict[str, str] = attrs.field(
        factory=dict,
        validator=_validate_map,
        metadata=about('Columns for fields, such as {"gold":"meta.expected"}.'),
    )
    answers: Literal["auto", "number", "choice", "text", "math", "date", "written"] = attrs.field(
        default="auto",
        metadata=about(
            "How to grade. `auto` infers the format from each record's gold. `written` does too, "
            "but does not normalise the gold."
        ),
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

    def with_format(self, format: AnswerFormat) -> "File":
        kind: Any = (
            format.name
            if format.name in ("number", "choice", "text", "math", "date")
            else "written"
        )
        return attrs.evolve(self, answers=kind)

    def size(self, split: Split) -> int:
        """Return the number of records. This reads the whole file, so errors surface early."""
        return self._spool(split).count

    def generate(self, seed: int, split: Split) -> Iterator[Problem]:
        if split in self._spools:
            yield from self.excerpt(seed, split, 0, self.size(split))
        else:
            yield from map(self._build, self._records(split))

    def excerpt(self, seed: int, split: Split, start: int, stop: int) -> Iterable[Problem]:
        return _Excerpt(self._spool(split).between(start, stop), self._build)

    @cached_property
    def _spools(self) -> dict[str, Spool[Problem | _Record]]:
        return {}

    def _spool(self, split: Split) -> Spool[Problem | _Record]:
        if split not in self._spools:
            self._spools[split] = Spool(
                record
                if self.replies == "require" and number >= _BUILT_AHEAD
                else self._build(record)
                for number, record in enumerate(self._records(split))
            )
        return self._spools[split]

    def _records(self, split: Split) -> Iterator[_Record]:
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
                raise _missing_column_error(raw, "question")
            name = base_name = str(number) if row.get("id") is None else row.text("id")
            while uses[name]:
                log.warning("%s repeats ids, so later uses are numbered, as in ID#2.", path.name)
                uses[base_name] += 1
                name = f"{base_name}#{uses[base_name]}"
            uses[name] += 1
            if self.replies == "require":
                if not row.fields.keys() & {"response", "steps", "thinking"}:
                    raise _missing_column_error(raw, "response")
            elif split == "train" and not gold_texts(row):
                raise _missing_column_error(raw, "gold")
            yield _Record(row, name, columns.factors(raw), logged)

    def _build(self, record: _Record) -> Problem:
        row, _, _, logged = record
        problem = self._problem(*record)
        if self.replies == "require":
            problem = attrs.evolve(problem, recorded=recorded_reply(row, logged, problem))
            if logged.score is not None and not logged.literal and self.answers == "auto":
                answer_format = LoggedFormat(cast(ProseFormat, problem.format), logged.score)
                problem = attrs.evolve(problem, format=answer_format)
        return problem

    def _problem(self, row: Row, name: str, factors: dict[str, Any], logged: Logged) -> Problem:
        exchange = logged.exchange
        if isinstance(raw_question := row.get("question"), list | dict):
            if (
                isinstance(raw_question, list)
                and raw_question
                and "role" in str(raw_question[-1])[:200]
            ):
                exchange = exchange_of(raw_question, row)
                text = exchange.question
            else:
                text = text_of(raw_question, row)[0]
            row = Row(row.fields | {"question": text}, row.where)
        question, raw_golds = row.text("question"), gold_texts(row)
        if exchange and exchange.question.strip() == question:
            question = exchange.question
        row_choices = read_choices(row.nested("choices"), row) if row.nested("choices") else {}
        choices = _choices(question, row_choices, raw_golds)
        golds, answer_format = read_golds(raw_golds, question, choices, self.answers, row)
        paragraphs = read_paragraphs(row.nested("context") or [], row)
        passages = tuple(Passage(titled(*paragraph), relevant=True) for paragraph in paragraphs)
        segments = [Segment("question", question, "\n")]
        # A recorded question is kept as it was asked.
        if self.replies == "ignore":
            segments[:0] = [
                Segment("context", passage.text, "\n\n")
                for passage in passages
                if self.show_context
            ]
            segments += (
                [choices_segment(row_choices)]
                if row_choices and not listed_choices(question)
                else []
            )
        return Problem(
            id=name,
            segments=tuple(segments),
            format=answer_format,
            gold=golds[0] if golds else None,
            other_golds=tuple(golds[1:]),
            history=tuple(exchange.turns[: exchange.asked])
            if exchange and self.replies == "ignore"
            else (),
            gold_steps=_gold_steps(row),
            choices=choices if isinstance(answer_format, ChoiceFormat) else {},
            passages=passages,
            factors=factors,
        )


def _gold_steps(row: Row) -> tuple[str, ...]:
    """Return the worked solution, from `gold_steps` or from a gold that ends in "#### 18"."""
    gold = row.get("gold")
    solution = row.nested("gold_steps") or (
        gold.rpartition("####")[0] if isinstance(gold, str) else ""
    )
    lines = solution if isinstance(solution, list) else str(solution).split("\n")
    return tuple(filter(None, (str(line).strip() for line in lines)))


def _missing_column_error(row: Row, field: str) -> InputError:
    columns = ", ".join(map(str, row.fields))[:200]
    return row.error(
        f"no column holds the {field}. The columns are: {columns}. "
        f"Name it with --map {field}=COLUMN"
    )


def _choices(question: str, row_choices: dict[str, str], golds: list[str]) -> dict[str, str]:
    """Return a record's options. Labels that appear in the question take priority."""
    listed = listed_choices(question)
    if row_choices:
        return (
            dict(zip(listed, row_choices.values(), strict=True))
            if len(listed) == len(row_choices)
            else row_choices
        )
    if (
        golds
        and all(labels_in(gold, listed) for gold in golds if not gold[0].isdigit())
        and not golds[0][0].isdigit()
    ):
        return listed
    # A letter may be the label of an option that the record does not show.
    is_letter = len(golds) == 1 and _LETTER.fullmatch(golds[0])
    return dict.fromkeys(string.ascii_uppercase[:10], "") if is_letter else {}
