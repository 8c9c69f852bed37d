"""What the terminal and the findings say can be read without the papers."""

import json
import re
from pathlib import Path

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reasonlab
from reasonlab.core import Chart, Completion, Point, derive_rng
from reasonlab.plugins.report.charts import draw

from support import ROOT
from support.solver import solve


@attrs.frozen
class Distractible:
    name = "distractible"
    share: float = 0.0

    def complete(self, requests):
        texts = [request.messages[0].content for request in requests]
        lost = [t.count("note inside") > 2 and derive_rng(t).random() < self.share for t in texts]
        answers = (solve(t, 0 if wrong else None)[0] for t, wrong in zip(texts, lost, strict=True))
        return [Completion(f"The answer is {answer}.") for answer in answers]


@attrs.frozen
class Lost:
    name = "lost"

    def complete(self, requests):
        return [Completion("No idea.") for _ in requests]


def test_a_model_that_gets_nothing_right_is_not_said_to_withstand_distractors(cli):
    reasonlab.run(generator="world:depth=2", shift="distractor", model=Lost(), n=5, out="run")

    result = cli("report", "run")

    assert result.status == 0
    assert "Distractors cost" not in result.out


def test_each_model_gets_its_own_finding_and_the_better_one_is_named(cli):
    models = [Distractible(0.0), Distractible(1.0)]
    reasonlab.run(generator="world:depth=2", shift="distractor", model=models, n=20, out="run")

    output = cli("report", "run").out

    assert "distractible is better than distractible:1 by 50.0 points" in output
    assert re.findall(r"(\S+): Distractors cost it (\d+)%", output) == [
        ("distractible", "0"),
        ("distractible:1", "100"),
    ]


@pytest.mark.parametrize(
    ("models", "labels"),
    [
        (["a,base_url=URL1"], ["openai:a"]),
        (["a,base_url=URL1,top_p=0.5", "b,base_url=URL1,top_p=0.5"], ["openai:a", "openai:b"]),
        (["a,base_url=URL1", "b,base_url=URL2"], ["openai:a", "openai:b"]),
        (
            ["a,base_url=URL1", "a,base_url=URL2"],
            ["openai:a,127.0.0.1:18741", "openai:a,127.0.0.1:2"],
        ),
        (["team/a,base_url=URL1", "team/b,base_url=URL1"], ["openai:a", "openai:b"]),
    ],
)
def test_labels_keep_only_what_tells_models_apart(cli, questions, models, labels):
    urls = {"URL1": "http://127.0.0.1:18741/v1", "URL2": "http://127.0.0.1:2/v1"}
    specs = [f"openai:{re.sub('URL.', lambda url: urls[url[0]], model)}" for model in models]
    flags = [word for model in specs for word in ("--model", model)]

    plan = json.loads(cli("run", "--generator", questions, *flags, "--dry-run", "--json").out)

    assert [cell["label"].rpartition(" · ")[2] for cell in plan["cells"]] == labels


@pytest.mark.parametrize("width", [60, 80])
def test_tables_fit_the_terminal_and_no_number_is_broken(cli, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))

    result = cli("audit", ROOT / "examples/traces.jsonl")

    assert 0 < max(len(line) for line in result.out.splitlines() if "─" in line) <= width
    assert result.out.count("50.0% [15.0,85.0]") == 3
    assert result.out.count("Reasoning Integrity Score") == 1
    assert "Answering" not in result.err


def test_a_sweep_of_faithfulness_modes_shows_its_result(cli, server, questions):
    modes = "faithfulness:mode=cut,mode=corrupt"

    @attrs.frozen
    class Follower:
        name = "follower"

        def complete(self, requests):
            begun = [r.messages[-1].content if len(r.messages) > 1 else "" for r in requests]
            lasts = [re.findall(r"\d+", text) or ["0"] for text in begun]
            return [
                Completion(f"The answer is {last[-1]}." if text else "3 + 4 = 7.\nThe answer is 7.")
                for text, last in zip(begun, lasts, strict=True)
            ]

    reasonlab.run(generator=questions, model=Follower(), intervention=modes, out="run")

    assert len(re.findall(r"Dependence is 100.0%", cli("report", "run").out)) == 2


def test_a_chart_says_what_it_leaves_out():
    chart = Chart("Many", "bar", [Point(f"row {at}", 0.5) for at in range(50)])

    assert "first 40 of 50" in draw(chart, "salt", str).svg


def test_a_long_forest_keeps_every_significant_row():
    quiet = [Point(f"quiet {at}", 0.01, -0.1, 0.1) for at in range(50)]
    clear = [Point(f"clear {at}", -0.3, -0.4, -0.2) for at in range(45)]

    svg = draw(Chart("Many", "forest", quiet + clear), "salt", str).svg

    assert svg.count(">clear ") == 45
    assert "45 clearest of 95" in svg


def test_a_negative_number_is_a_number_in_csv(cli):
    Path("t.csv").write_text("question,response,gold\nWhat is 0 - 5?,0 - 5 = -5,-5\n")
    cli("audit", "t.csv", "--out", "run")

    assert ",-5,-5," in cli("show", "run", "--csv").out


@pytest.mark.parametrize(
    ("step", "quotes"),
    [
        ("So 3 - 8 = -5. The answer is -5.", ["3 - 8 = -5", "answer -5"]),
        ("So 3 + 8 = 11, and we get $x^2 + 2bx + 1 = 11$.", ["x^2 + 2bx + 1 = 11"]),
        (r"That is $\frac{8}{2} = 4$ boxes.", [r"\frac{8}{2} = 4"]),
    ],
)
def test_the_graph_quotes_the_trace(step, quotes):
    drawn = {node.text for node in reasonlab.check("Take 8 from 3, in 2 goes.", [step]).graph}

    assert set(quotes) <= drawn


PIECES = [
    "3",
    "8",
    "-5",
    "1,200",
    " + ",
    " - ",
    " * ",
    " = ",
    "x",
    "2b",
    "^2",
    "$",
    " pens ",
    ". ",
    "%",
]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=14).map("".join))
def test_every_node_of_a_step_is_a_part_of_that_step(step):
    step = f"First 3 + 8 = 11. {step}"

    for node in reasonlab.check("Take 8 from 3.", [step]).graph:
        if node.step == 0:
            assert node.text.removeprefix("answer ").rstrip("…") in " ".join(step.split())
