"""How often each 95% interval covers the truth, by simulation.

Usage: coverage.py [REPEATS]. A seed's model has its own accuracy, and all seeds share the problems,
whose difficulty varies. `effect` is the loss under a shift, and `level` where a curve halves.
"""

import sys
from array import array
from types import SimpleNamespace

import numpy as np

from reasonlab.core import Scores, mean_interval, wilson
from reasonlab.plugins.analyses.collapse import _crossing, _resample
from reasonlab.plugins.toolkit.stats import Condition, contrast_of, correlation

REPEATS = int(sys.argv[1]) if sys.argv[1:] else 500
rng = np.random.default_rng(0)


def condition(outcomes):
    """A condition whose seeds have these rows of right and wrong."""
    cells = {}
    for seed, row in enumerate(outcomes):
        cells[seed] = scores = Scores()
        scores.rows = {str(at): at for at in range(len(row))}
        scores.sources = list(scores.rows)
        scores._columns["accuracy"] = array("d", map(float, row))
    records = [SimpleNamespace(cell_id=seed, seed=seed) for seed in cells]
    return Condition(SimpleNamespace(scores=cells.__getitem__), records, "")


def answers(rates, n):
    """Each rate's row. Half of the chance is the problem's own, which all rows share."""
    shared, own = rng.random(n), rng.random((len(rates), n))
    return np.where(rng.random(own.shape) < 0.5, shared, own) < np.array(rates)[:, None]


def pooled(rates, truth, n=100):
    return condition(answers(rates, n)).pooled("accuracy"), truth


def effect(rates, truth, n=100):
    both = answers([0.95] * len(rates) + list(rates), n)
    before, after = condition(both[: len(rates)]), condition(both[len(rates) :])
    return contrast_of(before, after, "accuracy").difference, truth - 0.95


def level():
    rows = answers([0.9, 0.7, 0.5, 0.3, 0.1], 100)
    side = [(at, condition([row])) for at, row in enumerate(rows)]
    draws = sorted(_crossing(range(5), row, 0.5) for row in _resample(side, "accuracy")[:200])
    return SimpleNamespace(low=draws[4], high=draws[-5]), 2.25


def correlated():
    x = rng.normal(size=10)
    return correlation(list(x), list(0.6 * x + 0.8 * rng.normal(size=10)))[0], 0.6


CASES = {
    "a rate of 50%, on 20": lambda: (wilson(rng.binomial(20, 0.5), 20), 0.5),
    "a rate of 2%, on 100": lambda: (wilson(rng.binomial(100, 0.02), 100), 0.02),
    "a skewed mean, on 50": lambda: (mean_interval(list(rng.exponential(size=50))), 1),
    "a correlation, on 10": correlated,
    "level, 100 problems": level,
}
for name, measure in (("accuracy", pooled), ("effect", effect)):
    CASES |= {
        f"{name}, one seed": lambda m=measure: m([0.7], 0.7),
        f"{name}, 3 equal seeds": lambda m=measure: m([0.7] * 3, 0.7),
        f"{name}, 3 spread seeds": lambda m=measure: m(rng.beta(7, 3, 3), 0.7),
        f"{name}, 3 all-or-nothing seeds": lambda m=measure: m(rng.random(3) < 0.7, 0.7),
        f"{name}, 5 all-or-nothing seeds": lambda m=measure: m(rng.random(5) < 0.7, 0.7),
    }
for name, draw in CASES.items():
    covered = [
        interval.low <= truth <= interval.high
        for interval, truth in (draw() for _ in range(REPEATS))
    ]
    print(f"{name}: {np.mean(covered):.1%}", flush=True)
