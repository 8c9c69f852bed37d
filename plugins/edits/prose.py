"""Finding the sentences of a question, and the parts of it that are not prose."""

import re

import attrs

from reasonlab.core import Problem
from reasonlab.plugins.toolkit.answers import listed_choices, split_sentences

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
_TITLE = r"\b(?:Mrs?|Ms|Dr|St|Mt|Prof|No|vs)\.$"


def masked(text: str) -> str:
    """`text` at the same length, with its formulas, code and quotations blotted out."""
    return _VERBATIM.sub(lambda found: _MASK * len(found[0]), text)


def verbatim_parts(text: str) -> list[str]:
    """The formulas, code and quotations of a text."""
    return [found[0] for found in _VERBATIM.finditer(text)]


def is_prose_line(line: str) -> bool:
    """Whether a masked line is running text, and not code, a table's row or a list's item."""
    return bool(line.strip()) and not _NOT_PROSE.search(line)


def is_plain(text: str) -> bool:
    """Whether a text is running prose throughout, with no formula, code, table or list."""
    lines = filter(str.strip, text.splitlines())
    quoted = all(part[0] in '"“' for part in verbatim_parts(text))
    return quoted and all(map(is_prose_line, lines)) and not listed_choices(text)


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Where each sentence starts and ends."""
    hidden = masked(text)
    spans: list[tuple[int, int]] = []
    for sentence in filter(None, split_sentences(hidden)):
        start = hidden.index(sentence, spans[-1][1] if spans else 0)
        end = start + len(sentence)
        # What goes on in lower case, or after a title, follows an abbreviation.
        if spans and (sentence[0].islower() or re.search(_TITLE, hidden[: spans[-1][1]][-8:])):
            start = spans.pop()[0]
        spans.append((start, end))
    return spans


def question_text(problem: Problem) -> str:
    """The text of the problem's question segment, or "" unless it has exactly one."""
    texts = [segment.text for segment in problem.segments if segment.role == "question"]
    return texts[0] if len(texts) == 1 else ""


def with_question(problem: Problem, text: str) -> Problem:
    """The problem with other text in its question segment, and so without its structure."""
    segments = (
        attrs.evolve(one, text=text) if one.role == "question" else one for one in problem.segments
    )
    return attrs.evolve(problem, segments=tuple(segments), structure=None)
