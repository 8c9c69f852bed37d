"""Tasks and scorers for Inspect, which finds them as `reasonlab/NAME`.

Inspect may load every installed extension at once, so the rest of reasonlab is imported on use.
"""

from functools import partial
from typing import Any

from anyio import to_thread
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageAssistant, ChatMessageSystem, ChatMessageUser
from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, grouped, mean
from inspect_ai.scorer import scorer as register_scorer
from inspect_ai.scorer import stderr as standard_error
from inspect_ai.solver import TaskState

import reasonlab

_FAMILIES = ("arithmetic", "tracking", "deduction")
_EDITS = ("noop", "placebo", "relevant", "reorder", "symbols", "records", "omit")
_PLAIN = "none"
_MESSAGES = {
    "system": ChatMessageSystem,
    "user": ChatMessageUser,
    "assistant": ChatMessageAssistant,
}


@task
def problems(
    generator: str | list[str] | None = None,
    shift: str | list[str] | None = None,
    depth: int | None = None,
    n: int = 40,
    seed: int = 0,
) -> Task:
    """Generated problems with their variants. `reasonlab audit` on the log gives the profile.

    Args:
        generator: Where the problems come from. The default is the probe's three families.
        shift: The edits to ask beside the plain problems. The default is the probe's.
        depth: The steps in a problem, for generators that have a depth.
        n: The problems for each generator and edit.
        seed: Chooses the problems.
    """
    generators: list[Any] = _as_list(generator or _FAMILIES)
    if depth is not None:
        generators = [{"name": name, "depth": depth} for name in generators]
    shifts = list(dict.fromkeys([_PLAIN, *_as_list(shift or _EDITS)]))
    rows = reasonlab.generate(generators, shift=shifts, n=n, seed=seed)
    return Task(
        dataset=[_sample(row) for row in rows],
        scorer=answer(),
        # One accuracy over the originals and all their variants would describe none of them.
        metrics=[grouped(accuracy(), "shift", all=False)],
    )


def _as_list(names: Any) -> list[Any]:
    return [names] if isinstance(names, str) else list(names)


def _sample(row: dict[str, Any]) -> Sample:
    metadata = {key: row[key] for key in row if key not in ("id", "gold", "prompt", "completion")}
    return Sample(
        id=row["id"],
        input=[_MESSAGES[turn["role"]](content=turn["content"]) for turn in row["prompt"]],
        target=row["gold"],
        metadata=metadata | {"shift": row["shift"] or _PLAIN},
    )


@register_scorer(metrics=[accuracy(), standard_error()])
def answer() -> Scorer:
    """Grade the reply's final answer against the target, as a reasonlab run would."""

    async def score(state: TaskState, target: Target) -> Score:
        from reasonlab.cli.workflows.training.reading import problem_of

        problem = problem_of(_row(state, target))
        grade = await to_thread.run_sync(
            problem.format.grade, problem, state.output.completion, True
        )
        if grade.correct is None and grade.how:
            return Score.unscored(answer=grade.answer, explanation=grade.how)
        return Score(
            value=CORRECT if grade.correct else INCORRECT,
            answer=grade.answer,
            explanation=grade.how,
            metadata={"guess": grade.guess},
        )

    return score


@register_scorer(metrics=[mean(), standard_error()])
def steps(verifier: str = "graph") -> Scorer:
    """Score 1 if the verifier finds no wrong step in the conversation, and 0 if it finds one.

    A reply in which no step can be checked is left unscored.

    Args:
        verifier: Any installed verifier, with its options.
    """

    async def score(state: TaskState, target: Target) -> Score:
        chat = [message.model_dump(mode="json", exclude_none=True) for message in state.messages]
        verdict = await to_thread.run_sync(partial(reasonlab.check, chat, verifier=verifier))
        checked = verdict.details["checked"]
        if verdict.status != "ok":
            return Score.unscored(explanation=verdict.reason or checked)
        return Score(
            value=int(verdict.first_error is None),
            explanation=verdict.reason or checked,
            metadata={"first_error": verdict.first_error, "step_scores": list(verdict.scores)},
        )

    return score


def _row(state: TaskState, target: Target) -> dict[str, Any]:
    """Return the sample as a row. Another task's metadata may use our names for other things."""
    if "gold_follows" in state.metadata:
        return {**state.metadata, "gold": target.target}
    choices = [choice.value for choice in state.choices]
    return {"question": state.input_text, "choices": choices, "gold": target.target}
