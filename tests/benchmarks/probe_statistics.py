"""The probe's cost and its error rates, on models whose accuracy and loss are known exactly.

Usage: probe_statistics.py [PROBES [TESTS]].

The costs come from the real probe, with eight edits that all lose the same. The error rates need
thousands of repeats, so they come from one test's counts, grown in the probe's own rounds and
judged by its own bounds.
"""

import math
import os
import sys
import tempfile
from collections import Counter
from itertools import count
from pathlib import Path
from random import Random
from statistics import fmean

import attrs

from reasonlab.cli.workflows.probe import ProbeJob, rounds
from reasonlab.core import Completion, NoProgress, Problem, Segment, derive_rng
from reasonlab.plugins.toolkit.answers import NumberFormat
from reasonlab.plugins.toolkit.probe import DEFAULT_MARGIN, gather_evidence
from reasonlab.plugins.toolkit.probe.likelihood import PairedCounts, critical_value
from reasonlab.registry.discovery import installed

AXES = [f"axis{number}" for number in range(8)]
# Accuracy, loss, and the mean calls of a group-sequential design with one shared control.
CASES = [
    (0.97, 0, 759),
    (0.97, 0.15, 873),
    (0.97, 0.4, 208),
    (0.97, 0.85, 66),
    (0.7, 0, 2176),
    (0.7, 0.4, 380),
]


@attrs.frozen
class Numbers:
    name = "numbers"
    provides = ("question",)

    def generate(self, seed, split):
        for number in count():
            segments = (Segment("question", f"Say {number}"),)
            yield Problem(
                id=str(number), segments=segments, format=NumberFormat(), gold=str(number)
            )


@attrs.frozen
class Mark:
    name = "mark"
    axis: str

    def apply(self, problem, rng):
        return attrs.evolve(problem, segments=(*problem.segments, Segment("mark", self.axis)))


@attrs.frozen
class Coin:
    name = "coin"
    accuracy: float
    loss: float
    luck: int

    def complete(self, requests):
        return [self.reply(request.messages[0].content) for request in requests]

    def reply(self, prompt):
        chance = self.accuracy - self.loss if "axis" in prompt else self.accuracy
        right = derive_rng(prompt, self.luck).random() < chance
        return Completion(f"The answer is {prompt.split()[1] if right else -1}.")


def calls_of_a_probe(model):
    flags = {"model": model, "generator": Numbers(), "shift": [Mark(axis) for axis in AXES]}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["REASONLAB_CACHE"] = folder
        job = ProbeJob(flags, installed(), 10_000, reuse_calls=False, axes=AXES)
        run = job.execute(Path(folder, "run"), NoProgress(), reports=False).run
        (evidence,) = gather_evidence(run)
        decided = fmean(evidence.axes[axis].verdict != "undecided" for axis in AXES)
        return evidence.usage["calls"], decided


def verdict_of_a_test(accuracy, loss, rng, tests=12):
    """One of that many tests on eight axes, with a control group of 2.5 times its size."""
    z_low, z_high = critical_value(0.05 / tests, True), critical_value(0.05 / 8, True)
    originals, counts, n = [], Counter(), 0
    while n < rounds._MAX_PROBLEMS:
        more = max(rounds.FIRST_ROUND, math.ceil(rounds._GROWTH * n))
        size = round(2.5 * (n + more))
        originals += [rng.random() < accuracy for _ in range(size - len(originals))]
        for was_right in originals[n : n + more]:
            is_right = rng.random() < accuracy - loss
            counts[[["failed", "gained"], ["lost", "kept"]][was_right][is_right]] += 1
        n += more
        right = sum(originals[n:])
        table = PairedCounts(**counts, extra_right=right, extra_wrong=size - n - right)
        if table.value < DEFAULT_MARGIN * 0.7 and table.bound(z_high) < DEFAULT_MARGIN:
            return "holds"
        if table.value >= DEFAULT_MARGIN / 2 and table.bound(-z_low) > 0:
            return "breaks"
    return "undecided"


def main(probes=10, tests=3000):
    for accuracy, loss, reference in CASES if probes else ():
        results = [calls_of_a_probe(Coin(accuracy, loss, luck)) for luck in range(probes)]
        calls, decided = (fmean(values) for values in zip(*results, strict=True))
        print(
            f"accuracy {accuracy:.0%}, loss {loss:.0%}: {calls:,.0f} calls, "
            f"{calls / reference:.2f} of the reference; {decided:.0%} of the axes decided",
            flush=True,
        )
    rng = Random(0)
    for accuracy in (0.97, 0.77, 0.55) if tests else ():
        breaks = fmean(verdict_of_a_test(accuracy, 0, rng) == "breaks" for _ in range(tests))
        holds = fmean(
            verdict_of_a_test(accuracy, DEFAULT_MARGIN, rng) == "holds" for _ in range(tests)
        )
        print(
            f"accuracy {accuracy:.0%}: a false break in {breaks:.2%} of tests (allowed: "
            f"{0.05 / 12:.2%}); at a loss of the margin, a false hold in {holds:.2%} "
            f"(allowed: {0.05 / 8:.2%})",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
