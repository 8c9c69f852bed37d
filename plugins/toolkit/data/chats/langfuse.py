"""Langfuse's exports: a trace with its observations, or one observation to a record."""

from reasonlab.plugins.toolkit.data.chats.otel import Span, attributes_of
from reasonlab.plugins.toolkit.data.chats.parts import (
    Fields,
    Result,
    first,
    objects,
    tool_call,
    unpacked,
)

_TRACE_IDS = ("traceId", "trace_id")
_TYPES = "GENERATION SPAN EVENT AGENT TOOL CHAIN RETRIEVER EVALUATOR EMBEDDING GUARDRAIL".split()


def spans_in(record: Fields) -> list[Span] | None:
    """Return the spans of a Langfuse record, and None for any other."""
    if _is_observation(record):
        return [_span(record, first(record, *_TRACE_IDS))]
    if "observations" not in record:
        return None
    wrapped = record.get("trace")
    trace = wrapped if isinstance(wrapped, dict) else record
    observations = objects(unpacked(record["observations"] or trace.get("observations")))
    if not any(map(_is_observation, observations)) and "projectId" not in trace:
        return None
    spans = [_span(observation, trace.get("id")) for observation in observations]
    return [
        *spans,
        Span(trace.get("id"), None, None, None, trace.get("input"), trace.get("output")),
    ]


def _is_observation(record: Fields) -> bool:
    return record.get("type") in _TYPES and not record.keys().isdisjoint((*_TRACE_IDS, "startTime"))


def _span(observation: Fields, trace_id: object) -> Span:
    metadata = unpacked(observation.get("metadata"))
    attributes = attributes_of(metadata) if isinstance(metadata, dict) else {}
    span = Span(
        trace_id,
        observation.get("id"),
        first(observation, "parentObservationId", "parent_observation_id"),
        first(observation, "endTime", "end_time", "startTime", "start_time"),
    )
    input, output = observation.get("input"), observation.get("output")
    if observation.get("type") == "EMBEDDING":
        return span
    if observation.get("type") != "TOOL":
        return span._replace(
            input=input,
            output=output,
            system=attributes.get("gen_ai.system_instructions"),
            calls_model=observation.get("type") == "GENERATION",
        )
    name = attributes.get("gen_ai.tool.name") or observation.get("name")
    id, failed = attributes.get("gen_ai.tool.call.id"), observation.get("level") == "ERROR"
    match unpacked(output):
        # LangChain logs the whole message that holds the result.
        case {"tool_call_id": id, "content": output} as message:
            failed = failed or message.get("status") == "error"
        case None if failed:
            output = observation.get("statusMessage") or ""
    return span._replace(tool=(tool_call(name, input, id), Result(output, id, name, failed)))
