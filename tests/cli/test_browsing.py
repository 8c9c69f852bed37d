"""show, compare, recipes, cache and completion."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import reasonlab

from support import COMMAND
from support.server import adds_up, reply


def test_compare_pairs_problems_and_lists_those_that_flipped(server, questions, cli):
    cli("run", "--generator", questions, "--model", server.model, "--out", "a")
    server.handler = lambda body: reply("It is 1.") if "holds 1" in str(body) else adds_up(body)
    cli("run", "--generator", questions, "--model", f"{server.model},top_p=0.5", "--out", "b")

    result = json.loads(cli("compare", "a", "b", "--json").out)

    (difference,) = result["differences"]
    assert (
        difference["difference"]["n"],
        difference["before"],
        round(12 * difference["after"]),
    ) == (12, 1, 2)
    assert difference["difference"]["high"] < 0
    assert [flip["became"] for flip in result["flipped"]] == ["wrong"] * 10
    assert "Problems that flipped" in cli("compare", "a", "b").out
    assert len(cli("show", "b", "--only", "right", "--json").out.splitlines()) == 2


def test_runs_with_no_problem_in_common_are_refused(cli):
    for seed in (0, 1):
        cli(
            "run",
            "--generator",
            "world",
            "--model",
            "bow:100",
            "-n",
            3,
            "--seed",
            seed,
            "--out",
            seed,
        )

    assert cli("compare", 0, 1).status == 2
    assert cli("show", 0, "--cell", "nowhere").status == 2


@pytest.mark.slow
def test_a_printed_recipe_is_a_spec(cli):
    Path("mine.toml").write_text(cli("recipes", "mirage").out)

    assert (
        cli("run", "mine.toml", "--dry-run", "--json").out == cli("run", "--dry-run", "--json").out
    )


def test_the_cache_is_inspected_bypassed_and_cleared(server, questions, cli):
    command = ["run", "--generator", questions, "--model", server.model]
    for flags in ([], [], ["--no-cache"]):
        cli(*command, *flags)
    cli("run", "failure-discovery", "-n", 5)

    stored, cleared = (
        json.loads(cli("cache", "--json", *flags).out) for flags in ([], ["--clear", "all"])
    )

    assert len(server.bodies) == 24
    assert (stored["calls"]["count"], stored["models"]["count"]) == (12, 1)
    assert (cleared["calls"]["count"], cleared["models"]["count"]) == (0, 0)


def test_bash_completes_installed_names(cli):
    script = (
        cli("completion", "bash").out
        + """
    COMP_LINE="reasonlab run --shift re" COMP_POINT=24 COMP_TYPE=9
    _python_argcomplete reasonlab; echo "${COMPREPLY[@]}"
    """
    )
    path = f"{Path(COMMAND[0]).parent}{os.pathsep}{os.environ['PATH']}"

    offered = subprocess.run(
        ["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )

    assert offered.stdout.split() == ["records", "relevant", "rename", "reorder"]


def test_rows_go_into_pandas():
    import pandas as pd

    run = reasonlab.run("failure-discovery", n=200, progress=False)

    by_type = (
        pd.DataFrame(reasonlab.load(run.path).rows())
        .groupby("factors.reasoning_type")["accuracy"]
        .mean()
    )

    assert by_type["simple"] > 0.9 > by_type["negation"]
