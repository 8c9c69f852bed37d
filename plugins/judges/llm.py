"""One model as a judge."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import attrs

from reasonlab.core import Backend, Conversation, Trace, Verdict, about, together, within
from reasonlab.plugins.judges import rubric
from reasonlab.plugins.judges.replies import read_mark, read_marks
from reasonlab.plugins.judges.transcript import Transcript
from reasonlab.plugins.toolkit.judging import Unreadable, ask_for_verdict
from reasonlab.plugins.toolkit.quoting import quoted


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
            "introduced the step's numbers, and every earlier user turn, tool call and result.",
            added=True,
        ),
    )

    def score(self, trace: Trace) -> Conversation[Verdict]:
        steps = trace.steps
        if set(trace.channels) <= {"tool_result"}:
            return Verdict(status="unchecked", scores=[None] * len(steps))
        transcript, has_context = Transcript(trace), bool(trace.context)
        indices = [index for index, name in enumerate(trace.channels) if name != "tool_result"]
        shown: dict[str, Any] = {"graded": transcript.text, "instructions": self.instructions}
        if self.per == "trace":
            result = yield from self._ask(
                transcript.whole(),
                rubric.ask_all(indices, has_context),
                partial(read_marks, steps=steps, indices=indices, **shown),
                json.dumps({"reasons": "All is sound.", "scores": [1] * len(steps)}),
            )
            marks = [result] if isinstance(result, Unreadable) else result
        else:
            question, read = rubric.ask_one(has_context), partial(read_mark, **shown)
            marks = yield from together(
                [
                    self._ask(data, question, read, '{"reasons": "It is sound.", "score": 1}')
                    for data in transcript.step_by_step(indices, self.window)
                ]
            )
        if unreadable := next((mark for mark in marks if isinstance(mark, Unreadable)), None):
            advice = " It was cut off, so raise its max_tokens." if unreadable.truncated else ""
            reason = f"The judge's reply is unreadable.{advice}"
            return Verdict(
                status="error",
                scores=[None] * len(steps),
                details={"unreadable": unreadable.text, "reason": reason},
            )
        by_step: dict[int, Any] = dict(zip(indices, marks, strict=True))
        return rubric.verdict_of([by_step.get(index) for index in range(len(steps))], has_context)

    def _ask(
        self,
        data: dict[str, Any],
        question: tuple[str, dict[str, Any]],
        read: Callable[[str], Any],
        stand_in: str,
    ) -> Conversation[Any]:
        instruction, schema = question
        return ask_for_verdict(
            self.model,
            f"{self.instructions}\n\n{quoted(data)}",
            instruction,
            schema=schema,
            read=read,
            stand_in=stand_in,
            retries=self.retries,
        )
