"""The stored record of each problem: its trace, with every scorer's verdict."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import attrs

from reasonlab.core.api.bases import BaseScorer, adapt
from reasonlab.core.api.messages import Channel, Logprob, as_tuple
from reasonlab.core.api.serialization import structure

Status = Literal["ok", "truncated", "no_answer", "error"]
LOGGED_SCORE = "logged_score"
"""The name of the metric that holds the grade from another tool's log."""


@attrs.frozen
class GraphNode:
    """A value or claim that a verifier found in a trace. `uses` lists the nodes it depends on.

    `step` is -1 for the question. `state` is "faulty", "idle" (never used) or "".
    """

    id: int
    step: int
    text: str
    state: str
    uses: tuple[int, ...]


@attrs.frozen(kw_only=True)
class Verdict:
    """A scorer's result for a trace. `first_error=None` means clean only if the status is "ok".

    `scores` has an entry for each step, from 0 (wrong) to 1, or None where it was not checked.
    `chances` gives each step's probability of being the first error, and `votes` the `scores` of
    each member of a panel. Both are stored in `details`. The report draws the `graph`.
    """

    status: Literal["ok", "unchecked", "error"] = "ok"
    scores: tuple[float | None, ...] = attrs.field(default=(), converter=as_tuple)
    score: float | None = None
    first_error: int | None = None
    metrics: Mapping[str, float] = attrs.field(factory=dict)
    details: Mapping[str, Any] = attrs.field(factory=dict)
    graph: tuple[GraphNode, ...] = attrs.field(default=(), converter=as_tuple, repr=False)
    chances: Sequence[float] = attrs.field(default=(), repr=False)
    votes: Sequence[Sequence[float | None]] = attrs.field(default=(), repr=False)

    def __attrs_post_init__(self) -> None:
        for name, values in (("chances", self.chances), ("votes", self.votes)):
            if values:
                object.__setattr__(self, "details", {**self.details, name: values})
            elif name in self.details:
                object.__setattr__(self, name, self.details[name])

    @property
    def reason(self) -> str:
        """The explanation of the first error, from `details["reason"]`."""
        return str(self.details.get("reason", ""))

    @property
    def corrected(self) -> Sequence[int]:
        """The steps with an error that the trace later corrects, from `details["corrected"]`."""
        steps = self.details.get("corrected")
        return steps if isinstance(steps, list | tuple) else ()

    def to_json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "scores": self.scores,
            "score": self.score,
            "first_error": self.first_error,
            "metrics": self.metrics,
            "details": self.details,
            "graph": [
                {
                    "id": node.id,
                    "step": node.step,
                    "text": node.text,
                    "state": node.state,
                    "uses": node.uses,
                }
                for node in self.graph
            ],
        }


@attrs.frozen(kw_only=True)
class Trace:
    """A problem, the conversation about it, its grade and its verdicts: a line of traces.jsonl.

    `channels` has an entry for each step. `prose` is copied from its answer format.
    """

    cell_id: str
    id: str
    source_id: str | None = None
    question: str
    gold: str | None = None
    other_golds: tuple[str, ...] = attrs.field(default=(), converter=as_tuple)
    gold_steps: tuple[str, ...] = attrs.field(default=(), converter=as_tuple)
    gold_follows: bool = True
    factors: Mapping[str, Any] = attrs.field(factory=dict)
    format: str = ""
    prose: bool | None = None
    choices: Mapping[str, str] = attrs.field(factory=dict)
    context: tuple[str, ...] = attrs.field(default=(), converter=as_tuple)
    turns: tuple[Mapping[str, Any], ...] = attrs.field(default=(), converter=as_tuple)
    usage: Mapping[str, int] = attrs.field(factory=dict)
    response: str = ""
    steps: tuple[str, ...] = attrs.field(default=(), converter=as_tuple)
    channels: tuple[Channel, ...] = attrs.field(default=(), converter=as_tuple)
    logprobs: tuple[Logprob, ...] = attrs.field(default=(), converter=as_tuple)
    samples: tuple[str, ...] = attrs.field(default=(), converter=as_tuple)
    answer: str | None = None
    correct: bool | None = None
    graded_by: str = ""
    guessed: bool = False
    status: Status = "ok"
    error: str | None = None
    metrics: Mapping[str, float] = attrs.field(factory=dict)
    details: Mapping[str, Any] = attrs.field(factory=dict)
    labels: Mapping[str, Any] = attrs.field(factory=dict)
    verdicts: Mapping[str, Verdict] = attrs.field(factory=dict)

    def __attrs_post_init__(self) -> None:
        if len(self.channels) != len(self.steps):
            object.__setattr__(self, "channels", ("reply",) * len(self.steps))

    def to_json(self) -> dict[str, Any]:
        row = {name: getattr(self, name) for name in _TRACE_FIELDS}
        row["logprobs"] = [
            {"token": entry.token, "logprob": entry.logprob} for entry in self.logprobs
        ]
        row["verdicts"] = {label: verdict.to_json() for label, verdict in self.verdicts.items()}
        return row

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> "Trace":
        return structure(row, cls)

    def as_seen_by(self, scorer: object) -> "Trace":
        """Return a copy without labels and verdicts, and without the gold unless `reads_gold`."""
        hidden: dict[str, Any] = {"labels": {}, "verdicts": {}}
        if not adapt(scorer, BaseScorer).reads_gold:
            hidden |= {"gold": None, "other_golds": (), "gold_steps": ()}
            hidden |= {"correct": None, "graded_by": "", "guessed": False}
            hidden |= {"factors": {}, "metrics": {}, "details": {}}
        return attrs.evolve(self, **hidden)


_TRACE_FIELDS = tuple(attrs.fields_dict(Trace))
