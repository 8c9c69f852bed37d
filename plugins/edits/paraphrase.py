"""The same question in a model's words."""

import re
from collections import Counter
from random import Random

import attrs

from reasonlab.core import Backend, Completion, Conversation, Problem, Request, about
from reasonlab.plugins.edits.prose import question_text, verbatim_parts, with_question
from reasonlab.plugins.toolkit.answers import find_numbers, listed_choices, tidy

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
_FACTORS = {"twice": 2, "double": 2, "doubled": 2, "doubles": 2, "thrice": 3, "triple": 3}
_FACTORS |= {"tripled": 3, "triples": 3, "dozen": 12}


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
            "Who rewords and checks, such as [openai:NAME,base_url=URL]. Default: the tested model."
        ),
    )

    def rewrite(self, problem: Problem, rng: Random) -> Conversation[Problem | None]:
        text = question_text(problem)
        if not text:
            return None
        reply = yield Request(_REWORD.format(text), model=self.model, stand_in=f"Consider. {text}")
        reworded = _PREAMBLE.sub("", _aloud(reply)).strip()
        if reworded[:1] + reworded[-1:] in ('""', "“”") and not text.startswith(reworded[0]):
            reworded = reworded[1:-1]
        if reply.truncated or not _survives(text, reworded):
            return None
        verdict = yield Request(_COMPARE.format(text, reworded), model=self.model, stand_in="yes")
        words = re.findall(r"[a-z]+", _aloud(verdict).lower())
        agreed = words[:1] == ["yes"] or (words[-1:] == ["yes"] and not {"no", "not"} & set(words))
        return with_question(problem, reworded) if agreed and not verdict.truncated else None


def _aloud(reply: Completion) -> str:
    return "\n".join(text for channel, text in reply.parts if channel == "reply").strip()


def _survives(text: str, reworded: str) -> bool:
    """Whether the wording is new, and the quantities, formulas and listed options are not."""
    words, new_words = (re.findall(r"\w+", one.lower()) for one in (text, reworded))
    return (
        new_words not in (words, [])
        and _quantities(text) == _quantities(reworded)
        and all(part in reworded for part in verbatim_parts(text))
        and listed_choices(text) == listed_choices(reworded)
        and ("answer is" not in reworded.lower() or "answer is" in text.lower())
    )


def _quantities(text: str) -> Counter[tuple[float, bool]]:
    """Each value, and whether it is a percentage. "One" is left out, being mostly a pronoun."""
    numbers = (n for n in find_numbers(tidy(text)) if n.value != 1 or not n.in_words)
    found = Counter((float(number.value), number.percent) for number in numbers)
    words = re.findall(r"[a-z]+", re.sub(r"(?i)one[ -]half|and a half", "", text).lower())
    found.update((float(_FACTORS[word]), False) for word in words if word in _FACTORS)
    found.update((0.5, False) for word in words if word == "half")
    return found
