"""Linking each step's claims to the sentences of a context."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from reasonlab.plugins.toolkit.arithmetic import NUMBER, STOP, WORD, Token, tokenise
from reasonlab.plugins.toolkit.graph.records import QUESTION, Node, Reading
from reasonlab.plugins.toolkit.text import split_sentences

_STOP_WORDS = frozenset(
    "the an of in on at to for from by with as and or but is are was were be been it "
    "its he she his her they their this that these which who so thus therefore hence "
    "also has have had we know according context passage states says mentions mentioned "
    "stated answer final question first second next then step since because given based "
    "information both".split()
)
_NEGATIONS = frozenset(["not", "never", "no", "neither", "isn't", "wasn't", "didn't", "doesn't"])
_NOT_A_CLAIM = re.compile(
    r"\b(?:need|find|determine|identify|let's|whether|if|mention|say|specify|provide)\b"
)
# The share of a claim's terms that a sentence must have to support it, or to be about it.
_SUPPORTED, _RELATED = 0.8, 0.5
_MAX_SENTENCES_PER_TERM = 50


def _terms(tokens: Sequence[Token]) -> set[str]:
    """Return the stems of the content words, and the numbers."""
    words = {
        token.text.removesuffix("'s")[:6].removesuffix("s")
        for token in tokens
        if token.kind == WORD and token.text not in _STOP_WORDS and token.text not in _NEGATIONS
    }
    return words | {f"{token.value:g}" for token in tokens if token.kind == NUMBER}


def link_to_context(reading: Reading, steps: Sequence[str], context: Sequence[str]) -> None:
    """Link each claim in the steps to the context sentence that shares the most terms with it.

    A claim that the sentence covers is verified. A claim that negates the sentence, or has a name
    or number that the context lacks, is flagged. Any other claim is left unchecked.
    """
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
    known_terms = index.keys() | _terms(reading.tokens[QUESTION])
    known_terms |= {
        f"{node.value:g}"
        for node in reading.nodes
        if node.value is not None
        and (
            node.kind == "result"
            or (node.uses and node.kind == "claim" and node.how != "unsupported")
        )
    }
    nodes: dict[int, Node] = {}
    for step, step_text in enumerate(steps):
        for text in split_sentences(step_text):
            tokens = tokenise(text)
            terms = _terms(tokens)
            hits = Counter(
                place for term in terms for place in index.get(term, ())[:_MAX_SENTENCES_PER_TERM]
            )
            if len(terms) < 3 or not hits or _NOT_A_CLAIM.search(text.lower()):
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
            unknown = [t for t in named if not _terms([t]) <= known_terms]
            if unknown:
                word = unknown[0].text.capitalize()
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
