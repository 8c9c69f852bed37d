"""DataAlchemy's line format, and its metrics on the reasoning, the answer and the full chain."""

import re

import attrs

from reasonlab.core import Grade, Problem
from reasonlab.plugins.alchemy.similarity import bleu, edit_distance

THINK = "<think>"
ANSWER = "<answer>"
_MARKER = re.compile(f"{THINK}|{ANSWER}")


def write_chain(steps: tuple[str, ...]) -> str:
    """The completion that goes through these steps, the last of which is the answer."""
    *reasoning, answer = steps
    return f"{f' {THINK} '.join(reasoning)} {ANSWER} {answer}" if reasoning else answer


@attrs.frozen
class ChainFormat:
    name = "chain"
    cue = ANSWER

    def prompt(self, problem: Problem, reasoning: bool) -> str:
        return problem.question if reasoning else problem.question.replace(THINK, ANSWER)

    def completion(self, problem: Problem, reasoning: bool) -> str:
        return write_chain(problem.gold_steps if reasoning else problem.gold_steps[-1:])

    def grade(self, problem: Problem, response: str, reasoning: bool) -> Grade:
        gold = self.completion(problem, reasoning)
        gold_reasoning, _, gold_answer = (part.strip() for part in gold.rpartition(ANSWER))
        response = " ".join(response.split())
        thought, marker, answer = (part.strip() for part in response.rpartition(ANSWER))
        # Without a marker the output is the answer only if the prompt itself ended in one.
        if gold_reasoning and not marker:
            thought, answer = response, ""
        parts = [("", response, gold), ("answer_", answer, gold_answer)]
        if gold_reasoning:
            parts.append(("reasoning_", thought, gold_reasoning))
        metrics = {}
        for prefix, written, expected in parts:
            metrics[prefix + "exact_match"] = float(written == expected)
            metrics[prefix + "edit_distance"] = edit_distance(written, expected)
            metrics[prefix + "bleu"] = bleu(written, expected)
        steps = tuple(filter(None, map(str.strip, _MARKER.split(response))))
        return Grade(steps, answer or None, answer == gold_answer, metrics)
