"""The functions for training loops, which the package exports.

They import what they need when they are called, so that `import reasonlab` stays instant.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from reasonlab.core import Grade, Split


def generate(
    generator: Any, *, shift: Any = None, n: int, seed: int = 0, split: Split = "test"
) -> list[dict[str, Any]]:
    """Return `n` problems for each generator and shift, as rows with the same columns.

    Components are given as for `run`, and the shift "none" gives the plain problems. Each row has
    a `prompt` and a worked `completion`, as lists of messages. Train on `split="train"`.
    """
    from reasonlab.cli.workflows.training.rows import training_rows
    from reasonlab.registry.discovery import installed
    from reasonlab.registry.specs import whole_number

    whole_number(n, "n, the number of problems,", 1)
    return training_rows(generator, shift, n, seed, split, installed())


def grade(
    response: str | Sequence[Mapping[str, Any]],
    gold: str | float | Sequence[str | float],
    *,
    question: str = "",
    choices: Mapping[str, str] | Sequence[str] | None = None,
    format: Any = None,
) -> Grade:
    """Grade a reply, given as text or as messages, as a run would. A list accepts any of its golds.

    The result has `correct`, the `answer` that was found, `how` it was graded, and whether that
    was a `guess`. By default the format is the one that the gold looks like.
    """
    from reasonlab.cli.workflows.training.reading import problem_of, text_of

    row = {"gold": gold, "question": question, "choices": choices, "format": format}
    problem = problem_of(row)
    return problem.format.grade(problem, text_of(response), True)


def reward(completions: Sequence[Any], **columns: Any) -> list[float]:
    """Return 1.0 for each completion that commits to the right answer, and 0.0 for any other.

    This is TRL's signature. `columns` are those of `generate`'s rows, each as a list. Only `gold`
    is required. A second answer, a list of candidates or a hedge earns nothing.
    """
    from reasonlab.cli.workflows.training.reading import batch_of
    from reasonlab.cli.workflows.training.rewards import answer_reward

    return [answer_reward(text, row) for text, row in batch_of(completions, columns)]


def step_reward(completions: Sequence[Any], **columns: Any) -> list[float | None]:
    """Return the share of the needed values that each completion states before its first wrong one.

    It is called as `reward` is, on `generate`'s rows. A completion that does not commit to one
    answer earns 0.0. The result is None for a problem whose steps cannot be checked.
    """
    from reasonlab.cli.workflows.training.reading import batch_of
    from reasonlab.cli.workflows.training.rewards import values_reward

    return [values_reward(text, row) for text, row in batch_of(completions, columns)]


def compute_score(
    data_source: Any,
    solution_str: str,
    ground_truth: Any,
    extra_info: Mapping[str, Any] | None = None,
    **_: Any,
) -> float:
    """Return `reward` for one reply, in verl's signature.

    `ground_truth` is the gold. `extra_info` may hold the row's other columns.
    """
    from reasonlab.cli.workflows.training.reading import row_of, text_of
    from reasonlab.cli.workflows.training.rewards import answer_reward

    return answer_reward(text_of(solution_str), row_of(ground_truth, extra_info))
