"""One model as a judge."""

import json
from collections.abc import Callable
from typing import Any, Literal

import attrs

from reasonlab.core import (
    Backend,
    Conversation,
    Message,
    Request,
    Trace,
    Verdict,
    about,
    together,
    within,
)
from reasonlab.plugins.judges import rubric
from reasonlab.plugins.judges.premises import premises
from reasonlab.plugins.toolkit.quoting import quoted
from reasonlab.plugins.toolkit.rules import Fault, Parsed, is_corrected

_AGAIN = "That reply could not be read."


@attrs.frozen
class LLM:
    """Ask a model to score each step 1, 0.5 or 0, and to name the error and any misuse of context.

    A reply that cannot be read is asked for again, and then recorded as an error, never as a score.
    """

    name = "llm"

    model: Backend = attrs.field(metadata=about("The judge, such as [openai:NAME,base_url=URL]."))
    per: Literal["trace", "step"] = attrs.field(
        default="trace",
        metadata=about("One call for each trace, or for each step, which suits a weak model."),
    )
    retries: int = attrs.field(
        default=1,
        validator=within(0),
        metadata=about("Times to ask again after an unreadable reply."),
    )
    reads_gold: bool = attrs.field(default=False, metadata=about("Show the judge the gold."))
    instructions: str = attrs.field(
        default=rubric.RUBRIC, metadata=about("The rubric that the judge is given.")
    )
    window: int = attrs.field(
        default=12,
        validator=within(1),
        metadata=about(
            "With per=step: the latest steps shown before each, beside those that its numbers come "
            "from.",
            added=True,
        ),
    )

    def score(self, trace: Trace) -> Conversation[Verdict]:
        steps = trace.steps
        if set(trace.channels) <= {"tool_result"}:
            return Verdict(status="unchecked", scores=[None] * len(steps))
        data: dict[str, Any] = {"question": trace.question}
        if context := [text for text in trace.context if text not in trace.question]:
            data["context"] = context
        if trace.gold is not None:
            data |= {"reference_steps": trace.gold_steps, "reference_answer": trace.gold}
        shown = [
            f"[{channel.replace('_', ' ')}] {step}" if channel.startswith("tool") else step
            for step, channel in zip(steps, trace.channels, strict=True)
        ]
        graded = [at for at, channel in enumerate(trace.channels) if channel != "tool_result"]
        if self.per == "trace":
            data["steps"] = [{"step": at, "text": step} for at, step in enumerate(shown, 1)]
            ideal = json.dumps({"steps": [{"score": 1}] * len(steps)})
            ask = rubric.ASK_ALL.format(count=len(steps))
            marks = yield from self._ask(
                data, ask, lambda text: rubric.read_marks(text, steps), ideal
            )
            unread = [marks] if isinstance(marks, str) else []
            marks = [] if unread else [marks[at] for at in graded]
        else:
            earlier = premises(steps, self.window)
            views = (
                data
                | {"steps_before": [shown[one] for one in earlier[at]], "step_to_grade": shown[at]}
                for at in graded
            )
            marks = yield from together(
                [self._ask(view, rubric.ASK_ONE, rubric.read_mark, "1") for view in views]
            )
            unread = [mark for mark in marks if isinstance(mark, str)]
        if unread:
            return Verdict(
                status="error", scores=[None] * len(steps), details={"unreadable": unread[0]}
            )
        by_step = dict(zip(graded, marks, strict=True))
        parsed = Parsed(trace)
        corrected = [
            at for at in graded if by_step[at].score < 1 and is_corrected(parsed, Fault(at, ""))
        ]
        return rubric.verdict_of(
            [by_step.get(at) for at in range(len(steps))], bool(trace.context), corrected
        )

    def _ask(
        self, data: dict[str, Any], ask: str, read: Callable[[str], Any], ideal: str
    ) -> Conversation[Any]:
        """What `read` makes of the reply, or the last reply itself if none could be read."""
        messages = [Message("user", f"{self.instructions}\n\n{quoted(data)}\n\n{ask}")]
        for _ in range(self.retries + 1):
            reply = yield Request(messages, model=self.model, stand_in=ideal)
            if (result := read(reply.text)) is not None:
                return result
            messages += [Message("assistant", reply.text), Message("user", f"{_AGAIN} {ask}")]
        return reply.text[:2000]
