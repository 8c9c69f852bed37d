"""Plugins that other people write: scaffolded, installed by pip, loaded from a file, conforming."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from random import random

import attrs
import pytest

import reasonlab
from reasonlab.core import Completion
from reasonlab.core.hookspecs import KINDS
from reasonlab.registry.discovery import Registry, installed

from support import ROOT, install, spawn, sums, unavailable, with_site, write_lines


def summary(site, *arguments):
    out, stderr = spawn("run", *arguments, "--json", env=with_site(site)).communicate()
    assert out, stderr
    return json.loads(out)


@pytest.mark.slow
def test_a_new_package_of_each_kind_installs_passes_its_tests_and_runs(cli, tmp_path, server):
    commands = {
        kind: cli("new", kind, f"my-{kind}", "--out", kind).out.splitlines()[-1] for kind in KINDS
    }
    site = tmp_path / "site"
    assert install(site, *(f"./{kind}" for kind in KINDS)).returncode == 0

    tested = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *KINDS],
        env=with_site(site),
        capture_output=True,
        text=True,
    )

    assert "10 passed" in tested.stdout, tested.stdout
    commands["judge"] = f"reasonlab run --generator binary --judge my-judge:[{server.model}]"
    server.handler = lambda body: (200, {"choices": [{"message": {"content": "Yes"}}]})
    for kind, command in commands.items():
        small = ["--model", "scratch:steps=3"] if "alchemy" in command else []
        result = summary(site, *shlex.split(command)[2:], *small, "-n", 5)
        assert not result["failed_analyses"]
        assert kind != "shift" or "collapse" in result["analyses"]


@pytest.mark.parametrize("arguments", [("shoft", "a"), ("shift", "a b"), ("shift", "noise")])
def test_new_refuses_what_could_not_work(cli, arguments):
    assert (cli("new", *arguments, "--out", "x").status, Path("x").exists()) == (2, False)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    copies = shutil.copytree(ROOT / "examples", folder / "copies")
    assert (
        install(folder / "site", *(path for path in copies.iterdir() if path.is_dir())).returncode
        == 0
    )
    return folder / "site"


@pytest.mark.slow
def test_the_examples_compose_with_the_builtins(examples):
    dna = summary(
        examples,
        "--generator",
        "alchemy:f1f2,atoms=dna,transformations=[complement,reverse],length=6",
        "--shift",
        "noise",
        "-n",
        50,
    )
    typos = summary(
        examples, "--generator", "binary:simple", "--shift", "typos:p=0.3,p=0.6,p=1", "-n", 200
    )

    assert dna["cells"][0]["metrics"]["exact_match"]["value"] > 0.95
    assert (
        typos["cells"][0]["metrics"]["accuracy"]["low"]
        > typos["cells"][-1]["metrics"]["accuracy"]["high"]
    )
    assert typos["analyses"]["collapse"]["curves"][0]["shift"] == "typos p"


@pytest.mark.slow
def test_the_gym_adapter_offers_real_tasks(examples, server):
    listed = spawn(
        "generate", "--generator", "gym:chain_sum", "-n", 4, env=with_site(examples)
    ).communicate()[0]
    golds = {row["question"]: row["gold"] for row in map(json.loads, listed.splitlines())}

    def answer(body):
        gold = golds.get(body["messages"][0]["content"].rpartition("\n\n")[0])
        return 200, {"choices": [{"message": {"content": f"<answer>{gold}</answer>"}}]}

    server.handler = answer
    result = summary(
        examples,
        "--generator",
        "gym:chain_sum",
        "--shift",
        "typos:1",
        "--model",
        server.model,
        "-n",
        4,
    )

    assert [cell["metrics"]["accuracy"]["value"] for cell in result["cells"]] == [1, 0]


@pytest.mark.slow
def test_a_file_is_loaded_by_flag_and_reaches_the_workers():
    flags = [
        "--generator",
        "alchemy:atoms=dna",
        "--model",
        "scratch:steps=3",
        "--seed",
        0,
        "--seed",
        1,
        "-n",
        3,
    ]

    result = summary("", "--plugin", ROOT / "examples/dna/reasonlab_dna.py", *flags)

    assert [cell["counts"]["planned"] for cell in result["cells"]] == [3, 3]


@pytest.mark.parametrize(
    ("code", "said"),
    [("import nowhere", "nowhere"), ("x = 1", "no hook"), ("REASONLAB_API = 7", "version 7")],
)
def test_a_broken_file_is_named(code, said):
    Path("mine.py").write_text(code)

    with pytest.raises(reasonlab.core.InputError, match=f"mine.py.*{said}"):
        Registry().load_file(Path("mine.py"))


ON = {
    "task": "alchemy",
    "element": "alchemy:pool=split",
    "length": "alchemy",
    "unseen": "alchemy:diversity=4",
    **dict.fromkeys(("numbers", "noop", "omit", "layout", "paraphrase"), "gsm8k:sums.jsonl"),
    **dict.fromkeys(("placebo", "relevant", "choices", "symbols", "records"), "arithmetic"),
    "twist": "classics",
    "options": "arc:arc.jsonl",
    "recorded": "file:log.jsonl,replies=require",
    "rule-check": "counterfactual",
}
OPTIONS = {
    "gsm8k": "sums.jsonl",
    "math": "maths.jsonl",
    "planted": "sums.jsonl",
    "solutions": "solutions.jsonl",
    "file": "log.jsonl",
    "arc": "arc.jsonl",
    "hotpotqa": "hotpot.jsonl",
    "depth": "5",
    "cluster": "found",
    "compare": "found",
    "scratch": "steps=2,context=512,max_tokens=200",
    "bow": "50",
    "panel": "judges=[[llm:none],[llm:none,retries=0]]",
    "cascade": "[llm:none]",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "entry",
    [e for e in installed().components() if e.package == "reasonlab" and e.name != "none"],
    ids=lambda e: f"{e.kind}-{e.name}",
)
def test_every_builtin_conforms(entry, tmp_path, request):
    write_lines(tmp_path / "sums.jsonl", sums(20))
    solution = {"solution": "2 + 3 = 5\nA: 5"}
    write_lines(
        tmp_path / "solutions.jsonl",
        [{"question": "2 and 3?", "ground_truth": "2+3=5\nA: 5", "a": solution}],
    )
    write_lines(tmp_path / "log.jsonl", [{"question": "2 and 3?", "response": "5", "gold": 5}])
    write_lines(
        tmp_path / "arc.jsonl", [{"question": "Hot?", "choices": ["ice", "fire"], "answerKey": "B"}]
    )
    write_lines(
        tmp_path / "hotpot.jsonl",
        [
            {
                "question": "Who?",
                "answer": "Al",
                "context": [["Al", ["Al did."]]],
                "supporting_facts": [["Al", 0]],
            }
        ],
    )
    write_lines(tmp_path / "maths.jsonl", [{"problem": "Halve x.", "solution": "\\boxed{x/2}"}])
    write_lines(tmp_path / "dates.jsonl", [{"question": "When?", "gold": "2021-03-04"}])
    on = ON.get(entry.name, "world")
    if entry.kind == "format":
        sources = {"choice": "arc:arc.jsonl", "text": "hotpotqa:hotpot.jsonl"}
        on = (sources | {"date": "file:dates.jsonl"}).get(entry.name, "gsm8k:sums.jsonl")
    options = {"judged": "[none]"} if entry.kind == "format" else OPTIONS
    given = f"{entry.name}:{options.get(entry.name, '')}".rstrip(":")
    if entry.name in ("cluster", "compare"):
        on = "binary"
        reasonlab.run("failure-discovery", n=200, out="found", progress=False)
    elif entry.name == "hf":
        given, on = f"hf:{request.getfixturevalue('smol')}", "gsm8k:sums.jsonl"
    elif entry.name == "openai":
        server = request.getfixturevalue("server")
        server.handler = lambda body: (200, {"choices": [{"message": {"content": "Yes"}}]})
        given = server.model
    elif entry.name == "prm":
        server = request.getfixturevalue("server")
        server.handler = lambda body: (
            200,
            {"data": [{"data": [[0.1, 0.9]] * body["messages"][-1]["content"].count("<extra_0>")}]},
        )
        given = f"prm:Qwen/Qwen2.5-Math-PRM-7B,base_url={server.url}"
    elif entry.name == "function":
        given = {"name": "function", "call": lambda messages: "Yes"}
    elif entry.name == "mlp":
        try:
            entry.value().check()
        except reasonlab.core.InputError:
            unavailable("its encoder cannot be fetched")

    reasonlab.conform(entry.kind, given, on=on)


@attrs.frozen
class Faulty:
    """Breaks one rule."""

    name = "faulty"
    how: str = "idle"

    def apply(self, problem, rng):
        segments = {"idle": problem.segments, "random": problem.segments[int(random() * 9) :]}
        gold = (
            next(w for w in problem.format.words if w != problem.gold)
            if self.how == "gold"
            else problem.gold
        )
        return attrs.evolve(
            problem, segments=segments.get(self.how, problem.segments[1:]), gold=gold
        )


@pytest.mark.parametrize(
    ("how", "rule"),
    [("idle", "changes nothing"), ("random", "not deterministic"), ("gold", "changes the gold")],
)
def test_the_kit_names_the_rule_that_is_broken(how, rule):
    with pytest.raises(AssertionError, match=rule):
        reasonlab.conform("shift", Faulty(how))


@attrs.frozen
class Parrot:
    """Says each prompt back, with a flaw that shows only in a batch."""

    name = "parrot"
    flaw: str

    def complete(self, requests):
        texts = [request.messages[-1].content for request in requests]
        if self.flaw == "order":
            texts.reverse()
        elif self.flaw == "padding":
            texts = [text.rjust(max(map(len, texts))) for text in texts]
        elif len(texts) > 1:
            texts[1] += "!"
        return [Completion(text) for text in texts]


@pytest.mark.parametrize("flaw", ["order", "padding"])
def test_the_kit_catches_a_backend_whose_batches_change_its_replies(flaw):
    with pytest.raises(AssertionError, match="depend on their batch"):
        reasonlab.conform("backend", Parrot(flaw))


def test_the_kit_allows_for_rounding_that_changes_one_reply():
    reasonlab.conform("backend", Parrot("rounding"))


def test_the_kit_catches_a_heavy_import(tmp_path, monkeypatch):
    source = (ROOT / "examples/typos/reasonlab_typos.py").read_text()
    (tmp_path / "weighty.py").write_text(source + "\nimport sklearn\n")
    monkeypatch.syspath_prepend(tmp_path)

    with pytest.raises(AssertionError, match="imports sklearn"):
        reasonlab.conform("shift", __import__("weighty").Typos())
