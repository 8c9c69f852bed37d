"""Reading the reply that a record holds, with its steps, samples and labels."""

import re
from typing import Any

import attrs

from reasonlab.core import LOGGED_SCORE, Completion, Message, Outcome, Problem, counted
from reasonlab.plugins.datasets.logs import Logged, text_of
from reasonlab.plugins.toolkit.answers import Answer, ProseFormat, split_steps
from reasonlab.plugins.toolkit.data import Row

_MAX_LITERAL_WORDS = 3


@attrs.frozen
class LoggedFormat(ProseFormat):
    """Uses the log's score, unless the gold is a short answer that `rules` grade with certainty."""

    name = "logged"

    rules: ProseFormat
    score: float

    def read(self, problem: Problem, said: str) -> Answer:
        by_rules = self.rules.read(problem, said)
        is_description = any(len(gold.split()) > _MAX_LITERAL_WORDS for gold in problem.golds)
        if (
            by_rules.correct is not None
            and by_rules.answer
            and not (by_rules.guess or is_description)
        ):
            return by_rules
        return Answer(by_rules.answer or "", self.score > 0.5, how="the log's own score")


def recorded_reply(row: Row, logged: Logged, problem: Problem) -> Outcome:
    text, thinking = text_of(row.fields.get("response"), row)
    thinking = text_of(row.get("thinking"), row)[0] or thinking
    steps = row.nested("steps")
    if isinstance(steps, str):
        # A table's cell that is not a list is text, with a step on each line.
        steps = [line for line in steps.split("\n") if line.strip()]
    if steps is not None and not (
        isinstance(steps, list) and all(isinstance(step, str | int | float) for step in steps)
    ):
        if "response" not in row.fields:
            raise row.error(f"the steps should be a list of texts, but are {steps!r:.60}")
        steps = None
    has_steps = steps is not None and (steps or not text)
    steps = tuple(map(str, steps)) if has_steps else None
    # In a table whose other rows have a response, a row of steps has a null one.
    if "response" not in row.fields or (steps and row.fields["response"] is None):
        text = "\n".join(steps) if steps else thinking
        thinking = ""
    if thinking in text:
        thinking = ""
    text = text.replace("\r\n", "\n")
    reply = Completion(text, thinking, logged.truncated, error=logged.error)
    chat = logged.exchange and logged.exchange.outcome
    turns = chat.turns if chat else (Message("user", problem.question), reply.message)
    channels = chat.channels if chat and steps is None else ()
    steps = chat.steps if chat and steps is None else steps
    context = (
        *(passage.text for passage in problem.passages),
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
    """Return the other responses to the question. Each may be text, a message or a step list."""
    samples = row.nested("samples") or []
    if not isinstance(samples, list):
        raise row.error(f"`samples` should be a list of responses, but is {samples!r:.60}")
    return tuple(_sample_text(sample, row) for sample in samples)


def _sample_text(sample: Any, row: Row) -> str:
    if isinstance(sample, list) and all(isinstance(step, str) for step in sample):
        return "\n\n".join(sample)
    content = sample.get("response", sample) if isinstance(sample, dict) else sample
    return Completion(*text_of(content, row)).full_text


def _labels(row: Row, steps: tuple[str, ...] | None, reply: Completion) -> dict[str, Any]:
    field = "first_error" if "first_error" in row.fields else "label"
    value = row.get(field)
    index = re.fullmatch(r"(-?\d{1,9})(?:\.0*)?", str(value).strip().replace("−", "-"))
    # A `label` that is not an integer is not a step index, so it is ignored.
    if field not in row.fields or (field == "label" and not index):
        return {}
    if str(value).strip().lower() in ("none", "null", "nan") or (index and int(index[1]) == -1):
        return {"first_error": None}
    count = len(split_steps(reply.full_text) if steps is None else steps)
    if not index or not 0 <= int(index[1]) < count:
        raise row.error(
            f"{field} is {value!r:.40}, but the trace has {counted(count, 'step')}. It counts "
            "from 0, and is -1 or empty for a clean trace"
        )
    return {"first_error": int(index[1])}
