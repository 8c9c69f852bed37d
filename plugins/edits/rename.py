"""New names for the same people."""

import re
from collections.abc import Callable
from random import Random

import attrs

from reasonlab.core import Problem
from reasonlab.plugins.edits.people import CAPITALISED, has_variant, people
from reasonlab.plugins.edits.prose import sentence_spans, verbatim_parts
from reasonlab.plugins.toolkit.names import AMBIGUOUS, UNISEX
from reasonlab.plugins.toolkit.structures import Renamable
from reasonlab.plugins.toolkit.text import find_numbers

_UNSUITABLE = AMBIGUOUS | UNISEX
_ABOUT_SPELLING = re.compile(
    r"\b(?:letters? (?:in|of|long)|spell|alphabet|initials?\b(?! [a-z])|vowel|syllable|anagram"
    r"|names?\b.{0,200}\bletters?|letters?\b.{0,200}\bnames?\b)",
    re.IGNORECASE,
)
_ABOUT_THE_FAMOUS = re.compile(
    r"\b(?:Bible|[Bb]iblical|myth|apostle|prophet|emperor|throne|reign|dynasty"
    r"|[Ii]n the (?:novel|play|film|series))"
)


@attrs.frozen
class Rename:
    """Give the people or things of a problem new names, in its gold too.

    In a real question, only words that clearly name a person change. A question is skipped, and
    counted, if it has none, if it is about spelling, or if it may ask for outside knowledge about a
    real person.
    """

    name = "rename"
    axis = "surface"
    changes_gold = True
    needs = ("question",)

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        if isinstance(problem.structure, Renamable):
            return problem.structure.renamed(rng).rewrite(problem)
        if _ABOUT_SPELLING.search(problem.question) or not _is_self_contained(problem):
            return None
        text = problem.question
        question_text = " ".join(
            segment.text for segment in problem.segments if segment.role != "context"
        )
        fixed_text = " ".join([*(turn.content for turn in problem.history), *verbatim_parts(text)])
        everything = " ".join(
            [
                text,
                fixed_text,
                *problem.golds,
                *problem.gold_steps,
                *(passage.text for passage in problem.passages),
            ]
        )
        taken, new_names = set(CAPITALISED.findall(everything)), {}
        for name, pool in people(text).items():
            miscased = any(name.lower() in gold.split() for gold in problem.golds)
            if (
                name not in question_text
                or name in fixed_text
                or miscased
                or has_variant(name, text)
            ):
                continue
            # Names that begin alike would be easier to confuse than the old ones.
            prefixes = {word[:3] for word in taken}
            candidates = [
                candidate
                for candidate in pool
                if candidate[:3] not in prefixes and candidate not in _UNSUITABLE
            ]
            if candidates:
                new_names[name] = rng.choice(candidates)
                taken.add(new_names[name])
        if not new_names:
            return None
        return _replace_everywhere(
            problem,
            lambda text: CAPITALISED.sub(lambda word: new_names.get(word[0], word[0]), text),
        )


def _is_self_contained(problem: Problem) -> bool:
    """Return whether the question tells a story, rather than asking about a real person."""
    if any(segment.role == "context" for segment in problem.segments):
        return True
    text = " ".join(segment.text for segment in problem.segments if segment.role != "choices")
    if problem.passages or _ABOUT_THE_FAMOUS.search(text):
        return False
    amounts = [number for number in find_numbers(text) if not 1000 <= number.value <= 2100]
    return len(sentence_spans(text)) > 1 or len(amounts) > 1 or text.startswith("If ")


def _replace_everywhere(problem: Problem, change: Callable[[str], str]) -> Problem:
    golds = problem.golds if problem.choices else tuple(map(change, problem.golds))
    factors = dict(problem.factors)
    match factors.get("values"):
        case [[str(), str()], *_] as steps if problem.structure is not None:
            factors["values"] = [list(map(change, step)) for step in steps]
    return attrs.evolve(
        problem,
        factors=factors,
        segments=tuple(
            attrs.evolve(segment, text=change(segment.text)) for segment in problem.segments
        ),
        gold=golds[0] if golds else None,
        other_golds=golds[1:],
        gold_steps=tuple(map(change, problem.gold_steps)),
        choices={label: change(text) for label, text in problem.choices.items()},
        passages=tuple(
            attrs.evolve(passage, text=change(passage.text)) for passage in problem.passages
        ),
        structure=None,
    )
