"""Curves and effects that a recipe or a seed would produce are not reported as findings."""

import math
from types import SimpleNamespace

import attrs
import pytest

import reasonlab
from reasonlab.core import Completion, Problem, Segment
from reasonlab.plugins.analyses.effects import _finding, model_size
from reasonlab.plugins.toolkit.answers import NumberFormat
from reasonlab.plugins.toolkit.stats.inference import paired

from support.toys import Fussy, Sums


@attrs.frozen
class Levels:
    """Each question shows its depth, its seed and its gold."""

    name = "levels"
    provides = ("question",)
    depth: int = 1

    def generate(self, seed, split):
        for number in range(10**6):
            text = f"{self.depth} {seed} {number}"
            yield Problem(
                id=f"{self.depth}-{number}",
                segments=(Segment("question", text),),
                format=NumberFormat(),
                gold=str(number),
            )


@attrs.frozen
class Curve:
    """Right on a set share of the problems at each depth."""

    name = "curve"
    shares: tuple[float, ...]

    def complete(self, requests):
        asked = (map(int, request.messages[0].content.split()[:3]) for request in requests)
        return [
            Completion(f"The answer is {n if (n * 37 % 100) < 100 * self.shares[d - 1] else -1}.")
            for d, _, n in asked
        ]


def along(*shares, n=100):
    shift = {"name": "depth", "depth": list(range(2, len(shares) + 1))}
    run = reasonlab.run(
        generator=Levels(), model=Curve(shares), shift=shift, analysis="laws", n=n, progress=False
    )
    assert not run.summary["failed_analyses"]
    return run.summary["analyses"]


def test_a_curve_that_rises_again_has_no_collapse():
    (curve,) = along(1, 0, 1, 1, 0)["collapse"]["curves"]

    assert (curve["monotone"], curve["level"]["value"]) == (False, None)


def test_a_sudden_fall_is_placed_no_closer_than_the_levels_tested():
    (curve,) = along(1, 1, 0, 0)["collapse"]["curves"]

    assert (curve["monotone"], curve["level"]["low"], curve["level"]["high"]) == (True, 2, 3)


def exponential(analyses):
    return next(fit for fit in analyses["laws"]["fits"] if fit["law"] == "exponential")


def test_the_exponential_law_does_not_hold_for_a_straight_line():
    fit = exponential(along(1, 0.9, 0.8, 0.7, 0.6, 0.5))

    assert fit["verdict"] == "not distinguished"
    assert "straight line" in fit["rivals_that_fit"]


@pytest.mark.slow
def test_it_holds_for_a_curve_that_only_it_fits():
    shares = [math.exp(-0.45 * max(0, d - 3)) for d in range(10)]

    assert exponential(along(*shares, n=1500))["verdict"] == "holds"


def test_a_noise_curve_that_counts_untouched_prompts_says_so():
    run = reasonlab.run(
        generator=Sums(),
        model=Fussy(),
        shift="noise:insert,p=0.1,p=0.2,p=0.3",
        n=300,
        progress=False,
    )

    analyses = run.summary["analyses"]
    last = analyses["accuracy"]["conditions"][-1]
    assert last["controls"]["untouched"] == pytest.approx(last["metrics"]["accuracy"]["value"])
    assert last["controls"]["untouched"] == pytest.approx(0.7**4, abs=0.06)
    assert (last["controls"]["answerable"], last["controls"]["on_touched"]["value"]) == (1, 0)
    assert analyses["collapse"]["curves"][0]["only_counts_untouched"]
    assert not run.summary["warnings"]


def test_shifts_that_multiply_only_by_the_prompts_they_spare_say_so():
    harmless, fatal = "noise:modify,p=0.5,region=rule,token=x", "noise:insert,p=0.2"

    run = reasonlab.run(
        generator=Sums(),
        model=Fussy(),
        shift=[harmless, fatal, f"{harmless}+{fatal}"],
        n=200,
        progress=False,
    )

    assert run.summary["analyses"]["stacking"]["accuracy"]["only_counts_untouched"]


@attrs.frozen
class StrayTag:
    name = "stray-tag"

    def complete(self, requests):
        return [Completion("A B <think> C D <answer> A B") for _ in requests]


def test_a_think_tag_in_a_line_of_symbols_is_no_thinking_aloud():
    run = reasonlab.run(generator="alchemy:f1f2", model=StrayTag(), n=5, progress=False)

    assert "thinking" not in run.summary["analyses"]
    assert not run.summary["failed_analyses"]


def test_a_cell_that_is_mostly_unanswerable_is_warned_of():
    run = reasonlab.run(
        generator=Sums(), model=Fussy(), shift="noise:modify,p=0.3", n=60, progress=False
    )

    controls = run.summary["analyses"]["accuracy"]["conditions"][1]["controls"]
    assert controls["on_touched"]["n"] == 0
    assert controls["answerable"] == pytest.approx(controls["untouched"])
    assert "may no longer follow" in run.summary["warnings"][0]


@attrs.frozen
class OneBadSeed:
    name = "one-bad-seed"

    def complete(self, requests):
        texts = [request.messages[0].content for request in requests]
        fails = ["Do not explain" in text and text.split()[1] == "0" for text in texts]
        return [
            Completion(f"The answer is {-1 if bad else text.split()[2]}.")
            for text, bad in zip(texts, fails, strict=True)
        ]


def test_one_failing_seed_of_three_is_no_certain_effect():
    run = reasonlab.run(
        generator=Levels(),
        model=OneBadSeed(),
        intervention=["cot", "direct"],
        seed=[0, 1, 2],
        n=100,
        progress=False,
    )

    (effect,) = run.summary["analyses"]["effects"]["effects"]
    assert effect["difference"]["value"] == pytest.approx(-1 / 3)
    assert effect["difference"]["low"] < -0.9 < 0 < effect["difference"]["high"]
    assert effect["p"] > 0.3
    assert effect["detectable"] > 0.5


def test_scores_that_happen_not_to_change_leave_room_for_a_change():
    scores = [0.5, 1.0] * 10

    difference = paired(scores, scores).difference

    assert (difference.low, difference.high) == pytest.approx((-0.168, 0.168), abs=0.001)


def test_the_detectable_change_is_of_the_measure_that_the_finding_names():
    sizes = [("accuracy", 0.4), ("RIS", 0.08), ("accuracy", 0.22)]
    effects = [
        SimpleNamespace(
            measure=measure,
            contrast=SimpleNamespace(detectable=size),
            axis="shift",
            condition=SimpleNamespace(labels={"shift": "noop"}),
        )
        for measure, size in sizes
    ]

    assert _finding(effects, [1, 1, 1]).endswith("could detect is 22 to 40 points.")


def test_a_score_from_0_to_1_cannot_fall_by_more_than_1():
    assert paired([1, 1, 1], [0, 0, 0.5]).difference.low == -1


@pytest.mark.parametrize(
    ("name", "billions"),
    [("Qwen/Qwen2.5-0.5B", 0.5), ("Llama-3-8B", 8), ("SmolLM2-135M", 0.135), ("Mix-8x7B", None)],
)
def test_a_models_size_is_read_from_its_name(name, billions):
    condition = SimpleNamespace(axes={"model": {"options": {"model": name}}})

    assert model_size(condition) == billions
