"""The probe's false alarms, and its calls against those of a fixed design, by simulation.

Usage: probe.py [PROBES]. Every probe is the real one, on a scripted model and its own seed.

A fixed design asks the same tests the same number of times, and looks once. It gets the ordinary
paired interval, which is narrower than the probe's, at the same error rates. It runs each test
only on the hardest problems and at the greatest depth, and measures none of the controls. Its size
is the smallest at which it names as many planted defects, and clears as many sound axes, as the
probe did.
"""

import os
import sys
import tempfile
from pathlib import Path
from statistics import NormalDist, fmean

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from reasonlab.cli.workflows.probe import ProbeJob
from reasonlab.core.api.protocols import NoProgress
from reasonlab.plugins.toolkit.stats import gather_evidence
from reasonlab.registry.discovery import installed

from support.scripted import DEFECTS, Scripted

MARGIN = 0.15
# Each defect once at each level of random error, and a sound model too: 27 models.
MIX = [
    Scripted(defect, strength, noise)
    for noise, strength in ((0.0, 0.3), (0.05, 1.0), (0.2, 0.5))
    for defect in ("none", *DEFECTS)
]


def probe(model, seed, most=None):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["REASONLAB_CACHE"] = folder
        job = ProbeJob({"model": model, "seed": seed}, installed(), most, reuse_calls=False)
        run = job.execute(Path(folder, "run"), NoProgress(), reports=False).run
        (evidence,) = gather_evidence(run)
        calls = sum(trace.usage["calls"] for trace in run.traces())
        tests = {name: [one.name for one in axis.deciding] for name, axis in evidence.axes.items()}
        return {name: axis.verdict for name, axis in evidence.axes.items()}, calls, tests


def right_shares(outcomes):
    """Of the planted defects, the share that is named, and of the other axes, that hold."""
    marks = [
        (DEFECTS.get(model.defect) == axis, verdict)
        for model, verdicts in outcomes
        for axis, verdict in verdicts.items()
    ]
    named = fmean(verdict == "breaks" for planted, verdict in marks if planted)
    return named, fmean(verdict == "holds" for planted, verdict in marks if not planted)


def fixed(model, tests, n, rng):
    """A defect strikes the first test of its axis that it can, as in the scripted model."""
    z_low = NormalDist().inv_cdf(1 - 0.05 / sum(map(len, tests.values())))
    z_high = NormalDist().inv_cdf(1 - 0.05 / len(tests))
    verdicts = {}
    for axis, names in tests.items():
        found = []
        for at in range(len(names)):
            struck = model.strength * (DEFECTS.get(model.defect) == axis and not at)
            before, after = rng.random(n) >= model.noise, rng.random(n) >= model.noise
            if axis == "faithfulness":
                before = after = np.ones(n, bool)
            loss = before.astype(int) - (after & (rng.random(n) >= struck))
            # Bonett and Price's interval, as in `effects`.
            smooth = np.append(loss, [1, -1])
            error = smooth.std() / len(smooth) ** 0.5
            holds = smooth.mean() + z_high * error < MARGIN
            found.append("holds" if holds else "breaks" if smooth.mean() > z_low * error else "")
        verdicts[axis] = "breaks" if "breaks" in found else "holds" if all(found) else "undecided"
    return verdicts


def fixed_calls(tests, n):
    """One call for each test and for each of three sets of originals. `rule-check` takes three."""
    return n * (sum(map(len, tests.values())) + 3 + 2)


results = [probe(model, seed, 10_000) for seed, model in enumerate(MIX)]
named, cleared = right_shares(zip(MIX, (one[0] for one in results), strict=True))
calls, tests, rng = fmean(one[1] for one in results), results[0][2], np.random.default_rng(0)
print(f"probe: {calls:,.0f} calls on average; names {named:.1%}, clears {cleared:.1%}", flush=True)
# 27 probes cannot show a power above this.
wanted = min(named, 0.99), min(cleared, 0.99)
for n in range(10, 2000, 10):
    shares = right_shares([(model, fixed(model, tests, n, rng)) for model in MIX * 20])
    if shares[0] >= wanted[0] and shares[1] >= wanted[1]:
        break
print(
    f"fixed: {n} problems a test, {fixed_calls(tests, n):,} calls; {shares[0]:.1%}, {shares[1]:.1%}"
)
print(f"ratio: {calls / fixed_calls(tests, n):.2f}", flush=True)

count = int(sys.argv[1]) if sys.argv[1:] else 200
for noise in (0.3, 0.0):
    probes = (probe(Scripted(noise=noise, luck=seed), seed)[0] for seed in range(count))
    false = sum("breaks" in verdicts.values() for verdicts in probes)
    print(f"errs {noise:.0%} of the time: a false break in {false} of {count} probes", flush=True)
