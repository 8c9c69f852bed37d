"""The manual is true: its commands run, its links lead somewhere, its reference is current."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT
from support.server import reply

PAGES = sorted([ROOT / "README.md", ROOT / "examples/README.md", *(ROOT / "docs").glob("*.md")])


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page", ["tutorial-train.md", "tutorial-audit.md", "tutorial-model.md", "plugins.md"]
)
def test_a_tutorials_commands_run(page, request):
    script = "".join(blocks(page, "sh"))
    if "openai:" in script:
        request.getfixturevalue("smol")
        server = request.getfixturevalue("server")
        server.handler = lambda body: reply("The answer is 65.")
        script = script.replace("http://127.0.0.1:8080/v1", server.url)
    Path("examples").symlink_to(ROOT / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    result = subprocess.run(
        ["bash", "-ec", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )

    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", ["tutorial-audit.md", "usage.md", "plugins.md"])
def test_its_python_runs(page):
    (code,) = blocks(page, "python")

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_its_spec_is_valid(cli):
    Path("spec.toml").write_text(*blocks("usage.md", "toml"))

    assert "12 cell(s)" in cli("run", "spec.toml", "--dry-run").out


def test_the_reference_is_what_the_classes_say(cli):
    assert cli("plugins", "--markdown").out == (ROOT / "docs/components.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []
