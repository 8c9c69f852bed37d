"""Turning messages into tokens, with the model's chat template."""

import re
from collections.abc import Sequence
from typing import Any

from reasonlab.core import Completion, Message, closing_tag
from reasonlab.plugins.hf import templates
from reasonlab.plugins.hf.options import HuggingFaceOptions

# The tags with which a template may open the model's thinking, and those that close them.
CLOSING_TAGS = {
    tag: closing_tag(tag)
    for tag in "<think> <thinking> <thought> [THINK] <seed:think> ◁think▷ <|channel>thought "
    "<|content_thinking|> to=self<|message|>".split()
}
_CHANNEL = "<|channel|>"
_ANALYSIS = f"{_CHANNEL}analysis<|message|>"
_FINAL = f"<|end|><|start|>assistant{_CHANNEL}final<|message|>"


def uses_chat(options: HuggingFaceOptions, tokenizer: Any) -> bool:
    return options.chat and bool(tokenizer.chat_template)


def encode(
    options: HuggingFaceOptions, tokenizer: Any, messages: Sequence[Message]
) -> tuple[list[int], str]:
    """Return a prompt's tokens, and the thinking tag that the chat template opens, if any."""
    if options.system and messages[0].role != "system":
        messages = [Message("system", options.system), *messages]
    if not uses_chat(options, tokenizer):
        return tokenizer(_as_plain_text(messages)).input_ids, ""
    partial_reply = messages[-1] if messages[-1].role == "assistant" else None
    if partial_reply:
        messages = messages[:-1]
    turns = [(message.role, _without_channels(message)) for message in messages]
    text = templates.render(options, tokenizer, turns)
    opening = next((tag for tag in CLOSING_TAGS if text.rstrip().endswith(tag)), "")
    if messages and messages[-1].content and text.endswith(messages[-1].content):
        opening = ""
    if partial_reply:
        uses_channels = _CHANNEL in str(tokenizer.chat_template)
        text, opening = text + _prefill(partial_reply, opening, uses_channels), ""
    # The template has already written any beginning-of-sequence token.
    return tokenizer(text, add_special_tokens=False).input_ids, opening


def without_empty_thinking(reply: str, opening: str) -> str:
    """Return the reply with the template's opening tag, or with no tags if it closes at once."""
    if not opening:
        return reply
    closed = re.match(rf"\s*{re.escape(CLOSING_TAGS[opening])}\s*", reply)
    return reply[closed.end() :] if closed else opening + reply


def _as_plain_text(messages: Sequence[Message]) -> str:
    """Join messages with blank lines, except that a reply directly follows its prompt."""
    return "".join(
        message.content if index == 0 or message.role == "assistant" else f"\n\n{message.content}"
        for index, message in enumerate(messages)
    )


def _without_channels(message: Message) -> str:
    """Return a turn's content without channel tokens, which gpt-oss's template rejects."""
    if _CHANNEL not in message.content:
        return message.content
    parts = Completion(message.content).parts
    kept = (text for channel, text in parts if channel == "reply" or message.role != "assistant")
    return "\n".join(kept).replace(_CHANNEL, "")


def _prefill(partial_reply: Message, opening: str, uses_channels: bool) -> str:
    """Return a prefill in the model's own thinking tags, without the tag its template wrote."""
    text = partial_reply.content
    if partial_reply.reasoning:
        text = f"<think>{partial_reply.reasoning}" + (f"</think>\n{text}" if text else "")
    if uses_channels and text.startswith("<think>"):
        return _ANALYSIS + text.removeprefix("<think>").replace("</think>", _FINAL, 1)
    if opening and text.startswith("<think>"):
        return text.removeprefix("<think>").replace("</think>", CLOSING_TAGS[opening], 1)
    return text.removeprefix(opening)
