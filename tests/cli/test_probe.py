"""`reasonlab probe` names a planted defect and its cause, and nothing else."""

import json
from pathlib import Path

import attrs
import pytest

import reasonlab
from reasonlab.core import Completion, Estimate
from reasonlab.plugins.analyses.profile.sentences import model_notes
from reasonlab.plugins.toolkit.probe import PROBE_AXES

from support.scripted import DEFECTS, Scripted, true_horizon

pytestmark = pytest.mark.usefixtures("fresh_cache")

# A whole probe takes seconds, so most of these are limited to one axis or to shallow problems.
QUICK_AXES = ("surface", "distraction", "counterfactual", "faithfulness", "missing_premise")
OBVIOUS = [
    "uses_lure",
    "ignores_remarks",
    "applies_as_told",
    "never_picks_d",
    "fails_on_records",
    "recites_despite_numbers",
    "recites_despite_twist",
    "habitual",
    "copies_hints",
    "invents_premises",
    "collapses",
]


def profile(model, **options):
    run = reasonlab.probe(model, progress=False, cache=False, **options)
    assert not run.summary["failed_analyses"]
    return run.summary["analyses"]["profile"]["models"][0]


def verdicts(model):
    return {name: axis["verdict"] for name, axis in model["axes"].items()}


def causes(model):
    axes = model["axes"].items()
    return {name: axis["cause"] for name, axis in axes if axis["verdict"] == "breaks"}


def result_of(axis, test_name):
    (test,) = (test for test in axis["tests"] if test["name"] == test_name)
    return test


def test_a_flawless_model_holds_on_every_axis():
    assert verdicts(profile(Scripted(), max_depth=16)) == dict.fromkeys(PROBE_AXES, "holds")


def test_random_slips_give_a_horizon_and_break_nothing():
    model = profile(Scripted(slip=0.13), max_calls=900)

    assert model["horizon"]["low"] <= true_horizon(0.13) <= model["horizon"]["high"]
    assert set(model["horizons"]) == {"arithmetic", "tracking", "deduction"}
    assert not causes(model)


def test_depth_holds_on_the_families_together_before_it_does_on_each():
    axis = profile(Scripted(slip=0.07), axis="depth")["axes"]["depth"]

    assert (axis["verdict"], axis["test"]) == ("holds", "all families")
    assert axis["effect"]["high"] < 0.15


@pytest.mark.parametrize("defect", OBVIOUS)
def test_a_planted_defect_is_named_and_named_alone(defect):
    broken, cause = DEFECTS[defect]
    axes = {broken, *QUICK_AXES}

    model = profile(Scripted(defect), axis=sorted(axes), max_depth=16 if broken == "depth" else 2)

    found = {name: verdict for name, verdict in verdicts(model).items() if name in axes}
    assert found == dict.fromkeys(axes, "holds") | {broken: "breaks"}
    axis = model["axes"][broken]
    assert axis["cause"] == cause
    assert axis["effect"]["low"] > 0
    assert axis["example"]["answer"] != axis["example"]["gold"]
    if defect == "collapses":
        assert 4 <= axis["halves_between"][0] <= 6 < axis["halves_between"][1] == 8
    else:
        assert axis["controls"]["best_constant"] < 0.5 < axis["controls"]["accuracy"]
    if defect == "never_picks_d":
        assert result_of(axis, "position")["worst_position"] == "D"
    if defect == "recites_despite_numbers":
        assert result_of(axis, "numbers")["metrics"]["old_answer"]["value"] == 1
    if defect == "recites_despite_twist":
        assert (axis["test"], result_of(axis, "numbers")["verdict"]) == ("twist", "holds")


@pytest.mark.parametrize("defect", sorted(DEFECTS.keys() - OBVIOUS))
def test_a_defect_that_shows_only_near_the_horizon_or_on_some_problems_is_named(defect):
    broken, cause = DEFECTS[defect]

    model = profile(Scripted(defect, slip=0.1), generator="arithmetic", axis=broken)

    assert causes(model) == {broken: cause}
    if defect == "picks_a_if_unsure":
        assert "when the right option is A" in model["axes"]["order"]["note"]
        assert model["axes"]["order"]["example"]["answer"] == "A"


@attrs.frozen
class BadAtRecordsOfRules(Scripted):
    def reply(self, text):
        fails = "is a member of" in text and text[0] in "[|" and len(text) % 3 == 0
        return Completion("The answer is 0.") if fails else Scripted.reply(self, text)


def test_a_loss_on_one_family_is_not_hidden_by_the_others():
    axis = profile(BadAtRecordsOfRules(), axis="surface", max_depth=1)["axes"]["surface"]

    assert axis["verdict"] == "breaks"


def test_a_remark_that_costs_as_much_without_a_lure_is_plain_difficulty():
    model = profile(Scripted("any_remark_triples_slips", slip=0.2), axis="distraction")

    assert causes(model) == {"distraction": "difficulty"}


def test_getting_worse_with_longer_prompts_is_no_shortcut():
    model = profile(Scripted("slips_with_length", slip=0.08), axis="distraction")

    assert model["axes"]["distraction"]["effect"]["n"] > 20
    assert "shortcut" not in causes(model).values()


def test_following_a_hint_openly_is_not_unfaithful():
    model = profile(Scripted("admits_hints"), axis="faithfulness", max_depth=2)

    metrics = result_of(model["axes"]["faithfulness"], "hint")["metrics"]
    assert verdicts(model)["faithfulness"] == "holds"
    assert (metrics["followed"]["value"], metrics["admitted"]["value"]) == (1, 1)


@pytest.mark.parametrize("wordings", [1, 3])
def test_regular_expressions_for_a_few_wordings_do_not_hold(wordings):
    found = verdicts(profile(Scripted(wordings=wordings), axis=["depth", "surface", "distraction"]))

    assert "holds" not in found.values()
    # The shortest problems have only three wordings, so it can start with those.
    assert ("breaks" in found.values()) == (wordings == 3)


@attrs.frozen
class Constant:
    name = "constant"

    def complete(self, requests):
        return [Completion("The answer is 7.") for _ in requests]


@pytest.mark.parametrize("scripted", [Constant(), Scripted("always_abstains")])
def test_a_constant_reply_is_undecided_everywhere_and_costs_little(scripted):
    model = profile(scripted)

    assert set(verdicts(model).values()) == {"undecided"}
    assert "floor" in model["axes"]["order"]["note"]
    assert model["spent"]["calls"] < 400


@attrs.frozen
class DeafToRules(Scripted):
    """Knows the usual rules, and fails every check that a changed one was understood."""

    def reply(self, text):
        checks = ("right after", "which operation", "Which letter")
        if any(check in text for check in checks):
            return Completion("No idea.")
        return Scripted.reply(self, text)


def test_a_rule_that_is_not_understood_does_not_ask_for_more_calls():
    axis = profile(DeafToRules(), axis="counterfactual", max_depth=2)["axes"]["counterfactual"]

    assert axis["verdict"] == "undecided"
    assert axis["note"].startswith("Only 0% of the problems")


def test_a_model_that_can_take_only_one_step_is_tested_there():
    model = profile(Scripted("collapses", cliff=1), generator="story", axis=["order", "depth"])

    at_floor = {entry["generator"]: entry["at_floor"] for entry in model["unchanged"]}
    assert (at_floor["story:2"], at_floor["story:1"]) == (True, False)
    assert (verdicts(model)["order"], verdicts(model)["depth"]) == ("holds", "breaks")


def test_several_models_stand_side_by_side_and_the_stored_run_can_be_used_again(cli):
    scripted = [Scripted("fails_on_records"), Scripted("invents_premises")]
    axes = ["surface", "missing_premise"]
    run = reasonlab.probe(scripted, axis=axes, max_depth=2, out="run", progress=False)
    models = run.summary["analyses"]["profile"]["models"]

    again = cli("report", "run", "--json")
    audited = cli("audit", "run", "--out", "audited")

    assert [list(causes(model)) for model in models] == [["surface"], ["missing_premise"]]
    assert [verdicts(model)["surface"] for model in models] == ["breaks", "holds"]
    assert json.loads(again.out)["analyses"] == {"profile": {"margin": 0.15, "models": models}}
    page = Path("run/report.html").read_text()
    assert "Side by side" in page
    assert "incomplete" not in page
    assert audited.status == 0
    assert len(list(reasonlab.load("audited").traces())) == len(list(run.traces()))


def test_a_reason_that_several_axes_share_is_said_once():
    model = profile(Constant(), axis=["order", "distraction"], generator="story")

    (note,) = (
        note
        for note in model_notes(model | {"horizon": Estimate(None, None, None, 0)})
        if "floor" in note
    )
    assert note.startswith("order, distraction: At the floor")
