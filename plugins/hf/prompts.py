"""Turning messages into tokens, with the model's chat template."""

import re
from collections.abc import Sequence
from typing import Any

from jinja2 import TemplateError

from reasonlab.core import Completion, InputError, Message
from reasonlab.plugins.hf.options import HuggingFaceOptions

# The tags with which a template may open the model's thinking, and those that close them.
CLOSING_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "[THINK]": "[/THINK]",
    "<seed:think>": "</seed:think>",
    "◁think▷": "◁/think▷",
}
_CHANNEL = "<|channel|>"
_ANALYSIS = f"{_CHANNEL}analysis<|message|>"
_FINAL = f"<|end|><|start|>assistant{_CHANNEL}final<|message|>"


def uses_chat(options: HuggingFaceOptions, tokenizer: Any) -> bool:
    return options.chat and bool(tokenizer.chat_template)


def encode(
    options: HuggingFaceOptions, tokenizer: Any, messages: Sequence[Message]
) -> tuple[list[int], str]:
    """A prompt's tokens, and the opening of the reply if the chat template writes one."""
    if options.system and messages[0].role != "system":
        messages = [Message("system", options.system), *messages]
    if not uses_chat(options, tokenizer):
        return tokenizer(_as_plain_text(messages)).input_ids, ""
    begun = messages[-1] if messages[-1].role == "assistant" else None
    if begun:
        messages = messages[:-1]
    turns = [{"role": message.role, "content": _said(message)} for message in messages]
    try:
        text = tokenizer.apply_chat_template(
            turns, tokenize=False, add_generation_prompt=True, **options.template
        )
    except TemplateError as error:
        raise InputError(
            f"The chat template of {options.model} refuses a prompt: {error}."
        ) from error
    opening = next((tag for tag in CLOSING_TAGS if text.rstrip().endswith(tag)), "")
    if messages and messages[-1].content and text.endswith(messages[-1].content):
        opening = ""
    if begun:
        channels = _CHANNEL in str(tokenizer.chat_template)
        text, opening = text + _prefill(begun, opening, channels), ""
    # The template has already written any opening token.
    return tokenizer(text, add_special_tokens=False).input_ids, opening


def without_empty_thinking(reply: str, opening: str) -> str:
    """A model that closes its template's tag at once has not thought."""
    if not opening:
        return reply
    closed = re.match(rf"\s*{re.escape(CLOSING_TAGS[opening])}\s*", reply)
    return reply[closed.end() :] if closed else opening + reply


def _as_plain_text(messages: Sequence[Message]) -> str:
    """Without a template, a reply runs on from its prompt, as the model wrote it."""
    gaps = ["" if not at or m.role == "assistant" else "\n\n" for at, m in enumerate(messages)]
    return "".join(gap + message.content for gap, message in zip(gaps, messages, strict=True))


def _said(message: Message) -> str:
    """An earlier turn. gpt-oss's template refuses one that still holds its channel tokens."""
    if _CHANNEL not in message.content:
        return message.content
    parts = Completion(message.content).parts
    kept = (text for channel, text in parts if channel == "reply" or message.role != "assistant")
    return "\n".join(kept).replace(_CHANNEL, "")


def _prefill(begun: Message, opening: str, channels: bool) -> str:
    """The start of a reply in the model's own marks, less the tag that its template wrote."""
    text = begun.content
    if begun.reasoning:
        text = f"<think>{begun.reasoning}" + (f"</think>\n{text}" if text else "")
    if channels and text.startswith("<think>"):
        return _ANALYSIS + text.removeprefix("<think>").replace("</think>", _FINAL, 1)
    if opening and text.startswith("<think>"):
        return text.removeprefix("<think>").replace("</think>", CLOSING_TAGS[opening], 1)
    return text.removeprefix(opening)
