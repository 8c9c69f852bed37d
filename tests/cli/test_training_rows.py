"""`generate` gives rows that a trainer can load, and whose completions are right."""

import json
import re
import subprocess
import sys

import datasets
import pytest

import reasonlab
from reasonlab.core import UNDETERMINED, InputError
from reasonlab.plugins.puzzles.families.arithmetic import Arithmetic
from reasonlab.plugins.puzzles.families.deduction import Deduction
from reasonlab.plugins.puzzles.families.tracking import Tracking

from support import write_lines
from support.scripted import Scripted

FAMILIES = ["arithmetic", "tracking", "deduction"]
EDITS = "none noop placebo relevant reorder choices symbols records omit choices+omit".split()


def through_arrow(rows):
    return datasets.Dataset.from_list(rows).to_dict()


def rewards_of_own_completions(rows, reward=reasonlab.reward):
    columns = through_arrow(rows)
    return reward(prompts=columns.pop("prompt"), completions=columns.pop("completion"), **columns)


def printed(result):
    assert result.status == 0, result.err
    return [json.loads(line) for line in result.out.splitlines()]


@pytest.fixture(scope="module")
def edited():
    return reasonlab.generate([*FAMILIES, "story"], shift=EDITS, n=4, split="train")


def test_every_completion_earns_the_reward_after_a_trip_through_arrow(edited):
    others = ["world", "world:family=toolbox", "binary", "counterfactual", "classics", "alchemy"]
    rows = edited + reasonlab.generate(others, n=8)

    assert len(rows) == 4 * len(EDITS) * 4 + len(others) * 8
    assert {tuple(row) for row in rows} == {tuple(rows[0])}
    assert rewards_of_own_completions(rows) == [1.0] * len(rows)


def test_the_worked_steps_earn_the_step_reward_wherever_there_are_values(edited):
    expected = [None if row["gold"] == UNDETERMINED else 1.0 for row in edited]

    assert rewards_of_own_completions(edited, reasonlab.step_reward) == expected


@pytest.mark.parametrize("shift", ["noop", "relevant", "reorder", "omit"])
def test_a_completion_answers_its_own_prompt_and_not_the_originals(shift):
    rows = reasonlab.generate(FAMILIES, shift=shift, n=6)

    for row in rows:
        (prompt,), (completion,) = row["prompt"], row["completion"]
        solved = Scripted()._continue([reasonlab.core.Message("user", prompt["content"])]).text
        assert reasonlab.grade(solved, row["gold"]).correct
        if shift == "omit":
            assert not re.search(r"\d", completion["content"])
        else:
            assert re.findall(r"\d+", completion["content"])[-2:] == [row["gold"]] * 2


@pytest.mark.parametrize("generator", [*FAMILIES, "story", "world", "counterfactual", "binary"])
def test_train_and_test_share_no_id(generator):
    train, test = (
        {row["id"] for row in reasonlab.generate(generator, n=5, split=split)}
        for split in ("train", "test")
    )

    assert len(train | test) == 10


@pytest.mark.parametrize("family", [Arithmetic, Tracking, Deduction])
def test_a_familys_train_and_test_share_no_wording(family):
    train, test = (
        {wording for splits in family.wordings.values() for wording in splits[split]}
        for split in ("train", "test")
    )

    assert train and test and not train & test


def test_each_shifted_problem_has_its_own_id_and_names_its_original():
    shifts = ["none", "choices:count=3,count=4", "noop", "depth:5", "depth:5+noop"]

    rows = reasonlab.generate("story", shift=shifts, n=3, split="train")

    by_id = {row["id"]: row for row in rows}
    assert len(by_id) == 18
    for row in (row for row in rows if row["shift"] and "noop" in row["shift"]):
        assert by_id[row["source_id"]]["completion"] == row["completion"]


def test_generators_whose_ids_coincide_lose_no_row():
    rows = reasonlab.generate(["story", "story:choices=4"], n=3)

    assert len({row["id"] for row in rows}) == 6


def test_the_command_prints_the_same_rows_with_its_usual_columns(cli):
    arguments = ("generate", "--generator", "tracking", "--shift", "noop", "-n", 3, "--seed", 2)

    usual, training = printed(cli(*arguments)), printed(cli(*arguments, "--training"))

    assert training == reasonlab.generate("tracking", shift="noop", n=3, seed=2)
    assert [{name: row[name] for name in usual[0]} for row in training] == usual
    assert "prompt" not in usual[0]


def test_a_files_rows_fit_one_table_and_those_that_teach_nothing_are_left_out(tmp_path, caplog):
    records = [
        {"question": "What is 2 + 2?", "gold": "4", "level": 1},
        {"question": "What is the capital of France?", "gold": "Paris", "level": "easy"},
        {"question": "What is 3 + 3?", "gold": "6", "gold_steps": ["The answer is 7."]},
    ]

    rows = reasonlab.generate(f"file:{write_lines(tmp_path / 'mine.jsonl', records)}", n=3)

    assert rewards_of_own_completions(rows) == [1.0, 1.0]
    assert "Left out 1 problem, because the worked solution" in caplog.text


def test_a_problem_whose_gold_may_not_follow_is_not_trained_on():
    with pytest.raises(InputError, match="may not follow"):
        reasonlab.generate("alchemy", shift="noise:p=1", n=3)


@pytest.mark.parametrize(
    "arguments",
    [
        {"generator": 3},
        {"generator": None},
        {"generator": []},
        {"shift": 3},
        {"n": None},
        {"n": "3"},
        {"n": 0},
        {"seed": 1.5},
        {"split": "dev"},
        {"split": None},
    ],
    ids=str,
)
def test_wrong_arguments_are_refused(arguments):
    with pytest.raises(InputError):
        reasonlab.generate(**{"generator": "story", "n": 1} | arguments)


def test_nothing_imports_torch():
    code = """
import sys, reasonlab
assert "reasonlab.core" not in sys.modules
(row,) = reasonlab.generate("arithmetic", shift="noop", n=1)
columns = {name: [value] for name, value in row.items()}
assert reasonlab.step_reward([row["completion"]], **columns) == [1]
assert reasonlab.compute_score("", "4", "4") == reasonlab.grade("4", 4).correct == 1
assert not {"torch", "transformers"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def probed(defect, axis, generator="arithmetic"):
    model = Scripted(defect)
    run = reasonlab.probe(model, generator=generator, axis=axis, max_depth=4, progress=False)
    return run.path


@pytest.mark.usefixtures("fresh_cache")
@pytest.mark.parametrize(
    ("defect", "axes", "shifts"),
    [
        ("ignores_remarks", ["distraction", "missing_premise"], {"noop", "placebo", "relevant"}),
        ("invents_premises", "missing_premise", {"omit"}),
    ],
)
def test_a_probes_breaks_give_their_edits_controls_and_plain_problems(cli, defect, axes, shifts):
    rows = printed(cli("generate", "--training", "--from-probe", probed(defect, axes), "-n", 5))

    assert {row["shift"] for row in rows} == {None, *shifts}
    assert all("-train-" in row["id"] for row in rows)
    assert {row["source_id"] for row in rows} - {None} <= {row["id"] for row in rows}
    assert set(rewards_of_own_completions(rows)) == {1.0}


@pytest.mark.usefixtures("fresh_cache")
def test_a_probe_with_no_break_gives_no_training_set(cli):
    path = probed("none", "missing_premise")

    result = cli("generate", "--from-probe", path)

    assert (result.status, result.out, "found no break" in result.err) == (2, "", True)
    assert "Leave out --shift" in cli("generate", "--from-probe", path, "--shift", "noop").err
