"""Reading the reply that a record holds, with its steps, samples and labels."""

import re
from typing import Any

import attrs

from reasonlab.core import LOGGED_SCORE, Completion, Message, Outcome, Problem, counted
from reasonlab.plugins.datasets.logs import Logged, text_of
from reasonlab.plugins.toolkit.answers import Answer, ProseFormat, split_steps
from reasonlab.plugins.toolkit.data import Row

_LONGEST_LITERAL = 3


@attrs.frozen
class LoggedFormat(ProseFormat):
    """Takes the log's own score, unless the target is a literal answer that `rules` are sure of."""

    name = "logged"

    rules: ProseFormat
    score: float

    def read(self, problem: Problem, said: str) -> Answer:
        own = self.rules.read(problem, said)
        describes = any(len(gold.split()) > _LONGEST_LITERAL for gold in problem.golds)
        if own.correct is not None and own.answer and not (own.guess or describes):
            return own
        return Answer(own.answer or "", self.score > 0.5, how="the log's own score")


def recorded_reply(row: Row, logged: Logged, problem: Problem) -> Outcome:
    text, thinking = text_of(row.fields.get("response"), row)
    thinking = text_of(row.get("thinking"), row)[0] or thinking
    steps = row.nested("steps")
    if isinstance(steps, str):
        # A table's cell that is not a list is text, with a step on each line.
        steps = [line for line in steps.split("\n") if line.strip()]
    if steps is not None and not (
        isinstance(steps, list) and all(isinstance(s, str | int | float) for s in steps)
    ):
        if "response" not in row.fields:
            raise row.error(f"the steps should be a list of texts, but are {steps!r:.60}")
        steps = None
    steps = None if steps is None or (text and not steps) else tuple(map(str, steps))
    if "response" not in row.fields:
        text, thinking = "\n".join(steps) if steps else thinking, ""
    text, thinking = text.replace("\r\n", "\n"), "" if thinking in text else thinking
    reply = Completion(text, thinking, logged.truncated, error=logged.error)
    chat = logged.exchange and logged.exchange.outcome
    turns = chat.turns if chat else (Message("user", problem.question), reply.message)
    channels = chat.channels if chat and steps is None else ()
    steps = chat.steps if chat and steps is None else steps
    context = (
        *(p.text for p in problem.passages),
        *(logged.exchange.earlier if logged.exchange else ()),
        *filter(None, [logged.prompt]),
    )
    return Outcome(
        reply,
        metrics={} if logged.score is None else {LOGGED_SCORE: logged.score},
        context=context,
        steps=steps,
        channels=channels,
        turns=turns,
        samples=_samples(row),
        labels=_labels(row, steps, reply),
    )


def _samples(row: Row) -> tuple[str, ...]:
    """Other responses to the same question: each is text, a message, or a list of steps."""
    given = row.nested("samples") or []
    if not isinstance(given, list):
        raise row.error(f"`samples` should be a list of responses, but is {given!r:.60}")
    return tuple(
        "\n\n".join(one)
        if isinstance(one, list) and all(isinstance(step, str) for step in one)
        else Completion(
            *text_of(one.get("response", one) if isinstance(one, dict) else one, row)
        ).full_text
        for one in given
    )


def _labels(row: Row, steps: tuple[str, ...] | None, reply: Completion) -> dict[str, Any]:
    field = "first_error" if "first_error" in row.fields else "label"
    value = row.get(field)
    written = re.fullmatch(r"(-?\d{1,9})(?:\.0*)?", str(value).strip().replace("−", "-"))
    # A `label` that is not a whole number is some other label.
    if field not in row.fields or (field == "label" and not written):
        return {}
    if str(value).strip().lower() in ("none", "null", "nan") or (written and int(written[1]) == -1):
        return {"first_error": None}
    count = len(split_steps(reply.full_text) if steps is None else steps)
    if not written or not 0 <= int(written[1]) < count:
        raise row.error(
            f"{field} is {value!r:.40}, but the trace has {counted(count, 'step')}. It counts "
            "from 0, and is -1 or empty for a clean trace"
        )
    return {"first_error": int(written[1])}
