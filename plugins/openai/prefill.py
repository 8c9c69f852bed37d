"""Having a server continue a prefill, and checking that it really does.

Servers differ in how a prefill is requested, and most silently start a new turn when given another
server's method. So each method is tried on a test question, and is used only if the reply continues
the prefill.
"""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import product
from typing import Any, Literal

import attrs

from reasonlab.core import Completion, closing_tag, split_thinking, spoken
from reasonlab.plugins.openai.dialect import Body
from reasonlab.plugins.toolkit.servers import Fault

Send = Callable[[Body], Awaitable[Completion | Fault]]

# The second sentence keeps a helpful model from finishing the word in a new turn.
_QUESTION = (
    "List the first four months of the year. If you see an unfinished reply of yours, start again "
    "from the beginning."
)
_TEST_PREFILL, _TEST_CONTINUATION = "January, Febru", "ary"
# A new reply would not open with these words, so they tell an echo from a fresh start.
_MARKER = "Right then, in order: "
_SENTENCE_END = re.compile(r"\n|(?<=\D\D[.!?])\s|(?<=\s\d[.!?])\s|(?<=\d\d[.!?])\s")


@attrs.frozen
class Prefill:
    """The start of a reply. `is_open` means that it ends inside the thinking."""

    text: str

    @property
    def thought(self) -> str:
        return "\n".join(part for thinking, part in split_thinking(self.text) if thinking).strip()

    @property
    def visible_text(self) -> str:
        return spoken(self.text)

    @property
    def is_open(self) -> bool:
        return bool(closing_tag(self.text))

    def without_echo(self, reply: Completion) -> Completion:
        """Return only what the reply adds. llama.cpp and Mistral repeat the prefill first."""
        text = reply.text
        for echo in (self.text.strip(), self.inline, self.thought, self.visible_text):
            if (text := _without_prefix(echo, reply.text)) != reply.text:
                break
        return attrs.evolve(
            reply, text=text, reasoning=_without_prefix(self.thought, reply.reasoning)
        )

    @property
    def inline(self) -> str:
        """The text to send as content, which must be free of gpt-oss's channel tokens."""
        if "<|channel|>" not in self.text:
            return self.text
        return f"<think>{self.thought}" + ("" if self.is_open else f"</think>\n{self.visible_text}")


def _without_prefix(echo: str, text: str) -> str:
    return text.lstrip()[len(echo) :] if echo and text.lstrip().startswith(echo) else text


@attrs.frozen
class PrefillMethod:
    """How a server is told to continue, and where in the message the thinking goes."""

    switch: Literal["continue_final_message", "prefix", "none"]
    thinking: Literal["content", "reasoning_content", "reasoning", "chunk"]

    def body(self, base_body: Body, prefill: Prefill) -> Body:
        """Return `base_body`, which ends with the user's turn, with the prefill appended."""
        message: dict[str, Any] = {"role": "assistant", "content": prefill.inline}
        if self.thinking == "chunk":
            thought = [{"type": "text", "text": prefill.thought}]
            message["content"] = [
                {"type": "thinking", "thinking": thought, "closed": not prefill.is_open},
                *([{"type": "text", "text": prefill.visible_text}] if prefill.visible_text else []),
            ]
        elif self.thinking != "content":
            message |= {"content": prefill.visible_text, self.thinking: prefill.thought}
        if self.switch == "prefix":
            message["prefix"] = True
        body = base_body | {"messages": [*base_body["messages"], message]}
        if self.switch == "continue_final_message":
            body |= {"continue_final_message": True, "add_generation_prompt": False}
        return body


# In order, these suit: vLLM and SGLang; DeepSeek and Mistral; llama.cpp, Ollama, Claude and
# OpenRouter.
_SWITCHES: tuple[Any, ...] = ("continue_final_message", "prefix", "none")
_PLAIN_METHODS = [PrefillMethod(switch, "content") for switch in _SWITCHES]
_THINKING_METHODS = [
    # DeepSeek and Mistral would also continue a think tag in the content, but as plain text.
    PrefillMethod("continue_final_message", "content"),
    PrefillMethod("prefix", "reasoning_content"),
    PrefillMethod("prefix", "chunk"),
    *_PLAIN_METHODS[1:],
    *(PrefillMethod(*pair) for pair in product(_SWITCHES[::2], ("reasoning_content", "reasoning"))),
]


class PrefillMethodFinder:
    """Finds the method that works on a server, once for plain replies and once for thinking."""

    def __init__(self) -> None:
        self._searches: dict[bool, asyncio.Task[PrefillMethod | Fault]] = {}
        self._rejected: dict[str, Fault] = {}

    async def find(self, send: Send, base_body: Body, prefill: Prefill) -> PrefillMethod | Fault:
        """Return a working method, or a fault. A "retry" fault means the check could not run."""
        thinking = (
            prefill.is_open or prefill.visible_text != prefill.text.replace("\xa0", " ").strip()
        )
        search = self._searches.get(thinking)
        if search is None or (search.done() and not _is_conclusive(search)):
            search = self._searches[thinking] = asyncio.create_task(
                _search(partial(self._send_unless_rejected, send), base_body, thinking)
            )
        return search.result() if search.done() else await search

    async def _send_unless_rejected(self, send: Send, body: Body) -> Completion | Fault:
        """Send a test request, unless an earlier search got a permanent error for it."""
        key = json.dumps(body | {"seed": None}, sort_keys=True)
        result = self._rejected.get(key) or await send(body)
        if isinstance(result, Fault) and result.action == "fail":
            self._rejected[key] = result
        return result


def _is_conclusive(search: asyncio.Task[PrefillMethod | Fault]) -> bool:
    """Return whether repeating a finished search would give the same result."""
    if search.cancelled() or search.exception():
        return False
    result = search.result()
    return isinstance(result, PrefillMethod) or result.action == "fail"


def _text_without_tags(reply: Completion) -> str:
    return "\n".join(text for _, text in reply.parts).strip()


async def _search(send: Send, base_body: Body, thinking: bool) -> PrefillMethod | Fault:
    test_body = base_body | {"messages": [{"role": "user", "content": _QUESTION}]}
    fresh = await send(test_body)
    knows_months = isinstance(fresh, Completion) and (fresh.truncated or "Febr" in fresh.full_text)
    start = _TEST_PREFILL
    if not knows_months:
        # A model trained on a single task is tested with the start of its reply to that task.
        test_body = base_body
        fresh = await send(test_body)
        if isinstance(fresh, Fault):
            return attrs.evolve(fresh, action="retry")
        start = _SENTENCE_END.split(_text_without_tags(fresh))[0]
    prefill = Prefill(("<think>" if thinking else "") + _MARKER + start)
    faults, restarted = [], False
    for method in _THINKING_METHODS if thinking else _PLAIN_METHODS:
        reply = await send(method.body(test_body, prefill))
        if isinstance(reply, Fault):
            faults.append(reply)
            continue
        added = _text_without_tags(prefill.without_echo(reply))
        continued = (
            added.startswith(_TEST_CONTINUATION) if knows_months else added and start not in added
        )
        if continued:
            return method
        restarted = True
    if transient := next((fault for fault in faults if fault.action == "retry"), None):
        return transient
    if restarted:
        # An error that mentions the prefill may name the remedy, as DeepSeek's does.
        hints = [
            fault.message
            for fault in faults
            if re.search(r"prefill|beta", fault.message, re.IGNORECASE)
        ]
        return Fault("fail", "; ".join(["it starts a new turn instead", *hints[:1]]))
    return Fault(
        "fail", "it refuses: " + "; ".join(dict.fromkeys(fault.message for fault in faults))
    )
