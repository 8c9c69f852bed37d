"""Telling a model's thinking from what it says aloud."""

import re

_TAG = re.compile(r"<(/?)(?:think|thinking)>|\[(/?)THINK\]", re.IGNORECASE)


def split_thinking(response: str) -> list[tuple[bool, str]]:
    """The response's parts in order, each with whether it is thinking.

    A closing tag needs no opening one, since a chat template may have written that. A block that
    is never closed runs to the end.
    """
    parts = []
    start, inside = 0, False
    for tag in _TAG.finditer(response):
        closes = bool(tag[1] or tag[2])
        parts.append((inside or closes, response[start : tag.start()]))
        start, inside = tag.end(), not closes
    parts.append((inside, response[start:]))
    return [(thinking, text) for thinking, text in parts if text.strip()]


def spoken(response: str) -> str:
    """The response without its thinking."""
    said = "\n".join(text for thinking, text in split_thinking(response) if not thinking)
    return said.replace("\xa0", " ").strip()
