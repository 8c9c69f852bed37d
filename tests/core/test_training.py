"""Stages and checkpoints, with a backend that learns by heart."""

import json
from itertools import islice
from pathlib import Path

import attrs
import pytest

import reasonlab
from reasonlab.core import Completion, InputError, about

from support.toys import Adder

pytestmark = pytest.mark.usefixtures("fresh_cache")


@attrs.frozen
class Rote:
    name = "rote"
    needs_training = True
    capacity: int = 2000
    temperature: float = attrs.field(default=0.0, metadata=about("", affects="decoding"))
    folder: Path | None = None

    def train(self, lesson, folder):
        learned = json.loads((lesson.start / "lines").read_text()) if lesson.start else []
        learned += [[e.prompt, e.completion] for e in islice(lesson.examples(), self.capacity)]
        (folder / "lines").write_text(json.dumps(learned))
        return {"steps": len(learned)}

    def trained(self, folder):
        return attrs.evolve(self, folder=folder)

    def complete(self, requests):
        known = dict(json.loads((self.folder / "lines").read_text()))
        return [Completion(known.get(request.messages[0].content, "")) for request in requests]


def run(train=None, **options):
    spec = {"generator": "alchemy:length=2", "n": 20} | ({"train": train} if train else {})
    return reasonlab.run(spec, **{"model": Rote(), "progress": False} | options)


def learned(result, cell=0):
    return json.loads((Path(result.cells[cell].training[-1]["checkpoint"]) / "lines").read_text())


def checkpoints(cache):
    return len(list(cache.glob("checkpoints-v1/*/training.json")))


def test_test_problems_are_not_in_training_unless_the_spec_asks():
    apart = run().summary
    together = run(generator="alchemy:length=1,holdout=0").summary

    def facts(summary):
        metrics = summary["cells"][0]["metrics"]
        warned = any("also occurred in training" in text for text in summary["warnings"])
        return metrics["accuracy"]["value"], metrics["seen_in_training"]["value"], warned

    assert facts(apart) == (0, 0, False)
    assert facts(together) == (1, 1, True)


def test_a_model_that_has_not_learned_its_task_is_flagged():
    summary = run().summary

    assert summary["analyses"]["training"]["models"][0]["learned"] is False
    assert any("did not reach 99%" in warning for warning in summary["warnings"])


def test_what_a_few_more_examples_fail_to_teach_is_a_result_and_no_warning():
    summary = run({"stages": [{}, {"mix": [{"shift": "task:f2f2", "limit": 4}]}]}).summary

    assert summary["analyses"]["training"]["models"][0]["learned"] is None
    assert not summary["warnings"]


def test_a_checkpoint_is_keyed_by_training_and_not_by_decoding_or_testing(fresh_cache):
    run()
    run(model=Rote(temperature=1.0), shift="task:f2f2", intervention="direct", n=5)
    assert checkpoints(fresh_cache) == 1

    run(model=Rote(capacity=5))
    run(seed=1)
    run({"supervision": "answer"})
    assert checkpoints(fresh_cache) == 4


def test_a_mixture_follows_its_weights_and_limits():
    mix = [{}, {"shift": "task:f2f2", "weight": 0.25, "limit": 7}]

    prompts = [prompt for prompt, _ in learned(run({"mix": mix}))]

    rare = [prompt for prompt in prompts if "[F2] [F2]" in prompt]
    assert len(rare) / len(prompts) == pytest.approx(0.25, abs=0.04)
    assert len(set(rare)) == 7


def test_answer_supervision_trains_on_what_direct_asks():
    result = run(
        {"supervision": "answer"}, generator="alchemy:length=1,holdout=0", intervention="direct"
    )

    assert all(p.endswith("<answer>") and "<" not in c for p, c in learned(result))
    assert all(trace.correct for trace in result.traces())


def test_a_sweep_of_later_stages_shares_the_first(fresh_cache):
    second = {"mix": {"shift": "task:f2f2", "limit": [3, 9]}}

    result = run({"stages": [{}, second]})

    assert checkpoints(fresh_cache) == 3
    assert [cell.train_level for cell in result.cells] == [["limit", 3], ["limit", 9]]
    assert len(learned(result)) == 4000


def test_training_that_is_cut_short_leaves_no_checkpoint(fresh_cache):
    @attrs.frozen
    class Interrupted(Rote):
        def train(self, lesson, folder):
            Rote.train(self, lesson, folder)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(model=Interrupted())

    assert checkpoints(fresh_cache) == 0
    assert len(learned(run())) == 2000


def test_a_model_that_cannot_learn_is_refused():
    with pytest.raises(InputError, match="'adder' cannot be trained"):
        run({"steps": 3}, model=Adder())
