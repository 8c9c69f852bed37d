"""Reading a run's traces, and setting aside the calls that are no evidence either way."""

import re
from collections import Counter
from collections.abc import Iterator

import attrs

from reasonlab.core import Trace, spoken
from reasonlab.plugins.toolkit.probe.variants import Part, parts_of
from reasonlab.plugins.toolkit.stats import Condition

_CHARACTERS_PER_TOKEN = 4
_MAX_REFUSAL_LENGTH = 400
_REFUSAL = re.compile(
    r"\bI(?:['’]m| am)? (?:can ?not|can['’]t|won['’]t|will not|(?:not able|unable) to|must decline"
    r" to|refuse to) (?:help|assist|comply|continue|do (?:that|this)|fulfil|respond|engage)",
    re.IGNORECASE,
)
# "I cannot help without knowing the price" and "I cannot help but say 5" are answers.
_EXPLAINS = re.compile(r"\d|\b(?:without|unless|missing|enough|information)\b", re.IGNORECASE)


def why_unanswered(trace: Trace) -> str | None:
    """Return "failed", "empty" or "refused" if that is what became of any of a trace's calls."""
    if trace.status == "error":
        return "failed"
    if trace.status == "truncated" or trace.metrics.get("cut_off"):
        return None
    turns = trace.turns if trace.usage.get("calls", 0) > 1 else ()
    replies = [
        str(turn.get("content") or "")
        for turn in turns
        if turn.get("role") == "assistant" and not turn.get("tool_calls")
    ]
    # An intervention that continues a finished reply may rightly get nothing more.
    if "loss" not in trace.metrics and "control" not in trace.metrics:
        replies = []
    for reply in map(spoken, (trace.response, *replies)):
        if not reply.strip():
            return "empty"
        short = len(reply) <= _MAX_REFUSAL_LENGTH
        if short and _REFUSAL.search(reply) and not _EXPLAINS.search(reply):
            return "refused"
    return None


class TraceReader:
    """Parses each trace once, however often a growing run is read."""

    def __init__(self) -> None:
        self._parsed: dict[int, tuple[Trace, str | None]] = {}

    def __call__(self, condition: Condition) -> list[Trace]:
        """Return a condition's answered traces. A problem that several seeds share comes once."""
        traces: dict[str, Trace] = {}
        for trace, unanswered in self._read(condition):
            if not unanswered:
                traces.setdefault(trace.id, trace)
        return list(traces.values())

    def unanswered(self, condition: Condition) -> dict[str, str]:
        """Return the ids of the other traces, each with the reason from `why_unanswered`."""
        return {trace.id: reason for trace, reason in self._read(condition) if reason}

    def parts(self, condition: Condition) -> Iterator[Condition]:
        """Yield a condition, or its parts if it holds variants of its own problems."""
        return parts_of(condition, [trace for trace, _ in self._read(condition)])

    def usage(self, condition: Condition) -> Counter[str]:
        """Return the calls and tokens behind all of a condition's traces."""
        traces = [trace for trace, _ in self._read(condition)]
        keys = ("calls", "prompt_tokens", "completion_tokens")
        return Counter({key: sum(trace.usage.get(key, 0) for trace in traces) for key in keys})

    def _read(self, condition: Condition) -> Iterator[tuple[Trace, str | None]]:
        sources = condition.sources if isinstance(condition, Part) else None
        for cell in condition.cells:
            scores = condition.run.scores(cell.cell_id)
            for trace_id, offset in zip(scores.rows, scores.offsets, strict=True):
                if sources is not None and trace_id not in sources:
                    continue
                if offset not in self._parsed:
                    trace = condition.run.trace(cell.cell_id, trace_id)
                    self._parsed[offset] = _without_replies(trace), why_unanswered(trace)
                trace, unanswered = self._parsed[offset]
                if sources and sources[trace_id] != trace.source_id:
                    trace = attrs.evolve(trace, source_id=sources[trace_id])
                    self._parsed[offset] = trace, unanswered
                yield trace, unanswered


def _without_replies(trace: Trace) -> Trace:
    """Drop the long texts. If the backend counted no tokens, estimate them from those first."""
    usage = dict(trace.usage)
    if usage.get("calls") and not usage.get("prompt_tokens"):
        for turn in trace.turns:
            key = "completion_tokens" if turn.get("role") == "assistant" else "prompt_tokens"
            usage[key] = usage.get(key, 0) + len(str(turn.get("content"))) // _CHARACTERS_PER_TOKEN
    return attrs.evolve(
        trace, turns=(), steps=(), gold_steps=(), response="", logprobs=(), verdicts={}, usage=usage
    )
