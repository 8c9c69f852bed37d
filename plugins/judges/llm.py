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

_RETRY_NOTICE = "That reply could not be read."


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
    reads_gold: bool = attrs.field(
        default=False, metadata=about("Show the judge the reference answer.")
    )
    instructions: str = attrs.field(
        default=rubric.RUBRIC, metadata=about("The rubric that the judge is given.")
    )
    window: int = attrs.field(
        default=12,
        validator=within(1),
        metadata=about(
            "With per=step: how many preceding steps the judge sees. It also sees older steps that "
            "introduced the step's numbers.",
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
        graded = [index for index, channel in enumerate(trace.channels) if channel != "tool_result"]
        if self.per == "trace":
            data["steps"] = [{"step": index, "text": step} for index, step in enumerate(shown, 1)]
            stand_in = json.dumps({"steps": [{"score": 1}] * len(steps)})
            instruction = rubric.ASK_ALL.format(count=len(steps))
            marks = yield from self._ask(
                data, instruction, lambda text: rubric.read_marks(text, steps), stand_in
            )
            unreadable = [marks] if isinstance(marks, str) else []
            marks = [] if unreadable else [marks[index] for index in graded]
        else:
            earlier = premises(steps, self.window)
            step_inputs = (
                data
                | {
                    "steps_before": [shown[premise] for premise in earlier[index]],
                    "step_to_grade": shown[index],
                }
                for index in graded
            )
            marks = yield from together(
                [
                    self._ask(step_input, rubric.ASK_ONE, rubric.read_mark, "1")
                    for step_input in step_inputs
                ]
            )
            unreadable = [mark for mark in marks if isinstance(mark, str)]
        if unreadable:
            return Verdict(
                status="error", scores=[None] * len(steps), details={"unreadable": unreadable[0]}
            )
        by_step = dict(zip(graded, marks, strict=True))
        parsed = Parsed(trace)
        corrected = [
            index
            for index in graded
            if by_step[index].score < 1 and is_corrected(parsed, Fault(index, ""))
        ]
        return rubric.verdict_of(
            [by_step.get(index) for index in range(len(steps))], bool(trace.context), corrected
        )

    def _ask(
        self, data: dict[str, Any], instruction: str, read: Callable[[str], Any], stand_in: str
    ) -> Conversation[Any]:
        """Return the reply as parsed by `read`, or the last reply's text if none was readable."""
        messages = [Message("user", f"{self.instructions}\n\n{quoted(data)}\n\n{instruction}")]
        for _ in range(self.retries + 1):
            reply = yield Request(messages, model=self.model, stand_in=stand_in)
            if (result := read(reply.text)) is not None:
                return result
            messages += [
                Message("assistant", reply.text),
                Message("user", f"{_RETRY_NOTICE} {instruction}"),
            ]
        return reply.text[:2000]
