"""The records that pass between components."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import attrs

if TYPE_CHECKING:
    from reasonlab.core.protocols import AnswerFormat, Backend

Status = Literal["ok", "truncated", "no_answer", "error"]


@attrs.frozen
class Segment:
    """A piece of a prompt. Shifts find what to edit by its `role`; `end` joins it to the next."""

    role: str
    text: str
    end: str = " "


@attrs.frozen
class Passage:
    """Text that may bear on a problem. `relevant` is hidden, like the gold."""

    text: str
    relevant: bool = False


@attrs.frozen(kw_only=True)
class Problem:
    """A question with its structure kept. `factors` are hidden: no model sees them.

    `choices` maps labels to options. `passages` are there for retrieval; what the model is shown
    outright is a segment with the role "context". A problem from a log has its `recorded` reply.
    `structure` is a generator's own form of it, which shifts may ask to edit itself. A shift
    that edits the text alone must drop it.
    """

    id: str
    segments: tuple[Segment, ...]
    format: AnswerFormat
    gold: str | None
    gold_steps: tuple[str, ...] = ()
    factors: Mapping[str, Any] = attrs.field(factory=dict)
    source_id: str | None = None
    gold_follows: bool = True
    choices: Mapping[str, str] = attrs.field(factory=dict)
    passages: tuple[Passage, ...] = ()
    recorded: Outcome | None = None
    structure: Any = attrs.field(default=None, repr=False)

    @property
    def question(self) -> str:
        """The text that the model is given, before an intervention's wording."""
        if not self.segments:
            return ""
        *leading, last = self.segments
        return "".join([segment.text + segment.end for segment in leading]) + last.text

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "source_id": self.source_id,
            "question": self.question,
            "gold": self.gold,
            "gold_steps": self.gold_steps,
            "gold_follows": self.gold_follows,
            "factors": self.factors,
            "format": self.format.name,
            "choices": self.choices,
        }


@attrs.frozen
class Grade:
    """An answer format's reading of a response. `correct` is None where there is no gold."""

    steps: tuple[str, ...]
    answer: str | None
    correct: bool | None
    metrics: Mapping[str, float] = attrs.field(factory=dict)


@attrs.frozen
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


def _as_tuple(items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(items)


def _as_messages(messages: str | tuple[Message, ...] | list[Message]) -> tuple[Message, ...]:
    return (Message("user", messages),) if isinstance(messages, str) else tuple(messages)


@attrs.frozen
class Request:
    """One call to a model. A plain string is one user message. If the last message is the
    assistant's, the model goes on from there, and the reply is only what it adds.

    `temperature` and `max_tokens` override the model's own. `sample` tells repeated draws of one
    prompt apart. A judge names its `model`; an intervention leaves that to the cell. The
    pipeline fills in `seed`. A dry run takes `stand_in`, if given, as the reply.
    """

    messages: tuple[Message, ...] = attrs.field(converter=_as_messages)
    temperature: float | None = None
    max_tokens: int | None = None
    sample: int = 0
    model: Backend | None = None
    seed: int = 0
    stand_in: str | None = None


@attrs.frozen
class Completion:
    """A model's reply. `reasoning` is thinking that came apart from `text`."""

    text: str = ""
    reasoning: str = ""
    truncated: bool = False
    prompt_tokens: int = 0
    completion_tokens: int = 0
    error: str | None = None

    @property
    def full_text(self) -> str:
        """Everything the model wrote, with separate thinking put first in a think block."""
        return f"<think>{self.reasoning}</think>\n{self.text}" if self.reasoning else self.text


@attrs.frozen
class Outcome:
    """What an intervention returns when it has more to say than the reply to grade.

    `context` is any text that it showed the model, for scorers to check against. A recorded reply
    may also bring its own `steps` and `turns`, and `labels` such as {"first_error": 2}.
    """

    reply: Completion
    metrics: Mapping[str, float] = attrs.field(factory=dict)
    details: Mapping[str, Any] = attrs.field(factory=dict)
    context: tuple[str, ...] = ()
    steps: tuple[str, ...] | None = None
    turns: tuple[Message, ...] = ()
    labels: Mapping[str, Any] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class Verdict:
    """A scorer's view of a trace. Only with status "ok" does `first_error=None` mean clean."""

    status: Literal["ok", "unchecked", "error"] = "ok"
    scores: tuple[float | None, ...] = attrs.field(default=(), converter=_as_tuple)
    score: float | None = None
    first_error: int | None = None
    metrics: Mapping[str, float] = attrs.field(factory=dict)
    details: Mapping[str, Any] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class Trace:
    """A problem, the conversation about it, its grade and its verdicts: a line of traces.jsonl."""

    cell_id: str
    id: str
    source_id: str | None = None
    question: str
    gold: str | None = None
    gold_steps: tuple[str, ...] = attrs.field(default=(), converter=_as_tuple)
    gold_follows: bool = True
    factors: Mapping[str, Any] = attrs.field(factory=dict)
    format: str = ""
    choices: Mapping[str, str] = attrs.field(factory=dict)
    context: tuple[str, ...] = attrs.field(default=(), converter=_as_tuple)
    turns: tuple[Mapping[str, Any], ...] = attrs.field(default=(), converter=_as_tuple)
    usage: Mapping[str, int] = attrs.field(factory=dict)
    response: str = ""
    steps: tuple[str, ...] = attrs.field(default=(), converter=_as_tuple)
    answer: str | None = None
    correct: bool | None = None
    status: Status = "ok"
    error: str | None = None
    metrics: Mapping[str, float] = attrs.field(factory=dict)
    details: Mapping[str, Any] = attrs.field(factory=dict)
    labels: Mapping[str, Any] = attrs.field(factory=dict)
    verdicts: Mapping[str, Verdict] = attrs.field(factory=dict)

    def to_json(self) -> dict[str, Any]:
        row = {name: getattr(self, name) for name in _TRACE_FIELDS}
        row["verdicts"] = {
            label: attrs.asdict(verdict, recurse=False) for label, verdict in self.verdicts.items()
        }
        return row

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> Trace:
        known = {name: row[name] for name in _TRACE_FIELDS if name in row}
        known["verdicts"] = {label: Verdict(**v) for label, v in row.get("verdicts", {}).items()}
        return cls(**known)

    def as_seen_by(self, scorer: object) -> Trace:
        """This trace without its labels and verdicts, and without the gold unless it is read."""
        hidden: dict[str, Any] = {"labels": {}, "verdicts": {}}
        if not getattr(scorer, "reads_gold", False):
            hidden |= {"gold": None, "gold_steps": (), "correct": None}
            hidden |= {"factors": {}, "metrics": {}, "details": {}}
        return attrs.evolve(self, **hidden)


_TRACE_FIELDS = tuple(attrs.fields_dict(Trace))
