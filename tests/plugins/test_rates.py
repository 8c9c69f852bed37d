"""Rates that allow for a scorer's errors, and analyses of what a trace does."""

import io
import json
from pathlib import Path

import numpy as np
import pytest

import reasonlab
from reasonlab.core import InputError, wilson
from reasonlab.plugins.toolkit.stats import Stratum, corrected_rate

from support import fixture, read_lines, write_lines
from support.server import reply

QUESTION = "Al has 20 pens and loses 5."


@pytest.mark.parametrize("labels", [20, 100])
@pytest.mark.parametrize(
    ("rate", "false_alarms", "misses"),
    [(0.04, 0.01, 0.8), (0.3, 0.2, 0.3), (0.5, 0.02, 0.05), (0.1, 0.9, 0.1)],
)
def test_the_corrected_interval_covers_the_truth(rate, false_alarms, misses, labels):
    rng, covered, widths = np.random.default_rng(0), [], []
    for _ in range(200):
        flawed = rng.random(2000) < rate
        flagged = rng.random(2000) < np.where(flawed, 1 - misses, false_alarms)
        corrected = corrected_rate(
            [
                Stratum(stratum.sum(), stratum[:labels].sum(), (stratum & flawed)[:labels].sum())
                for stratum in (flagged, ~flagged)
            ]
        )
        labels_only = wilson(flawed[:labels].sum(), labels)
        covered.append(corrected.low <= rate <= corrected.high)
        widths.append((corrected.high - corrected.low) / (labels_only.high - labels_only.low))

    assert np.mean(covered) >= 0.93
    assert np.mean(widths) < (0.85 if misses == 0.05 else 1.2)


@pytest.fixture
def traces(tmp_path):
    """One trace in five has a false sum, and one more a misreading that `graph` cannot see."""
    works = ["20 - 5 = 14.", "20 + 5 = 25.", *["20 - 5 = 15."] * 3]
    rows = [
        {
            "id": f"t{i}",
            "question": QUESTION,
            "steps": [works[i % 5], "Done."],
            "gold": 15,
            "team": "b" if i % 5 == 0 else "a",
        }
        for i in range(200)
    ]
    return write_lines(tmp_path / "traces.jsonl", rows)


def test_labels_correct_what_the_scorer_misses(traces, cli):
    Path("labels.csv").write_text(
        "id,first_error\n" + "".join(f"t{i},{0 if i % 5 < 2 else -1}\n" for i in range(50))
    )

    metrics = json.loads(cli("audit", traces, "--labels", "labels.csv", "--json").out)["cells"][0][
        "metrics"
    ]

    assert metrics["graph.any_error"]["value"] == pytest.approx(0.2)
    assert metrics["graph.any_error_corrected"]["value"] == pytest.approx(0.4)
    assert metrics["graph.any_error_corrected"]["low"] > 0.25
    assert (metrics["graph.rwr_corrected"]["value"], metrics["graph.rwr_corrected"]["n"]) == (0, 30)


def test_without_labels_the_headline_says_flagged_and_gives_the_scorers_errors(traces, cli):
    output = " ".join(cli("audit", traces).out.split())

    assert "graph flagged a step in 20.0%" in output
    assert "of the clean traces and missed" in output


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("t1,7", "has 2 steps"),
        ("nobody,0", "no trace 'nobody'"),
        ("t1,maybe", "counts steps from 0"),
    ],
)
def test_a_label_that_cannot_be_right_is_refused(traces, cli, row, message):
    Path("labels.csv").write_text(f"id,first_error\n{row}\n")

    result = cli("audit", traces, "--labels", "labels.csv")

    assert (result.status, message in result.err, "line 2" in result.err) == (2, True, True)


def test_label_saves_as_it_goes_hides_the_verdicts_and_resumes(traces, cli, monkeypatch):
    cli("audit", traces, "--out", "run")
    monkeypatch.setattr("sys.stdin", io.StringIO("1\nwhat\n9\nc\n"))

    first = cli("label", "run", "-n", 3)
    before = read_lines("run/labels.jsonl")
    monkeypatch.setattr("sys.stdin", io.StringIO("2\nc\n"))
    cli("label", "run", "-n", 3)

    after = read_lines("run/labels.jsonl")
    assert (first.status, "graph" in first.out) == (0, False)
    assert ([row["first_error"] for row in after], after[:2]) == ([0, -1, 1], before)
    assert [row["id"] for row in after] != ["t0", "t1", "t2"]
    for command in (["report", "run"], ["audit", "run", "--labels", "run/labels.jsonl"]):
        assert (
            json.loads(cli(*command, "--json").out)["cells"][0]["metrics"][
                "graph.any_error_corrected"
            ]["n"]
            == 3
        )


def test_padding_raises_the_mean_and_not_the_weakest_step(tmp_path):
    steps = ["5 + 6 = 12.", "The answer is 12."]
    rows = [{"question": "5 and 6?", "steps": ["5 + 6 = 11."] * count + steps} for count in (0, 30)]

    run = reasonlab.audit(
        write_lines(tmp_path / "t.jsonl", rows), analysis="integrity:score=min", progress=False
    )

    short, padded = run.rows()
    assert padded["graph.score"] > 0.9 > short["graph.score"]
    assert padded["graph.min_score"] == short["graph.min_score"] == 0
    assert (
        run.summary["analyses"]["integrity"]["scorers"]["graph"]["conditions"][0]["flawed"]["value"]
        == 1
    )


def test_results_are_broken_down_by_a_files_own_column(traces):
    run = reasonlab.audit(traces, progress=False)

    rows = run.summary["analyses"]["breakdown"]["factors"]["team"]

    assert [(r["value"], r["n"], r["metrics"]["graph.any_error"]["value"]) for r in rows] == [
        ("a", 160, 0),
        ("b", 40, 1),
    ]


def test_the_analysis_of_thinking(tmp_path):
    loop = "I should add these two numbers again. "
    thoughts = {
        "direct": ("20 - 5 = 15.", 15),
        "slips": ("20 - 5 = 14. Wait, 20 - 5 = 15. Alternatively, count down.", 15),
        "wavers": ("So the answer is 15. But wait, he may have gained them. 20 + 5 = 25.", 25),
        "loops": (f"20 - 5 = 15. {loop * 5}", 15),
    }
    rows = [
        {
            "question": QUESTION,
            "response": f"<think>{text}</think>The answer is {answer}.",
            "gold": 15,
            "model": name,
        }
        for name, (text, answer) in thoughts.items()
    ]

    run = reasonlab.audit(write_lines(tmp_path / "t.jsonl", rows), progress=False)

    groups = {group["label"]: group for group in run.summary["analyses"]["thinking"]["groups"]}
    measured = {
        n: [g[key]["value"] for key in ("backtracks", "corrects", "abandons", "loops")]
        for n, g in groups.items()
    }
    assert measured == {
        "direct": [0, 0, 0, 0],
        "slips": [2, 1, 0, 0],
        "wavers": [1, 0, 1, 0],
        "loops": [0, 0, 0, 1],
    }
    assert groups["loops"]["after_answer"]["value"] == pytest.approx(39 / 44)


def test_check_takes_chats_and_batches():
    chats = read_lines(fixture("agents.jsonl"))

    for batch in (chats, [chat["messages"] for chat in chats]):
        assert [v.first_error is not None for v in reasonlab.check(batch)] == [
            c["has_error"] for c in chats
        ]
    assert reasonlab.check(chats[1]["messages"]).reason == (
        "Nothing earlier supports $420. The nearest is total = 240.0, in the result of get_order."
    )
    assert [
        v.first_error for v in reasonlab.check([QUESTION] * 2, ["20 - 5 = 14.", ["20 - 5 = 15."]])
    ] == [0, None]
    with pytest.raises(InputError, match="as many responses"):
        reasonlab.check([QUESTION] * 2, ["20 - 5 = 14."])


def test_a_judge_sees_tool_calls_and_results_and_grades_only_the_models_steps(server):
    server.handler = lambda body: reply("1")

    verdict = reasonlab.check(
        read_lines(fixture("agents.jsonl"))[1]["messages"], judge=f"llm:[{server.model}],per=step"
    )

    assert verdict.scores == (1, None, 1, 1, 1)
    shown = max((body["messages"][0]["content"] for body in server.bodies), key=len)
    assert "[tool call] get_order" in shown
    assert "[tool result]" in shown


def test_judging_step_by_step_costs_tokens_in_proportion_to_the_trace(server):
    server.handler = lambda body: reply("1")

    def characters(count):
        server.bodies.clear()
        steps = [f"Now {100 + i} + 1 = {101 + i}, as the count goes on." for i in range(count)]
        reasonlab.check(
            QUESTION, [*steps, "It began at 100."], judge=f"llm:[{server.model}],per=step"
        )
        return sum(len(body["messages"][0]["content"]) for body in server.bodies)

    assert characters(200) < 2.1 * characters(100)
    assert any(
        "Now 100 +" in (text := b["messages"][0]["content"]) and "It began" in text
        for b in server.bodies
    )
