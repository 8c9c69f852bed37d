"""The answer formats of problems in prose."""

from collections.abc import Mapping

import attrs

from reasonlab.core import BaseFormat, Completion, Conversation, Grade, Problem, Trace
from reasonlab.plugins.toolkit.answers.choices import extract_choice, extract_word
from reasonlab.plugins.toolkit.answers.numbers import parse_number, same_number
from reasonlab.plugins.toolkit.answers.numeric import extract_number
from reasonlab.plugins.toolkit.answers.steps import steps_of_reply
from reasonlab.plugins.toolkit.answers.text import exact_match, extract_text, f1, same_text


@attrs.frozen
class Answer:
    """What a format makes of the words that a model said aloud."""

    answer: str | None
    correct: bool | None
    metrics: Mapping[str, float] = attrs.field(factory=dict)


class ProseFormat(BaseFormat):
    """A base for formats whose replies are free text. A subclass has a `name` and `read`."""

    __slots__ = ()
    prose = True
    cue = "The answer is"
    wanted = "the answer"

    def read(self, problem: Problem, said: str) -> Answer:
        """Find the answer in a reply that has had its thinking removed, and grade it."""
        raise NotImplementedError

    def prompt(self, problem: Problem, reasoning: bool) -> str:
        how = (
            "Think step by step. Then end with" if reasoning else "Do not explain. Reply only with"
        )
        return f'{problem.question}\n\n{how} "{self.cue}" and {self.wanted}.'

    def completion(self, problem: Problem, reasoning: bool) -> str:
        steps = problem.gold_steps if reasoning else ()
        return "\n".join([*steps, f"{self.cue} {problem.gold}."])

    def grade(self, problem: Problem, response: str, reasoning: bool) -> Grade:
        return self._grade(problem, Completion(response))

    def grade_reply(
        self, problem: Problem, reply: Completion, reasoning: bool
    ) -> Grade | Conversation[Grade]:
        # A subclass that grades text in its own way must not be bypassed.
        if type(self).grade is not ProseFormat.grade:
            return self.grade(problem, reply.full_text, reasoning)
        return self._grade(problem, reply)

    def _grade(self, problem: Problem, reply: Completion) -> Grade:
        said = "\n".join(text for channel, text in reply.parts if channel == "reply")
        found = self.read(problem, said.replace("\xa0", " ").strip())
        steps, channels = steps_of_reply(reply)
        return Grade(steps, found.answer, found.correct, found.metrics, channels=channels)


@attrs.frozen
class NumberFormat(ProseFormat):
    """The answer is a number, compared by value."""

    name = "number"
    wanted = "the number"

    def read(self, problem: Problem, said: str) -> Answer:
        answer = extract_number(said, problem.question)
        gold = None if problem.gold is None else parse_number(problem.gold)
        correct = None if gold is None else answer is not None and same_number(answer, gold)
        return Answer(None if answer is None else str(answer), correct)


@attrs.frozen
class ChoiceFormat(ProseFormat):
    """The answer is the label of one of the problem's `choices`."""

    name = "choice"
    wanted = "the label of the right option"

    def read(self, problem: Problem, said: str) -> Answer:
        answer = extract_choice(said, problem.choices)
        return Answer(answer, None if problem.gold is None else answer == problem.gold)


@attrs.frozen
class WordFormat(ProseFormat):
    """The answer is one of a few `words`, which the prompt does not list."""

    name = "word"

    words: tuple[str, ...]
    wanted: str = "one word"

    def read(self, problem: Problem, said: str) -> Answer:
        answer = extract_word(said, self.words)
        return Answer(answer, answer == problem.gold)


@attrs.frozen
class TextFormat(ProseFormat):
    """The answer is a few words. HotpotQA's exact match and F1 come with the grade."""

    name = "text"
    wanted = "the answer in as few words as possible"

    def read(self, problem: Problem, said: str) -> Answer:
        answer, gold = extract_text(said), problem.gold
        if gold is None:
            return Answer(answer, None)
        said = answer or ""
        metrics = {"exact_match": exact_match(said, gold) if said else 0.0, "f1": f1(said, gold)}
        return Answer(answer, same_text(said, gold, problem.question), metrics)


@attrs.frozen
class OpenFormat(ProseFormat):
    """There is no gold to say what sort of answer is wanted: a number if one is stated, else
    text."""

    name = "open"

    def read(self, problem: Problem, said: str) -> Answer:
        answer = extract_text(said)
        if (
            answer
            and any(map(str.isdigit, answer))
            and (number := extract_number(said, problem.question))
        ):
            answer = str(number)
        return Answer(answer, None)


def is_prose(trace: Trace) -> bool:
    """Whether a trace has steps that may be read as free text."""
    return bool(trace.steps) and trace.prose is not False
