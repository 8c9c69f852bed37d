"""Having a server continue a reply that is already begun, and checking that it really does.

Each server has its own way, and most start a new turn without complaint when asked in another's.
So the ways are tried on a test question, and one is used only if the reply goes on from the
prefill.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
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
_BEGUN, _REST = "January, Febru", "ary"
# Words that a new reply would not open with, by which an echo is told from a fresh start.
_MARK = "Right then, in order: "


@attrs.frozen
class Prefill:
    """The start of a reply. `is_open` says that it ends inside the thinking."""

    text: str

    @property
    def thought(self) -> str:
        return "\n".join(part for thinking, part in split_thinking(self.text) if thinking).strip()

    @property
    def said(self) -> str:
        return spoken(self.text)

    @property
    def is_open(self) -> bool:
        return bool(closing_tag(self.text))

    def without_echo(self, reply: Completion) -> Completion:
        """Only what the reply adds. llama.cpp and Mistral repeat the prefill before it."""
        text = reply.text
        for echo in (self.text.strip(), self.inline, self.thought, self.said):
            if (text := _after(echo, reply.text)) != reply.text:
                break
        return attrs.evolve(reply, text=text, reasoning=_after(self.thought, reply.reasoning))

    @property
    def inline(self) -> str:
        """The text to send as content, which must be free of gpt-oss's channel tokens."""
        if "<|channel|>" not in self.text:
            return self.text
        return f"<think>{self.thought}" + ("" if self.is_open else f"</think>\n{self.said}")


def _after(echo: str, text: str) -> str:
    return text.lstrip()[len(echo) :] if echo and text.lstrip().startswith(echo) else text


@attrs.frozen
class Way:
    """How a server is told to continue, and where in the message the thinking goes."""

    switch: Literal["continue_final_message", "prefix", "none"]
    thinking: Literal["content", "reasoning_content", "reasoning", "chunk"]

    def body(self, asked: Body, prefill: Prefill) -> Body:
        """`asked`, which ends with the user's turn, with the prefill after it."""
        message: dict[str, Any] = {"role": "assistant", "content": prefill.inline}
        if self.thinking == "chunk":
            thought = [{"type": "text", "text": prefill.thought}]
            message["content"] = [
                {"type": "thinking", "thinking": thought, "closed": not prefill.is_open},
                *([{"type": "text", "text": prefill.said}] if prefill.said else []),
            ]
        elif self.thinking != "content":
            message |= {"content": prefill.said, self.thinking: prefill.thought}
        if self.switch == "prefix":
            message["prefix"] = True
        body = asked | {"messages": [*asked["messages"], message]}
        if self.switch == "continue_final_message":
            body |= {"continue_final_message": True, "add_generation_prompt": False}
        return body


# vLLM and SGLang; DeepSeek and Mistral; llama.cpp, Ollama, Claude and OpenRouter.
_SWITCHES: tuple[Any, ...] = ("continue_final_message", "prefix", "none")
_PLAIN_WAYS = [Way(switch, "content") for switch in _SWITCHES]
_THINKING_WAYS = [
    # DeepSeek and Mistral would go on from a think tag in the content too, but as plain text.
    Way("continue_final_message", "content"),
    Way("prefix", "reasoning_content"),
    Way("prefix", "chunk"),
    *_PLAIN_WAYS[1:],
    *(Way(*pair) for pair in product(_SWITCHES[::2], ("reasoning_content", "reasoning"))),
]


class Ways:
    """The way that works on one server, found once for plain replies and once for thinking."""

    def __init__(self) -> None:
        self._searches: dict[bool, asyncio.Task[Way | Fault]] = {}

    async def find(self, send: Send, asked: Body, prefill: Prefill) -> Way | Fault:
        """A fault with the action "retry" says that the check itself could not be made."""
        thinking = prefill.is_open or prefill.said != prefill.text.replace("\xa0", " ").strip()
        search = self._searches.get(thinking)
        if search is None or (search.done() and not _is_settled(search)):
            search = self._searches[thinking] = asyncio.create_task(_search(send, asked, thinking))
        return search.result() if search.done() else await search


def _is_settled(search: asyncio.Task[Way | Fault]) -> bool:
    """Whether a finished search has an answer that asking again would not change."""
    if search.cancelled() or search.exception():
        return False
    found = search.result()
    return isinstance(found, Way) or found.action == "fail"


def _written(reply: Completion) -> str:
    return "\n".join(text for _, text in reply.parts).strip()


async def _search(send: Send, asked: Body, thinking: bool) -> Way | Fault:
    test = asked | {"messages": [{"role": "user", "content": _QUESTION}]}
    fresh = await send(test)
    knows_months = isinstance(fresh, Completion) and (fresh.truncated or "Febr" in fresh.full_text)
    begun = _BEGUN
    if not knows_months:
        # A model that knows one task alone is tested on the start of its own reply to that.
        if isinstance(fresh := await send(test := asked), Fault):
            return attrs.evolve(fresh, action="retry")
        begun = re.split(r"\n|(?<=\D\D[.!?])\s|(?<=\s\d[.!?])\s|(?<=\d\d[.!?])\s", _written(fresh))[
            0
        ]
    prefill = Prefill("<think>" * thinking + _MARK + begun)
    faults, restarted = [], False
    for way in _THINKING_WAYS if thinking else _PLAIN_WAYS:
        reply = await send(way.body(test, prefill))
        if isinstance(reply, Fault):
            faults.append(reply)
            continue
        added = _written(prefill.without_echo(reply))
        if added.startswith(_REST) if knows_months else added and begun not in added:
            return way
        restarted = True
    if transient := next((fault for fault in faults if fault.action == "retry"), None):
        return transient
    if restarted:
        # A refusal that speaks of the prefill may name the remedy, as DeepSeek's does.
        hints = [f.message for f in faults if re.search(r"prefill|beta", f.message, re.IGNORECASE)]
        return Fault("fail", "; ".join(["it starts a new turn instead", *hints[:1]]))
    return Fault("fail", "it refuses: " + "; ".join(dict.fromkeys(f.message for f in faults)))
