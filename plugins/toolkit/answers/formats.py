"""The answer formats for options, words and dates."""

import re

import attrs

from reasonlab.core import InputError, Problem, about
from reasonlab.plugins.toolkit.answers.choices import (
    extract_choice,
    extract_choices,
    extract_word,
    labels_in,
    listed_choices,
)
from reasonlab.plugins.toolkit.answers.cleaning import own_part
from reasonlab.plugins.toolkit.answers.cues import statements
from reasonlab.plugins.toolkit.answers.dates import Moment, find_moments, parse_moment, same_moment
from reasonlab.plugins.toolkit.answers.numeric import extract_number
from reasonlab.plugins.toolkit.answers.phrases import match_text
from reasonlab.plugins.toolkit.answers.prose import NO_ANSWER, Answer, ProseFormat, route
from reasonlab.plugins.toolkit.answers.text import (
    conclusion,
    exact_match,
    extract_text,
    extract_truth,
    f1,
    stated_text,
    truth_of,
)

_TAIL = 3000


@attrs.frozen
class ChoiceFormat(ProseFormat):
    """The answer is the label of one of the problem's `choices`. A gold such as "A, C" asks for
    just those."""

    name = "choice"
    wanted = "the label of the right option"

    def adopt(self, problem: Problem) -> Problem:
        if not (choices := problem.choices or listed_choices(problem.question)):
            raise InputError(f"Format 'choice' needs options, and problem {problem.id} has none.")
        return attrs.evolve(problem, choices=choices)

    def prompt(self, problem: Problem, reasoning: bool) -> str:
        prompt = ProseFormat.prompt(self, problem, reasoning)
        several = "," in (problem.gold or "")
        return (
            prompt.replace(self.wanted, "the labels of all the right options")
            if several
            else prompt
        )

    def read(self, problem: Problem, said: str) -> Answer:
        said, choices = own_part(said, problem.question), problem.choices
        golds = {", ".join(labels_in(gold, choices)) or gold for gold in problem.golds}
        if any("," in gold for gold in golds):
            labels, statement = extract_choices(said, choices)
            answer = ", ".join(labels) or None
        else:
            answer, statement = extract_choice(said, choices)
        if answer is None:
            return Answer(None, False if golds else None, how=NO_ANSWER)
        guess = (
            not statement
            and len(re.findall(r"\b[A-Z]\b", said[-_TAIL:])) != len(answer.split())
            and len(said) > 200
        )
        return Answer(
            answer,
            answer in golds if golds else None,
            how=route(statement, "by label"),
            guess=guess,
        )


@attrs.frozen
class WordFormat(ProseFormat):
    """The answer is one of a few `words`, which the prompt does not list."""

    name = "word"

    words: tuple[str, ...]
    wanted: str = "one word"

    def read(self, problem: Problem, said: str) -> Answer:
        answer = extract_word(own_part(said, problem.question), self.words)
        return Answer(
            answer, answer in problem.golds, how="among the possible words" if answer else NO_ANSWER
        )


@attrs.frozen
class TextFormat(ProseFormat):
    """The answer is a few words, alone or in a sentence. True, false, yes and no count as two
    answers, not four. HotpotQA's exact match and F1 come with the grade."""

    name = "text"
    wanted = "the answer in as few words as possible"

    def read(self, problem: Problem, said: str) -> Answer:
        said, golds = own_part(said, problem.question), problem.golds
        answer = extract_text(said)
        if not golds:
            return Answer(answer, None)
        metrics = {
            measure.__name__: max(measure(answer, gold) for gold in golds) if answer else 0.0
            for measure in (exact_match, f1)
        }
        if answer is None:
            return Answer(None, False, metrics, NO_ANSWER)
        words, statement = stated_text(said) or (conclusion(said) or said.strip(), None)
        if None not in (truths := set(map(truth_of, golds))):
            truth = extract_truth(said)
            return Answer(
                answer, truth in truths, metrics, route(statement, "as yes or no"), truth is None
            )
        if statement and not statement.whole and len(words.split()) > 8:
            # The cue only heads a longer answer.
            words = conclusion(said) or said[statement.start :]
        match = match_text(words, golds, problem.question)
        return Answer(answer, match.correct, metrics, route(statement, match.how), match.guess)


@attrs.frozen
class DateFormat(ProseFormat):
    """The answer is a date or a time of day. It must agree in every part that the gold gives."""

    name = "date"
    wanted = "the date or time"
    libraries = ("python-dateutil",)

    day_first: bool | None = attrs.field(
        default=None,
        metadata=about(
            "Whether 1/2/2025 is in February. Default: either, and the grade is a guess."
        ),
    )

    def read(self, problem: Problem, said: str) -> Answer:
        said = own_part(said, problem.question)
        golds = [one for gold in problem.golds if (one := parse_moment(gold, self.day_first))]
        if problem.golds and not golds:
            return Answer(extract_text(said), None, how="the gold is not a date", guess=True)
        stated = (
            (found, one) for one in statements(said) if (found := self._find(one.text, golds))
        )
        found, statement = next(stated, None) or (
            self._find(conclusion(said) or "", golds) or self._find(said[-_TAIL:], golds),
            None,
        )
        if not found:
            return Answer(None, False if golds else None, how=NO_ANSWER)
        given = {
            moment.readings for moment in find_moments(problem.question[-_TAIL:], self.day_first)
        }
        found = [moment for moment in found if moment.readings not in given] or found
        # An answer that is worked out comes last, and one that is recalled comes first.
        answer = found[-1] if given and not statement else found[0]
        if not golds:
            return Answer(answer.text, None)
        if statement and len(found) > 1 and " or " in statement.text[answer.start : found[1].start]:
            return Answer(None, False, how=NO_ANSWER)
        correct, unsure = max(same_moment(answer, gold) for gold in golds)
        rivals = not statement and len({moment.readings for moment in found}) > 1
        return Answer(
            answer.text, correct, how=route(statement, "as a date"), guess=unsure or rivals
        )

    def _find(self, text: str, golds: list[Moment]) -> list[Moment]:
        """The dates of a text, or its times if that is what is wanted. The fullest are
        preferred."""
        found = find_moments(text.replace("*", ""), self.day_first)
        full = [one for one in found if any(gold.fields <= one.fields for gold in golds)]
        return full or [
            one for one in found if not golds or any(gold.fields & one.fields for gold in golds)
        ]


@attrs.frozen
class OpenFormat(ProseFormat):
    """There is no gold to say what sort of answer is wanted: a number if one is stated, else
    text."""

    name = "open"

    def read(self, problem: Problem, said: str) -> Answer:
        answer = extract_text(own_part(said, problem.question))
        if (
            answer
            and any(map(str.isdigit, answer))
            and (number := extract_number(said, problem.question))
        ):
            answer = str(number)
        return Answer(answer, None)
