"""The accuracy analysis."""

import reasonlab
from reasonlab.plugins.toolkit.stats.conditions import conditions
from reasonlab.plugins.toolkit.stats.sweeps import curves

from support.toys import Adder, Sums


def test_seeds_narrow_an_interval_only_when_they_bring_new_problems(questions):
    def pooled(generator, seed):
        run = reasonlab.run(generator=generator, model=Adder(), seed=seed, n=12, progress=False)
        return run.summary["analyses"]["accuracy"]["conditions"][0]["metrics"]["accuracy"]

    assert pooled(questions, [0, 1, 2]) == pooled(questions, 0)
    assert pooled("alchemy", [0, 1, 2])["n"] == 36


def test_any_swept_number_becomes_a_curve_through_the_baseline():
    shifts = ["noise:mode=insert,mode=delete,p=0.1,p=0.3", "depth:1,3"]

    run = reasonlab.run(generator=Sums(), model=Adder(), shift=shifts, n=2, progress=False)

    assert [
        (c.x_label, c.label, [level for level, _ in c.points]) for c in curves(conditions(run))
    ] == [
        ("noise p", "insert", [0, 0.1, 0.3]),
        ("noise p", "delete", [0, 0.1, 0.3]),
        ("depth", "", [1, 2, 3]),
    ]
