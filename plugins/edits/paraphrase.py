"""The same question in a model's words."""

import re
from collections import Counter
from random import Random

import attrs

from reasonlab.core import Backend, Completion, Conversation, Problem, Request, about
from reasonlab.plugins.edits.prose import question_text, verbatim_parts, with_question
from reasonlab.plugins.toolkit.answers import listed_choices
from reasonlab.plugins.toolkit.text import MULTIPLIER_WORDS, find_numbers, tidy

_REWORD = (
    "Reword the question below. Keep its meaning, every name, every number and unit, and any "
    "formula, code or quotation exactly. Do not add or drop a fact, and do not answer it. Reply "
    "with the reworded question alone.\n\nQuestion:\n{}"
)
_COMPARE = (
    "Do these two questions give the same facts and ask for the same thing, so that they must have "
    'the same answer? Reply only with "yes" or "no".\n\nFirst:\n{}\n\nSecond:\n{}'
)
_PREAMBLE = re.compile(
    r"\A(?:[^\n]{0,80}\b(?:reworded|rephrased|paraphrased?)\b[^\n:]{0,40}|question):\W{0,2}\s", re.I
)


@attrs.frozen
class Paraphrase:
    """Have a model reword the question.

    A rewording is kept only if every quantity and formula survives, and a second call finds it
    equivalent. Otherwise the problem is skipped, and counted.
    """

    name = "paraphrase"
    axis = "surface"
    needs = ("question",)

    model: Backend | None = attrs.field(
        default=None,
        metadata=about(
            "The rewording model, such as [openai:NAME,base_url=URL]. Default: the tested model."
        ),
    )

    def rewrite(self, problem: Problem, rng: Random) -> Conversation[Problem | None]:
        text = question_text(problem)
        if not text:
            return None
        reply = yield Request(_REWORD.format(text), model=self.model, stand_in=f"Consider. {text}")
        reworded = _PREAMBLE.sub("", _visible_text(reply)).strip()
        if reworded[:1] + reworded[-1:] in ('""', "“”") and not text.startswith(reworded[0]):
            reworded = reworded[1:-1]
        if reply.truncated or not _is_valid_rewording(text, reworded):
            return None
        verdict = yield Request(_COMPARE.format(text, reworded), model=self.model, stand_in="yes")
        words = re.findall(r"[a-z]+", _visible_text(verdict).lower())
        agreed = words[:1] == ["yes"] or (words[-1:] == ["yes"] and not {"no", "not"} & set(words))
        return with_question(problem, reworded) if agreed and not verdict.truncated else None


def _visible_text(reply: Completion) -> str:
    return "\n".join(text for channel, text in reply.parts if channel == "reply").strip()


def _is_valid_rewording(text: str, reworded: str) -> bool:
    """Return whether the wording changed while the quantities, formulas and options did not."""
    words, new_words = (re.findall(r"\w+", version.lower()) for version in (text, reworded))
    return (
        new_words not in (words, [])
        and _quantities(text) == _quantities(reworded)
        and all(part in reworded for part in verbatim_parts(text))
        and listed_choices(text) == listed_choices(reworded)
        and ("answer is" not in reworded.lower() or "answer is" in text.lower())
    )


def _quantities(text: str) -> Counter[tuple[float, bool]]:
    """Count each (value, is a percentage). The word "one" is ignored: it is often a pronoun."""
    numbers = (
        number for number in find_numbers(tidy(text)) if number.value != 1 or not number.in_words
    )
    counts = Counter((float(number.value), number.percent) for number in numbers)
    words = re.findall(r"[a-z]+", re.sub(r"(?i)one[ -]half|and a half", "", text).lower())
    counts.update(
        (float(MULTIPLIER_WORDS[word]), False) for word in words if word in MULTIPLIER_WORDS
    )
    counts.update((0.5, False) for word in words if word == "half")
    return counts
