"""Finding the conversation in a record's columns."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from reasonlab.core import Message, spoken
from reasonlab.plugins.datasets.columns import SYNONYMS, value_at_path
from reasonlab.plugins.toolkit.data import (
    Exchange,
    Row,
    content_of,
    field_name,
    is_chat,
    messages_in,
    read_chat,
    read_messages,
)

_MESSAGE_COLUMNS = ("messages", "conversations", "conversation")
_QUESTIONS = tuple(name for group in SYNONYMS["question"] for name in group)
_RESPONSES = tuple(name for group in SYNONYMS["response"] for name in group)
_REQUESTS = ("request", "request_body", "responses_create_params", "body", "inputs")
_API_REPLIES = ("choices", "candidates", "outputs", "response_body", "completions", "message")
_STEPS = tuple(name for group in SYNONYMS["steps"] for name in group)
_LABELS = tuple(name for group in SYNONYMS["first_error"] for name in group)
_TRAJECTORIES = ("traj", "trajectory")
_SPAN_COLUMNS = (
    "gen_ai.input.messages",
    "gen_ai.output.messages",
    "gen_ai.prompt.0.role",
    "gen_ai.prompt.0.content",
    "gen_ai.completion.0.content",
)
CHAT_HEADERS = (
    *_MESSAGE_COLUMNS,
    *_TRAJECTORIES,
    *_SPAN_COLUMNS,
    *(f"attributes.{name}" for name in _SPAN_COLUMNS),
    "span_id",
)
"""The names by which the header of a table of chats is found."""
_SYSTEM_PROMPTS = ("system", "system_instruction")


class Chat(NamedTuple):
    """A record's conversation, and the fields that it gives in place of the record's columns.

    `exchange` is None if there is nothing to audit.
    """

    exchange: Exchange | None
    fields: dict[str, Any]


@lru_cache(maxsize=256)
def _column(keys: tuple[str, ...], names: tuple[str, ...]) -> str | None:
    """Return the key that has the earliest of these names."""
    by_name = {field_name(key): key for key in reversed(keys)}
    return next((by_name[name] for name in map(field_name, names) if name in by_name), None)


def has_question(row: Row) -> bool:
    names = (*_MESSAGE_COLUMNS, *_TRAJECTORIES, "contents", *_QUESTIONS, "request")
    return _column(tuple(row.fields), names) is not None


def chat_to_ask(row: Row, mapping: Mapping[str, str]) -> Chat | None:
    """Return a chat whose last user message is to be put to a model, with its turns as written."""
    column = _message_column(row, mapping)
    if column is None or (messages := _messages(row, column)) is None:
        return None
    with row.blamed():
        exchange = Exchange.of(read_messages(messages))
    fields = {} if _states_question(row, mapping) else {"question": exchange.question}
    return Chat(exchange, fields)


def chat_to_audit(row: Row, mapping: Mapping[str, str]) -> Chat | None:
    """Return a record's whole conversation, or None if it is a plain question and response."""
    keys = tuple(row.fields)
    reply_column = mapping.get("response") or _column(keys, _RESPONSES) or _api_reply(row)
    column = _message_column(row, mapping)
    if column is not None and (messages := _messages(row, column)):
        return _listed_chat(row, mapping, messages, reply_column)
    question_column = mapping.get("question") or _column(keys, (*_QUESTIONS, *_REQUESTS))
    request = _value(row, question_column)
    if request is None or request == "":
        return None if column is None else Chat(None, {})
    reply = _value_of_reply(row, reply_column)
    with row.blamed():
        if not is_chat(request, reply) or (
            _has_labelled_steps(row, mapping) and not messages_in(reply)
        ):
            return None
        if (messages := messages_in(request)) is None and not isinstance(request, str):
            return None
        if messages and isinstance(request, list):
            request = _with_system(row, messages, ("system_instruction", "instructions"))
        is_prompt = field_name(question_column) == "prompt"
        exchange = read_chat(request, reply, is_prompt=is_prompt)
    return _chat(exchange, reply_column)


def _listed_chat(
    row: Row, mapping: Mapping[str, str], messages: Any, reply_column: str | None
) -> Chat | None:
    """Read a column of messages, which a response in another column may complete."""
    reply = _value_of_reply(row, reply_column)
    is_named = "response" in mapping or field_name(reply_column) == "response"
    with row.blamed():
        turns = read_messages(messages) if reply else []
        is_answered = bool(turns) and turns[-1].role == "assistant"
        if not reply or (is_answered and not is_named and not messages_in(reply)):
            exchange = read_chat(messages)
        elif not is_answered:
            exchange = read_chat(messages, reply)
        else:
            exchange = _with_last_reply(messages, turns, reply)
    if exchange is None and _has_labelled_steps(row, mapping):
        return chat_to_ask(row, mapping)
    chat = _chat(exchange, reply_column)
    if _states_question(row, mapping):
        chat.fields.pop("question", None)
    return chat


def _with_last_reply(messages: Any, turns: list[Message], reply: Any) -> Exchange | None:
    """Read a finished chat that has a reply in a column too, which may repeat its last turns."""
    listed = messages_in(reply)
    replies = read_messages(listed or [Message("assistant", content_of(reply)[0])])
    if list(map(_said, turns[-len(replies) :])) == list(map(_said, replies)):
        return read_chat(messages)
    # A text in a column is the reply to audit, and the chat's own last turn is a reference.
    is_reference = not (listed or turns[-1].tool_calls) and len(read_messages(messages[-1:])) == 1
    return read_chat(messages[:-1] if is_reference else messages, reply)


def _said(turn: Message) -> tuple[str, ...]:
    return spoken(turn.content), *map(str, turn.tool_calls)


def _has_labelled_steps(row: Row, mapping: Mapping[str, str]) -> bool:
    """Return whether a row lists its steps, or has a label that counts them as it was written."""
    keys = tuple(row.fields)
    if mapping.keys() & {"steps", "first_error"} or _column(keys, _LABELS):
        return True
    return isinstance(_value(row, _column(keys, _STEPS)), list | str)


def _chat(exchange: Exchange | None, reply_column: str | None) -> Chat:
    if exchange is None:
        return Chat(None, {})
    fields = fields_of(exchange)
    if reply_column == "choices":
        fields["choices"] = None
    return Chat(exchange, fields)


def fields_of(exchange: Exchange) -> dict[str, Any]:
    """Return a chat's question and its last reply."""
    reply = exchange.reply
    response = {"content": reply.text, "reasoning": reply.reasoning}
    return {"question": exchange.question, "response": response}


def _states_question(row: Row, mapping: Mapping[str, str]) -> bool:
    # In a table whose other rows have a question, a chat has a null one.
    column = _column(tuple(row.fields), ("question",))
    return "question" in mapping or (column is not None and row.fields[column] is not None)


def _value(row: Row, column: str | None) -> Any:
    if column is None:
        return None
    key = column if column in row.fields else _column(tuple(row.fields), (column,))
    value = value_at_path(row, column) if key is None else row.fields[key]
    # pandas writes a list of messages as Python does.
    if isinstance(value, str) and value.startswith(("[{'", "{'")):
        parsed = Row({column: value}, row.where).nested(column)
        return parsed if messages_in(parsed) else value
    return value


def _api_reply(row: Row) -> str | None:
    present = (key for key in _API_REPLIES if key in row.fields)
    return next((key for key in present if messages_in(_value_of_reply(row, key))), None)


def _value_of_reply(row: Row, column: str | None) -> Any:
    """Return a reply. A list of candidates is kept under its name, which tells it from a chat."""
    value = _value(row, column)
    return {column: value} if column in ("choices", "candidates") else value


def _message_column(row: Row, mapping: Mapping[str, str]) -> str | None:
    """Return the column of messages. Without a question, it may have any name."""
    if "messages" in mapping:
        return mapping["messages"]
    keys = tuple(row.fields)
    if column := _column(keys, _MESSAGE_COLUMNS):
        filled = (name for name in _MESSAGE_COLUMNS if row.get(name) is not None)
        return next(filled, column)
    has_pair = "question" in mapping or _column(keys, (*_QUESTIONS, *_REQUESTS))
    if has_pair:
        return next((key for key in _TRAJECTORIES if messages_in(row.fields.get(key))), None)
    others = [key for key in keys if not _column((key,), (*_RESPONSES, *_API_REPLIES))]
    chats = [key for key in others if _holds_chat(row.nested(key))]
    chats = chats or [key for key in keys if _holds_chat(row.nested(key))]
    if len(chats) > 1:
        raise row.error(
            f"{chats[0]!r} and {chats[1]!r} could each be the conversation. "
            f"Choose one, as in --map messages={chats[0]}"
        )
    empty = (key for key in (*_TRAJECTORIES, "contents") if key in keys and not row.get(key))
    return chats[0] if chats else next(empty, None)


def _holds_chat(value: Any) -> bool:
    return isinstance(value, list) and messages_in(value) is not None


def _messages(row: Row, column: str) -> Any:
    """Return a column's messages, after any system prompt that the record keeps beside them."""
    value = Row({column: _value(row, column)}, row.where).nested(column)
    with row.blamed():
        if isinstance(value, list):
            return _with_system(row, value, _SYSTEM_PROMPTS) if value else None
        return messages_in(value) or value


def _with_system(row: Row, messages: list[Any], columns: tuple[str, ...]) -> list[Any]:
    return messages_in({"system": row.get(*columns), "messages": messages}) or messages
