"""The answer formats of problems in prose."""

import attrs

from reasonlab.core import Grade, Problem, Trace
from reasonlab.plugins.toolkit.answers.choices import extract_choice, extract_word
from reasonlab.plugins.toolkit.answers.numbers import parse_number, same_number
from reasonlab.plugins.toolkit.answers.numeric import extract_number
from reasonlab.plugins.toolkit.answers.steps import split_steps
from reasonlab.plugins.toolkit.answers.text import exact_match, extract_text, f1, same_text
from reasonlab.plugins.toolkit.answers.thinking import spoken


class _Prose:
    cue = "The answer is"
    wanted = "the answer"

    def prompt(self, problem: Problem, reasoning: bool) -> str:
        how = (
            "Think step by step. Then end with" if reasoning else "Do not explain. Reply only with"
        )
        return f'{problem.question}\n\n{how} "{self.cue}" and {self.wanted}.'

    def completion(self, problem: Problem, reasoning: bool) -> str:
        steps = problem.gold_steps if reasoning else ()
        return "\n".join([*steps, f"{self.cue} {problem.gold}."])


@attrs.frozen
class NumberFormat(_Prose):
    """The answer is a number, compared by value."""

    name = "number"
    wanted = "the number"

    def grade(self, problem: Problem, response: str, reasoning: bool) -> Grade:
        answer = extract_number(spoken(response), problem.question)
        gold = None if problem.gold is None else parse_number(problem.gold)
        correct = None if gold is None else answer is not None and same_number(answer, gold)
        return Grade(split_steps(response), None if answer is None else str(answer), correct)


@attrs.frozen
class ChoiceFormat(_Prose):
    """The answer is the label of one of the problem's `choices`."""

    name = "choice"
    wanted = "the label of the right option"

    def grade(self, problem: Problem, response: str, reasoning: bool) -> Grade:
        answer = extract_choice(spoken(response), problem.choices)
        return Grade(
            split_steps(response), answer, None if problem.gold is None else answer == problem.gold
        )


@attrs.frozen
class WordFormat(_Prose):
    """The answer is one of a few `words`, which the prompt does not list."""

    name = "word"

    words: tuple[str, ...]
    wanted: str = "one word"

    def grade(self, problem: Problem, response: str, reasoning: bool) -> Grade:
        answer = extract_word(spoken(response), self.words)
        return Grade(split_steps(response), answer, answer == problem.gold)


@attrs.frozen
class TextFormat(_Prose):
    """The answer is a few words. HotpotQA's exact match and F1 come with the grade."""

    name = "text"
    wanted = "the answer in as few words as possible"

    def grade(self, problem: Problem, response: str, reasoning: bool) -> Grade:
        answer, gold = extract_text(spoken(response)), problem.gold
        if gold is None:
            return Grade(split_steps(response), answer, None)
        said = answer or ""
        metrics = {"exact_match": exact_match(said, gold) if said else 0.0, "f1": f1(said, gold)}
        return Grade(
            split_steps(response), answer, same_text(said, gold, problem.question), metrics
        )


@attrs.frozen
class OpenFormat(_Prose):
    """There is no gold to say what sort of answer is wanted: a number if one is stated, else
    text."""

    name = "open"

    def grade(self, problem: Problem, response: str, reasoning: bool) -> Grade:
        said = spoken(response)
        answer = extract_text(said)
        if (
            answer
            and any(map(str.isdigit, answer))
            and (number := extract_number(said, problem.question))
        ):
            answer = str(number)
        return Grade(split_steps(response), answer, None)


PROSE_FORMATS = frozenset(
    form.name for form in (NumberFormat, ChoiceFormat, WordFormat, TextFormat, OpenFormat)
)


def is_prose(trace: Trace) -> bool:
    return bool(trace.steps) and trace.format in ("", *PROSE_FORMATS)
