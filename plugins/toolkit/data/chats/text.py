"""Turns, calls and results that are written as text: chat templates, tool tags and ReAct."""

import re
from collections.abc import Iterable
from typing import Any

import attrs

from reasonlab.core import Message, ToolCall
from reasonlab.plugins.toolkit.data.chats.openai import read_call
from reasonlab.plugins.toolkit.data.chats.parts import ROLES, Result, Turn, tool_call, unpacked

_ROLE = "(system|user|assistant|model|tool|ipython)"
_HEADER = re.compile(
    rf"(?:<\|im_start\|>|<\|start_header_id\|>|<start_of_turn>){_ROLE}(?:<\|end_header_id\|>)?"
)
# Decoding without special tokens, as verl does, leaves each role alone on a line.
_BARE_HEADER = re.compile(rf"(?:^|(?<=</tool_call>)|(?<=</tool_response>)){_ROLE}$", re.MULTILINE)
_SPECIAL_TOKEN = re.compile(
    r"<\|(?:im_end|eot_id|eom_id|begin_of_text|endoftext)\|>|<end_of_turn>|<bos>"
)
_TAG = re.compile(
    r"""
      <think> .*? (?:</think>|\Z)
    | <tool_call> (?=\s*(?:[{\[]|<function=|[\w.-]+\s*[(<])) (?P<call>.*?) (?:</tool_call>|\Z)
    | <tool_(?:response|result)> (?P<result>.*?) (?:</tool_(?:response|result)>|\Z)
    """,
    re.DOTALL | re.VERBOSE,
)
_RESULT_TAGS = ("<tool_response>", "<tool_result>")
_NAME_IN_CALL = re.compile(r'(?:"name"\s*:\s*"|<function=|\A)([\w.-]+)')
_REACT_LABEL = re.compile(
    r"^(Thought|Action Input|Action|Observation|Final Answer)(?: \d+)?:", re.MULTILINE
)
_INLINE_ACTION = re.compile(r"([\w.-]+)(?:\[(.*)\]|\((.*)\))", re.DOTALL)


def template_messages(prompt: str) -> list[Message] | None:
    """Return the turns of a prompt that a chat template wrote, or None for any other text."""
    if not prompt.startswith(("<", "system\n", "user\n")):
        return None
    before, *pieces = _split_at_headers(prompt)
    if before or not {"assistant", "model"} & set(pieces[::2]):
        return None
    return _messages(pieces)


def completion_messages(completion: str) -> list[Message]:
    """Return the turns of a rollout, which starts inside the assistant's first turn."""
    pieces = ["assistant", *_split_at_headers(completion)]
    # A line that only says "user" is the model's own text, unless a result or a reply follows.
    if ROLES[pieces[-2]] != "assistant" and not pieces[-1].startswith(_RESULT_TAGS):
        return [Message("assistant", completion)]
    return _messages(pieces) or [Message("assistant", "")]


def _split_at_headers(text: str) -> list[str]:
    header = _HEADER if _HEADER.search(text) else _BARE_HEADER
    return [_SPECIAL_TOKEN.sub("", piece).strip() for piece in header.split(text)]


def _messages(pieces: list[str]) -> list[Message]:
    pairs = zip(pieces[::2], pieces[1::2], strict=True)
    return [Message(ROLES[role], text) for role, text in pairs if text]


def has_written_calls(text: str) -> bool:
    if "<tool_call>" not in text and "Action" not in text:
        return False
    return any(turn.message.tool_calls for turn in _assistant_turns(Message("assistant", text)))


def with_written_calls(turns: Iterable[Turn]) -> list[Turn]:
    """Turn the calls and results that are written in the messages' text into real ones."""
    read: list[Turn] = []
    for turn in turns:
        message, text = turn.message, turn.message.content.strip()
        found = [turn]
        if message.role == "assistant" and not message.tool_calls:
            found = _assistant_turns(message)
        elif message.role in ("user", "tool") and text.startswith(_RESULT_TAGS):
            found = _tagged_turns(message)
        elif message.role == "user" and read and read[-1].message.tool_calls:
            label = _REACT_LABEL.match(text)
            if label and label[1] == "Observation":
                found = [Result(text[label.end() :].strip()).turn()]
        read += [Turn(new.message, new.tool or turn.tool, turn.example) for new in found]
    return read


def _assistant_turns(message: Message) -> list[Turn]:
    if "<tool_call>" in message.content:
        turns = _tagged_turns(message)
    else:
        turns = _react_turns(message.content) if "Action" in message.content else []
    if not any(turn.message.tool_calls for turn in turns):
        return [Turn(message)]
    opening = turns[0].message
    reasoning = "\n\n".join(filter(None, (message.reasoning, opening.reasoning)))
    return [Turn(attrs.evolve(opening, reasoning=reasoning)), *turns[1:]]


def _tagged_turns(message: Message) -> list[Turn]:
    turns: list[Turn] = []
    text, start = message.content, 0

    def add_text(piece: str) -> None:
        if piece.strip():
            turns.append(Turn(attrs.evolve(message, content=piece.strip(), reasoning="")))

    for tag in _TAG.finditer(text):
        is_call = tag["call"] is not None and message.role == "assistant"
        if not is_call and tag["result"] is None:
            continue
        add_text(text[start : tag.start()])
        start = tag.end()
        if is_call:
            _add_calls(turns, _tagged_calls(tag["call"].strip()))
            continue
        content = tag["result"].strip()
        # Hermes wraps a result in an object that names its tool.
        wrapper = unpacked(content)
        tool = wrapper.get("name") if isinstance(wrapper, dict) and "content" in wrapper else None
        turns.append(Result(content, message.tool_call_id, tool, message.is_error).turn())
    add_text(text[start:])
    return turns


def _tagged_calls(body: str) -> list[ToolCall]:
    value = unpacked(body)
    listed = value if isinstance(value, list) else [value]
    if listed and all(isinstance(call, dict) and "name" in call for call in listed):
        return list(map(read_call, listed))
    # The call is malformed or is not JSON, so it is kept as it was written.
    name = _NAME_IN_CALL.search(body)
    return [ToolCall(name[1] if name else "tool", body)]


def _add_calls(turns: list[Turn], calls: list[ToolCall]) -> None:
    is_open = turns and turns[-1].message.role == "assistant"
    message = turns.pop().message if is_open else Message("assistant", "")
    turns.append(Turn(attrs.evolve(message, tool_calls=(*message.tool_calls, *calls))))


def _react_turns(text: str) -> list[Turn]:
    """Return the turns of ReAct text, or nothing if it only shares some of the labels."""
    before, *pieces = (piece.strip() for piece in _REACT_LABEL.split(text))
    labels, bodies = pieces[::2], pieces[1::2]
    # Without these labels, nothing marks where an observation ends and the model goes on.
    if "Observation" in labels and not {"Thought", "Final Answer"} & set(labels):
        return []
    turns = [Turn(Message("assistant", before))] if before else []
    for index, (label, body) in enumerate(zip(labels, bodies, strict=True)):
        if label == "Thought":
            turns.append(Turn(Message("assistant", "", reasoning=body)))
        elif label == "Observation":
            turns.append(Result(body).turn())
        elif label == "Final Answer":
            turns.append(Turn(Message("assistant", f"Final Answer: {body}")))
        elif label == "Action":
            has_input = labels[index + 1 : index + 2] == ["Action Input"]
            call = ToolCall(body, bodies[index + 1]) if has_input else _inline_action(body)
            if call is None:
                return []
            if call.name.lower() in ("finish", "final answer"):
                turns.append(Turn(Message("assistant", f"Final Answer: {call.arguments}")))
            else:
                _add_calls(turns, [call])
        elif labels[index - 1 : index] != ["Action"]:
            return []
    return turns


def _inline_action(body: str) -> ToolCall | None:
    """Read an action that holds its own input, as `Search[Paris]` or a JSON object does."""
    if action := _INLINE_ACTION.fullmatch(body):
        return ToolCall(action[1], action[2] or action[3] or "")
    value: Any = unpacked(body.strip("`").removeprefix("json").strip())
    if isinstance(value, dict) and "action" in value:
        return tool_call(value["action"], value.get("action_input"))
    return read_call(value) if isinstance(value, dict) and "name" in value else None
