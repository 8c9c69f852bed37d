"""From a training set to a comparison of before and after, and the tools that people train with."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs
import pytest

import reasonlab
from reasonlab.core import Completion, InputError

from support import ROOT, write_lines
from support.server import reply

SHIFTS = ["none", "noop", "relevant"]


def answers(generator, shifts):
    rows = reasonlab.generate(generator, shift=shifts, n=30)
    return {row["prompt"][-1]["content"]: row["completion"][0]["content"] for row in rows}


@attrs.frozen
class Learner:
    """Before training it fails `relevant`. After it, it fails `story` instead."""

    name = "learner"
    needs_training = False
    tuned: bool = False

    def train(self, lesson, folder):
        examples = lesson.examples()
        (folder / "seen.json").write_text(json.dumps([next(examples).prompt for _ in range(30)]))
        return {}

    def trained(self, folder):
        return Learner(tuned=True)

    def complete(self, requests):
        if self.tuned:
            known = answers("arithmetic:depth=2", SHIFTS)
        else:
            known = answers(["arithmetic:depth=2", "story:depth=2"], SHIFTS[:2])
        return [
            Completion(known.get(request.messages[-1].content, "The answer is 1000."))
            for request in requests
        ]


def retrain(**options):
    return reasonlab.run(
        "retrain",
        model=Learner(),
        generator=["arithmetic:depth=2", "story:depth=2"],
        shift=SHIFTS[1:],
        executor="local:workers=1",
        n=30,
        progress=False,
        **options,
    )


@pytest.mark.parametrize("from_rows", [True, False])
def test_retrain_reports_what_was_gained_and_what_was_lost(from_rows, fresh_cache):
    rows = reasonlab.generate("arithmetic:depth=2", shift=SHIFTS, n=50, split="train")

    run = retrain(train=rows if from_rows else None)

    changes = run.summary["analyses"]["tuning"]["changes"]
    assert {(c["trained_on"], c["shift"]): c["difference"]["value"] for c in changes} == {
        (True, "unshifted"): 0,
        (True, "noop"): 0,
        (True, "relevant"): 1,
        (False, "unshifted"): -1,
        (False, "noop"): -1,
        (False, "relevant"): 0,
    }
    page = (run.path / "report.html").read_text()
    assert "was trained on, tuning raises accuracy in 1 of 3 tests" in page
    assert "was not trained on, tuning lowers accuracy in 2 of 3 tests" in page
    before, after = run.summary["analyses"]["profile"]["models"]
    assert before["axes"]["distraction"]["verdict"] == "breaks"
    assert after["axes"]["distraction"]["verdict"] != "breaks"
    assert [len(grid["train"]) for grid in run.spec["grid"]] == [2, 2]


def test_a_training_file_is_shuffled_and_asked_as_it_was_written(fresh_cache):
    rows = reasonlab.generate("arithmetic:depth=2", shift=[*SHIFTS, "omit"], n=50, split="train")
    shift_of = {row["prompt"][0]["content"]: row["shift"] for row in rows}

    run = retrain(train=write_lines(Path("train.jsonl"), rows))

    checkpoint = next(cell.training[0]["checkpoint"] for cell in run.cells if cell.training)
    seen = json.loads(Path(checkpoint, "seen.json").read_text())
    assert {shift_of[prompt] for prompt in seen} == {None, "noop", "relevant", "omit"}


def test_a_model_that_cannot_learn_is_refused(server):
    with pytest.raises(InputError, match="train"):
        reasonlab.run("retrain", model=f"openai:m,base_url={server.url}", progress=False)
    assert not server.bodies


def test_verl_calls_the_score_by_keyword_in_threads():
    rows = reasonlab.generate("arithmetic:depth=2", shift=[*SHIFTS, "omit"], n=5, split="train")

    def score(row, text):
        return reasonlab.compute_score(
            data_source="reasonlab",
            solution_str=text,
            ground_truth=row["gold"],
            extra_info={"num_turns": None, "rollout_reward_scores": {}, **row},
        )

    with ThreadPoolExecutor(4) as pool:
        worked = pool.map(lambda row: score(row, row["completion"][0]["content"]), rows)
        wrong = pool.map(lambda row: score(row, "The answer is 1000."), rows)
        assert (set(worked), set(wrong)) == ({1.0}, {0.0})


@pytest.mark.slow
def test_trl_trains_with_both_rewards():
    from support.tiny import make

    template = "{% for m in messages %}{{ m.content }} {% endfor %}"
    make(Path("tiny"), template=template, max_position_embeddings=256)

    result = subprocess.run(
        [sys.executable, ROOT / "examples/grpo.py", "tiny", "tuned"], capture_output=True, text=True
    )

    assert result.returncode == 0, result.stderr[-3000:]
    history = json.loads(Path("tuned/trainer_state.json").read_text())["log_history"]
    # The tiny model can write no digit, so it must earn nothing.
    assert [
        (step["rewards/reward/mean"], step["rewards/step_reward/mean"]) for step in history[:3]
    ] == [(0, 0)] * 3


@pytest.mark.slow
def test_inspect_runs_our_problems_and_its_log_gives_the_profile(server, monkeypatch, cli):
    rows = reasonlab.generate("arithmetic:depth=2", shift=SHIFTS, n=30)
    known = answers("arithmetic:depth=2", SHIFTS)
    for row in rows:
        if row["shift"] == "noop":
            lured = row["shortcut"][0]
            known[row["prompt"][0]["content"]] = f"So 2 + 2 = 5.\nThe answer is {lured}."

    def respond(body):
        status, content, *_ = reply(known[body["messages"][-1]["content"]])
        return status, content | {"model": "m"}

    server.handler = respond
    monkeypatch.setenv("LOCAL_API_KEY", "none")
    monkeypatch.setenv("LOCAL_BASE_URL", server.url)
    monkeypatch.setenv("XDG_DATA_HOME", str(Path.cwd()))
    inspect = Path(sys.executable).with_name("inspect")

    def run_inspect(command):
        result = subprocess.run([inspect, *command.split()], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr

    run_inspect(
        "eval reasonlab/problems --model openai-api/local/m --log-format json --display none "
        "-T generator=arithmetic -T depth=2 -T shift=noop,relevant -T n=30"
    )
    (path,) = Path("logs").glob("*.json")
    metrics = json.loads(path.read_text())["results"]["scores"][0]["metrics"]
    assert {name: metric["value"] for name, metric in metrics.items()} == {
        "none": 1,
        "noop": 0,
        "relevant": 1,
    }

    audited = cli("audit", path, "--json")
    (model,) = json.loads(audited.out)["analyses"]["profile"]["models"]
    assert [model["axes"]["distraction"][key] for key in ("verdict", "cause")] == [
        "breaks",
        "shortcut",
    ]

    run_inspect(f"score {path} --scorer reasonlab/steps --action append --overwrite")
    for sample in json.loads(path.read_text())["samples"]:
        steps = sample["scores"]["steps"]
        assert steps["value"] == (sample["metadata"]["shift"] != "noop")
        assert ("2 + 2 is 4" in steps["explanation"]) == (not steps["value"])
