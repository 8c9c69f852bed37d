"""Ask once: with steps, without them, or in the user's own words alone."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from random import Random

import attrs

from reasonlab.core import (
    Completion,
    Conversation,
    InputError,
    Message,
    Problem,
    Request,
    Segment,
    about,
)
from reasonlab.plugins.prompting.templates import Template, columns_of
from reasonlab.plugins.toolkit.data import read_messages, read_rows, read_text

_QUESTION_COLUMNS = ("question", "prompt", "input", "user")
_RESPONSE_COLUMNS = ("response", "completion", "output", "assistant", "answer", "gold")


@attrs.frozen(slots=False)
class _AskOnce:
    system: Path | None = attrs.field(
        default=None, metadata=about("A file with a system prompt.", added=True)
    )
    template: Path | None = attrs.field(
        default=None,
        metadata=about(
            "A file with {question} in it, and perhaps {context}, {choices} or a column's name.",
            added=True,
        ),
    )
    examples: Path | None = attrs.field(
        default=None,
        metadata=about(
            "A file of few-shot examples: rows of `question` and `response`, or chats.", added=True
        ),
    )

    def check(self) -> None:
        self._leading_messages  # noqa: B018 - raises on a file that cannot be used
        if self._template and "question" not in self._template.names:
            raise InputError(
                f"The template {self.template} needs {{question}}, where the question goes."
            )

    def check_problems(self, sample: Sequence[Problem]) -> None:
        if self._template:
            self.check()
            self._template.check({name: None for problem in sample for name in columns_of(problem)})

    @cached_property
    def _template(self) -> Template | None:
        return Template(self.template) if self.template else None

    @cached_property
    def _leading_messages(self) -> tuple[Message, ...]:
        turns = [Message("system", read_text(self.system))] if self.system else []
        for row in (
            read_rows(self.examples, (*_QUESTION_COLUMNS, "messages", "role"))
            if self.examples
            else ()
        ):
            chat = row.nested("messages")
            if not chat and "role" in row.fields:
                chat = [row.fields]
            if chat:
                with row.blamed():
                    turns += read_messages(chat)
            else:
                prompt = row.text(*_QUESTION_COLUMNS)
                if self._template:
                    prompt = self._template.fill({**row.fields, "question": prompt})
                turns += [
                    Message("user", prompt),
                    Message("assistant", row.text(*_RESPONSE_COLUMNS)),
                ]
        return tuple(turns)

    def _apply_template(self, problem: Problem) -> Problem:
        """Return the problem with its question put into the template."""
        if not self._template:
            return problem
        separate_roles = self._template.names & {"context", "choices"}
        values = {
            role: "\n\n".join(segment.text for segment in problem.segments if segment.role == role)
            for role in separate_roles
        }
        rest = attrs.evolve(
            problem,
            segments=tuple(
                segment for segment in problem.segments if segment.role not in separate_roles
            ),
        )
        text = self._template.fill({**columns_of(problem), **values, "question": rest.question})
        return attrs.evolve(problem, segments=(Segment("question", text),))

    def _ask(self, prompt: str) -> Conversation[Completion]:
        reply: Completion = yield Request((*self._leading_messages, Message("user", prompt)))
        return reply


@attrs.frozen(slots=False)
class ChainOfThought(_AskOnce):
    """Ask for the steps, then the answer."""

    name = "cot"
    asks_plainly = True

    wording: str | None = attrs.field(
        default=None,
        metadata=about(
            "The instruction after the question. Default: the answer format's.",
            main=True,
            added=True,
        ),
    )

    def converse(self, problem: Problem, rng: Random) -> Conversation[Completion]:
        problem = self._apply_template(problem)
        if self.wording is None:
            return self._ask(problem.format.prompt(problem, reasoning=True))
        return self._ask(f"{problem.question}\n\n{self.wording}".rstrip())


@attrs.frozen(slots=False)
class Direct(_AskOnce):
    """Ask for the answer alone."""

    name = "direct"
    reasoning = False

    def converse(self, problem: Problem, rng: Random) -> Conversation[Completion]:
        return self._ask(problem.format.prompt(self._apply_template(problem), reasoning=False))


@attrs.frozen(slots=False)
class Raw(_AskOnce):
    """Send the question, or a row's `messages`, exactly as written, and add no words."""

    name = "raw"
    asks_plainly = True

    def converse(self, problem: Problem, rng: Random) -> Conversation[Completion]:
        return self._ask(self._apply_template(problem).question)
