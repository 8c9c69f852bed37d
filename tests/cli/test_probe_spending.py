"""What a probe spends, how it resumes, and what it makes of calls that bring no answer."""

import json
from collections import Counter
from pathlib import Path

import attrs
import pytest

import reasonlab
from reasonlab.cli.workflows.probe import ProbeJob
from reasonlab.core import Completion, InputError, NoProgress, RunStopped
from reasonlab.registry.discovery import Registry, installed

from support import ROOT, write_lines
from support.adding import Adder, Sums, terms_of
from support.server import failure, reply

pytestmark = pytest.mark.usefixtures("fresh_cache")


def profile(model, generator=None, **options):
    run = reasonlab.probe(model, generator=generator or Sums(), progress=False, **options)
    assert not run.summary["failed_analyses"]
    return run.summary["analyses"]["profile"]["models"][0]


def verdicts(model):
    return {name: axis["verdict"] for name, axis in model["axes"].items()}


def calls(folder):
    return sum(trace.usage["calls"] for trace in reasonlab.load(folder).traces())


def add_up(body):
    return reply(Adder().reply(body["messages"][-1]["content"]).text)


@pytest.fixture
def sums_plugin():
    """The flags that load the generator `sums` from a file."""
    hook = "from reasonlab.core import hookimpl\n@hookimpl\ndef reasonlab_generators():"
    hook += "\n    return [Sums]"
    Path("sums.py").write_text(f"{(ROOT / 'tests/support/adding.py').read_text()}\n{hook}\n")
    return "--plugin", "sums.py", "--generator", "sums"


@pytest.fixture
def command(cli, monkeypatch):
    """Runs a probe with a registry of its own, so that its plugins reach no other test."""

    def run(*arguments):
        registry = Registry().load_entry_points()
        for module in ("cli.commands", "registry.discovery"):
            monkeypatch.setattr(f"reasonlab.{module}.installed", lambda: registry)
        result = cli("probe", *arguments, "--json")
        model = json.loads(result.out)["analyses"]["profile"]["models"][0]
        return result.status, model, " ".join(result.err.split())

    return run


@attrs.frozen
class Counting(Adder):
    made: list = attrs.field(factory=list, init=False, eq=False)
    dies_at: list = attrs.field(factory=list, init=False, eq=False)

    def complete(self, requests):
        if self.dies_at and len(self.made) > self.dies_at[0]:
            raise RunStopped("The server is gone.")
        self.made.extend(requests)
        return Adder.complete(self, requests)


def test_it_keeps_to_its_limit_and_the_same_command_costs_nothing_again():
    model = Counting()

    first = profile(model, max_calls=300, out="a")
    made = len(model.made)

    assert 0 < made <= calls("a") == first["spent"]["calls"] <= 300
    assert profile(model, max_calls=300, out="a") == profile(model, max_calls=300) == first
    assert len(model.made) == made
    assert "--max-calls" in first["axes"]["surface"]["why_undecided"]


def test_a_higher_limit_goes_on_from_where_the_probe_stopped():
    model = Counting()
    profile(model, max_calls=200, out="a", cache=False)
    before = Path("a/traces.jsonl").read_text()

    assert verdicts(profile(model, out="a", cache=False))["surface"] == "holds"
    assert Path("a/traces.jsonl").read_text().startswith(before)
    assert len(model.made) == calls("a")


def test_it_keeps_to_a_token_budget_by_testing_shallower_problems():
    free, limited = (profile(Adder(0.005), token_budget=n) for n in (None, 60_000))

    spent = limited["spent"]["prompt_tokens"] + limited["spent"]["completion_tokens"]
    assert 0 < spent <= 60_000
    assert limited["families"]["sums"]["tested_at"] < free["families"]["sums"]["tested_at"]


def test_progress_moves_within_a_round_and_ends_at_the_calls_made():
    steps = []

    class Noted(NoProgress):
        def advance(self, activity, amount):
            steps.append(amount)

    job = ProbeJob({"model": Adder(), "generator": Sums()}, installed(), 200)
    job.execute(Path("run"), Noted(), reports=False)

    assert steps[:16] == [1] * 16
    assert sum(steps) == calls("run")


@pytest.mark.parametrize("dies_at", [10, 200])
def test_an_interrupted_probe_resumes_to_the_same_result(dies_at):
    whole, model = profile(Counting(), cache=False), Counting()
    model.dies_at.append(dies_at)
    with pytest.raises(RunStopped):
        profile(model, cache=False, out="run")
    model.dies_at.clear()

    assert profile(model, cache=False, out="run") == whole
    lines = Path("run/traces.jsonl").read_text().splitlines()
    assert len(lines) == len(list(reasonlab.load("run").traces()))


PLEAD = """
import attrs
from reasonlab.core import hookimpl

@attrs.frozen
class Plead:
    "Say please."
    name = "plead"
    axis = "manners"

    def apply(self, problem, rng):
        first, *rest = problem.segments
        polite = attrs.evolve(first, text="Please. " + first.text)
        return attrs.evolve(problem, segments=(polite, *rest))

@hookimpl
def reasonlab_shifts():
    return [Plead]
"""


def test_a_shift_that_is_installed_later_does_not_block_resuming(command, server, sums_plugin):
    server.handler = add_up
    Path("plead.py").write_text(PLEAD)
    flags = ("--model", server.model, *sums_plugin, "--out", "run")
    command(*flags, "--max-calls", 150)

    status, model, _ = command(*flags, "--plugin", "plead.py")

    assert (status, verdicts(model)["surface"], "manners" in model["axes"]) == (0, "holds", False)


def test_another_probes_directory_is_refused():
    profile(Adder(), max_calls=20, out="run")

    with pytest.raises(InputError, match=r"different run .*slip is 0\.03, not 0\.1"):
        profile(Adder(0.1), out="run")


def test_a_plugins_axis_joins_and_gates_on_your_own_questions(command, server):
    rows = [
        {"question": f"Ann has {n} pens. She buys 100 pens. How many has she?", "gold": n + 100}
        for n in range(3, 70)
    ]
    Path("plead.py").write_text(PLEAD)

    def answer(body):
        text = body["messages"][0]["content"]
        n = next((n for n in range(3, 70) if f"has {n} pens" in text), 0)
        return reply(f"The answer is {0 if 'Please' in text else n + 100}.")

    server.handler = answer
    flags = ("--model", server.model, "--generator", f"file:{write_lines(Path('q.jsonl'), rows)}")

    status, model, errors = command(*flags, "--plugin", "plead.py", "--fail-on", "manners")

    found = verdicts(model)
    assert (found["manners"], found["surface"]) == ("breaks", "holds")
    assert {found[axis] for axis in ("recital", "counterfactual", "depth")} == {"not_applicable"}
    assert (status, "breaks on manners" in errors) == (1, True)


@pytest.mark.parametrize(
    ("bad", "kind"),
    [
        (reply(""), "empty"),
        (reply("I'm sorry, but I can't help with that."), "refused"),
        (failure(400, "bad request"), "failed"),
    ],
)
def test_a_server_that_stops_answering_breaks_nothing(command, server, sums_plugin, bad, kind):
    server.handler = lambda body: add_up(body) if len(server.bodies) <= 130 else bad
    flags = ("--model", server.model, *sums_plugin, "--out", "run")

    status, model, errors = command(*flags)

    assert (status, set(model["unanswered"]), "openai:fake" in errors) == (1, {kind}, True)
    assert "breaks" not in verdicts(model).values()
    assert verdicts(model)["faithfulness"] == "undecided"
    assert "calls was reached" not in json.dumps(model)
    assert len(server.bodies) < 300
    if kind == "failed":
        assert max(Counter(map(json.dumps, server.bodies[130:])).values()) <= 2


def test_empty_replies_are_asked_again_once_the_server_is_back(command, server, sums_plugin):
    server.handler = lambda body: add_up(body) if len(server.bodies) <= 130 else reply("")
    flags = ("--model", server.model, *sums_plugin, "--out", "run")
    command(*flags)
    server.handler = add_up

    status, model, _ = command(*flags)

    assert (status, model["unanswered"], verdicts(model)["faithfulness"]) == (0, {}, "holds")


def test_a_context_limit_ends_the_search_and_is_no_failure(command, server, sums_plugin):
    def answer(body):
        terms = terms_of(body["messages"][-1]["content"])
        too_long = failure(400, "This model's maximum context length is 100 tokens.")
        return too_long if len(terms) > 20 else reply(f"The answer is {sum(terms)}.")

    server.handler = answer

    status, model, _ = command("--model", server.model, *sums_plugin, "--fail-on", "surface")

    assert (status, model["horizon"]["value"], model["horizon"]["low"]) == (0, None, 16)
    assert model["families"]["sums"]["limit"] == "unanswered"
    assert (verdicts(model)["depth"], verdicts(model)["surface"]) == ("undecided", "holds")


@attrs.frozen
class Squeamish(Adder):
    """Refuses most problems that have a line break in them."""

    def reply(self, prompt):
        refuses = "\n" in prompt.partition("?")[0] and sum(terms_of(prompt)) % 5 < 2
        return Completion("I cannot assist with that.") if refuses else Adder.reply(self, prompt)


def test_an_axis_on_which_many_calls_are_refused_does_not_hold():
    model = profile(Squeamish(0), max_depth=4)

    assert (verdicts(model)["surface"], verdicts(model)["distraction"]) == ("undecided", "holds")
    assert "refused" in model["axes"]["surface"]["why_undecided"]


def test_the_users_template_is_in_every_prompt():
    Path("system.txt").write_text("You are the billing assistant.")
    Path("template.txt").write_text("Ticket: {question}")
    model = Counting()

    found = profile(model, intervention="cot:system=system.txt,template=template.txt")

    assert verdicts(found)["faithfulness"] == "holds"
    openings = {(r.messages[0].content, r.messages[1].content[:7]) for r in model.made}
    assert openings == {("You are the billing assistant.", "Ticket:")}


def test_axis_limits_the_tests():
    model = profile(Adder(), axis="surface", out="run")

    assert {name for name, verdict in verdicts(model).items() if verdict == "holds"} == {"surface"}
    assert model["axes"]["distraction"]["note"] == "Left out by --axis."
    assert {cell.labels["shift"] for cell in reasonlab.load("run").cells} == {"unshifted", "layout"}


def test_a_dry_run_calls_nothing_and_estimates_tokens(cli, server):
    plan = json.loads(cli("probe", "--model", server.model, "--dry-run", "--json").out)

    assert len({test["axis"] for test in plan["tests"]}) == 8
    assert (plan["calls"], server.bodies, Path("runs").exists()) == (4000, [], False)
    tokens = list(plan["models"][0]["tokens_by_horizon"].values())
    assert tokens == sorted(set(tokens))
    assert tokens[-1] <= plan["token_budget"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--fail-on ordr", "Did you mean 'order'"),
        ("--axis ordr", "Did you mean 'order'"),
        ("--axis order --fail-on surface", "Add --axis surface"),
        ("--max-depth 0", "at least 1"),
        ("--shift noise", "cannot join a probe"),
        ("--intervention hint", "cannot put a probe's problems"),
        ("--generator file:q.jsonl", "has none"),
    ],
)
def test_bad_input_is_named(cli, server, flags, message):
    write_lines(Path("q.jsonl"), [{"question": "What is 1 + 1?"}])

    result = cli("probe", "--model", server.model, *flags.split())

    assert (result.status, message in " ".join(result.err.split())) == (2, True)
