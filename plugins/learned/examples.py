"""Generators of traces whose first error is known without human labels."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import attrs

from reasonlab.core import Completion, Outcome, Problem, Segment, Split, about, derive_rng, within
from reasonlab.plugins.toolkit.answers import NumberFormat, extract_number
from reasonlab.plugins.toolkit.data import gsm8k_problem, read_rows
from reasonlab.plugins.toolkit.graph import NOTES, first_departure, read
from reasonlab.plugins.toolkit.planting import lines_of, plant, written


def _recorded(steps: Sequence[str], first_error: int | None, derived_by: str) -> Outcome:
    labels = {"first_error": first_error, "derived": derived_by}
    return Outcome(Completion("\n".join(steps)), steps=tuple(steps), labels=labels)


class _FiniteGenerator:
    """A base class that finds a generator's size by counting its problems once."""

    provides = ("question",)
    default_model = "none"

    @cached_property
    def _size(self) -> int:
        return sum(1 for _ in self.generate(0, "test"))

    def size(self, split: Split) -> int:
        return self._size

    def generate(self, seed: int, split: Split) -> Iterator[Problem]:
        raise NotImplementedError


@attrs.frozen(slots=False)
class Planted(_FiniteGenerator):
    """GSM8K's worked solutions in varied styles, half of them with one error planted.

    The error is a wrong operand or operation, a dropped or reused fact, a skipped step or a wrong
    sum, and is carried through to the answer. Use it with `fit-verifier`, or with the
    intervention `recorded` to test a judge.
    """

    name = "planted"
    path: Path = attrs.field(metadata=about("A file in GSM8K's layout."))
    copies: int = attrs.field(
        default=1, validator=within(1), metadata=about("Faulty traces for each clean one.")
    )

    def generate(self, seed: int, split: Split) -> Iterator[Problem]:
        for row_number, row in enumerate(read_rows(self.path, ("question", "answer"))):
            problem = gsm8k_problem(row, f"gsm8k-test-{row_number}")
            if not (lines := lines_of(problem.gold_steps, problem.calculations)):
                continue
            rng = derive_rng(0, self.name, problem.id)
            planted = filter(
                None, (plant(problem.question, lines, rng) for _ in range(self.copies))
            )
            for number, (solution, first_error, kind) in enumerate(
                [(lines, None, "none"), *planted]
            ):
                recorded = _recorded(
                    written(solution, rng, problem.question), first_error, self.name
                )
                yield attrs.evolve(
                    problem, id=f"{problem.id}#{number}", factors={"error": kind}, recorded=recorded
                )


@attrs.frozen(slots=False)
class Solutions(_FiniteGenerator):
    """Models' solutions as the GSM8K repository publishes them, labelled from the gold solution.

    A solution with the right answer is labelled clean unless `graph` finds an error in it. If the
    answer is wrong, the first error is taken to be where it departs from the gold solution.
    """

    name = "solutions"
    path: Path = attrs.field(
        metadata=about("Rows with `question`, `ground_truth` and {`solution`} objects.")
    )

    def generate(self, seed: int, split: Split) -> Iterator[Problem]:
        for number, row in enumerate(read_rows(self.path, ("question", "ground_truth"))):
            question, truth = row.text("question"), row.text("ground_truth")
            if (gold := extract_number(truth)) is None:
                raise row.error("the ground truth states no answer")
            for model, entry in row.fields.items():
                if not isinstance(entry, dict) or not isinstance(entry.get("solution"), str):
                    continue
                steps = [line for line in entry["solution"].split("\n") if line.strip()]
                reading, answer = read(question, steps), extract_number(entry["solution"])
                faults = [finding.node for finding in reading.findings if finding.kind not in NOTES]
                if answer is None or answer.value != gold.value:
                    departure = first_departure(reading, truth.split("\n"), float(gold.value))
                    if departure is None:
                        continue
                    faults.append(departure)
                yield Problem(
                    id=f"{number}-{model}",
                    segments=(Segment("question", question),),
                    format=NumberFormat(),
                    gold=str(gold),
                    recorded=_recorded(
                        steps, min((node.step for node in faults), default=None), self.name
                    ),
                )
