"""OpenTelemetry's spans and message parts, under its conventions for generative AI."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from reasonlab.core import ToolCall
from reasonlab.plugins.toolkit.data.chats.parts import (
    Fields,
    Result,
    ToolUse,
    first,
    objects,
    tool_call,
    unpacked,
)

_INPUTS = ("gen_ai.input.messages", "gen_ai.prompt", "llm.input_messages")
_OUTPUTS = ("gen_ai.output.messages", "gen_ai.completion", "llm.output_messages")
_CONTENT_KEYS = (*_INPUTS, *_OUTPUTS, "gen_ai.tool.name")
_SPAN_IDS = ("span_id", "spanId")
_MAX_KEY_DEPTH = 12


class Span(NamedTuple):
    """One operation of a trace, with its input and output as they were logged."""

    trace_id: Any
    id: Any
    parent_id: Any
    ended: Any
    input: Any = None
    output: Any = None
    system: Any = None
    calls_model: bool = False
    tool: tuple[ToolCall, Result] | None = None
    """The call and its result, if the span is a tool's run."""


def read_part(part: Fields) -> ToolUse | None:
    if not str(part.get("type")).endswith("tool_call_response"):
        return None
    response = first(part, "response", "result", "server_tool_call_response")
    return [Result(response, part.get("id"), part.get("name"))]


def spans_in(record: Fields, has_question: bool) -> list[Span] | None:
    """Return the spans of a record that is a span or an OTLP export, and None for any other."""
    if "resourceSpans" in record or "resource_spans" in record or objects(record.get("spans")):
        spans = list(_exported(record))
        if not has_question or any(map(_has_content, spans)):
            return list(map(_span, spans))
    context = record.get("context")
    has_id = first(record, *_SPAN_IDS) or (isinstance(context, dict) and "span_id" in context)
    if _has_content(record) or (not has_question and (has_id or "attributes" in record)):
        return [_span(record)]
    return None


def _exported(group: Fields) -> Iterator[Fields]:
    yield from objects(group.get("spans"))
    for key in ("resourceSpans", "resource_spans", "scopeSpans", "scope_spans"):
        for inner in objects(group.get(key)):
            yield from _exported(inner)


def _has_content(record: Fields) -> bool:
    return any(key.startswith(_CONTENT_KEYS) for key in attributes_of(record))


def attributes_of(record: Fields) -> dict[str, Any]:
    """Return the attributes of a span and its events. A table has them as dotted columns."""
    found = {str(key).removeprefix("attributes."): record[key] for key in record if "." in str(key)}
    for holder in (*objects(unpacked(record.get("events"))), record):
        listed = unpacked(holder.get("attributes"))
        found |= _flattened(listed if isinstance(listed, dict) else _key_values(listed))
    return {key: value for key, value in found.items() if value not in (None, "")}


def _flattened(attributes: Fields, prefix: str = "") -> dict[str, Any]:
    """Return attributes under dotted keys, which some back ends store as nested objects."""
    flat: dict[str, Any] = {}
    for name, value in attributes.items():
        key = f"{prefix}{name}"
        is_group = any(known.startswith(f"{key}.") for known in _CONTENT_KEYS)
        flat |= (
            _flattened(value, f"{key}.") if is_group and isinstance(value, dict) else {key: value}
        )
    return flat


def _key_values(pairs: Any) -> dict[str, Any]:
    return {str(pair.get("key")): _otlp_value(pair.get("value")) for pair in objects(pairs)}


def _otlp_value(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    kind, inner = next(iter(value.items()), ("", None))
    if kind.startswith("kvlist") and isinstance(inner, dict):
        return _key_values(inner.get("values"))
    if kind.startswith("array") and isinstance(inner, dict):
        return list(map(_otlp_value, objects(inner.get("values"))))
    # OTLP writes a 64-bit integer as text.
    return unpacked(f"[{inner}]")[0] if kind.startswith("int") else inner


def _span(record: Fields) -> Span:
    attributes = attributes_of(record)
    context = record.get("context")
    ids = {**context, **record} if isinstance(context, dict) else record
    operation = attributes.get("gen_ai.operation.name")
    span = Span(
        first(ids, "trace_id", "traceId", "context.trace_id"),
        first(ids, *_SPAN_IDS, "context.span_id"),
        first(ids, "parent_id", "parent_span_id", "parentSpanId"),
        first(ids, "end_time", "endTime", "endTimeUnixNano", "end_time_unix_nano"),
        _messages(attributes, _INPUTS),
        _messages(attributes, _OUTPUTS),
        attributes.get("gen_ai.system_instructions"),
        calls_model=operation not in ("invoke_agent", "invoke_workflow"),
    )
    if (name := attributes.get("gen_ai.tool.name")) is None or span.output:
        return span
    status = record.get("status")
    status = status if isinstance(status, dict) else {"code": status}
    code = str(first(status, "code", "status_code")).upper()
    failed = "error.type" in attributes or code == "2" or code.endswith("ERROR")
    output = attributes.get("gen_ai.tool.call.result")
    if failed and output is None:
        output = first(status, "message", "description") or attributes.get("error.type", "")
    id = attributes.get("gen_ai.tool.call.id")
    call = tool_call(name, attributes.get("gen_ai.tool.call.arguments"), id)
    return span._replace(tool=(call, Result(output, id, name, failed)))


def _messages(attributes: Fields, names: tuple[str, ...]) -> Any:
    """Return the messages under one of these names, or under keys like gen_ai.prompt.0.role."""
    if (whole := first(attributes, *names)) is not None:
        return whole
    for name in names:
        numbered = {
            key.removeprefix(f"{name}."): value
            for key, value in attributes.items()
            if key.startswith(f"{name}.")
        }
        if messages := objects(_nested(numbered)):
            role = "user" if name in _INPUTS else "assistant"
            return [{"role": role, **message, "content": _content(message)} for message in messages]
    return None


def _content(message: Fields) -> Any:
    """Return a numbered message's content, which holds any parts as JSON text."""
    content = first(message, "content", "contents")
    parts = unpacked(content)
    has_parts = objects(parts) and all("type" in part for part in objects(parts))
    return parts if has_parts and message.get("role") != "tool" else content


def _nested(flat: Fields, depth: int = 0) -> Any:
    """Turn dotted keys into objects, and numbered keys into lists."""
    if "" in flat or depth == _MAX_KEY_DEPTH:
        return flat.get("", flat)
    groups: dict[str, dict[str, Any]] = {}
    for key, value in flat.items():
        head, _, rest = key.partition(".")
        groups.setdefault(head, {})[rest] = value
    nested = {head: _nested(group, depth + 1) for head, group in groups.items()}
    if numbers := sorted(filter(str.isdecimal, nested), key=lambda number: number.zfill(12)):
        return [nested[number] for number in numbers]
    # OpenInference wraps each element of a list in an object that names its type.
    wrapped = first(nested, "message", "tool_call", "message_content") if len(nested) == 1 else None
    return wrapped if isinstance(wrapped, dict) else nested
