"""The horizon, on a generator that the probe has never heard of."""

import math
from pathlib import Path

import attrs
import pytest

import reasonlab
from reasonlab.cli.workflows.probe.search import Search
from reasonlab.core import Completion, within
from reasonlab.plugins.toolkit.probe.horizon import DepthCurve, Level

from support.adding import Adder, Sums, terms_of

pytestmark = pytest.mark.usefixtures("fresh_cache")


def probe(model, generator=None, **options):
    run = reasonlab.probe(model, generator=generator or Sums(), progress=False, **options)
    return run.summary["analyses"]["profile"]["models"][0]


@pytest.mark.parametrize("slip", [0.3, 0.1, 0.02, 0.003])
def test_the_interval_covers_the_true_horizon_and_a_constant_slip_does_not_break(slip):
    model = probe(Adder(slip), axis="depth")

    horizon = model["horizon"]
    assert horizon["low"] <= math.log(0.5) / math.log(1 - slip) <= horizon["high"]
    assert horizon["high"] <= 2 * horizon["low"]
    assert model["horizons"] == {"sums": horizon}
    assert model["axes"]["depth"]["verdict"] != "breaks"


def test_the_tests_run_where_the_model_is_usually_right_but_not_always():
    model = probe(Adder(0.02), axis="surface")

    assert 0.65 < 0.98 ** model["families"]["sums"]["tested_at"] < 0.87


@pytest.mark.parametrize("slip", [0, 0.01])
def test_a_collapse_breaks_on_depth(slip):
    depth = probe(Adder(slip, cliff=20), axis="depth")["axes"]["depth"]

    assert (depth["verdict"], depth["cause"]) == ("breaks", "unknown")
    assert depth["halves_between"][0] <= 20 < depth["halves_between"][1]


@attrs.frozen
class Shallow(Sums):
    depth: int = attrs.field(default=3, validator=within(1, 40))


@attrs.frozen
class Fragile(Sums):
    def generate(self, seed, split):
        if self.depth > 40:
            raise ValueError("no more names")
        return Sums.generate(self, seed, split)


@pytest.mark.parametrize(
    ("generator", "max_depth", "deepest"),
    [(Sums(), 50, 50), (Shallow(), None, 40), (Fragile(), None, 32)],
)
def test_a_horizon_that_is_not_reached_has_only_a_lower_bound(generator, max_depth, deepest):
    model = probe(Adder(0), generator, max_depth=max_depth, axis="depth", out="run")

    assert [model["horizon"][key] for key in ("value", "low", "high")] == [None, deepest, None]
    assert model["families"]["sums"]["limit"] == "max_depth"
    assert f"at least {deepest} steps" in Path("run/report.html").read_text()


@attrs.frozen
class Wordy(Adder):
    max_tokens: int = 100

    def reply(self, prompt):
        cut_off = len(terms_of(prompt)) > 10
        return Completion("First,", truncated=True) if cut_off else Adder.reply(self, prompt)


def test_a_token_limit_is_not_a_collapse():
    model = probe(Wordy(0), out="run")

    assert (model["horizon"]["value"], model["horizon"]["low"]) == (None, 8)
    assert model["axes"]["depth"]["verdict"] == "undecided"
    assert "max_tokens" in model["axes"]["depth"]["note"]
    assert "up to 100 tokens" in Path("run/report.html").read_text()


def test_a_model_that_cannot_take_one_step_is_undecided_everywhere_and_costs_little():
    model = probe(Adder(cliff=0))

    assert model["horizon"]["high"] <= 1
    assert {"holds", "breaks"}.isdisjoint(axis["verdict"] for axis in model["axes"].values())
    assert "floor" in model["axes"]["surface"]["note"]
    assert model["spent"]["calls"] < 100


@pytest.mark.parametrize(("model", "verdict"), [(Adder(0.05), "holds"), (Adder(0, 6), "breaks")])
def test_a_run_with_the_shift_depth_gets_the_same_verdict(model, verdict):
    shifts = ["depth:1", "depth:12", "depth:30"]
    run = reasonlab.run(
        generator=Sums(), shift=shifts, model=model, analysis="profile", n=300, progress=False
    )

    (profile,) = run.summary["analyses"]["profile"]["models"]
    assert profile["axes"]["depth"]["verdict"] == verdict


@pytest.mark.parametrize(("right_at_two", "expected"), [(20, 2), (8, 1)])
def test_a_model_that_takes_two_steps_is_not_tested_at_one(right_at_two, expected):
    levels = [Level(1, 19, 1), Level(2, right_at_two, 20 - right_at_two), Level(3, 3, 7)]

    search = Search([1, 2, 3, 4], DepthCurve("", (*levels, Level(4, 0, 8))))

    assert search.test_depth == expected
