"""A plugin that fails on one problem loses only that problem, and the error names the plugin."""

import math
from pathlib import Path

import attrs
import numpy as np
import pytest

import reasonlab
from reasonlab.core import (
    Completion,
    Grade,
    Request,
    RunStopped,
    Section,
    Verdict,
    complete_by_stream,
)
from reasonlab.plugins.answers import NumberFormat

from support import spawn
from support.toys import Adder, Sums

N = 40
BAD = next(p for p in Sums().generate(0, "test") if p.id == "25").segments[-1].text
FAULTS = {
    "raises": lambda: 1 / 0,
    "exits": lambda: __import__("sys").exit(3),
    "nan": lambda: math.nan,
    "text": lambda: "surprise",
}


@attrs.frozen
class Faulty:
    """The base of a component of any kind that fails on problems whose text contains `on`."""

    name = "faulty"
    fault: str = "raises"
    on: str = BAD

    def fail_or(self, text, valid):
        return FAULTS[self.fault]() if self.on in text else valid


class Shift(Faulty):
    def apply(self, problem, rng):
        return self.fail_or(problem.question, problem)


class Observer(Faulty):
    def apply(self, problem, rng):
        return problem

    def observe(self, problem, trace):
        return self.fail_or(problem.question, {})


class Intervention(Faulty):
    def converse(self, problem, rng):
        return self.fail_or(problem.question, (yield Request(problem.question)))


class Format(Faulty):
    prompt, completion = NumberFormat().prompt, NumberFormat().completion

    def grade(self, problem, response, reasoning):
        return self.fail_or(problem.question, NumberFormat().grade(problem, response, reasoning))


class Model(Faulty):
    def complete(self, requests):
        replies = zip(requests, Adder().complete(requests), strict=True)
        return [self.fail_or(request.messages[0].content, reply) for request, reply in replies]


class Streamer(Faulty):
    complete = complete_by_stream

    def stream(self, feed):
        while fed := feed(8):
            replies = Model(self.fault, self.on).complete([request for _, request in fed])
            yield from zip((ticket for ticket, _ in fed), replies, strict=True)


class Verifier(Faulty):
    def score(self, trace):
        return self.fail_or(trace.question, Verdict(score=1.0))


class Batched(Verifier):
    def score_batch(self, traces):
        return [self.score(trace) for trace in traces]


KINDS = {
    Shift: "shift",
    Observer: "shift",
    Intervention: "intervention",
    Format: "format",
    Model: "model",
    Streamer: "model",
    Verifier: "verifier",
    Batched: "verifier",
}
kinds = pytest.mark.parametrize("cls", KINDS, ids=lambda cls: cls.__name__)


def run(n=N, **parts):
    return reasonlab.run(
        **{"generator": Sums(), "model": Adder(), **parts}, n=n, out="run", progress=False
    )


@kinds
@pytest.mark.parametrize("fault", FAULTS)
def test_one_bad_item_is_an_error_that_names_the_plugin(cls, fault):
    for _ in ("run", "resume"):
        result = run(**{KINDS[cls]: cls(fault)})

        ((message, count),) = result.failures.items()
        assert ("'faulty'" in message, count, result.missing) == (True, 1, 0)
        assert result.summary["cells"][-1]["metrics"]["accuracy"]["value"] == 1


@kinds
def test_a_plugin_that_fails_on_most_stops_the_run_early(cls):
    with pytest.raises(RunStopped, match=r"'faulty' failed on .*ZeroDivisionError"):
        run(n=2000, **{KINDS[cls]: cls(on=" ")})

    saved = Path("run/traces.jsonl")
    assert not saved.exists() or saved.read_text().count("failed_plugin") < 200


def test_many_failures_that_are_a_minority_stop_neither_the_run_nor_its_resume():
    for _ in ("run", "resume"):
        result = run(n=400, shift=Shift(on=" 1"), model=Adder(batch_size=1000))

        assert 40 < result.failures.total() < 200
        assert result.missing == 0


@attrs.frozen
class Returning:
    name = "returning"
    fields: dict = attrs.field(factory=dict, init=False)

    def score(self, trace):
        return Verdict(**self.fields)


@pytest.mark.parametrize(
    "fields",
    [
        {"score": math.nan},
        {"scores": [1, math.inf]},
        {"score": "high"},
        {"first_error": 7},
        {"first_error": -1},
        {"status": "fine"},
        {"metrics": {"kind": "slip"}},
        {"details": {"seen": {1, 2}}},
    ],
    ids=str,
)
def test_a_verdict_with_a_bad_field_is_an_error(fields):
    scorer = Returning()
    scorer.fields.update(fields)

    (message,) = run(n=3, verifier=scorer).failures

    assert message.startswith("Scorer 'returning' returned")


def test_numpy_values_are_numbers():
    scorer = Returning()
    scorer.fields.update(score=np.float32(0.5), first_error=np.int64(0), details={"a": np.ones(1)})

    verdict = next(run(n=1, verifier=scorer).traces()).verdicts["returning"]

    assert (verdict.score, verdict.first_error, verdict.details) == (0.5, 0, {"a": [1]})


def test_a_grade_of_nan_is_not_right():
    class Unsure(Format):
        def grade(self, problem, response, reasoning):
            return Grade((), "1", math.nan)

    assert {trace.status for trace in run(n=3, format=Unsure()).traces()} == {"error"}


def test_a_generator_that_dies_keeps_its_earlier_problems_and_the_other_cells():
    class Dying(Sums):
        name = "dying"

        def generate(self, seed, split):
            for problem in super().generate(seed, split):
                yield problem if problem.id != "25" else {}["boom"]

    with pytest.raises(RunStopped, match=r"'dying' raised KeyError.*after 25 problems"):
        run(generator=[Dying(), Sums()])

    assert (len(list(reasonlab.load("run").traces())), reasonlab.load("run").missing) == (65, 15)


@pytest.mark.parametrize("result", ["text", Section("Odd", {"kinds": {1}}), Completion()])
def test_an_analysis_that_returns_the_wrong_thing_is_named(result):
    @attrs.frozen
    class Odd:
        name = "odd"

        def analyse(self, run):
            return result

    assert list(run(analysis=Odd()).summary["failed_analyses"]) == ["odd"]


PLUGIN = """
import attrs
from reasonlab.core import Verdict, hookimpl

@attrs.frozen
class Touchy:
    "Fails on one trace."
    name = "touchy"

    def score(self, trace):
        return Verdict(score=1 / ("holds 12 " not in trace.question))

@hookimpl
def reasonlab_verifiers():
    return [Touchy]
"""


def test_the_command_offers_the_traceback_by_flag(server, questions):
    Path("touchy.py").write_text(PLUGIN)
    command = (
        f"run --plugin touchy.py --generator {questions} --model {server.model} --verifier touchy"
    )

    plain, with_traceback = (spawn(*command.split(), *flag) for flag in ([], ["--traceback"]))
    plain_error, full_error = plain.communicate()[1], with_traceback.communicate()[1]

    assert (plain.returncode, with_traceback.returncode) == (1, 1)
    assert "Scorer 'touchy' raised ZeroDivisionError" in plain_error
    assert ("--traceback" in plain_error, "Traceback" in plain_error) == (True, False)
    assert 'touchy.py", line 11' in full_error
