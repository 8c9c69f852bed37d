"""Changing a question's layout but not its words."""

import re
from random import Random

import attrs

from reasonlab.core import Problem
from reasonlab.plugins.edits.prose import is_prose_line, masked, sentence_spans
from reasonlab.plugins.toolkit.answers import listed_choices

_ABOUT_LAYOUT = re.compile(
    r"\b(?:this|the following|the above) (?:sentence|text|line|paragraph|string|poem|question)\b"
    r"|\bhow many (?:characters|spaces|sentences|lines)\b.{0,40}\b(?:this|above|below|following)"
    r"|\bwhitespace\b",
    re.IGNORECASE,
)
_WIDTH = 40


@attrs.frozen
class Layout:
    """Reformat a question with each sentence as its own line, bullet or paragraph.

    A single sentence is wrapped into short lines. Formulas, code, quotations, tables, lists and
    options stay as they are.
    """

    name = "layout"
    axis = "surface"
    needs = ("question",)

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        if _ABOUT_LAYOUT.search(problem.question):
            return None
        style = rng.choice(("lines", "bullets", "paragraphs"))
        segments = tuple(
            attrs.evolve(segment, text=_apply_layout(segment.text, style))
            if segment.role == "question"
            else segment
            for segment in problem.segments
        )
        if segments == problem.segments:
            return None
        return attrs.evolve(problem, segments=segments, structure=None)


def _apply_layout(text: str, style: str) -> str:
    masked_text, lines, start = masked(text), [], 0
    for mask in masked_text.split("\n"):
        line = text[start : start + len(mask)]
        start += len(mask) + 1
        if not is_prose_line(mask) or listed_choices(mask):
            lines.append(line)
        elif len(sentences := [line[begin:end] for begin, end in sentence_spans(line)]) > 1:
            lines.append(_join_sentences(sentences, style))
        else:
            lines.append(_wrap_line(line, mask) if mask.rstrip()[-1] in ".?" else line)
    return "\n".join(lines)


def _join_sentences(sentences: list[str], style: str) -> str:
    # A dash before a number would read as a minus sign.
    if style == "bullets" and all(sentence[0].isalpha() for sentence in sentences):
        return "\n".join(f"- {sentence}" for sentence in sentences)
    return ("\n\n" if style == "paragraphs" else "\n").join(sentences)


def _wrap_line(line: str, mask: str) -> str:
    """Wrap a line only between two words, so a number keeps its unit and a sum stays whole."""
    characters, last_break = list(line), 0
    for gap in re.finditer(r"(?<=[a-z,]{2}) (?=[a-z]{2})", mask):
        if gap.start() - last_break >= min(_WIDTH, len(line) // 3):
            characters[gap.start()], last_break = "\n", gap.start()
    return "".join(characters)
