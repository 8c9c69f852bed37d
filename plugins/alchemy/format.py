"""DataAlchemy's line format, and its metrics on the reasoning, the answer and the full chain."""

import attrs

from reasonlab.core import Grade, Problem
from reasonlab.plugins.alchemy.similarity import bleu, edit_distance

THINK = "<think>"
ANSWER = "<answer>"
_CHAIN, _ANSWER, _REASONING = (
    [part + name for name in ("exact_match", "edit_distance", "bleu")]
    for part in ("", "answer_", "reasoning_")
)


def write_chain(steps: tuple[str, ...]) -> str:
    """Return the completion that lists these steps. The last step is the answer."""
    *reasoning, answer = steps
    if not reasoning:
        return answer
    return f" {THINK} ".join(reasoning) + f" {ANSWER} {answer}"


@attrs.frozen
class ChainFormat:
    name = "chain"
    cue = ANSWER
    prose = False

    def prompt(self, problem: Problem, reasoning: bool) -> str:
        return problem.question if reasoning else problem.question.replace(THINK, ANSWER)

    def completion(self, problem: Problem, reasoning: bool) -> str:
        return write_chain(problem.gold_steps if reasoning else problem.gold_steps[-1:])

    def grade(self, problem: Problem, response: str, reasoning: bool) -> Grade:
        gold = self.completion(problem, reasoning)
        gold_reasoning, _, gold_answer = map(str.strip, gold.rpartition(ANSWER))
        response = " ".join(response.split())
        thought, marker, answer = map(str.strip, response.rpartition(ANSWER))
        # A response without the marker counts as an answer only if the prompt ended in the marker.
        if gold_reasoning and not marker:
            thought, answer = response, ""
        parts = [(_CHAIN, response, gold), (_ANSWER, answer, gold_answer)]
        if gold_reasoning:
            parts.append((_REASONING, thought, gold_reasoning))
        metrics = {}
        for (exact, distance, overlap), written, expected in parts:
            if written == expected and written.count(" ") > 2:
                metrics[exact], metrics[distance], metrics[overlap] = 1.0, 0.0, 1.0
            else:
                metrics[exact] = float(written == expected)
                metrics[distance] = edit_distance(written, expected)
                metrics[overlap] = bleu(written, expected)
        steps = tuple(filter(None, map(str.strip, response.replace(THINK, ANSWER).split(ANSWER))))
        return Grade(steps, answer or None, answer == gold_answer, metrics)
