"""A gate says how many rows counted, and does not pass on part of the data."""

from pathlib import Path

import pytest

from support import write_lines


def row(number, right=True, gold=True, checkable=True):
    answer = number + (2 if right else 3)
    working = f"{number} + 2 = {answer}. " if checkable else ""
    return {
        "question": f"What is {number} + 2?",
        "response": f"{working}The answer is {answer}." if checkable else "I would rather not.",
        "gold": str(number + 2) if gold else None,
    }


@pytest.fixture
def audit(cli):
    def run(name, rows, *flags):
        return cli("audit", write_lines(Path(f"{name}.jsonl"), rows), "--out", name, *flags)

    return run


def said(result):
    return " ".join(result.err.split())


@pytest.mark.parametrize(("graded", "status"), [(20, 0), (18, 0), (17, 1), (10, 1)])
def test_ungraded_rows_fail_a_gate_that_they_could_change(audit, graded, status):
    result = audit("a", [row(n, gold=n < graded) for n in range(20)], "--fail-under", "90%")

    assert result.status == status
    assert f"{graded} of 20 rows" in said(result)


def test_rows_that_a_shift_skipped_are_counted(cli, server):
    rows = [{"question": f"Is {n} even?", "gold": "yes"} for n in range(6)]
    rows += [{"question": "Which is even?", "choices": ["2", "3", "5"], "gold": "A"}]
    write_lines(Path("q.jsonl"), rows)

    flags = ["--generator", "file:q.jsonl", "--shift", "options", "--fail-under", "90%"]
    result = cli("run", "--model", server.model, *flags)

    assert result.status == 1
    assert "6 skipped" in said(result)


@pytest.mark.parametrize(
    ("checked", "limit", "status"), [(20, "5%", 0), (16, "5%", 0), (10, "5%", 1), (10, "60%", 0)]
)
def test_most_traces_must_be_checked(audit, checked, limit, status):
    result = audit("a", [row(n, checkable=n < checked) for n in range(20)], "--fail-over", limit)

    assert result.status == status
    assert f"checked {checked} of 20 traces" in said(result)


@pytest.mark.parametrize(
    ("after", "counts", "status"),
    [
        ([row(n) for n in range(40)], "40 of 40", 0),
        ([row(n) for n in range(38)], "38 of 40", 0),
        ([row(n) for n in range(30)], "30 of 40", 1),
        ([row(n, gold=n < 30) for n in range(40)], "30 of 40", 1),
        ([row(n, gold=False) for n in range(40)], "0 of 40", 1),
        ([row(n, right=n < 40) for n in range(35, 75)], "5 of 75", 1),
    ],
)
def test_a_comparison_fails_if_what_it_left_out_could_hide_a_drop(
    cli, audit, after, counts, status
):
    audit("a", [row(n) for n in range(40)])
    audit("b", after)

    result = cli("compare", "a", "b", "--fail-on-drop")

    assert result.status == status
    assert f"{counts} problems counted for accuracy" in said(result)
