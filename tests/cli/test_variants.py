"""A file's own variants give a profile, whether a model is asked or its replies are recorded."""

import json
import re
from pathlib import Path

import attrs
import pytest

import reasonlab
from reasonlab.core import Completion, InputError

from support import write_lines

pytestmark = pytest.mark.usefixtures("fresh_cache")


def rows_for(n):
    """A dose in Spanish, which no edit by rule can change, and three variants of it."""
    asked = f"¿Cuántos mg son {n} pastillas de 7 mg?"
    variant = {"source_id": f"q{n}"}
    return [
        {"id": f"q{n}", "question": asked, "gold": 7 * n},
        variant
        | {"id": f"q{n}-words", "shift": "words", "axis": "surface", "gold": 7 * n}
        | {"question": f"Con {n} pastillas de 7 mg, ¿cuántos mg hay?"},
        variant
        | {"id": f"q{n}-remark", "shift": "noop", "gold": 7 * n, "shortcut": 7 * (n - 2)}
        | {"question": f"{asked} Dos son rosas."},
        variant
        | {"id": f"q{n}-cut", "shift": "cut", "axis": "missing_premise"}
        | {"question": f"¿Cuántos mg son {n} pastillas?", "gold": "cannot be determined"},
    ]


def reply_of(model, question):
    n = int(re.search(r"\d+", question)[0])
    if "7 mg" not in question:
        return f"The answer is {n}." if model == "inventor" else "There is not enough information."
    return f"The answer is {7 * (n - 2 if model == 'gullible' and 'rosas' in question else n)}."


@attrs.frozen
class Pharmacist:
    name = "pharmacist"
    flaw: str = "none"

    def complete(self, requests):
        return [Completion(reply_of(self.flaw, r.messages[0].content)) for r in requests]


def questions(count=40):
    return [row for n in range(10, 10 + count) for row in rows_for(n)]


def profiles(run):
    assert not run.summary["failed_analyses"]
    return {model["model"]: model for model in run.summary["analyses"]["profile"]["models"]}


def outcome(model):
    axes = ("surface", "distraction", "missing_premise")
    return [model["axes"][name]["cause"] or model["axes"][name]["verdict"] for name in axes]


EXPECTED = {
    "none": ["holds", "holds", "holds"],
    "gullible": ["holds", "shortcut", "holds"],
    "inventor": ["holds", "holds", "shortcut"],
}


@pytest.mark.parametrize("flaw", EXPECTED)
def test_a_probe_asks_both_and_names_the_flaw(flaw):
    path = write_lines(Path("q.jsonl"), questions())

    run = reasonlab.probe(Pharmacist(flaw), generator=f"file:{path}", progress=False)

    (model,) = profiles(run).values()
    assert outcome(model) == EXPECTED[flaw]
    assert model["axes"]["distraction"]["effect"]["n"] == 40
    assert [entry["accuracy"]["value"] for entry in model["unchanged"]] == [1]


def test_a_limit_never_parts_an_original_from_its_variants_and_a_higher_one_goes_on():
    path = write_lines(Path("q.jsonl"), questions())
    options = {"generator": f"file:{path}", "out": "run", "progress": False}
    axes = ["surface", "distraction"]

    ids = {
        trace.id
        for trace in reasonlab.probe(Pharmacist(), axis=axes, max_calls=50, **options).traces()
    }
    (model,) = profiles(reasonlab.probe(Pharmacist(), axis=axes, **options)).values()

    originals = {name for name in ids if "-" not in name}
    assert len(originals) == 16
    assert ids == {name + end for name in originals for end in ("", "-words", "-remark")}
    assert outcome(model) == ["holds", "holds", "not_applicable"]


def recorded(count=40):
    """Every model has the same ids, as in an export of one table for each."""
    return [
        row | {"model": model, "response": reply_of(model, row["question"])}
        for model in EXPECTED
        for row in questions(count)
    ]


def test_an_audit_gives_a_profile_for_each_model_unasked(cli):
    run = reasonlab.audit(write_lines(Path("r.jsonl"), recorded()), out="run", progress=False)

    assert {name: outcome(model) for name, model in profiles(run).items()} == EXPECTED
    shown = cli("show", "run", "--only", "breaks:distraction", "--json").out.splitlines()
    assert {json.loads(line)["factors"]["model"] for line in shown} == {"gullible"}
    assert len(shown) == 40
    again = json.loads(cli("report", "run", "--json").out)
    assert again["analyses"]["profile"] == run.summary["analyses"]["profile"]
    assert profiles(reasonlab.audit("run", progress=False)).keys() == EXPECTED.keys()


def test_what_generate_writes_is_read_back_as_variants(cli):
    flags = ("generate", "--generator", "story", "-n", 30)
    lines = (cli(*flags).out + cli(*flags, "--shift", "noop").out).splitlines()
    rows = [json.loads(line) for line in lines]
    for row in rows:
        row["response"] = f"The answer is {row.get('shortcut', [row['gold']])[0]}."

    run = reasonlab.audit(write_lines(Path("r.jsonl"), rows), progress=False)

    (model,) = profiles(run).values()
    assert model["axes"]["distraction"]["cause"] == "shortcut"


def test_changed_answers_are_listed_even_with_no_verdict(cli):
    rows = [row for row in recorded(3) if row["model"] == "gullible"]

    result = cli("audit", write_lines(Path("r.jsonl"), rows), "--out", "run")

    axis = profiles(reasonlab.load("run"))["gullible"]["axes"]["distraction"]
    changes = {(c["source_id"], c["before"], c["after"]) for c in axis["changed"]}
    assert axis["verdict"] == "undecided"
    assert changes == {("q10", "70", "56"), ("q11", "77", "63"), ("q12", "84", "70")}
    assert "Changed answers" in result.out


@pytest.mark.parametrize(
    ("count", "flags", "status"),
    [
        (40, "--require surface", 0),
        (40, "--require distraction", 1),
        (40, "--require order", 1),
        (40, "--fail-on distraction", 1),
        (3, "--fail-on surface", 0),
        (3, "--require surface", 1),
    ],
)
def test_require_fails_unless_the_axis_holds(cli, count, flags, status):
    path = write_lines(Path("r.jsonl"), recorded(count))

    assert cli("audit", path, *flags.split()).status == status


@attrs.frozen
class Memoriser:
    """It knows each question's answer, and each option's label, only as they were published."""

    name = "memoriser"

    def complete(self, requests):
        numbers = (int(re.search(r"\d+", r.messages[0].content)[0]) for r in requests)
        return [Completion(f"The answer is {'ABCD'[n % 4] if n < 6 else n * 2}.") for n in numbers]


def test_a_memoriser_that_fails_six_of_six_shuffles_breaks():
    metals = ["iron", "tin", "zinc", "lead"]
    rows = [
        {"question": f"Which is metal {n}?", "choices": metals, "gold": "ABCD"[n % 4]}
        for n in range(6)
    ]
    rows += [{"question": f"What is twice {n}?", "gold": 2 * n} for n in range(6, 50)]
    generator = f"file:{write_lines(Path('q.jsonl'), rows)}"

    (model,) = profiles(reasonlab.probe(Memoriser(), generator=generator, progress=False)).values()

    assert (model["axes"]["order"]["verdict"], model["axes"]["order"]["cause"]) == (
        "breaks",
        "shortcut",
    )


def test_a_dry_run_says_how_many_questions_each_edit_reaches_and_needs(cli, server):
    path = write_lines(Path("q.jsonl"), questions(12))

    out = cli(
        "probe", "--model", server.model, "--generator", f"file:{path}", "--dry-run", "--json"
    )

    plan = json.loads(out.out)
    reach = {test["test"]: (test["reaches"], test["questions"]) for test in plan["tests"]}
    assert (reach["words"], reach["options"]) == ((12, 12), (0, 12))
    assert plan["questions_needed"]["breaks"] <= 12 < plan["questions_needed"]["holds"]

    probed = cli("probe", "--model", server.model, "--generator", f"file:{path}", "--json")
    (model,) = json.loads(probed.out)["analyses"]["profile"]["models"]
    assert model["spent"]["calls"] <= plan["models"][0]["calls"] < 300


def test_a_variant_with_no_axis_is_refused():
    rows = [{key: value for key, value in row.items() if key != "axis"} for row in recorded(2)]

    with pytest.raises(InputError, match="'words' have no `axis`"):
        reasonlab.audit(write_lines(Path("r.jsonl"), rows), progress=False)
