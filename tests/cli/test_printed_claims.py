"""What the terminal says about a file must be true of the rows behind it."""

import re
from pathlib import Path

import pytest

import reasonlab

from support import write_lines

pytestmark = pytest.mark.usefixtures("fresh_cache")


def replies(model, right_originals, right_variants, count=10):
    """Originals and one variant of each, of which the first so many are answered rightly."""
    for n in range(count):
        row = {"model": model, "gold": n + 20, "topic": "odd" if n % 2 else "even"}
        yield row | {
            "id": f"{model}{n}",
            "question": f"What is {n} + 20?",
            "response": f"The answer is {n + 20 if n < right_originals else 1}.",
        }
        yield row | {
            "id": f"{model}{n}-words",
            "source_id": f"{model}{n}",
            "shift": "words",
            "axis": "surface",
            "question": f"Add 20 to {n}.",
            "response": f"The answer is {n + 20 if n < right_variants else 1}.",
        }


def audit(cli, rows, *flags):
    result = cli("audit", write_lines(Path("log.jsonl"), list(rows)), "--out", "run", *flags)
    assert result.status == 0, result.err
    analyses = reasonlab.load("run").summary
    assert not analyses["failed_analyses"]
    return result.out, analyses["analyses"]


def test_accuracy_is_never_a_mean_over_models_and_variants(cli):
    out, analyses = audit(cli, [*replies("a", 10, 2), *replies("b", 6, 0)])

    groups = analyses["accuracy"]["groups"]
    assert [(g["model"], g["variant"], g["accuracy"]["value"]) for g in groups] == [
        ("a", None, 1.0),
        ("a", "words", 0.2),
        ("b", None, 0.6),
        ("b", "words", 0.0),
    ]
    assert "On the original questions, accuracy runs from 60.0% (b) to 100.0% (a)" in out
    assert "45.0%" not in out
    by_model = analyses["breakdown"]["factors"]["model"]
    assert [row["metrics"]["accuracy"]["value"] for row in by_model] == [1.0, 0.6]


def test_one_models_accuracy_and_breakdown_leave_its_variants_out(cli):
    out, _ = audit(cli, replies("a", 8, 0))

    assert re.search(r"original questions, accuracy is 80.0% \[.*\] for a, on 10 problems", out)
    assert "Accuracy on the original questions is 80.0% for every topic." in out


def test_models_are_kept_apart_without_variants_too(cli):
    rows = [row for row in (*replies("a", 10, 0), *replies("b", 6, 0)) if "shift" not in row]

    out, _ = audit(cli, rows)

    assert "Accuracy runs from 60.0% (b) to 100.0% (a)" in out
    assert "Accuracy is 80.0%" not in out


def test_a_column_of_work_shifts_makes_no_variants(cli):
    rows = [row for row in replies("a", 8, 0) if "shift" not in row]

    out, _ = audit(cli, (row | {"shift": row["topic"]} for row in rows))

    assert "Accuracy is 80.0%" in out


def test_many_changed_answers_are_printed_only_where_there_is_no_verdict(cli):
    out, _ = audit(cli, [*replies("many", 45, 0, count=45), *replies("few", 3, 1, count=3)])

    listed = out.partition("Changed answers with no verdict")[2].partition("prints them whole")[0]
    assert re.findall(r"\b(?:few|many)\d+", listed) == ["few1", "few2"]


def test_show_does_not_call_a_variant_unshifted(cli):
    audit(cli, replies("a", 2, 0, count=2))

    assert "words of a0 · a0-words: wrong" in cli("show", "run", "--only", "wrong").out


def test_a_metric_of_some_rows_says_so(cli):
    rows = [
        {"question": "What is 2 + 5?", "gold": "7", "response": "The answer is 7."},
        {"question": "Capital of Peru?", "gold": "Lima", "response": "The answer is Lima."},
    ]

    assert "only some of the n problems: Exact match, F1." in audit(cli, rows)[0]


def test_an_audit_that_checked_nothing_does_not_sound_clean(cli):
    out, _ = audit(cli, [{"question": "Hello?", "response": "Good morning."}])

    assert "could check none of the traces" in out
    assert "No step was flagged, as none was checked." in out
    assert "of the clean traces" not in out


def test_a_flagged_step_is_shown_under_the_message_that_it_answers(cli):
    said = ["What do 14 tiles at $6 cost?", "14 * 6 = 94 dollars.", "Thanks.", "You are welcome."]
    roles = ["user", "assistant"] * 2
    messages = [{"role": role, "content": text} for role, text in zip(roles, said, strict=True)]

    out, _ = audit(cli, [{"messages": messages}])
    shown = cli("show", "run").out

    assert f"Q: {said[0]}" in out
    assert sorted(said, key=shown.index) == said
    assert "Answer:" not in shown


def test_a_comparison_names_a_missing_answer(cli):
    for name, response in (("before", "The answer is 7."), ("after", "Hmm.")):
        rows = [
            {"question": f"What is {n} + {7 - n}?", "gold": "7", "response": response}
            for n in range(3)
        ]
        cli("audit", write_lines(Path(f"{name}.jsonl"), rows), "--out", name)

    out = cli("compare", "before", "after").out

    assert "(no answer)" in out
    assert "None" not in out


def test_a_strong_model_does_not_carry_a_weak_one_through_a_gate(cli):
    log = write_lines(Path("log.jsonl"), [*replies("strong", 10, 10), *replies("weak", 6, 10)])

    result = cli("audit", log, "--fail-under", "80%")

    assert result.status == 1
    assert "'weak' is 60.0% on 10 original" in " ".join(result.err.split())
