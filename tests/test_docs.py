"""The manual is true: its commands run, its links lead somewhere, its reference is current."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT
from support.editor import IRRELEVANT, editor, solve, solver
from support.server import reply

LOCAL = "http://127.0.0.1:8080/v1"
PAGES = sorted([ROOT / "README.md", ROOT / "examples/README.md", *(ROOT / "docs").glob("*.md")])


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def shell(script):
    Path("examples").symlink_to(ROOT / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        ["bash", "-ec", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    "page", ["tutorial-train.md", "tutorial-audit.md", "tutorial-model.md", "plugins.md"]
)
@pytest.mark.slow
def test_a_tutorials_commands_run(page, request):
    script = "".join(blocks(page, "sh"))
    if "openai:" in script:
        request.getfixturevalue("smol")
        server = request.getfixturevalue("server")
        server.handler = lambda body: reply("The answer is 65.")
        script = script.replace(LOCAL, server.url)

    result = shell(script)

    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "page", ["tutorial-audit.md", "usage.md", "plugins.md", "logs.md", "training.md"]
)
def test_its_python_runs(page):
    (code,) = blocks(page, "python")

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.slow
def test_the_tutorial_on_your_own_questions_fails_the_build_for_a_distracted_model(server):
    def answer(body):
        prompt = body["messages"][-1]["content"]
        if body["model"] == "strong":
            return editor(body)
        if body["model"] == "candidate" and IRRELEVANT in prompt:
            return reply(f"The answer is {solve(prompt) + 13}.")
        return solver(body)

    server.handler = answer
    models = [{"id": name} for name in ("strong", "current", "candidate")]
    server.listing = lambda: (200, {"data": models})
    script = "".join(blocks("tutorial-own-questions.md", "sh")[:-1])

    result = shell(script.replace(LOCAL, server.url))

    assert "40 questions and 200 variants" in result.stdout
    assert Path("runs/candidate/summary.json").exists(), result.stderr
    (failure,) = re.findall("Failed: .*", result.stderr)
    assert (result.returncode, "distraction" in failure) == (1, True)


@pytest.mark.slow
def test_the_tutorial_on_your_own_questions_fails_the_build_for_a_worse_model(server):
    right = [
        "The fee is $45, due in 30 days.",
        "It is $1,200,000.",
        "You pay $40.",
        "It is -$250.",
        "That is 0.25.",
    ]
    right += [
        "It is due on March 31, 2025.",
        "2026-01-03",
        "It ends at 15:25.",
        "No, it is not.",
        "It is Praha.",
    ]
    right += ["The cost is 20 + 9x.", "Freeze the card first."]
    questions = [
        row[0] for row in csv.reader((ROOT / "examples/support.csv").read_text().splitlines())
    ][1:]

    def answer(body):
        system, user = body["messages"]
        at = questions.index(user["content"].partition("\n")[0])
        knows = "billing team" in system["content"] and (body["model"] == "current" or at > 7)
        return reply(right[at] if knows else "It is 7.")

    server.handler = answer
    server.listing = lambda: (200, {"data": [{"id": "current"}, {"id": "candidate"}]})

    result = shell(f"URL={server.url}\n" + blocks("tutorial-own-questions.md", "sh")[-1])

    assert "Accuracy is 100.0%" in result.stdout
    assert (result.returncode, "drops by 66.7 points" in " ".join(result.stderr.split())) == (
        1,
        True,
    )


def test_its_spec_is_valid(cli):
    Path("spec.toml").write_text(*blocks("usage.md", "toml"))

    assert "12 cells" in cli("run", "spec.toml", "--dry-run").out


def test_the_reference_is_what_the_classes_say(cli):
    assert cli("plugins", "--markdown").out == (ROOT / "docs/components.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []
