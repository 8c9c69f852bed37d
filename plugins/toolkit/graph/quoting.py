"""Finding the words of a trace that a node stands for, so that a graph can quote them."""

import re

from reasonlab.plugins.toolkit.arithmetic import NUMBER
from reasonlab.plugins.toolkit.graph.records import Node, Reading

_LONGEST, _REACH, _TRIES = 60, 200, 6
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_NAME = re.compile(r"[A-Za-z]+")
# What ends an expression: a word of prose, punctuation, or the edge of a formula.
_EDGE = re.compile(
    r"(?<![\\\w{^])(?:[A-Za-z]{3,}|(?i:is|to|of|so|in|by|at|on|or|if|we|he|it|as|be|an|do))\b(?:'s)?"
    r"|(?<= )[aI](?= [a-z]{2})|[.,](?!\d)|[;:?!\n\"]|\*\*|\\[()\[\]]|\$(?!\.?\d)|<<|>>|#"
)


class Quoter:
    """Nodes come in the order of the text, so each step is searched from where the last one lay."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._reached: dict[int, int] = {}

    def __call__(self, node: Node) -> str:
        if not self._reading.texts or node.kind in ("constant", "sentence"):
            return node.text[:_LONGEST]
        text, sought = self._reading.texts[node.step], node.text
        if node.kind == "answer":
            token = self._reading.tokens[node.step][node.at]
            sought = token.text if token.kind == NUMBER else sought
        atoms = _NUMBER.findall(sought) or _NAME.findall(sought)
        if node.kind == "answer":
            span = _last(text, atoms[0]) if atoms else None
        else:
            span = _tightest(text, atoms, self._reached.get(node.step, 0)) or _tightest(
                text, atoms, 0
            )
        if span is None:
            return _clipped(text[: 2 * _LONGEST])
        self._reached[node.step] = span[0]
        quote = _expression(text, *span)
        return (
            f"answer {_clipped(quote.rpartition('=')[2])}"
            if node.kind == "answer"
            else _clipped(quote)
        )


def _whole(text: str, at: int, atom: str) -> bool:
    joined = str.isdigit if atom[0].isdigit() else str.isalpha
    return not (joined(text[at - 1 : at]) or joined(text[at + len(atom) : at + len(atom) + 1]))


def _next(text: str, atom: str, start: int, stop: int) -> int:
    at = text.find(atom, start, stop)
    while at >= 0 and not _whole(text, at, atom):
        at = text.find(atom, at + 1, stop)
    return at if at >= 0 or not atom.islower() else text.find(atom.capitalize(), start, stop)


def _last(text: str, atom: str) -> tuple[int, int] | None:
    at = text.rfind(atom)
    while at >= 0 and not _whole(text, at, atom):
        at = text.rfind(atom, 0, at)
    return (at, at + len(atom)) if at >= 0 else None


def _tightest(text: str, atoms: list[str], start: int) -> tuple[int, int] | None:
    """The shortest nearby stretch that holds these atoms in order."""
    spans = []
    for _ in range(_TRIES if len(atoms) > 1 else len(atoms)):
        if (start := _next(text, atoms[0], start, len(text))) < 0:
            break
        end = start + len(atoms[0])
        for atom in atoms[1:]:
            if (at := _next(text, atom, end, end + _REACH)) < 0:
                break
            end = at + len(atom)
        else:
            spans.append((start, end))
        start += 1
    return min(spans, key=lambda span: span[1] - span[0], default=None)


def _expression(text: str, start: int, end: int) -> str:
    """The whole expression around a stretch, with its signs and letters."""
    low, high = max(0, start - _LONGEST), min(len(text), end + _LONGEST)
    left = max(
        (edge.end() for edge in _EDGE.finditer(text, low, start + 1) if edge.end() <= start),
        default=low,
    )
    right = edge.start() if (edge := _EDGE.search(text, end, high)) else high
    quote = text[left:right].strip().lstrip("=/) ").rstrip("=/(*+- ")
    if not left or text[left - 1] == "\n":
        quote = quote.removeprefix("- ").removeprefix("* ")
    # A dollar sign that opened a formula is no currency.
    return quote.removeprefix("$") if text[right : right + 1] == "$" else quote


def _clipped(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"
