"""An adapter: another library's tasks, with an answer format of their own."""

import re
from collections.abc import Iterator
from typing import Any

import attrs

from reasonlab.core import (
    Grade,
    InputError,
    Problem,
    Segment,
    Split,
    about,
    derive_seed,
    hookimpl,
    suggest,
)
from reasonlab.plugins.answers import split_steps

REASONLAB_API = 1
_SIZE = 10**6
_ANSWER = re.compile(r"<answer>((?:(?!<answer>).)*?)</answer>", re.DOTALL)


@attrs.frozen
class _Format:
    name = "text"

    def prompt(self, problem: Problem, reasoning: bool) -> str:
        how = "Think step by step. Then put" if reasoning else "Do not explain. Put"
        return f"{problem.question}\n\n{how} your answer between <answer> and </answer>."

    def completion(self, problem: Problem, reasoning: bool) -> str:
        return f"<answer>{problem.gold}</answer>"

    def grade(self, problem: Problem, response: str, reasoning: bool) -> Grade:
        answer = matches[-1].strip() if (matches := _ANSWER.findall(response)) else None
        # Some tasks' own scorers evaluate what they are given, so a model's text is never passed.
        right = answer is not None and answer.split() == str(problem.gold).split()
        return Grade(split_steps(response), answer, right)


@attrs.frozen
class Gym:
    """A task of reasoning-gym that has one right answer, such as chain_sum or leg_counting."""

    name = "gym"
    provides = ("question",)
    libraries = ("reasoning-gym",)

    task: str = attrs.field(default="chain_sum", metadata=about("The task's name."))
    config: dict[str, Any] = attrs.field(
        factory=dict, metadata=about('Its settings, such as {"max_terms":3}.')
    )

    def generate(self, seed: int, split: Split) -> Iterator[Problem]:
        # The library is slow to import, so that waits until a problem is wanted.
        from reasoning_gym import create_dataset
        from reasoning_gym.factory import DATASETS

        if self.task not in DATASETS:
            raise InputError(f"Unknown task {self.task!r}. {suggest(self.task, DATASETS)}")
        # It seeds each item with seed + index, so neighbouring seeds would share their items.
        start = derive_seed(seed, self.name, split) % 2**31
        try:
            entries = create_dataset(self.task, **self.config, size=_SIZE, seed=start)
        except (TypeError, AssertionError) as error:
            raise InputError(f"Task {self.task!r} refuses its config: {error}.") from error
        for index, entry in enumerate(entries):
            if entry["answer"] is None:
                raise InputError(f"Task {self.task!r} has no single right answer. Choose another.")
            segments = (Segment("question", entry["question"]),)
            yield Problem(
                id=f"{self.task}-{seed}-{index}",
                segments=segments,
                format=_Format(),
                gold=str(entry["answer"]),
            )


@hookimpl
def reasonlab_generators() -> list[type]:
    return [Gym]
