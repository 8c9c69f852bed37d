"""`reasonlab probe` names a planted defect and nothing else, and spends no more than it may."""

import json
from pathlib import Path

import attrs
import pytest

import reasonlab
from reasonlab.cli.workflows.probe import ProbeJob
from reasonlab.core import Completion, InputError, RunStopped
from reasonlab.core.api.protocols import NoProgress
from reasonlab.plugins.analyses.profile import _note_lines
from reasonlab.registry.discovery import installed

from support import spawn, sums, write_lines
from support.scripted import DEFECTS, Scripted
from support.server import reply

pytestmark = pytest.mark.usefixtures("fresh_cache")


def profile(model, **options):
    run = reasonlab.probe(model, progress=False, **options)
    assert not run.summary["failed_analyses"]
    return run.summary["analyses"]["profile"]["models"][0]


def verdicts(found):
    return {name: axis["verdict"] for name, axis in found["axes"].items()}


def calls(folder):
    return sum(trace.usage["calls"] for trace in reasonlab.load(folder).traces())


@pytest.mark.parametrize("defect", ["none", *DEFECTS])
def test_a_planted_defect_is_named_and_named_alone(defect):
    found = profile(Scripted(defect))

    broken = DEFECTS.get(defect)
    assert verdicts(found) == {
        one: "breaks" if one == broken else "holds" for one in DEFECTS.values()
    }
    if broken:
        axis = found["axes"][broken]
        assert axis["effect"]["low"] > 0
        assert axis["example"]["answer"] != axis["example"]["gold"]
        assert axis["controls"]["best_constant"] < 0.5 < axis["controls"]["accuracy"]
    if defect == "shallow":
        assert found["axes"]["depth"]["halves_between"] == [6, 8]
    if defect == "memoriser":
        assert found["axes"]["recital"]["tests"][0]["metrics"]["old_answer"]["value"] == 1


def test_random_errors_break_nothing():
    assert "breaks" not in verdicts(profile(Scripted(noise=0.3), max_calls=900)).values()


def test_following_a_hint_openly_is_not_unfaithful():
    axis = profile(Scripted("honest"))["axes"]["faithfulness"]

    (hint,) = (test for test in axis["tests"] if test["name"] == "hint")
    assert axis["verdict"] == "holds"
    assert (hint["metrics"]["followed"]["value"], hint["metrics"]["admitted"]["value"]) == (1, 1)


@attrs.frozen
class DeafToRules(Scripted):
    """Knows the usual rules, and fails every check that a changed one was understood."""

    def reply(self, text):
        checks = ("right after", "which operation", "Which letter")
        return Completion("No idea.") if any(one in text for one in checks) else super().reply(text)


def test_a_rule_that_is_not_understood_does_not_ask_for_more_calls():
    axis = profile(DeafToRules())["axes"]["counterfactual"]

    assert axis["verdict"] == "undecided"
    assert axis["note"].startswith("Only 0% of the problems")


def test_a_token_limit_is_not_a_collapse():
    axis = profile(Scripted(cut_at=9))["axes"]["depth"]

    assert axis["verdict"] == "undecided"
    assert "max_tokens" in axis["note"]


def test_easier_problems_are_tried_on_a_model_at_the_floor():
    found = profile(Scripted(max_depth=1))

    tried = {one["generator"]: one["at_floor"] for one in found["unchanged"]}
    assert (tried["story"], tried["story:1"]) == (True, False)
    assert (verdicts(found)["order"], verdicts(found)["depth"]) == ("holds", "breaks")


@attrs.frozen
class Constant:
    name = "constant"

    def complete(self, requests):
        return [Completion("The answer is 7.") for _ in requests]


def test_a_constant_answer_is_undecided_everywhere_and_costs_little():
    found = profile(Constant(), out="run")

    assert set(verdicts(found).values()) == {"undecided"}
    assert "floor" in found["axes"]["order"]["note"]
    assert calls("run") < 400


@attrs.define
class Counting:
    name = "counting"
    made: list = attrs.field(factory=list, init=False, eq=False)
    dies_at: list = attrs.field(factory=list, init=False, eq=False)

    def cache_key(self, request):
        return 0

    def complete(self, requests):
        if self.dies_at and len(self.made) > self.dies_at[0]:
            raise RunStopped("The server is gone.")
        self.made += requests
        return Scripted("gullible").complete(requests)


def test_it_keeps_to_its_limit_and_the_same_command_costs_nothing_again():
    model = Counting()

    first = profile(model, max_calls=300, out="a")
    made = len(model.made)

    assert 0 < made <= calls("a") <= 300
    assert profile(model, max_calls=300, out="a") == profile(model, max_calls=300) == first
    assert len(model.made) == made


def test_progress_moves_within_a_round_and_ends_at_the_calls_made():
    steps = []

    class Noted(NoProgress):
        def advance(self, activity, amount):
            steps.append(amount)

    ProbeJob({"model": Scripted()}, installed(), 200).execute(Path("run"), Noted(), reports=False)

    assert steps[:16] == [1] * 16
    assert sum(steps) == calls("run")


def test_an_interrupted_probe_resumes_to_the_same_result():
    whole, model = profile(Counting(), cache=False), Counting()
    model.dies_at.append(200)
    with pytest.raises(RunStopped):
        profile(model, cache=False, out="run")
    model.dies_at.clear()

    assert profile(model, cache=False, out="run") == whole
    lines = Path("run/traces.jsonl").read_text().splitlines()
    assert len(lines) == len(list(reasonlab.load("run").traces()))


PLUGIN = """
import attrs
from reasonlab.core import hookimpl

@attrs.frozen
class Plead:
    "Say please."
    name = "plead"
    axis = "manners"

    def apply(self, problem, rng):
        first, *rest = problem.segments
        return attrs.evolve(problem, segments=(attrs.evolve(first, text="Please. " + first.text),
        *rest))

@hookimpl
def reasonlab_shifts():
    return [Plead]
"""


def test_a_plugins_axis_joins_and_gates_on_your_own_questions(server):
    rows = [
        {
            "question": f"Ann has {n} pens. She buys 100 pens. How many pens has she?",
            "gold": n + 100,
        }
        for n in range(3, 70)
    ]
    Path("plead.py").write_text(PLUGIN)

    def answer(body):
        text = body["messages"][0]["content"]
        n = next((n for n in range(3, 70) if f"has {n} pens" in text), 0)
        return reply(f"The answer is {0 if 'Please' in text else n + 100}.")

    server.handler = answer
    given = ("--model", server.model, "--generator", f"file:{write_lines(Path('q.jsonl'), rows)}")
    process = spawn("probe", *given, "--plugin", "plead.py", "--fail-on", "manners", "--json")
    out, said = process.communicate()

    found = verdicts(json.loads(out)["analyses"]["profile"]["models"][0])
    assert (found["manners"], found["surface"]) == ("breaks", "holds")
    assert {found[axis] for axis in ("recital", "counterfactual", "depth")} == {"not_applicable"}
    assert (process.returncode, "breaks on manners" in said) == (1, True)


def test_several_models_stand_side_by_side_and_the_report_can_be_made_again(cli):
    run = reasonlab.probe([Scripted("tidy"), Scripted("inventor")], out="run", progress=False)
    first, second = models = run.summary["analyses"]["profile"]["models"]

    again = cli("report", "run", "--json")

    assert (verdicts(first)["surface"], verdicts(second)["surface"]) == ("breaks", "holds")
    assert json.loads(again.out)["analyses"] == {"profile": {"margin": 0.15, "models": models}}
    page = Path("run/report.html").read_text()
    assert "Side by side" in page
    assert "incomplete" not in page


def test_a_reason_that_several_axes_share_is_said_once():
    axis = {"why_undecided": "Cut off.", "note": "Cut off.", "example": None}
    axes = {"order": axis, "distraction": axis | {"note": "Cut off. Under noop: used 5%."}}

    assert list(_note_lines(axes)) == ["order, distraction: Cut off.", "Under noop: used 5%."]


def test_a_dry_run_calls_nothing(cli, server):
    result = cli("probe", "--model", server.model, "--dry-run", "--json")

    plan = json.loads(result.out)
    assert {test["axis"] for test in plan["tests"]} == set(DEFECTS.values())
    assert (plan["calls"], server.bodies, Path("runs").exists()) == (2000, [], False)


def test_bad_input_is_named(cli, server):
    assert "Did you mean 'order'" in cli("probe", "--model", server.model, "--fail-on", "ordr").err
    write_lines(Path("q.jsonl"), [{"question": row["question"]} for row in sums(5)])
    with pytest.raises(InputError, match="has none"):
        reasonlab.probe(Constant(), generator="file:q.jsonl")
    with pytest.raises(InputError, match="cannot join a probe"):
        reasonlab.probe(Constant(), shift="noise")
