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
from reasonlab.plugins.toolkit.answers.cleaning import clean_reply
from reasonlab.plugins.toolkit.answers.cues import Statement, statements
from reasonlab.plugins.toolkit.answers.dates import Moment, find_moments, parse_moment, same_moment
from reasonlab.plugins.toolkit.answers.numeric import extract_number
from reasonlab.plugins.toolkit.answers.phrases import Match, match_text
from reasonlab.plugins.toolkit.answers.prose import NO_ANSWER, Answer, ProseFormat, describe_grading
from reasonlab.plugins.toolkit.answers.spelling import (
    asks_for_spelling,
    join_spelled_out,
    last_marked_word,
    match_spelling,
)
from reasonlab.plugins.toolkit.answers.terms import is_only_part_of
from reasonlab.plugins.toolkit.answers.text import (
    conclusion,
    exact_match,
    extract_text,
    extract_truth,
    f1,
    is_explanation,
    last_sentence,
    stated_text,
    truth_of,
)

_TAIL_LENGTH = 3000


@attrs.frozen
class ChoiceFormat(ProseFormat):
    """The answer is the label of one of the problem's `choices`.

    A gold such as "A, C" requires exactly those labels.
    """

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
        said, choices = clean_reply(said, problem.question), problem.choices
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
            and len(re.findall(r"\b[A-Z]\b", said[-_TAIL_LENGTH:])) != len(answer.split())
            and len(said) > 200
        )
        return Answer(
            answer,
            answer in golds if golds else None,
            how=describe_grading(statement, "by label"),
            guess=guess,
        )


@attrs.frozen
class WordFormat(ProseFormat):
    """The answer is one of a few `words`, which the prompt does not list."""

    name = "word"

    words: tuple[str, ...]
    wanted: str = "one word"

    def read(self, problem: Problem, said: str) -> Answer:
        answer = extract_word(clean_reply(said, problem.question), self.words)
        return Answer(
            answer, answer in problem.golds, how="among the possible words" if answer else NO_ANSWER
        )


@attrs.frozen
class TextFormat(ProseFormat):
    """The answer is a few words, alone or in a sentence.

    "True" matches "yes", and "false" matches "no". The grade includes HotpotQA's exact match and
    F1.
    """

    name = "text"
    wanted = "the answer in as few words as possible"

    def read(self, problem: Problem, said: str) -> Answer:
        said, golds = clean_reply(said, problem.question), problem.golds
        answer = extract_text(said, problem.question)
        if not golds:
            return Answer(answer, None)
        metrics = {
            measure.__name__: max(measure(answer, gold) for gold in golds) if answer else 0.0
            for measure in (exact_match, f1)
        }
        if answer is None:
            return Answer(None, False, metrics, NO_ANSWER)
        words, statement = stated_text(said, problem.question) or (said, None)
        if None not in (truths := set(map(truth_of, golds))):
            truth = extract_truth(said, problem.question)
            return Answer(
                answer,
                truth in truths,
                metrics,
                describe_grading(statement, "as yes or no"),
                truth is None,
            )
        match = _match_reply(said, words, statement, problem)
        return Answer(
            answer, match.correct, metrics, describe_grading(statement, match.how), match.guess
        )


def _match_reply(reply: str, words: str, statement: Statement | None, problem: Problem) -> Match:
    """Compare the golds with the stated `words`, or else with the reply's conclusion."""
    golds, question = problem.golds, problem.question
    if all(is_only_part_of(gold, words) for gold in golds):
        return Match(False, "has the gold only inside an expression")
    is_spelling = asks_for_spelling(question, golds)
    compare = match_spelling if is_spelling else match_text
    if not statement or is_explanation(words, statement):
        words = conclusion(reply) or reply[statement.start if statement else 0 :].strip()
        match = compare(words if "\n" in words else join_spelled_out(words, golds), golds, question)
        marked = last_marked_word(words, question) if is_spelling and match.correct else None
        if marked and not compare(marked, golds, question).correct:
            return Match(False, "has the gold only in its working", guess=True)
        return match
    match = compare(join_spelled_out(words, golds), golds, question)
    if match.correct or is_spelling or statement in statements(reply):
        return match
    # A label or a marked span is a weaker cue, which may point at a detail beside the answer.
    sentence = last_sentence(reply)
    if words in sentence and (in_sentence := compare(sentence, golds, question)).correct:
        return attrs.evolve(in_sentence, guess=True)
    return attrs.evolve(match, guess=match.guess or compare(reply, golds, question).correct)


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
        said = clean_reply(said, problem.question)
        golds = [moment for gold in problem.golds if (moment := parse_moment(gold, self.day_first))]
        if problem.golds and not golds:
            return Answer(extract_text(said), None, how="the gold is not a date", guess=True)
        moments, statement = self._candidates(said, golds)
        if not moments:
            return Answer(None, False if golds else None, how=NO_ANSWER)
        in_question = {
            moment.readings
            for moment in find_moments(problem.question[-_TAIL_LENGTH:], self.day_first)
        }
        moments = [moment for moment in moments if moment.readings not in in_question] or moments
        # A calculated date comes last in the reply, and a recalled date comes first.
        answer = moments[-1] if in_question and not statement else moments[0]
        if not golds:
            return Answer(answer.text, None)
        if (
            statement
            and len(moments) > 1
            and " or " in statement.text[answer.start : moments[1].start]
        ):
            return Answer(None, False, how=NO_ANSWER)
        correct, unsure = max(same_moment(answer, gold) for gold in golds)
        has_alternatives = not statement and len({moment.readings for moment in moments}) > 1
        return Answer(
            answer.text,
            correct,
            how=describe_grading(statement, "as a date"),
            guess=unsure or has_alternatives,
        )

    def _candidates(self, reply: str, golds: list[Moment]) -> tuple[list[Moment], Statement | None]:
        """Return the dates of the last stated answer, or else of the end of the reply."""
        for statement in statements(reply):
            if moments := self._find(statement.text, golds):
                return moments, statement
        concluded = self._find(conclusion(reply) or "", golds)
        return concluded or self._find(reply[-_TAIL_LENGTH:], golds), None

    def _find(self, text: str, golds: list[Moment]) -> list[Moment]:
        """Return the dates or times that have all of a gold's fields, or else some of them."""
        moments = find_moments(text.replace("*", ""), self.day_first)
        complete = [
            moment for moment in moments if any(gold.fields <= moment.fields for gold in golds)
        ]
        return complete or [
            moment
            for moment in moments
            if not golds or any(gold.fields & moment.fields for gold in golds)
        ]


@attrs.frozen
class OpenFormat(ProseFormat):
    """For problems with no gold: the answer is a number if one is stated, and otherwise text."""

    name = "open"

    def read(self, problem: Problem, said: str) -> Answer:
        answer = extract_text(clean_reply(said, problem.question), problem.question)
        if (
            answer
            and any(map(str.isdigit, answer))
            and (number := extract_number(said, problem.question))
        ):
            answer = str(number)
        return Answer(answer, None)
