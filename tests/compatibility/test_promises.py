"""Programs keep working, and stored files keep opening. The files in format-1/ are never
rewritten."""

import json
import shutil
from pathlib import Path

import pytest
from compatibility.surface import surface

import reasonlab
from reasonlab.core import CallCache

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


@pytest.mark.parametrize("name", ["run", "audit"])
def test_a_stored_run_opens_and_gives_its_figures_again(stored, cli, name):
    before = reasonlab.load(stored / name).summary

    after = json.loads(cli("report", stored / name, "--json").out)

    for old, new in zip(before["cells"], after["cells"], strict=True):
        assert old["metrics"].items() <= new["metrics"].items()
    assert len(reasonlab.load(stored / name).rows()) == sum(
        c["counts"]["planned"] for c in before["cells"]
    )
    assert cli("audit", stored / name).status == 0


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
