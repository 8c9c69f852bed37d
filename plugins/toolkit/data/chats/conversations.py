"""Finding the messages in a request, a response or a rollout, and reading them as one chat."""

from collections.abc import Mapping, Sequence
from typing import Any

from reasonlab.core import InputError, Message
from reasonlab.plugins.toolkit.data.chats import text
from reasonlab.plugins.toolkit.data.chats.exchange import Exchange
from reasonlab.plugins.toolkit.data.chats.messages import MessageReader, is_message
from reasonlab.plugins.toolkit.data.chats.parts import Fields, Turn, content_of, first, unpacked
from reasonlab.plugins.toolkit.data.timelines import with_call_ids

# The fields under which requests and responses hold their messages. Of several candidate replies,
# the first is read.
_WRAPPERS = (
    *("messages", "contents", "choices", "candidates", "message", "content"),
    *("output", "input", "body", "request", "response"),
)
_SYSTEM_FIELDS = ("system", "systemInstruction", "system_instruction", "instructions")
_MAX_WRAPPERS = 5


def messages_in(value: Any, depth: int = 0) -> list[Any] | None:
    """Return the messages in a list, a request or a response, or None if it holds none.

    The value may be JSON text. A system prompt that is kept beside the messages is put first.
    """
    value = unpacked(value)
    if isinstance(value, list | tuple):
        return list(value) if any(is_message(unpacked(entry)) for entry in value) else None
    if is_message(value):
        return [value]
    if not isinstance(value, Mapping) or depth == _MAX_WRAPPERS:
        return None
    for key in _WRAPPERS:
        inner = value.get(key)
        if key in ("choices", "candidates") and isinstance(inner, list):
            inner = inner[0] if inner else None
        if inner and (messages := messages_in(inner, depth + 1)):
            is_request = key in ("messages", "contents", "input")
            return [*_system_messages(value), *messages] if is_request else messages
    if isinstance(question := value.get("input"), str) and value.keys() & {"model", "tools"}:
        return [*_system_messages(value), Message("user", question)]
    return None


def _system_messages(request: Fields) -> list[Message]:
    prompt = first(request, *_SYSTEM_FIELDS)
    if isinstance(prompt, list):
        prompt = [{"text": part} if isinstance(part, str) else part for part in prompt]
    return [Message("system", content_of(prompt)[0])] if prompt else []


def read_turns(messages: Any, attachments: Fields | None = None) -> list[Turn]:
    """Read messages for an audit, in which no call or result may be left out."""
    reader = MessageReader(attachments)
    turns = reader.read(messages)
    if reader.unread:
        raise InputError(
            f"a message has a {reader.unread[0]!r:.40}, which looks like a tool call or a result "
            "but is in no layout that can be read. Convert it to OpenAI's `tool_calls`"
        )
    return text.with_written_calls(turns)


def linked(turns: Sequence[Turn]) -> list[Message]:
    """Return the messages, with an id for every call and for the result that answers it."""
    tools = {index: turn.tool for index, turn in enumerate(turns) if turn.tool}
    return with_call_ids((turn.message for turn in turns), tools)


def whole_chat(turns: Sequence[Turn], given: int = 0) -> Exchange | None:
    """Return the chat, or None if the model did nothing in it."""
    examples = [index + 1 for index, turn in enumerate(turns) if turn.example]
    if examples:
        # An example's calls are followed by their results, which carry no mark.
        end = examples[-1]
        while end < len(turns) and turns[end].message.role == "tool":
            end += 1
        unmarked = (turn for turn in turns[given:end] if not turn.example)
        if all(turn.message.role != "assistant" for turn in unmarked):
            given = max(given, end)
    if not any(turn.message.role == "assistant" for turn in turns[given:]):
        return None
    return Exchange.whole(linked(turns), given)


def is_chat(request: Any, reply: Any) -> bool:
    """Return whether a question and a response hold more than one plain message each."""
    if isinstance(request, str) and text.template_messages(request):
        return True
    if isinstance(reply, str) and text.has_written_calls(reply):
        return True
    return bool(messages_in(request) or messages_in(reply))


def read_chat(
    request: Any, reply: Any = None, *, is_prompt: bool = False, attachments: Fields | None = None
) -> Exchange | None:
    """Read a whole conversation, or return None if the model did nothing in it.

    `request` and `reply` may each be messages or text. If `request` `is_prompt`, or a chat template
    wrote it, then its turns before the user's last message are examples and not the model's work.
    """
    messages = messages_in(request)
    template = text.template_messages(request) if isinstance(request, str) else None
    if messages is None and isinstance(request, str):
        messages = template or [Message("user", request)]
    before = read_turns(request if messages is None else messages, attachments)
    after = read_turns(_reply_messages(reply, bool(template)), attachments)
    given = 0
    if is_prompt or template:
        users = (index for index, turn in enumerate(before) if turn.message.role == "user")
        given = max(users, default=0)
    return whole_chat([*before, *without_repeat(before, after)], given)


def _reply_messages(reply: Any, follows_template: bool) -> list[Any]:
    if reply is None:
        return []
    if messages := messages_in(reply):
        return messages
    if isinstance(reply, str) and (follows_template or "<tool_call>" in reply):
        return text.completion_messages(reply)
    return [{"role": "assistant", "content": reply}]


def without_repeat(request: Sequence[Turn], reply: Sequence[Turn]) -> Sequence[Turn]:
    """Return a reply's new turns. An agent's final state starts with the request again."""
    asked = [turn.message for turn in request if turn.message.role != "system"]
    spoken = [index for index, turn in enumerate(reply) if turn.message.role != "system"]
    if asked and [reply[index].message for index in spoken[: len(asked)]] == asked:
        return reply[spoken[len(asked) - 1] + 1 :]
    return reply
