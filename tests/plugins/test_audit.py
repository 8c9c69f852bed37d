import csv
import gzip
import io
import json
from pathlib import Path

import pytest

import reasonlab

from support import fixture, read_lines, shared, write_lines

ROWS = [
    {
        "id": "a",
        "question": "Tom has 12 pens; he gets 30.\u2028How many?",
        "response": "12 + 30 = 42.\nThe answer is 42.",
        "gold": "42",
    },
    {
        "id": "b",
        "question": 'Zoë has 14 "pens" and gets 9. How many?',
        "response": "14 + 9 = 25.\nThe answer is 23.",
        "gold": "23",
    },
]


def table(delimiter, header=tuple(ROWS[0]), above=""):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [header, ROWS[0].values(), [], ROWS[1].values()]
    )
    return above + text.getvalue()


def chat(row):
    turns = [("system", "Be brief."), ("user", row["question"]), ("assistant", row["response"])]
    return {
        "id": row["id"],
        "target": row["gold"],
        "messages": [{"role": r, "content": c} for r, c in turns],
    }


LINES = "".join(json.dumps(row, ensure_ascii=False) + "\r\n\r\n" for row in ROWS)
FILES = {
    "a.jsonl": LINES.encode("utf-8-sig"),
    "a.jsonl.gz": gzip.compress(LINES.encode()),
    "a.json": json.dumps(ROWS, indent=1).encode(),
    "a.csv": table(";", above="Results of March\r\n\r\n").encode("utf-8-sig"),
    "a.tsv": table("\t", ("ID", "Prompt", "Completion", "Target")).encode(),
    "chat.jsonl": "\n".join(json.dumps(chat(row)) for row in ROWS).encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_every_layout_gives_the_same_audit(name):
    Path(name).write_bytes(FILES[name])

    traces = list(reasonlab.audit(name, progress=False).traces())

    assert [(t.id, t.question, t.correct, t.verdicts["graph"].first_error) for t in traces] == [
        ("a", ROWS[0]["question"], True, None),
        ("b", ROWS[1]["question"], True, 0),
    ]


def test_it_prints_the_worst_trace_and_gates(tmp_path, cli):
    file = write_lines(tmp_path / "t.jsonl", ROWS)

    strict, lenient = (
        cli("audit", file, "--fail-over", "10%"),
        cli("audit", file, "--fail-over", 0.5),
    )

    assert (strict.status, lenient.status) == (1, 0)
    assert "> 1. 14 + 9 = 25." in strict.out
    assert "14 + 9 is 23, not 25." in strict.out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"question": "Q?", "response": "A."}\n{"question": "Q?"}\n', "line 2"),
        ('{"question": "Q?", "output": "A.", "completion": "B."}\n', "--map response="),
        ('{"question": "Q?", "steps": ["A."], "first_error": 3}\n', "counts from 0"),
        ('{"question": "Q?", "response": ' + "[" * 100_000 + "\n", "line 1"),
    ],
    ids=["missing", "ambiguous", "label", "nested"],
)
def test_a_broken_file_is_refused_with_its_line_and_cause(cli, text, message):
    Path("t.jsonl").write_text(text)

    result = cli("audit", "t.jsonl", "--out", "out")

    assert (result.status, Path("out").exists()) == (2, False)
    assert message in result.err


@pytest.mark.parametrize(
    "name",
    [
        "lm-eval-samples.jsonl",
        "inspect.eval",
        "inspect-reasoning.json.gz",
        "inspect-truncated.json.gz",
    ],
)
def test_other_tools_logs_are_read(name):
    traces = list(reasonlab.audit(fixture(name), progress=False).traces())

    assert len(traces) > 5
    assert all(trace.gold and trace.question and trace.response for trace in traces)
    assert any(trace.status == "truncated" for trace in traces) == ("truncated" in name)
    assert all("<think>" in trace.response for trace in traces) == ("reasoning" in name)


def test_with_a_gold_solution_graph_also_finds_a_misreading(tmp_path):
    row = {
        "question": "Al has 12 pens and loses 5.",
        "steps": ["12 + 5 = 17.", "The answer is 17."],
        "gold": "12-5=7\n#### 7",
    }

    run = reasonlab.audit(
        write_lines(tmp_path / "t.jsonl", [row]),
        verifier="graph:reads_gold=false,reads_gold=true",
        progress=False,
    )

    assert [verdict.first_error for verdict in next(run.traces()).verdicts.values()] == [None, 0]
    assert run.scorers == {"graph-1": False, "graph-2": True}


def test_a_run_is_rescored_without_its_model(server, questions):
    run = reasonlab.run(generator=questions, model=server.model, progress=False)
    calls = len(server.bodies)

    audited = reasonlab.audit(run.path, progress=False)

    assert len(server.bodies) == calls
    assert (
        audited.summary["cells"][0]["metrics"]["graph.any_error"]
        == audited.summary["cells"][0]["metrics"]["truncated"]
    )


@pytest.mark.parametrize(
    "row", read_lines(fixture("answer-traps.jsonl")), ids=lambda row: row["fault"]
)
def test_each_kind_of_grading_trap(row, tmp_path):
    from reasonlab.plugins.datasets.file import File

    (problem,) = File(write_lines(tmp_path / "t.jsonl", [row])).generate(0, "test")

    assert problem.format.grade(problem, row["response"], True).correct == row["correct"]


@pytest.mark.parametrize(
    ("generator", "count"),
    [
        ("arc:arc/ARC-Challenge-Test.jsonl", 1172),
        ("hotpotqa:hotpotqa/dev-100.json", 100),
        ("hotpotqa:hotpotqa/mixed-300.json.gz", 300),
    ],
)
def test_every_real_gold_earns_full_marks(generator, count):
    from reasonlab.cli.workflows.generate import generate
    from reasonlab.registry.discovery import installed

    name, _, file = generator.partition(":")
    problems = list(generate(f"{name}:{shared(file)}", None, None, 0, "test", installed()))

    assert len(problems) == count
    assert [
        p.gold
        for p in problems
        if not p.format.grade(p, p.format.completion(p, True), True).correct
    ] == []
