"""Rows of a file that are variants of other rows."""

import csv
import json

import pytest

from reasonlab.core import InputError
from reasonlab.plugins.datasets.file import File

ORIGINAL = {"id": "a", "question": "What is 2 + 3?", "gold": "5"}
CHANGED = {"id": "b", "source_id": "a", "shift": "bigger", "axis": "numbers"}
CHANGED |= {"question": "What is 2 + 1,000?", "gold": "1,002", "shortcut": "$5"}
VAGUE = {"id": "c", "source_id": "a", "axis": "missing_premise"}
VAGUE |= {"question": "What is 2 plus some number?", "gold": "Cannot be determined"}


def write(folder, rows, suffix=".jsonl", **options):
    path = folder / f"rows{suffix}"
    with path.open("w", newline="") as file:
        if suffix == ".csv":
            table = csv.DictWriter(file, list({key: None for row in rows for key in row}))
            table.writeheader()
            table.writerows(rows)
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)
    return File(path, **options)


def read(file):
    return {problem.id: problem for problem in file.generate(0, "test")}


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_a_variant_names_its_original_and_its_shortcut(tmp_path, suffix):
    file = write(tmp_path, [ORIGINAL | {"source_id": "a"}, CHANGED, VAGUE], suffix)

    problems = read(file)

    assert "variant" not in problems["a"].factors
    assert problems["b"].factors["variant"] == {"of": "a", "shift": "bigger", "axis": "numbers"}
    assert (problems["b"].gold, problems["b"].factors["shortcut"]) == ("1002", ["5"])
    assert problems["b"].source_id is None
    assert file.variant_shifts() == {"bigger": "numbers", "variant": "missing_premise"}


@pytest.mark.parametrize("gap", [0, 100])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "kind", [{}, {"gold": r"\sqrt{5}"}, {"gold": "A, B", "choices": ["five", "5", "six"]}]
)
def test_an_unanswerable_variant_is_asked_as_its_original_is(tmp_path, gap, order, kind):
    filler = [{"id": number, "question": "Who?", "gold": "Ann"} for number in range(gap)]
    vague = VAGUE | {"choices": kind.get("choices")}
    problems = read(write(tmp_path, [ORIGINAL | kind, *filler, vague][::order]))
    original, variant = problems["a"], problems["c"]

    asked = variant.format.prompt(variant, True)

    assert asked.replace(VAGUE["question"], ORIGINAL["question"]) == original.format.prompt(
        original, True
    )
    assert variant.format.grade(variant, "There is not enough information.", True).correct
    assert not variant.format.grade(variant, "The answer is 5.", True).correct


def test_an_option_that_says_cannot_be_determined_is_an_ordinary_option(tmp_path):
    row = VAGUE | {"choices": ["5", "Cannot be determined."], "shortcut": "5"}

    problem = read(write(tmp_path, [ORIGINAL, row]))["c"]

    assert (problem.format.name, problem.gold) == ("choice", "B")
    assert problem.factors["shortcut"] == ["A"]


@pytest.mark.parametrize("column", ["parent", "metadata.parent"])
def test_an_inspect_log_has_its_variants_in_the_metadata(tmp_path, column):
    model = "provider/" + "long" * 30
    sample = {"epoch": 1, "input": "2 + 3?", "target": "5", "output": {"completion": "5"}}
    metadata = {"parent": 1, "shift": "typo", "shortcut": [6, 7], "model": model}
    rows = [sample | {"id": 1}, sample | {"id": 2, "metadata": metadata}]
    file = write(tmp_path, rows, replies="require", map={"source_id": column})

    factors = read(file)["2"].factors

    assert factors["variant"] == {"of": "1", "shift": "typo", "axis": None}
    assert (factors["shortcut"], factors["model"]) == (["6", "7"], model)


def test_a_mapped_column_that_no_row_has_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no column 'parnet'"):
        write(tmp_path, [ORIGINAL], map={"source_id": "parnet"}).size("test")


@pytest.mark.parametrize(("models", "warns"), [("xyz", False), ("xyx", True)])
def test_ids_may_repeat_across_models(tmp_path, caplog, models, warns):
    problems = read(write(tmp_path, [ORIGINAL | {"model": model} for model in models]))

    assert list(problems) == ["a", "a#2", "a#3"]
    assert ("repeats ids" in caplog.text) == warns


def test_a_variant_must_say_what_changed_if_its_original_is_there(tmp_path):
    unnamed = ORIGINAL | {"id": "b", "source_id": "a"}

    assert write(tmp_path, [unnamed]).variant_shifts() == {}
    with pytest.raises(InputError, match=r"line 1: .*Add a column `shift`"):
        write(tmp_path, [unnamed, ORIGINAL]).size("test")


def test_variants_without_an_original_are_counted_once(tmp_path, caplog):
    lost = [CHANGED | {"id": id, "source_id": "z", "shift": "lost"} for id in "xy"]
    assert write(tmp_path, lost).variant_shifts() == {}
    assert not caplog.text
    file = write(tmp_path, [ORIGINAL, CHANGED, *lost])

    read(file)

    assert file.variant_shifts() == {"bigger": "numbers"}
    assert caplog.text.count("2 variants cannot be compared") == 1


def test_a_source_id_that_pandas_wrote_as_a_float_finds_its_original(tmp_path):
    rows = [ORIGINAL | {"id": 1, "source_id": "NaN"}, CHANGED | {"id": 2, "source_id": 1.0}]

    assert write(tmp_path, rows, ".csv").variant_shifts() == {"bigger": "numbers"}


def test_a_generated_row_reads_back_whole(tmp_path):
    row = {"id": "a", "source_id": None, "question": "Which?\nA. x\nB. y", "gold": "A"}
    row |= {"other_golds": ["B"], "gold_follows": False, "choices": {"A": "x", "B": "y"}}

    factors = {"chance": 0.5, "calculations": [["1+1=2"]]}

    problem = read(write(tmp_path, [row | {"factors": factors}]))["a"]

    assert {key: json.loads(json.dumps(problem.to_json()))[key] for key in row} == row
    assert {name: problem.factors[name] for name in factors} == factors


def test_an_axis_may_be_typed_as_words_but_a_shift_should_have_only_one(tmp_path, caplog):
    typed = VAGUE | {"id": "d", "axis": "Missing premise."}
    assert write(tmp_path, [ORIGINAL, typed, VAGUE]).variant_shifts() == {
        "variant": "missing_premise"
    }
    assert not caplog.text

    write(tmp_path, [ORIGINAL, VAGUE, typed | {"axis": "order"}]).size("test")

    assert "both the axes 'missing_premise' and 'order'" in caplog.text
