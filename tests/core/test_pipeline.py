"""The pipeline, driven through `reasonlab.run` with components of the test's own."""

import asyncio
import json

import attrs
import pytest

import reasonlab
from reasonlab.core import (
    Backend,
    Completion,
    InputError,
    Message,
    Outcome,
    ReasonlabError,
    Request,
    Verdict,
)

from support import read_lines
from support.toys import Adder, Sums


def run(**options):
    return reasonlab.run(
        **{"generator": Sums(), "model": Adder(), "n": 20, "progress": False} | options
    )


@attrs.frozen
class AskTwice:
    name = "twice"

    def converse(self, problem, rng):
        first = yield Request(problem.question)
        turns = [Message("user", problem.question), Message("assistant", first.text)]
        second = yield Request([*turns, Message("user", "Sure?")])
        return Outcome(second, metrics={"changed": first.text != second.text})


@attrs.frozen
class Peek:
    name = "peek"

    def score(self, trace):
        seen = [trace.gold, trace.correct, list(trace.gold_steps), dict(trace.factors)]
        return Verdict(scores=[1.0] * len(trace.steps), score=1.0, details={"seen": seen})


@attrs.frozen
class PeekAtGold(Peek):
    reads_gold = True


@attrs.frozen
class Vote:
    name = "vote"
    model: Backend

    def score(self, trace):
        replies = yield [Request(trace.question, sample=i, model=self.model) for i in range(3)]
        return Verdict(score=float(all(reply.text == trace.response for reply in replies)))


@attrs.frozen
class Fixed:
    name = "fixed"
    text: str = ""
    truncated: bool = False
    error: str | None = None

    def complete(self, requests):
        return [Completion(self.text, truncated=self.truncated, error=self.error)] * len(requests)


def test_turns_of_many_problems_share_batches():
    model = Adder(batch_size=8)

    result = run(model=model, intervention=AskTwice(), n=16)

    assert [len(batch) for batch in model.batches] == [8] * 4
    trace = next(result.traces())
    assert [turn["role"] for turn in trace.turns] == ["user", "assistant"] * 2
    assert trace.usage["calls"] == 2
    assert result.summary["cells"][0]["metrics"]["changed"]["value"] == 0


def test_problems_and_request_seeds_do_not_depend_on_batch_size_or_count():
    def requests(batch_size, n):
        model = Adder(batch_size)
        run(model=model, shift="noise:p=0.5", n=n)
        return {(r.messages, r.seed) for batch in model.batches for r in batch}

    assert requests(3, 10) == requests(64, 10) < requests(5, 20)


def test_the_grid_crosses_every_axis_and_always_has_the_baseline():
    result = run(
        shift=["noise:p=0.1,p=0.2", "depth:3"], intervention=["cot", "direct"], seed=[0, 1]
    )

    cells = result.summary["cells"]
    assert len(cells) == len({cell["label"] for cell in cells}) == 4 * 2 * 2
    assert sum(cell["cell"]["shift"]["name"] == "none" for cell in cells) == 4
    for cell in cells:
        assert all(axis.keys() == {"name", "options"} for axis in cell["cell"].values())
        assert cell["metrics"]["accuracy"].keys() == {"value", "low", "high", "n"}


def test_an_edit_keeps_its_source_and_a_redraw_has_none():
    result = run(shift=["noise:insert,p=1", "depth:3"], n=5)

    base, edited, redrawn = (list(result.traces(cell.cell_id)) for cell in result.cells)
    assert [trace.source_id for trace in edited] == [trace.id for trace in base]
    assert {(trace.source_id, trace.factors["depth"]) for trace in redrawn} == {(None, 3)}


def test_only_a_scorer_that_says_so_sees_the_gold():
    trace = next(run(verifier=[Peek(), PeekAtGold()], n=1).traces())

    assert trace.verdicts["peek-1"].details["seen"] == [None, None, [], {}]
    assert trace.verdicts["peek-2"].details["seen"][:2] == [trace.gold, True]


def test_a_judge_asks_its_own_model_with_a_seed_for_each_sample():
    judge = Adder(batch_size=30)

    result = run(judge=Vote(judge), n=10)

    assert [len(batch) for batch in judge.batches] == [30]
    assert len({request.seed for request in judge.batches[0]}) == 30
    assert result.summary["cells"][0]["metrics"]["vote.score"]["value"] == 1


def test_a_judges_failed_call_is_an_error_and_no_score():
    result = run(judge=Vote(Fixed(error="down")), n=3)

    assert {
        (trace.status, trace.verdicts["vote"].status, trace.verdicts["vote"].score)
        for trace in result.traces()
    } == {("ok", "error", None)}
    assert result.failures == {"down": 3}


@pytest.mark.parametrize(
    ("model", "status", "correct", "counted"),
    [
        (Fixed("The answer is 0", truncated=True), "truncated", False, 4),
        (Fixed("I cannot say."), "no_answer", False, 4),
        (Fixed(error="down"), "error", None, 0),
    ],
)
def test_unanswered_counts_as_wrong_and_a_failed_call_not_at_all(model, status, correct, counted):
    result = run(generator=Sums(depth=0), model=model, n=4)

    assert {(trace.status, trace.correct) for trace in result.traces()} == {(status, correct)}
    (cell,) = result.summary["cells"]
    assert (cell["metrics"]["accuracy"]["n"], cell["counts"][status]) == (counted, 4)


def test_a_resumed_run_does_only_what_is_missing_and_drops_a_partial_line(tmp_path):
    whole = run(out="run").summary
    path = tmp_path / "run" / "traces.jsonl"
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[:12]) + lines[12][:40])
    model = Adder()

    resumed = run(out="run", model=model)

    assert sum(map(len, model.batches)) == 8
    assert sorted(path.read_bytes().splitlines(keepends=True)) == sorted(lines)
    assert resumed.summary == whole


def test_a_different_run_is_refused_and_the_directory_is_untouched(tmp_path):
    run(out="run")
    before = {file: file.read_bytes() for file in (tmp_path / "run").glob("*.*")}

    with pytest.raises(InputError, match=r"different run \(its n is 20, not 21"):
        run(out="run", n=21)

    assert before == {file: file.read_bytes() for file in before}


def test_a_folder_of_other_files_is_not_taken_over(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")

    with pytest.raises(InputError, match="not a run directory"):
        run(out=tmp_path)


def test_a_second_writer_is_refused(tmp_path):
    @attrs.frozen
    class Meddler(Adder):
        def complete(self, requests):
            with pytest.raises(InputError, match="Another reasonlab process"):
                run(out="run", model=self)
            return Adder.complete(self, requests)

    assert len(list(run(out="run", model=Meddler()).traces())) == 20


def test_a_newer_format_is_refused(tmp_path):
    run(out="run")
    path = tmp_path / "run" / "spec.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))

    for attempt in (lambda: reasonlab.load("run"), lambda: reasonlab.run(path)):
        with pytest.raises(InputError, match="format 99"):
            attempt()


def test_a_repeated_id_is_an_error_and_not_a_lost_trace():
    @attrs.frozen
    class Stutter(Sums):
        def generate(self, seed, split):
            return [next(Sums.generate(self, seed, split))] * 2

    with pytest.raises(ReasonlabError, match="id '0' twice"):
        run(generator=Stutter())


def test_a_failing_analysis_does_not_cost_the_others(tmp_path):
    @attrs.frozen
    class Broken:
        name = "broken"

        def analyse(self, run):
            return 1 / 0

    summary = run(analysis=Broken(), out="run").summary

    assert "ZeroDivisionError" in summary["failed_analyses"]["broken"]
    assert "accuracy" in summary["analyses"]
    assert len(read_lines(tmp_path / "run" / "traces.jsonl")) == 20


def test_load_gives_flat_rows():
    run(out="run", seed=[3, 4], n=2)

    rows = reasonlab.load("run").rows()

    assert [(row["seed"], row["accuracy"], row["factors.depth"]) for row in rows] == [
        (seed, True, 2) for seed in (3, 3, 4, 4)
    ]


def test_it_runs_inside_an_event_loop(server, questions):
    async def notebook():
        return reasonlab.run(generator=questions, model=server.model)

    assert asyncio.run(notebook()).summary["cells"][0]["metrics"]["accuracy"]["value"] == 1
