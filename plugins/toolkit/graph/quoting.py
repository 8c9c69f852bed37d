"""Finding the text that a node stands for, so that a graph can quote it."""

import re

from reasonlab.plugins.toolkit.arithmetic import NUMBER
from reasonlab.plugins.toolkit.graph.records import Node, Reading
from reasonlab.plugins.toolkit.text import NUMERAL

_MAX_QUOTE_LENGTH = 60
_MAX_GAP = 200  # In characters, between two numbers or names of the same expression.
_MAX_TRIES = 6
_NAME = re.compile(r"[A-Za-z]+")
# What ends an expression: a word of prose, punctuation, or the edge of a formula.
_EDGE = re.compile(
    r"(?<![\\\w{^])(?:[A-Za-z]{3,}|(?i:is|to|of|so|in|by|at|on|or|if|we|he|it|as|be|an|do))\b(?:'s)?"
    r"|(?<= )[aI](?= [a-z]{2})|[.,](?!\d)|[;:?!\n\"]|\*\*|\\[()\[\]]|\$(?!\.?\d)|<<|>>|#"
)


class Quoter:
    """Quotes nodes in the order of the text, searching each step from its previous match."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._reached: dict[int, int] = {}

    def __call__(self, node: Node) -> str:
        if not self._reading.texts or node.kind in ("constant", "sentence"):
            return node.text[:_MAX_QUOTE_LENGTH]
        text, sought = self._reading.texts[node.step], node.text
        if node.kind == "answer":
            token = self._reading.tokens[node.step][node.at]
            sought = token.text if token.kind == NUMBER else sought
        atoms = NUMERAL.findall(sought) or _NAME.findall(sought)
        if node.kind == "answer":
            span = _find_last(text, atoms[0]) if atoms else None
        else:
            span = _shortest_span(text, atoms, self._reached.get(node.step, 0)) or _shortest_span(
                text, atoms, 0
            )
        if span is None:
            # The lexer rewrites some quantities, such as "three and a half" to "3 1/2".
            return _truncated(node.text if node.kind == "fact" else text[: 2 * _MAX_QUOTE_LENGTH])
        self._reached[node.step] = span[0]
        quote = _expression(text, *span)
        return (
            f"answer {_truncated(quote.rpartition('=')[2])}"
            if node.kind == "answer"
            else _truncated(quote)
        )


def _is_whole_match(text: str, at: int, atom: str) -> bool:
    """Return whether the match at `at` is not part of a longer number or word."""
    joined = str.isalpha if atom[0].isalpha() else str.isdigit
    return not (joined(text[at - 1 : at]) or joined(text[at + len(atom) : at + len(atom) + 1]))


def _find_next(text: str, atom: str, start: int, stop: int) -> int:
    at = text.find(atom, start, stop)
    while at >= 0 and not _is_whole_match(text, at, atom):
        at = text.find(atom, at + 1, stop)
    return at if at >= 0 or not atom.islower() else text.find(atom.capitalize(), start, stop)


def _find_last(text: str, atom: str) -> tuple[int, int] | None:
    at = text.rfind(atom)
    while at >= 0 and not _is_whole_match(text, at, atom):
        at = text.rfind(atom, 0, at)
    return (at, at + len(atom)) if at >= 0 else None


def _shortest_span(text: str, atoms: list[str], start: int) -> tuple[int, int] | None:
    """Return the shortest nearby span that contains these numbers or names in order."""
    spans = []
    for _ in range(_MAX_TRIES if len(atoms) > 1 else len(atoms)):
        if (start := _find_next(text, atoms[0], start, len(text))) < 0:
            break
        end = start + len(atoms[0])
        for atom in atoms[1:]:
            if (at := _find_next(text, atom, end, end + _MAX_GAP)) < 0:
                break
            end = at + len(atom)
        else:
            spans.append((start, end))
        start += 1
    return min(spans, key=lambda span: span[1] - span[0], default=None)


def _expression(text: str, start: int, end: int) -> str:
    """Return the whole expression around a span, with its operators and variables."""
    low, high = max(0, start - _MAX_QUOTE_LENGTH), min(len(text), end + _MAX_QUOTE_LENGTH)
    left = max(
        (edge.end() for edge in _EDGE.finditer(text, low, start + 2) if edge.end() <= start),
        default=low,
    )
    right = edge.start() if (edge := _EDGE.search(text, end, high)) else high
    quote = text[left:right].strip().lstrip("=/) ").rstrip("=/(*+- ")
    if not left or text[left - 1] == "\n":
        quote = quote.removeprefix("- ").removeprefix("* ")
    # Drop a dollar sign that opens a LaTeX formula, since it is not a currency sign.
    return quote.removeprefix("$") if text[right : right + 1] == "$" else quote


def _truncated(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MAX_QUOTE_LENGTH else f"{text[: _MAX_QUOTE_LENGTH - 1]}…"
