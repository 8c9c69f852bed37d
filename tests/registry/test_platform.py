"""A stranger's component gets everything that a built-in one gets."""

import json
import re
import shutil
from pathlib import Path

import attrs
import pytest

import reasonlab
from reasonlab.core import (
    BaseShift,
    Completion,
    Grade,
    Logprob,
    Message,
    Request,
    Section,
    ToolCall,
    Verdict,
)
from reasonlab.core.hookspecs import EXECUTOR, KINDS
from reasonlab.plugins.judges.panel import Panel
from reasonlab.plugins.learned.cascade import Cascade
from reasonlab.plugins.verifiers.graph import Graph
from reasonlab.registry.discovery import installed, members_of, misspelt_members

from support import ROOT, install, spawn, with_site, write_lines
from support.server import reply
from support.solver import solve
from support.toys import Adder, Sums

SOLVER = """
import attrs
from reasonlab.core import Completion, hookimpl
from support.solver import solve


@attrs.frozen
class Solver:
    "Solves worlds, but not from tables."

    name = "solver"

    def complete(self, requests):
        texts = [request.messages[0].content for request in requests]
        answers = [solve(text, 0)[0] if "---" in text else solve(text)[0] for text in texts]
        return [Completion(f"The answer is {answer}.") for answer in answers]


@hookimpl
def reasonlab_backends():
    return [Solver]
"""


@pytest.mark.slow
def test_worlds_and_edits_work_as_a_separate_package_under_new_names(tmp_path):
    package = tmp_path / "source" / "theirs"
    for subject in ("worlds", "edits"):
        shutil.copytree(ROOT / "plugins" / subject, package / subject)
        for file in (package / subject).glob("*.py"):
            text = re.sub(r"reasonlab\.plugins\.(worlds|edits)", r"theirs.\1", file.read_text())
            file.write_text(re.sub(r'(?m)^    name = "', '    name = "their-', text))
    (package.parent / "pyproject.toml").write_text(
        '[project]\nname = "theirs"\nversion = "1"\n'
        'entry-points.reasonlab = { w = "theirs.worlds", e = "theirs.edits" }\n'
    )
    assert install(tmp_path / "site", package.parent).returncode == 0
    Path("solver.py").write_text(SOLVER)

    def diagnosis(prefix):
        shifts = [
            f"--shift={prefix}{name}" for name in ("distractor", "rename", "shuffle", "table")
        ]
        out, stderr = spawn(
            *f"run --plugin solver.py --model solver --generator {prefix}world".split(),
            *("-n", 60, "--json"),
            *shifts,
            *f"--shift depth:depth=1,depth=5 --analysis {prefix}diagnosis --verifier exact".split(),
            env=with_site(tmp_path / "site"),
        ).communicate()
        assert out, stderr
        analyses = json.loads(out)["analyses"]
        assert "distractor_sensitivity" in analyses[f"{prefix}worlds"]["conditions"][1]
        return json.dumps(analyses[f"{prefix}diagnosis"]).replace("their-", "")

    theirs = diagnosis("their-")

    assert theirs == diagnosis("")
    assert json.loads(theirs)["models"][0]["verdict"] == "brittle format"


@attrs.frozen
class Shout:
    """Inherits nothing."""

    name = "shout"
    axis: str | None = "surface"
    keeps_answerable: bool = True

    def apply(self, problem, rng):
        first, *rest = problem.segments
        return attrs.evolve(problem, segments=(attrs.evolve(first, text=f"{first.text} !!"), *rest))


@attrs.frozen
class Startled:
    name = "startled"

    def complete(self, requests):
        texts = [request.messages[0].content for request in requests]
        answers = [solve(t.replace(" !!", ""), 0 if "!!" in t else None)[0] for t in texts]
        return [Completion(f"The answer is {answer}.") for answer in answers]


@pytest.mark.parametrize(
    ("shift", "verdict"),
    [
        (Shout(), "brittle format"),
        (Shout("volume"), "weakness on the axis volume"),
        (Shout(None), "undecided"),
        (Shout(keeps_answerable=False), "undecided"),
    ],
)
def test_a_strangers_shift_counts_in_a_diagnosis_by_what_it_declares(shift, verdict):
    run = reasonlab.run(
        generator="world", shift=shift, model=Startled(), analysis="diagnosis", n=30, progress=False
    )

    assert run.summary["analyses"]["diagnosis"]["models"][0]["verdict"] == verdict


@attrs.frozen
class Says:
    name = "says"
    text: str
    reasoning: str = ""

    def complete(self, requests):
        return [Completion(self.text, self.reasoning) for _ in requests]


@attrs.frozen
class LastLine:
    name = "last-line"

    def prompt(self, problem, reasoning):
        return problem.question

    def completion(self, problem, reasoning):
        return problem.gold

    def grade(self, problem, response, reasoning):
        lines = tuple(response.splitlines())
        return Grade(lines, lines[-1], lines[-1] == problem.gold)


def test_a_strangers_format_grades_a_run_and_graph_checks_its_steps(questions):
    options = {"generator": questions, "verifier": "graph", "n": 1, "progress": False}
    run = reasonlab.run(model=Says("10 + 7 = 18\n17"), format=LastLine(), **options)

    (trace,) = run.traces()
    assert (trace.format, trace.correct, trace.verdicts["graph"].first_error) == (
        "last-line",
        True,
        0,
    )
    assert "faulty" in [node.state for node in trace.verdicts["graph"].graph]


def test_an_audit_regrades_a_run_by_another_format(questions):
    reasonlab.run(generator=questions, model=Says("17\nOr is it 3"), n=1, out="a", progress=False)

    (trace,) = reasonlab.audit("a", format=LastLine(), progress=False).traces()

    assert (trace.format, trace.answer) == ("last-line", "Or is it 3")


@pytest.mark.parametrize(
    "model",
    [
        Says("The answer is 17.", "Is </think> a tag?\nThe answer is 3."),
        Says("<think>Is it a tag?\nNo.\nThe answer is 3.</think>The answer is 17."),
    ],
)
def test_each_step_keeps_its_channel(questions, model):
    (trace,) = reasonlab.run(generator=questions, model=model, n=1, progress=False).traces()

    assert trace.channels == ("thinking", "thinking", "thinking", "reply")
    assert trace.correct


@attrs.frozen
class Calling:
    name = "calling"

    def converse(self, problem, rng):
        tools = [{"name": "add", "parameters": {"type": "object"}}]
        asked = Message("user", problem.question)
        first = yield Request([asked], tools=tools)
        result = Message("tool", "17", tool_call_id=first.tool_calls[0].id)
        return (yield Request([asked, first.message, result], tools=tools, logprobs=True))


def test_tool_calls_and_log_probabilities_reach_the_trace_and_survive_the_cache(server, questions):
    call = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": "[10, 7]"}}
    final = reply("17")
    final[1]["choices"][0]["logprobs"] = {"content": [{"token": "17", "logprob": -0.25}]}
    server.script = [reply(None, "tool_calls", tool_calls=[call]), final]

    for _ in range(2):
        (trace,) = reasonlab.run(
            generator=questions, model=server.model, intervention=Calling(), n=1, progress=False
        ).traces()

        assert [turn["role"] for turn in trace.turns] == ["user", "assistant", "tool", "assistant"]
        assert ToolCall(**trace.turns[1]["tool_calls"][0]) == ToolCall("add", "[10, 7]", "c1")
        assert trace.logprobs == (Logprob("17", -0.25),)
    assert len(server.bodies) == 2
    assert server.bodies[1]["messages"][1]["tool_calls"] == [call]


def test_a_tool_in_plain_text_is_recorded_as_one_and_sent_as_text(server, questions):
    server.script = [reply("I add.\ncalc(10 + 7)"), reply("The answer is 17.")]

    (trace,) = reasonlab.run(
        generator=questions, model=server.model, intervention="tools", n=1, progress=False
    ).traces()

    assert trace.channels == ("reply", "tool_call", "tool_result", "reply")
    assert [turn["role"] for turn in trace.turns] == ["user", "assistant", "tool", "assistant"]
    assert [m["role"] for m in server.bodies[1]["messages"]] == ["user", "assistant", "user"]


@attrs.frozen
class Forgetful:
    """Its cache key holds nothing of the request."""

    name = "forgetful"
    takes_tools = True
    asked: list = attrs.field(factory=list, init=False, eq=False)

    def cache_key(self, request):
        return "weights"

    def complete(self, requests):
        self.asked.extend(requests)
        return [Completion("The answer is 1.") for _ in requests]


@attrs.frozen
class EveryField:
    name = "every-field"

    def converse(self, problem, rng):
        changes = [{}, {"messages": "Other"}, {"temperature": 0}, {"temperature": 1}, {"sample": 1}]
        changes += [{"max_tokens": 5}, {"logprobs": True}, {"tools": [{"name": "add"}]}]
        changes += [{"must_continue": True}, {"reply_schema": {"type": "object"}}]
        keyed = {name for change in changes for name in change} | {"model", "seed", "stand_in"}
        assert keyed == attrs.fields_dict(Request).keys()
        return (yield [attrs.evolve(Request("Hello"), **change) for change in changes])[0]


def test_the_cache_key_covers_every_field_of_a_request(fresh_cache):
    model = Forgetful()

    for _ in range(2):
        reasonlab.run(
            generator=Sums(),
            model=model,
            intervention=EveryField(),
            n=1,
            seed=[0, 1],
            progress=False,
        )

    # Only the greedy request is shared by the two seeds.
    assert len(model.asked) == 2 * 10 - 1


@attrs.frozen
class Batched:
    name = "batched"
    sizes: list = attrs.field(factory=list, init=False, eq=False)

    def score(self, trace):
        raise AssertionError("A run must use score_batch.")

    def score_batch(self, traces):
        self.sizes.append(len(traces))
        return [Verdict(scores=[1] * len(t.steps), score=len(t.samples)) for t in traces]


def test_a_scorer_gets_batches_and_sees_the_other_samples():
    scorer = Batched()

    run = reasonlab.run(
        generator=Sums(),
        model=Adder(),
        intervention="self-consistency:3",
        verifier=scorer,
        n=70,
        progress=False,
    )

    assert scorer.sizes == [64, 6]
    assert [trace.verdicts["batched"].score for trace in run.traces()] == [2] * 70


@attrs.frozen
class BySeed:
    name = "by-seed"
    seed: int | None = None

    def for_cell(self, cell):
        return BySeed(cell.seed)

    def score(self, trace):
        return Verdict(scores=[float(self.seed == 7)] * len(trace.steps))


@pytest.mark.parametrize("judge", [Panel([BySeed(), BySeed()]), Cascade(BySeed(), Graph())])
def test_a_judge_inside_another_is_told_its_cell(judge):
    run = reasonlab.run(
        generator=Sums(), model=Says("Hm."), judge=judge, n=1, seed=7, progress=False
    )

    assert next(run.traces()).verdicts[judge.name].scores == (1,)


@attrs.frozen
class Odd:
    name = "odd"

    def analyse(self, run):
        odd = [(t.cell_id, t.id) for t in run.traces() if int(t.id) % 2]
        return Section("Odd", {}, tags={"odd": odd})


def test_show_selects_by_a_strangers_tag(cli):
    reasonlab.run(generator=Sums(), model=Adder(), analysis=Odd(), n=5, out="run", progress=False)

    shown = cli("show", "run", "--only", "odd,right", "--json").out.splitlines()

    assert [json.loads(line)["id"] for line in shown] == ["1", "3"]
    assert "Did you mean 'odd'" in cli("show", "run", "--only", "od").err


def test_show_lists_as_rwr_the_very_traces_that_the_summary_counts(cli, tmp_path):
    sound, end = "2 + 3 = 5.", "The answer is 5."
    rows = [[f"Then 3 * 2 = {value}.", *[sound] * more, end] for value, more in ((7, 1), (7, 20))]
    file = write_lines(
        tmp_path / "t.jsonl", [{"question": "2 and 3?", "steps": r, "gold": 5} for r in rows]
    )
    summary = json.loads(cli("audit", file, "--out", "run", "--json").out)

    (row,) = summary["analyses"]["integrity"]["scorers"]["graph"]["conditions"]

    assert (row["rwr"]["value"], row["right_with_any_error"]["value"]) == (0.5, 1)
    assert len(cli("show", "run", "--only", "rwr", "--json").out.splitlines()) == 1
    assert len(cli("show", "run", "--only", "right,flagged", "--json").out.splitlines()) == 2


@attrs.frozen
class Misspelt(BaseShift):
    """Means to change the gold."""

    name = "misspelt"
    change_gold = True

    def apply(self, problem, rng):
        return problem


def test_a_misspelt_member_is_pointed_out():
    with pytest.raises(AssertionError, match=r"'change_gold'.*'changes_gold'"):
        reasonlab.conform("shift", Misspelt())
    assert not any(misspelt_members(e.value, KINDS[e.kind]) for e in installed().components())


def test_the_import_check_fails_if_its_probe_crashes(tmp_path, monkeypatch):
    Path("fragile.py").write_text(
        "import sys, attrs\nassert 'pytest' in sys.modules, 'only under pytest'\n"
        "@attrs.frozen\nclass Pair:\n    'Two.'\n    name = 'pair'\n    symbols = ('a', 'b')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    import fragile

    with pytest.raises(AssertionError, match="only under pytest"):
        reasonlab.conform("atoms", fragile.Pair())


@pytest.mark.parametrize("kind", [*KINDS.values(), EXECUTOR], ids=lambda kind: kind.name)
def test_the_manual_documents_every_member(kind):
    page = (ROOT / "docs" / "plugins.md").read_text()

    assert [name for name in members_of(kind) if not re.search(rf"`{name}[`(]", page)] == []
