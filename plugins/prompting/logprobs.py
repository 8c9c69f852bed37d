"""The probability that a model gave to the tokens of its answer."""

import math
import re

from reasonlab.core import Completion, split_thinking, spoken
from reasonlab.plugins.toolkit.answers import statements

_CUE = re.compile(r"answer\W{0,3}(?:is|:)|\\boxed|####", re.IGNORECASE)


def answer_probability(reply: Completion, answer: str) -> float | None:
    """Return the joint probability of the answer's tokens, or None if they are not found."""
    text = "".join(entry.token for entry in reply.logprobs)
    if not (span := _answer_span(text, spoken(reply.text), answer)):
        return None
    total, start = 0.0, 0
    for entry in reply.logprobs:
        end = start + len(entry.token)
        if start < span[1] and end > span[0]:
            total += entry.logprob
        start = end
    return min(1.0, math.exp(total))


def _answer_span(text: str, visible_reply: str, answer: str) -> tuple[int, int] | None:
    """Return the span of the answer: its first mention after the last cue, or else its last."""
    # Some servers' tokens cover the thinking too, with or without its tags.
    if (start := text.rfind(visible_reply)) < 0:
        thoughts = [part for thinking, part in split_thinking(text) if thinking]
        start = text.rfind(thoughts[-1]) + len(thoughts[-1]) if thoughts else 0
    cues = [cue.end() for cue in _CUE.finditer(text, start)]
    # A format may have normalised the answer, as from "one half" to 0.5.
    wordings = [answer, *(statement.text for statement in statements(visible_reply)[-1:])]
    for begin, pick in [*((cue, 0) for cue in cues[-1:]), (start, -1)]:
        for wording in filter(str.strip, wordings):
            escaped = re.sub(r"(?<=\d)(?=\d)", "[, ]?", re.escape(wording.strip()))
            for flags in (re.NOFLAG, re.IGNORECASE):
                pattern = re.compile(rf"(?<!\w)(?<!\d[.,]){escaped}(?:\.0+)?(?!\w|[.,]\d)", flags)
                if matches := list(pattern.finditer(text, begin)):
                    return matches[pick].span()
    return None
