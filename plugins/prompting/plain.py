"""Ask once: with steps, without them, or in the user's own words alone."""

import re
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any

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
from reasonlab.plugins.toolkit.data import read_messages, read_rows, read_text

_PLACEHOLDER = re.compile(r"\{\{ ?(\w[\w ]*?) ?\}\}|\{(\w[\w ]*)\}")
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
        if self.template and not any(
            "question" in names for names in _PLACEHOLDER.findall(read_text(self.template))
        ):
            raise InputError(
                f"The template {self.template} needs {{question}}, where the question goes."
            )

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
                values = {**row.fields, "question": row.text(*_QUESTION_COLUMNS)}
                turns += [
                    Message("user", self._fill_template(values)),
                    Message("assistant", row.text(*_RESPONSE_COLUMNS)),
                ]
        return tuple(turns)

    def _fill_template(self, values: dict[str, Any]) -> str:
        """Return the filled template. Other braces, as in LaTeX or JSON, stay as they are."""
        values = {"context": "", "choices": ""} | values
        template = read_text(self.template) if self.template else "{question}"
        return _PLACEHOLDER.sub(
            lambda match: str(values.get(match[1] or match[2], match[0])), template
        )

    def _apply_template(self, problem: Problem) -> Problem:
        """Return the problem with its question put into the template."""
        if not self.template:
            return problem
        placeholders = {
            name for names in _PLACEHOLDER.findall(read_text(self.template)) for name in names
        }
        separate_roles = placeholders & {"context", "choices"}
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
        text = self._fill_template({**problem.factors, **values, "question": rest.question})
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
