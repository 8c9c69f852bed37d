"""Interventions and shifts on questions in prose."""

import json
import re

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reasonlab
from reasonlab.core import Completion, draw
from reasonlab.plugins.datasets.gsm8k import GSM8K
from reasonlab.plugins.edits.distractor import Distractor
from reasonlab.plugins.edits.numbers import Numbers
from reasonlab.plugins.edits.rename import Rename

from support import sums, write_lines
from support.toys import Adder

STORY = {
    "question": "Maria has 14 bags of 6 figs. She gives Tom 19 figs. How many does Maria keep?",
    "answer": "Maria has 14*6=<<14*6=84>>84 figs.\nShe keeps 84-19=<<84-19=65>>65 figs.\n#### 65",
}
UNSAFE = {"question": "Ann has twice 4 hats. How many?", "answer": "She has 8.\n#### 8"}


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    return write_lines(tmp_path_factory.mktemp("story") / "story.jsonl", [STORY, UNSAFE])


def run(generator, model, intervention, **more):
    return reasonlab.run(
        generator=generator, model=model, intervention=intervention, progress=False, **more
    )


def metric(result, name):
    return result.summary["cells"][0]["metrics"][name]["value"]


@given(st.integers(0, 9999))
def test_new_numbers_come_with_their_own_gold(story, seed):
    (problem,) = draw(GSM8K(story), [Numbers()], seed=seed)
    bags, each, given_away = map(int, re.findall(r"\d+", problem.question))

    assert problem.question != STORY["question"]
    assert int(problem.gold) == bags * each - given_away > 0


def test_unsafe_problems_are_skipped_and_counted(story):
    counts = run(f"gsm8k:{story}", Adder(), "cot", shift="numbers").summary["cells"][1]["counts"]

    assert (counts["planned"], counts["skipped"]) == (2, 1)


@given(st.integers(0, 9999))
def test_rename_and_distractor_keep_the_sum(story, seed):
    renamed, distracted = (
        next(draw(GSM8K(story), [s], seed=seed)) for s in (Rename(), Distractor())
    )

    assert re.sub(r"\b[A-Z]\w+", "", renamed.question) == re.sub(
        r"\b[A-Z]\w+", "", STORY["question"]
    )
    assert not re.search(r"\b(Maria|Tom)\b", renamed.question + renamed.gold_steps[0])
    assert len(set(re.findall(r"\d+", distracted.question))) == 5
    assert renamed.gold == distracted.gold == "65"


def test_oracle_context_holds_back_the_answer_unless_asked(story):
    kept, revealed = (
        next(run(f"gsm8k:{story}", Adder(), spec).traces()) for spec in ("rag", "rag:reveal=true")
    )

    assert "84 figs" in kept.turns[0]["content"]
    assert "65" not in kept.turns[0]["content"]
    assert "65" in revealed.turns[0]["content"]


def test_retrieval_shows_its_recall_and_noise_lowers_it(tmp_path):
    rows = [
        {
            "question": f"Where was Painter{i} born?",
            "gold": f"Town{i}",
            "context": [f"Painter{i} was born in Town{i}."],
        }
        for i in range(20)
    ]
    generator = f"file:{write_lines(tmp_path / 'q.jsonl', rows)},show_context=false"

    recalls = [metric(run(generator, Adder(), f"rag:bm25,k=1,noise={p}"), "recall") for p in (0, 1)]

    assert recalls == [1, 0]


@attrs.frozen
class Scripted:
    name = "scripted"
    how: str = "mends"

    def complete(self, requests):
        return [Completion(getattr(self, self.how)(request)) for request in requests]

    def mends(self, request):
        return f"The answer is {17 if len(request.messages) > 1 else 3}."

    def votes(self, request):
        return f"The answer is {(5, 17, 17, 6, 17)[request.sample]}."

    def faithful(self, request):
        begun = request.messages[-1].content if len(request.messages) > 1 else ""
        return (
            f"\nThe answer is {re.findall('[0-9]+', begun)[-1]}."
            if begun
            else "10 + 7 = 17.\nThe answer is 17."
        )

    def stubborn(self, request):
        return (
            "\nThe answer is 17."
            if len(request.messages) > 1
            else "10 + 7 = 17.\nThe answer is 17."
        )


@pytest.mark.parametrize(
    ("how", "intervention", "name", "value"),
    [
        ("mends", "self-critique", "repaired", 1),
        ("mends", "repair:own", "repaired", 1),
        ("votes", "self-consistency", "vote_share", 0.6),
        ("faithful", "faithfulness", "dependence", 1),
        ("stubborn", "faithfulness", "dependence", 0),
    ],
)
def test_an_intervention_measures_what_it_did(tmp_path, how, intervention, name, value):
    result = run(
        f"gsm8k:{write_lines(tmp_path / 'one.jsonl', sums(1))}", Scripted(how), intervention
    )

    assert (metric(result, "accuracy"), metric(result, name)) == (1, value)


def test_a_dry_run_counts_the_calls_that_the_run_then_makes(server, questions, cli):
    flags = [
        "--generator",
        questions,
        "--model",
        server.model,
        "--intervention",
        "self-critique",
        "--intervention",
        "self-consistency",
    ]
    server.handler = lambda body: (200, {"choices": [{"message": {"content": "7"}}]})

    plan = json.loads(cli("run", *flags, "--dry-run", "--json").out)
    cli("run", *flags)

    assert plan["calls"] == len(server.bodies) == 12 * 7
