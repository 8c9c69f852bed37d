"""Linking each step's claims to the sentences of a context."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from reasonlab.plugins.toolkit.answers import split_sentences
from reasonlab.plugins.toolkit.arithmetic import NUMBER, STOP, WORD, Token, tokenise
from reasonlab.plugins.toolkit.graph.records import QUESTION, Node, Reading

_EMPTY = frozenset(
    "the an of in on at to for from by with as and or but is are was were be been it "
    "its he she his her they their this that these which who so thus therefore hence "
    "also has have had we know according context passage states says mentions mentioned "
    "stated answer final question first second next then step since because given based "
    "information both".split()
)
_NEGATIONS = frozenset(["not", "never", "no", "neither", "isn't", "wasn't", "didn't", "doesn't"])
_ASIDES = re.compile(
    r"\b(?:need|find|determine|identify|let's|whether|if|mention|say|specify|provide)\b"
)
_SUPPORTED, _RELATED = 0.8, 0.5
_MOST_SENTENCES_A_WORD = 50


def _terms(tokens: Sequence[Token]) -> set[str]:
    words = {
        t.text.removesuffix("'s")[:6].removesuffix("s")
        for t in tokens
        if t.kind == WORD and t.text not in _EMPTY and t.text not in _NEGATIONS
    }
    return words | {f"{t.value:g}" for t in tokens if t.kind == NUMBER}


def link_to_context(reading: Reading, steps: Sequence[str], context: Sequence[str]) -> None:
    """A claim that a sentence covers is verified. One that adds a name or number of its own to
    what a sentence says, or denies it, is flagged. Any other is left unchecked."""
    sentences: list[tuple[str, set[str], bool]] = []
    index: dict[str, list[int]] = {}
    for passage in context:
        title = (
            _terms(tokenise(passage[:100].partition(": ")[0])) if ": " in passage[:100] else set()
        )
        for text in split_sentences(passage):
            tokens = tokenise(text)
            terms = _terms(tokens) | title
            for term in terms:
                index.setdefault(term, []).append(len(sentences))
            sentences.append((text, terms, any(t.text in _NEGATIONS for t in tokens)))
    given = index.keys() | _terms(reading.tokens[QUESTION])
    given |= {
        f"{n.value:g}"
        for n in reading.nodes
        if n.value is not None
        and (n.kind == "result" or (n.uses and n.kind == "claim" and n.how != "unsupported"))
    }
    nodes: dict[int, Node] = {}
    for step, whole in enumerate(steps):
        for text in split_sentences(whole):
            tokens = tokenise(text)
            terms = _terms(tokens)
            hits = Counter(
                place for term in terms for place in index.get(term, ())[:_MOST_SENTENCES_A_WORD]
            )
            if len(terms) < 3 or not hits or _ASIDES.search(text.lower()):
                continue
            best = min(hits, key=lambda place: (-hits[place], place))
            source, covered, denies = sentences[best]
            share = len(terms & covered) / len(terms)
            if share < _RELATED:
                continue
            if best not in nodes:
                nodes[best] = reading.add("sentence", QUESTION, 0, None, source)
            node = reading.add("claim", step, 0, None, text, "context")
            node.uses.append((nodes[best], 0))
            named = [
                t
                for before, t in itertools.pairwise(tokens)
                if before.kind != STOP and (t.capital or (t.kind == NUMBER and not t.spelled))
            ]
            strange = [t for t in named if not _terms([t]) <= given]
            if strange:
                word = strange[0].text.capitalize()
                reading.flag(
                    "contradiction",
                    node,
                    f'{word} is nowhere in the context, which says: "{source[:200]}"',
                )
            elif share >= _SUPPORTED and any(t.text in _NEGATIONS for t in tokens) and not denies:
                if share == 1:
                    reading.flag(
                        "contradiction",
                        node,
                        f'It denies the context, which says: "{source[:200]}"',
                    )
            else:
                node.verified = share >= _SUPPORTED and all(_terms([t]) <= covered for t in named)
