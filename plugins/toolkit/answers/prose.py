"""What the answer formats for free text have in common."""

from collections.abc import Mapping
from typing import ClassVar

import attrs

from reasonlab.core import BaseFormat, Completion, Conversation, Grade, Problem, Trace
from reasonlab.plugins.toolkit.answers.cues import Statement
from reasonlab.plugins.toolkit.answers.steps import steps_of_reply

NO_ANSWER = "no answer found"


@attrs.frozen
class Answer:
    """The answer that a format found in a reply, and its grade. See `Grade` for the fields."""

    answer: str | None
    correct: bool | None
    metrics: Mapping[str, float] = attrs.field(factory=dict)
    how: str = ""
    guess: bool = False


class ProseFormat(BaseFormat):
    """A base for formats whose replies are free text. A subclass has a `name` and `read`."""

    __slots__ = ()
    name: ClassVar[str]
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
        reply_text = "\n".join(text for channel, text in reply.parts if channel == "reply")
        answer = self.read(problem, reply_text.replace("\xa0", " ").strip())
        steps, channels = steps_of_reply(reply)
        return Grade(
            steps,
            answer.answer,
            answer.correct,
            answer.metrics,
            channels=channels,
            how=answer.how,
            guess=answer.guess,
        )


def is_prose(trace: Trace) -> bool:
    """Return whether a trace has steps that can be read as free text."""
    return bool(trace.steps) and trace.prose is not False


def describe_grading(statement: Statement | None, comparison: str) -> str:
    """Return `Grade.how`: where the answer was found, and how it was compared."""
    return f"{'stated' if statement else 'unannounced'}; {comparison}"
