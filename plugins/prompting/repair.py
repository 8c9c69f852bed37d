"""Whether a model can find and fix a mistake, and whether it knows when it has made one."""

import logging
import re
from collections.abc import Sequence
from random import Random
from typing import Literal

import attrs

from reasonlab.core import (
    Completion,
    Conversation,
    InputError,
    Message,
    Outcome,
    Problem,
    Request,
    about,
    spoken,
)
from reasonlab.plugins.prompting.logprobs import answer_probability
from reasonlab.plugins.prompting.reflection import SelfCritique, answer_of
from reasonlab.plugins.toolkit.structures import Mistakable
from reasonlab.plugins.toolkit.text import DIGITS, numeral_value

log = logging.getLogger("reasonlab")

_CHECK = (
    "Check each step above against the question. If one is wrong, correct it and go on from "
    'there. End with "The answer is" and your final answer.'
)
_ASK_CONFIDENCE = (
    "How likely is it that your answer is right? Reply with only a percentage from 0 to 100."
)
_SHARE = re.compile(rf"(?<![\d.-])({DIGITS})(?![\d/]) ?(%|percent)?")


@attrs.frozen
class Repair:
    """Ask the model to check a solution: its own, or one with a planted mistake.

    `own` gives the share of wrong answers repaired and of right ones spoiled. `planted` grades
    the check of a faulty solution, and also shows a sound one, to see if checking spoils it. It
    works on worlds and on GSM8K.
    """

    name = "repair"
    shown_metrics = dict.fromkeys(
        ("answer_changed", "repaired", "spoiled", "planted_repaired", "planted_spoiled"), "share"
    )
    needs = ("question",)

    mistake: Literal["own", "planted"] = attrs.field(
        default="own", metadata=about("Whose solution is checked.")
    )

    def check_problems(self, sample: Sequence[Problem]) -> None:
        if self.mistake == "planted" and not any(
            _faulty_solution(problem, Random(0)) for problem in sample
        ):
            raise InputError(
                "Intervention 'repair' cannot plant a mistake in these problems. Use repair:own, "
                "or the generator 'world' or 'gsm8k'."
            )

    def converse(self, problem: Problem, rng: Random) -> Conversation[Outcome]:
        faulty = _faulty_solution(problem, rng) if self.mistake == "planted" else None
        if faulty is None:
            return (yield from SelfCritique(prompt=_CHECK).converse(problem, rng))
        prompt = Message("user", problem.format.prompt(problem, reasoning=True))
        control, reply = yield [
            Request([prompt, Message("assistant", solution), Message("user", _CHECK)])
            for solution in (problem.format.completion(problem, True), faulty)
        ]
        metrics = {
            "planted_repaired": answer_of(problem, reply)[1],
            "planted_spoiled": not answer_of(problem, control)[1],
        }
        return Outcome(reply, metrics)


def _faulty_solution(problem: Problem, rng: Random) -> str | None:
    # This loads the step checker, which other interventions do not need.
    from reasonlab.plugins.toolkit import planting

    if isinstance(problem.structure, Mistakable):
        steps, answer = problem.structure.mistaken(rng)
        return problem.format.completion(
            attrs.evolve(problem, gold_steps=tuple(steps), gold=answer), True
        )
    calculations = problem.calculations
    lines = (
        planting.lines_of(problem.gold_steps, calculations)
        if calculations and len(calculations) == len(problem.gold_steps)
        else None
    )
    faulty = planting.plant(problem.question, lines, rng) if lines else None
    return "\n".join(planting.written(faulty[0], rng)) if faulty else None


@attrs.frozen
class Confidence:
    """Ask for the steps and the answer, then for the model's confidence. See `calibration`."""

    name = "confidence"
    asks_plainly = True
    needs = ("question",)

    source: Literal["stated", "logprobs"] = attrs.field(
        default="stated",
        metadata=about(
            "`stated` asks the model; `logprobs` takes the probability of the answer's tokens.",
            added=True,
        ),
    )

    def converse(self, problem: Problem, rng: Random) -> Conversation[Outcome]:
        prompt = Message("user", problem.format.prompt(problem, reasoning=True))
        reply = yield Request([prompt], logprobs=self.source == "logprobs")
        if self.source == "logprobs":
            return Outcome(reply, _from_logprobs(problem, reply))
        follow_up = yield Request(
            [prompt, Message("assistant", reply.text), Message("user", _ASK_CONFIDENCE)]
        )
        confidence = _stated_confidence(spoken(follow_up.text))
        stated = {} if confidence is None else {"confidence": confidence}
        return Outcome(reply, {"confidence_stated": confidence is not None, **stated})


def _from_logprobs(problem: Problem, reply: Completion) -> dict[str, float]:
    if not reply.logprobs and reply.text:
        log.warning(
            "The model gives no log-probabilities, so its confidence is not measured. Use "
            "confidence:stated or self-consistency instead."
        )
    answer, _ = answer_of(problem, reply)
    probability = None if answer is None else answer_probability(reply, answer)
    if probability is None:
        return {"confidence_found": False}
    return {"confidence_found": True, "confidence": probability}


def _stated_confidence(text: str) -> float | None:
    """Return the first percentage, or a lone number, as a probability. Both 0.8 and 80 are 80%."""
    number = next((match for match in _SHARE.finditer(text) if match[2]), None)
    if not (number := number or _SHARE.fullmatch(text.strip(" .*\n"))):
        return None
    value = numeral_value(number[1])
    if value > 100:
        return None
    is_probability = value <= 1 and "." in number[1] and not number[2]
    return value if is_probability else value / 100
