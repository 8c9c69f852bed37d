"""Finding the sentences of a question, and the parts of it that are not prose."""

import re

import attrs

from reasonlab.core import Problem
from reasonlab.plugins.toolkit.answers import listed_choices
from reasonlab.plugins.toolkit.text import split_sentences

_VERBATIM = re.compile(
    r"""
      ```.*?(?:```|\Z) | `[^`\n]+` | \[asy\].*?(?:\[/asy\]|\Z) | \$\$.*?(?:\$\$|\Z)
    | \\\[.*?(?:\\\]|\Z) | \\\(.*?(?:\\\)|\Z) | \\begin\{(\w+\*?)\}.*?(?:\\end\{\1\}|\Z)
    # Two prices are not a formula: the second sign has a space before it or a digit after it.
    | (?<![\\\d])\$(?=\.?\d)(?:\\.|[^$\\]){1,1000}(?<!\s)\$(?!\.?\d)
    | (?<![\\\d])\$(?!\.?\d)(?:\\.|[^$\\]){1,1000}\$(?!\.?\d)
    | "[^"\n]{1,1000}" | “[^”\n]{1,1000}”
    """,
    re.VERBOSE | re.DOTALL,
)
_NOT_PROSE = re.compile(r"[|\t{}=^_<>\\`]|\w\(|^ {2}|^\s?(?:[-*•#]|\(?\w{1,2}[.):])\s|;$")
_MASK = "X"


def masked(text: str) -> str:
    """Return `text` with its formulas, code and quotations masked, at the same length."""
    return _VERBATIM.sub(lambda match: _MASK * len(match[0]), text)


def verbatim_parts(text: str) -> list[str]:
    """Return the formulas, code and quotations in a text."""
    return [match[0] for match in _VERBATIM.finditer(text)]


def is_prose_line(line: str) -> bool:
    """Return whether a masked line is prose, rather than code, a table row or a list item."""
    return bool(line.strip()) and not _NOT_PROSE.search(line)


def is_plain(text: str) -> bool:
    """Return whether a text is all prose, with no formula, code, table or list."""
    lines = filter(str.strip, text.splitlines())
    quoted = all(part[0] in '"“' for part in verbatim_parts(text))
    return quoted and all(map(is_prose_line, lines)) and not listed_choices(text)


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Return the (start, end) of each sentence. Formulas, code and quotations are not split."""
    hidden = masked(text)
    spans: list[tuple[int, int]] = []
    for sentence in filter(None, split_sentences(hidden)):
        start = hidden.index(sentence, spans[-1][1] if spans else 0)
        spans.append((start, start + len(sentence)))
    return spans


def question_text(problem: Problem) -> str:
    """Return the text of the problem's question segment, or "" unless it has exactly one."""
    texts = [segment.text for segment in problem.segments if segment.role == "question"]
    return texts[0] if len(texts) == 1 else ""


def with_question(problem: Problem, text: str) -> Problem:
    """Return the problem with new question text. Its structure is stale, and so is dropped."""
    segments = (
        attrs.evolve(segment, text=text) if segment.role == "question" else segment
        for segment in problem.segments
    )
    return attrs.evolve(problem, segments=tuple(segments), structure=None)
