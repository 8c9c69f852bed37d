"""A user's own questions, with or without replies."""

import logging
import re
import string
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import attrs

from reasonlab.core import (
    UNDETERMINED,
    AnswerFormat,
    InputError,
    Message,
    Passage,
    Problem,
    Segment,
    Split,
    about,
    counted,
    derive_rng,
    suggest,
)
from reasonlab.plugins.datasets.chats import CHAT_HEADERS
from reasonlab.plugins.datasets.columns import (
    HEADER_NAMES,
    OPTIONAL_FIELDS,
    SYNONYMS,
    ColumnNames,
    Columns,
)
from reasonlab.plugins.datasets.fields import (
    choices_segment,
    read_choices,
    read_passages,
    supporting_titles,
)
from reasonlab.plugins.datasets.golds import gold_texts, is_undetermined, read_golds, read_shortcut
from reasonlab.plugins.datasets.logs import Logged, LogReader, exchange_of, text_of
from reasonlab.plugins.datasets.replies import LoggedFormat, recorded_reply
from reasonlab.plugins.datasets.solutions import with_gold_of_solution, with_gold_steps
from reasonlab.plugins.datasets.spool import Spool
from reasonlab.plugins.datasets.variants import RowIndex, source_id_of, variant_of
from reasonlab.plugins.toolkit.answers import (
    ChoiceFormat,
    OpenFormat,
    ProseFormat,
    TextFormat,
    UnanswerableFormat,
    labels_in,
    listed_choices,
)
from reasonlab.plugins.toolkit.data import Exchange, Row, read_rows

log = logging.getLogger("reasonlab")

_LETTER = re.compile(r"\(?[A-J]\)?")
_OWN_LABEL = re.compile(r"^\(?\w[.):] ")

# An audit builds only this many problems up front and leaves the rest to its workers, so that the
# other cores do not wait. Every record is still parsed and has its columns checked.
_BUILT_AHEAD = 2048
# A variant usually follows its original closely. If it does not, the file is searched.
_RECENT_ROWS = 64


class _Record(NamedTuple):
    """A parsed row that has not yet been built into a problem."""

    row: Row
    name: str
    factors: dict[str, Any]
    logged: Logged
    original: Row | None = None
    """For an unanswerable variant, the row whose answer format it is asked in."""


@attrs.frozen
class _Excerpt:
    items: Iterable[Problem | _Record]
    build: Callable[[_Record], Problem]
    sparse_columns: frozenset[str]

    def __iter__(self) -> Iterator[Problem]:
        for entry in self.items:
            problem = entry if isinstance(entry, Problem) else self.build(entry)
            # A record of JSON leaves out its empty cells, which a prompt template may name.
            if absent := self.sparse_columns - problem.factors.keys():
                others = dict.fromkeys(sorted(absent), "") | problem.factors.get(
                    "other_columns", {}
                )
                problem = attrs.evolve(
                    problem, factors={**problem.factors, "other_columns": others}
                )
            yield problem


def _validate_map(_: Any, __: Any, mapping: dict[str, str]) -> None:
    fields = [*SYNONYMS, "messages", *OPTIONAL_FIELDS]
    for field, column in mapping.items():
        if field not in fields or not isinstance(column, str):
            raise ValueError(
                f"cannot map the field {field!r} to {column!r}. {suggest(field, fields)}"
            )


@attrs.frozen
class File:
    """Your own questions, from JSON, a table or a workbook, or a chat, lm-eval or Inspect log.

    A record has a `question`, and may have `id`, `gold`, `gold_steps`, `choices` and `context`. A
    `response` or `steps` lets it be audited, and `first_error` lets the scorers be evaluated.
    Common synonyms of these names are recognised. Other columns become factors. A record with a
    `source_id` is a variant of the record with that id, and has a `shift`, an `axis` or both.
    """

    name = "file"
    shows_factors = True
    provides = ("context", "question", "choices", "quantities")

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
    shuffle: bool = attrs.field(
        default=False,
        metadata=about("Train on the rows in a new random order in each epoch.", added=True),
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
        if split == "train" and self.shuffle:
            problems = list(self.excerpt(seed, split, 0, self.size(split)))
            yield from derive_rng(self.name, seed).sample(problems, len(problems))
        elif split in self._spools:
            yield from self.excerpt(seed, split, 0, self.size(split))
        else:
            yield from map(self._build, self._records(split))

    def excerpt(self, seed: int, split: Split, start: int, stop: int) -> Iterable[Problem]:
        items = self._spool(split).between(start, stop)
        return _Excerpt(items, self._build, self._sparse_columns[split])

    def variant_shifts(self) -> dict[str, str | None]:
        """Return the shifts of the variants whose original is in the file, with any stated axis."""
        self._spool("test")
        return dict(self._variant_shifts["test"])

    def input_warnings(self) -> list[str]:
        """Return what an audit leaves out of the file, which the run's summary repeats."""
        if self.replies == "ignore":
            return []
        self._spool("test")
        return self._input_warnings["test"]

    @cached_property
    def _variant_shifts(self) -> dict[str, dict[str, str | None]]:
        """The result of `variant_shifts` for each split that has been read to its end."""
        return {}

    @cached_property
    def _input_warnings(self) -> dict[str, list[str]]:
        """What was left out of each split that has been read to its end."""
        return {}

    @cached_property
    def _sparse_columns(self) -> dict[str, frozenset[str]]:
        """The columns that only some records have, for each split that has been read to its end."""
        return {}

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
        columns, index = Columns(self.map), RowIndex(path)
        recent: deque[tuple[str, Row]] = deque(maxlen=_RECENT_ROWS)
        originals: dict[str, Row] | None = None
        names, reader = ColumnNames(), self._reader()
        name, unanswered = None, 0
        for raw, logged in self._rows(path, reader):
            row = self._renamed(raw, logged, columns)
            if "question" not in row.fields:
                raise _missing_column_error(raw, "question")
            name = index.add(row, variant := variant_of(row))
            if self.replies == "require":
                if not row.fields.keys() & {"response", "steps", "thinking"}:
                    raise _missing_column_error(raw, "response")
                if (chat := logged.exchange) and chat.turns[-1].role == "user":
                    unanswered += "response" in logged.fields and row.get("gold") is not None
            elif split == "train" and not gold_texts(row):
                raise _missing_column_error(raw, "gold")
            factors, original = columns.factors(raw, self.replies == "ignore"), None
            if self.replies == "ignore":
                names.add(factors)
            for field in ("shift", "axis", "model"):
                if isinstance(value := row.fields.get(field), str | int | float):
                    factors[field] = value
            if variant:
                factors["variant"] = variant
            if variant and is_undetermined(gold_texts(row)):
                original = next((near for id, near in recent if id == variant["of"]), None)
                if original is None:
                    originals = self._originals(path) if originals is None else originals
                    original = originals.get(variant["of"])
            recent.append((name, row))
            yield _Record(row, name, factors, logged, original)
        if name is None:
            raise InputError(
                f"{path} has nothing to audit: no reply was found in its "
                f"{counted(reader.skipped, 'row')}. Name it with --map response=COLUMN, or the "
                "conversation with --map messages=COLUMN."
            )
        if split not in self._input_warnings:
            warnings = reader.warnings
            if unanswered:
                warnings.append(
                    f"In {counted(unanswered, 'chat')} with a gold, the user has the last turn, so "
                    "the gold grades the reply before that turn."
                )
            self._input_warnings[split] = [f"{path.name}: {text}" for text in warnings]
            for warning in self._input_warnings[split]:
                log.warning("%s", warning)
        for field, column in columns.unused.items():
            raise InputError(f"{path} has no column {column!r}, which is mapped to {field}.")
        self._sparse_columns[split] = names.sparse()
        if split not in self._variant_shifts:
            self._variant_shifts[split] = index.shifts()

    def _reader(self) -> LogReader:
        return LogReader(self.map, audit=self.replies == "require")

    def _rows(self, path: Path, reader: LogReader) -> Iterator[tuple[Row, Logged]]:
        headers = [*self.map.values(), *HEADER_NAMES, *CHAT_HEADERS]
        return reader.flatten(read_rows(path, headers))

    def _renamed(self, raw: Row, logged: Logged, columns: Columns) -> Row:
        row = columns.rename(raw, logged.fields)
        # In an audit, a `solution` may be the model's own.
        if "gold" not in row.fields and "problem" in raw.fields and self.replies == "ignore":
            return with_gold_of_solution(row, raw)
        return row

    def _originals(self, path: Path) -> dict[str, Row]:
        """Return the originals of the file's unanswerable variants, by id."""
        columns = Columns(self.map)
        rows = (
            columns.rename(raw, logged.fields) for raw, logged in self._rows(path, self._reader())
        )
        wanted = {source_id_of(row) for row in rows if is_undetermined(gold_texts(row))} - {None}
        originals: dict[str, Row] = {}
        for number, (raw, logged) in enumerate(self._rows(path, self._reader())):
            row = self._renamed(raw, logged, columns)
            if (name := str(number) if row.get("id") is None else row.text("id")) in wanted:
                wanted.remove(name)
                kept = row.fields.keys() & {"question", "choices", "gold", "other_golds"}
                originals[name] = attrs.evolve(row, fields={key: row.fields[key] for key in kept})
        return originals

    def _build(self, record: _Record) -> Problem:
        row, logged = record.row, record.logged
        problem = with_gold_steps(self._problem(record), row, self.replies == "require")
        if self.replies == "require":
            if _is_chat(messages := row.get("question")) and not logged.exchange:
                earlier = exchange_of(messages, row).earlier
                logged = attrs.evolve(logged, prompt="\n\n".join(earlier) or logged.prompt)
            problem = attrs.evolve(problem, recorded=recorded_reply(row, logged, problem))
            if (
                logged.score is not None
                and not logged.literal
                and self.answers == "auto"
                and isinstance(problem.format, ProseFormat)
            ):
                problem = attrs.evolve(problem, format=LoggedFormat(problem.format, logged.score))
        return problem

    def _problem(self, record: _Record) -> Problem:
        row, name, factors, logged, _ = record
        exchange = logged.exchange
        if isinstance(raw_question := row.get("question"), list | dict):
            if _is_chat(raw_question):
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
        answer_format: AnswerFormat
        if is_undetermined(raw_golds) and not any(
            is_undetermined([option]) for option in choices.values()
        ):
            golds = [UNDETERMINED]
            answer_format, choices = self._unanswerable(record, question, choices)
            asked_in = answer_format.inner
        else:
            golds, asked_in = read_golds(raw_golds, question, choices, self.answers, row)
            answer_format = asked_in
        if "variant" in factors and "shortcut" in row.fields:
            factors = factors | {"shortcut": read_shortcut(row, choices, asked_in)}
        passages = _passages(row)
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
                if any(row_choices.values()) and not _lists_options(question, row_choices)
                else []
            )
        return Problem(
            id=name,
            segments=tuple(segments),
            format=answer_format,
            gold=golds[0] if golds else None,
            other_golds=tuple(golds[1:]),
            history=_history(exchange) if exchange and self.replies == "ignore" else (),
            gold_follows=str(row.fields.get("gold_follows")).lower() not in ("false", "no", "0"),
            choices=choices if isinstance(asked_in, ChoiceFormat) else {},
            passages=passages,
            factors=factors,
        )

    def _unanswerable(
        self, record: _Record, question: str, choices: dict[str, str]
    ) -> tuple[UnanswerableFormat, dict[str, str]]:
        """Return a format that asks as the original's does, and the question's options."""
        if record.original is None:
            _, inner = read_golds([], question, choices, self.answers, record.row)
            is_open = isinstance(inner, OpenFormat)
            return UnanswerableFormat(TextFormat() if is_open else inner), choices
        original = self._problem(_Record(record.original, "", {}, Logged()))
        options = choices or listed_choices(question) or dict(original.choices)
        if isinstance(original.format, UnanswerableFormat):
            return original.format, options
        return UnanswerableFormat(original.format, original.gold), options


def _history(exchange: Exchange) -> tuple[Message, ...]:
    """Return the turns before the question. `is_error` is never sent, so no cache key holds it."""
    return tuple(attrs.evolve(turn, is_error=False) for turn in exchange.turns[: exchange.asked])


def _is_chat(question: Any) -> bool:
    return isinstance(question, list) and bool(question) and "role" in str(question[-1])[:200]


def _passages(row: Row) -> tuple[Passage, ...]:
    """Return the context's passages. All are relevant, unless `supporting_facts` names some."""
    if "supporting_facts" in row.fields:
        # Other data sets have a column of this name in layouts of their own.
        with suppress(InputError):
            passages = read_passages(row, supporting_titles(row))
            if any(passage.relevant for passage in passages):
                return passages
    return read_passages(row, None)


def _missing_column_error(row: Row, field: str) -> InputError:
    columns = ", ".join(map(str, row.fields))[:200]
    return row.error(
        f"no column holds the {field}. The columns are: {columns}. "
        f"Name it with --map {field}=COLUMN, or a conversation with --map messages=COLUMN"
    )


def _lists_options(question: str, options: dict[str, str]) -> bool:
    """Return whether a question lists these options, and not statements or parts of its own."""
    listed = listed_choices(question)
    shown = {_opening(text) for text in listed.values()} | set(map(_opening, listed))
    matches = sum(
        any(line.startswith(opening) for line in shown if len(opening) > 8) or opening in shown
        for opening in (_opening(_OWN_LABEL.sub("", text)) for text in options.values())
    )
    return len(listed) >= len(options) and 2 * matches > len(options)


def _opening(text: str) -> str:
    return re.sub(r"[\s.,;*]", "", text.partition("\n")[0].lower())[:40]


def _choices(question: str, row_choices: dict[str, str], golds: list[str]) -> dict[str, str]:
    """Return a record's options. Labels that appear in the question take priority."""
    listed = listed_choices(question)
    if row_choices:
        return (
            dict(zip(listed, row_choices.values(), strict=True))
            if len(listed) == len(row_choices) and _lists_options(question, row_choices)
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
