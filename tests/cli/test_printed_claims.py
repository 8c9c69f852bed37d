"""What the terminal says about a file must be true of the rows behind it."""

import re
from pathlib import Path

import attrs
import pytest

import reasonlab
from reasonlab.core import Completion

from support import write_lines
from support.scripted import Scripted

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


def test_a_metric_of_some_rows_stands_beside_its_own_count(cli):
    rows = [
        {"question": "What is 2 + 5?", "gold": "7", "response": "The answer is 7."},
        {"question": "Capital of Peru?", "gold": "Lima", "response": "The answer is Lima."},
    ]

    assert "Exact match" not in audit(cli, rows)[0]
    (table,) = Path("run/tables").glob("*only-some*")
    assert ",Exact match,1," in table.read_text()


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


SHIFTS = ["noop", "reorder", "depth:8"]


@attrs.frozen
class FailsUnder:
    name = "fails"
    shifts: tuple[str, ...]

    def complete(self, requests):
        passed = ["none", *(shift for shift in SHIFTS if shift not in self.shifts)]
        rows = reasonlab.generate("story", shift=passed, n=30)
        known = {row["prompt"][0]["content"]: row["completion"][0]["content"] for row in rows}
        return [Completion(known.get(r.messages[0].content, "The answer is 0.")) for r in requests]


def printed(cli, *models, shift=SHIFTS):
    options = {"generator": "story", "shift": shift, "n": 30, "out": "run", "progress": False}
    run = reasonlab.run(model=[FailsUnder(shifts) for shifts in models], **options)
    rows = run.summary["analyses"]["accuracy"]["conditions"]
    return cli("report", "run").out, {r["label"]: r["metrics"]["accuracy"]["value"] for r in rows}


def test_the_better_model_is_better_by_what_the_table_gives(cli):
    out, table = printed(cli, ("depth:8",), ("noop", "reorder"))

    best, second, points = re.search(r"(\S+) is better than (\S+) by (\S+) points", out).groups()
    means = [sum(v for k, v in table.items() if k.endswith(m)) / 4 for m in (best, second)]
    assert "depth" in best
    assert float(points) == pytest.approx(100 * (means[0] - means[1]), abs=0.05)
    assert "It is clearly behind in depth:8" in out


def test_the_heading_starts_with_the_broken_model_wherever_it_was_named(cli):
    printed(cli, (), ("noop",))

    heading = re.search(r"<h1>(.*?)</h1>", Path("run/report.html").read_text())[1]

    assert re.match(
        r"<span>fails:\S*noop\S*: .* clearly falls to 0.0% under noop \(1 of 3", heading
    )
    assert heading.count("<span>") == 2


def test_effects_speak_only_of_what_they_compared(cli):
    out, _ = printed(cli, ("depth:8",))

    assert "clearly falls to 0.0% under depth:8" in out
    assert "No significant change in accuracy comes from noop and reorder." in out


def test_a_model_is_not_said_to_survive_a_shift_that_it_never_faced(cli):
    grids = [
        {"model": FailsUnder(("noop",)), "shift": "noop"},
        {"model": FailsUnder(()), "shift": "reorder"},
    ]
    reasonlab.run({"generator": "story", "n": 30, "grid": grids}, out="run", progress=False)

    out = cli("report", "run").out

    assert "under reorder, which is not clearly lower; it was not tested under noop." in out


def test_a_probe_fits_one_screen(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    reasonlab.probe(
        Scripted("ignores_remarks"), max_depth=4, max_calls=700, out="run", progress=False
    )

    out = cli("report", "run").out

    assert out.split("\n")[2].startswith("The model breaks on distraction (100 points lost")
    assert "give the old answer, ignoring the change" in out
    assert sum(len(line) // 100 + 1 for line in out.splitlines()) <= 32
