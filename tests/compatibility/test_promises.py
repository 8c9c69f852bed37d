"""Programs keep working, and stored files keep opening. The files in format-1/ and
format-2/ were written by releases, and are never rewritten."""

import json
import shutil
from pathlib import Path

import pytest
from compatibility.surface import surface

import reasonlab
from reasonlab.core import CallCache

from support import spawn

HERE = Path(__file__).parent


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(HERE / "format-1", tmp_path / "stored")


def test_no_public_name_signature_flag_or_option_has_gone():
    promised, present = set((HERE / "surface.txt").read_text().splitlines()), set(surface())

    # An argument that was required may become optional.
    kept = present | {line.replace(", optional", ", required") for line in present}
    assert promised - kept == set()
    assert present - promised == set(), "Promise these too: python tests/compatibility/surface.py"


@pytest.mark.parametrize(
    "name",
    ["format-1/run", "format-1/audit", "format-2/run", "format-2/audit", "format-2/probe"],
)
def test_a_stored_run_opens_and_gives_its_figures_again(tmp_path, cli, name):
    stored = tmp_path
    shutil.copytree(HERE / name, stored / name)
    before = reasonlab.load(stored / name).summary

    after = json.loads(cli("report", stored / name, "--json").out)

    for old, new in zip(before["cells"], after["cells"], strict=True):
        assert old["metrics"].items() <= new["metrics"].items()
    assert len(reasonlab.load(stored / name).rows()) == sum(
        cell["counts"]["planned"] - cell["counts"]["skipped"] for cell in before["cells"]
    )
    assert cli("audit", stored / name).status == 0


def test_a_stored_probe_keeps_its_verdicts(cli):
    shutil.copytree(HERE / "format-2" / "probe", "probe")

    (model,) = json.loads(cli("report", "probe", "--json").out)["analyses"]["profile"]["models"]

    broken = [name for name, axis in model["axes"].items() if axis["verdict"] == "breaks"]
    assert (broken, model["axes"]["distraction"]["effect"]["value"]) == (["distraction"], 1)


def test_a_stored_probe_resumes_and_keeps_its_traces(fresh_cache):
    shutil.copytree(HERE / "format-2" / "probe", "probe")
    before = Path("probe/traces.jsonl").read_text()
    plugin = HERE / "format-2" / "plugins" / "reasonlab_adder.py"

    process = spawn(
        "probe", "--plugin", plugin, "--model", "adder", "--out", "probe", "--max-calls", 900
    )

    assert process.wait() == 0, process.stderr.read()
    assert Path("probe/traces.jsonl").read_text().startswith(before)
    (model,) = reasonlab.load("probe").summary["analyses"]["profile"]["models"]
    assert (model["axes"]["order"]["verdict"], model["axes"]["distraction"]["verdict"]) == (
        "holds",
        "breaks",
    )


def test_a_model_in_a_stored_cache_is_not_trained_again(fresh_cache, cli):
    shutil.copytree(HERE / "format-2" / "cache", fresh_cache)

    result = cli("run", HERE / "format-2" / "run" / "spec.json", "--out", "again")

    assert "Reusing 1 trained model" in result.err
    replies = [
        [trace.response for trace in reasonlab.load(path).traces()]
        for path in ("again", HERE / "format-2" / "run")
    ]
    assert sorted(replies[0]) == sorted(replies[1])


def test_a_stored_spec_draws_the_same_problems_and_a_stored_model_answers_alike(stored):
    again = reasonlab.run(
        generator="alchemy:f1f1",
        shift="task:f1f2",
        model=f"scratch:checkpoint={stored / 'scratch'}",
        n=4,
        progress=False,
    )

    old = reasonlab.load(stored / "run").traces()
    assert [(t.question, t.response) for t in again.traces()] == [
        (t.question, t.response) for t in old
    ]
    assert (
        reasonlab.run(stored / "run" / "spec.json", progress=False).summary["cells"][0]["metrics"][
            "accuracy"
        ]["value"]
        == 1
    )


def test_a_stored_verifier_gives_the_same_scores(stored):
    for trace in reasonlab.load(stored / "audit").traces():
        verdict = reasonlab.check(
            trace.question, trace.steps, verifier=f"gnn:{stored / 'verifier'}"
        )
        assert verdict.scores == pytest.approx(trace.verdicts["gnn"].scores, abs=0.01)


def test_a_stored_call_is_read(stored):
    cache = CallCache(stored)

    assert cache.get("key").text == "The answer is 7."
    cache.close()


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("run/spec.json", "report stored/run"),
        ("run/cells.json", "show stored/run"),
        ("verifier/verifier.json", "audit stored/audit --verifier gnn:stored/verifier"),
        (
            "scratch/scratch.json",
            "run --generator alchemy --model scratch:checkpoint=stored/scratch",
        ),
    ],
)
def test_a_newer_format_is_refused(stored, cli, file, command):
    (stored / file).write_text(json.dumps(json.loads((stored / file).read_text()) | {"format": 99}))

    result = cli(*command.split())

    assert result.status == 2
    assert "Upgrade reasonlab" in result.err
