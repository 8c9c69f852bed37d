"""LangChain's messages, as `dumpd`, `messages_to_dict` and `model_dump` write them."""

from reasonlab.plugins.toolkit.data.chats.parts import ROLES, Fields, objects


def plain_message(entry: Fields) -> Fields:
    """Return a LangChain message in OpenAI's layout, and any other entry unchanged."""
    match entry:
        case {"lc": _, "id": [*_, str(kind)], "kwargs": dict(fields)}:
            pass
        case {"type": str(kind), "data": dict(fields)} if "content" in fields:
            pass
        case {"type": str(kind), "content": _} if _role(kind):
            fields = dict(entry)
        case {"role": str(kind), "additional_kwargs": dict()}:
            fields = dict(entry)
        case _:
            return entry
    extra = fields.get("additional_kwargs")
    extra = extra if isinstance(extra, dict) else {}
    # `additional_kwargs` repeats the calls as the provider sent them.
    calls = [*objects(fields.get("tool_calls")), *objects(fields.get("invalid_tool_calls"))]
    return fields | {
        "role": fields.get("role") or _role(kind) or kind,
        "tool_calls": calls or extra.get("tool_calls") or extra.get("function_call"),
        "invalid_tool_calls": None,
        "reasoning_content": fields.get("reasoning_content") or extra.get("reasoning_content"),
    }


def _role(kind: str) -> str | None:
    return ROLES.get(kind.removesuffix("Chunk").removesuffix("Message").lower())
