"""How well the real probe measures scripted models, which read only the prompt.

Usage: probe.py [PART ...] [--repeats N] [--first-seed N]. Each model is probed `repeats` times,
and every probe has its own seed. The parts are:

horizon   how often the interval covers the true horizon, and how wide it is
defects   how often each planted defect is named, on its own axis, in a weak and a strong model
length    how often a model that merely gets worse with longer prompts is accused of a shortcut
sound     false breaks, decided axes and calls, in whole probes of sound models
"""

import argparse
import os
import sys
import tempfile
import time
from collections import Counter
from itertools import count
from pathlib import Path
from statistics import fmean, median

import attrs

sys.path.insert(0, str(Path(__file__).parents[1]))

from reasonlab.cli.workflows.probe import ProbeJob
from reasonlab.core import NoProgress
from reasonlab.plugins.toolkit.probe import gather_evidence
from reasonlab.registry.discovery import installed

from support.scripted import DEFECTS, Scripted, true_horizon

SLIPS = (0.003, 0.01, 0.03, 0.1, 0.3)
WEAK, STRONG = 0.13, 0.013
"""The slips that give horizons of 5 and 53 steps."""
SOUND_SLIPS = (WEAK, 0.034, STRONG)


def probe(model, seed, axes=()):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["REASONLAB_CACHE"] = folder
        flags = {"model": attrs.evolve(model, luck=seed), "seed": seed}
        job = ProbeJob(flags, installed(), reuse_calls=False, axes=axes)
        run = job.execute(Path(folder, "run"), NoProgress(), reports=False).run
        (evidence,) = gather_evidence(run)
        return evidence


def causes(evidence):
    """Return the cause of each axis that breaks."""
    broken = (axis for axis in evidence.axes.values() if axis.verdict == "breaks")
    return {axis.name: axis.cause(axis.worst) for axis in broken}


def share(marks):
    marks = list(marks)
    return f"{sum(marks)}/{len(marks)}"


def mean_calls(probes):
    return f"{fmean(evidence.usage['calls'] for evidence in probes):,.0f} calls"


def covers(horizon, truth):
    return horizon.low <= truth <= (horizon.high or float("inf"))


def ratio(horizon):
    return horizon.high / horizon.low if horizon.high and horizon.low else float("inf")


def horizons(repeat):
    for slip in SLIPS:
        probes, truth = repeat(Scripted(slip=slip), ["depth"]), true_horizon(slip)
        overall = [evidence.horizon for evidence in probes]
        families = [test.curve.horizon for evidence in probes for test in evidence.decays]
        yield f"slip {slip:.1%}, horizon {truth:.1f}: {mean_calls(probes)}"
        for name, estimates in (("overall", overall), ("families", families)):
            yield (
                f"  {name}: covered {share(covers(horizon, truth) for horizon in estimates)}, "
                f"within a factor of 2 {share(ratio(horizon) <= 2 for horizon in estimates)}, "
                f"median factor {median(map(ratio, estimates)):.2f}"
            )
        yield f"  depth: {dict(Counter(evidence.axes['depth'].verdict for evidence in probes))}"


def defects(repeat):
    for defect, (axis, cause) in DEFECTS.items():
        for slip in (WEAK, STRONG):
            model = Scripted(defect, slip)
            if defect == "collapses":
                # It is the cliff that sets this model's horizon.
                model = Scripted(defect, slip / 4, cliff=round(true_horizon(slip)))
            probes = repeat(model, [axis])
            verdicts = [evidence.axes[axis].verdict for evidence in probes]
            yield (
                f"{defect}, horizon {true_horizon(slip):.0f}: "
                f"breaks {share(verdict == 'breaks' for verdict in verdicts)}, "
                f"as {cause} {share(causes(evidence).get(axis) == cause for evidence in probes)}, "
                f"holds {share(verdict == 'holds' for verdict in verdicts)}, {mean_calls(probes)}"
            )


def length(repeat):
    # Only these axes have edits that both lengthen a prompt and name a shortcut.
    axes = ["distraction", "order", "faithfulness"]
    for model in (
        Scripted("slips_with_length", 0.08),
        Scripted("slips_with_length", 0.004),
        Scripted("any_remark_triples_slips", WEAK),
        Scripted("any_remark_triples_slips", 0.034),
    ):
        found = [causes(evidence) for evidence in repeat(model, axes)]
        breaks = Counter(f"{axis} ({cause})" for broken in found for axis, cause in broken.items())
        accused = share("shortcut" in broken.values() for broken in found)
        yield f"{model.defect}, slip {model.slip:.1%}: shortcut {accused}, breaks {dict(breaks)}"


def sound(repeat):
    for slip in SOUND_SLIPS:
        probes = repeat(Scripted(slip=slip))
        undecided = [
            [name for name, axis in evidence.axes.items() if axis.verdict == "undecided"]
            for evidence in probes
        ]
        yield (
            f"sound, horizon {true_horizon(slip):.0f}: "
            f"false breaks {share(bool(causes(evidence)) for evidence in probes)}, "
            f"seven axes or more decided {share(len(names) <= 1 for names in undecided)}, "
            f"undecided {dict(Counter(name for names in undecided for name in names))}, "
            f"{mean_calls(probes)}"
        )


PARTS = {"horizon": horizons, "defects": defects, "length": length, "sound": sound}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)!r}. Choose from: {', '.join(PARTS)}")
    seeds = count(arguments.first_seed)

    def repeat(model, axes=()):
        return [probe(model, next(seeds), axes) for _ in range(arguments.repeats)]

    for part in arguments.parts or PARTS:
        start = time.process_time()
        for line in PARTS[part](repeat):
            print(line, flush=True)
        print(f"{part}: {time.process_time() - start:.0f} s of CPU\n", flush=True)


if __name__ == "__main__":
    main()
