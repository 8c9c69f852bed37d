"""The README's light install, for real: a fresh environment without torch."""

import json
import os
import re
import shutil
import subprocess
import tomllib
import venv
from pathlib import Path

import pytest

import reasonlab
from reasonlab.core import Message, Request

from support import ROOT, sums, write_lines
from support.scripted import Scripted
from support.server import reply

LIGHT = (ROOT / "requirements-light.txt").read_text()
HEAVY = re.search(r"^# Left out: (.+)$", LIGHT, re.MULTILINE)[1].split(", ")
MAX_BYTES = 500 * 10**6


def test_the_light_list_is_the_dependencies_without_those_it_says_it_leaves_out():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    by_name = {re.match(r"[\w.-]+", line)[0]: line for line in dependencies}

    listed = [line for line in LIGHT.splitlines() if not line.startswith("#")]

    assert listed == [line for name, line in by_name.items() if name not in HEAVY]
    assert {"torch", "transformers", "peft", "sentence-transformers"} <= set(HEAVY) <= set(by_name)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """The folder of the new environment, and its size on disk just after the install."""
    folder = tmp_path_factory.mktemp("light")
    clutter = shutil.ignore_patterns(".*", "__pycache__", "build", "dist", "runs", "*.egg-info")
    source = shutil.copytree(ROOT, folder / "source", ignore=clutter)
    (command,) = re.findall(r"(?m)^pip install .*light.*$", (ROOT / "README.md").read_text())
    venv.create(folder / "venv", with_pip=True, symlinks=True)
    variables = variables_for(folder / "venv") | {"PIP_CONSTRAINT": str(ROOT / "constraints.txt")}
    subprocess.run(command, shell=True, cwd=source, env=variables, check=True)
    kibibytes = subprocess.check_output(["du", "-sk", folder / "venv"]).split()[0]
    return folder / "venv", 1024 * int(kibibytes)


def variables_for(folder):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return variables | {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture
def light(environment):
    folder, _ = environment

    def run(command):
        words = [folder / "bin" / "reasonlab", *command.split()]
        return subprocess.run(words, env=variables_for(folder), capture_output=True, text=True)

    return run


@pytest.mark.slow
def test_it_takes_under_500_mb(environment):
    assert environment[1] < MAX_BYTES


@pytest.mark.slow
def test_probe_run_audit_and_show_work_and_write_their_reports(light, server, questions):
    ran = light(f"run --generator {questions} --shift noop --model {server.model} --out ran")
    model = Scripted()
    server.handler = lambda body: reply(
        model.complete([as_request(body["messages"])])[0].text,
    )
    probed = light(f"probe --model {server.model} --max-calls 300 --out probed")
    shutil.copy(ROOT / "examples/traces.jsonl", ".")
    audited = light("audit traces.jsonl --out audited")

    for result, folder in ((ran, "ran"), (probed, "probed"), (audited, "audited")):
        assert result.returncode == 0, result.stderr
        assert not json.loads(Path(folder, "summary.json").read_text())["failed_analyses"]
        assert "<svg" in Path(folder, "report.html").read_text()
    assert "missing_premise" in probed.stdout
    assert "12 * 7 is 84, not 94" in light("show audited --only flagged").stdout
    assert "pip install torch" in light("plugins backend hf").stdout


def as_request(messages):
    return Request([Message(message["role"], message["content"]) for message in messages])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "libraries"),
    [
        ("run", "torch"),
        ("probe --model hf:some/model", "torch transformers peft"),
        ("run --generator binary --model bow", "scikit-learn"),
        ("run --generator world --model none --executor ray", "ray"),
        ("audit traces.jsonl --verifier gnn", "torch"),
        ("audit traces.jsonl --verifier mlp", "torch sentence-transformers"),
        ("audit traces.jsonl --verifier prm:some/model", "torch transformers"),
        ("audit traces.jsonl --judge llm:[hf:some/model]", "torch transformers peft"),
        ("audit traces.jsonl --analysis clusters", "scikit-learn"),
        ("audit traces.parquet", "pyarrow"),
        ("generate --generator gsm8k", "huggingface-hub"),
        ("fit-verifier gnn traces.jsonl --out out", "torch"),
        ("fit-verifier consensus traces.jsonl --out out", "torch"),
    ],
)
def test_a_missing_library_is_one_error_with_the_install_command(light, command, libraries):
    write_lines(
        Path("traces.jsonl"), [row | {"response": "5", "first_error": 0} for row in sums(3)]
    )
    Path("traces.parquet").write_bytes(b"PAR1" + bytes(20))

    result = light(command)

    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    assert result.stderr.endswith(f": pip install {libraries}\n")
    assert (result.stderr.count("Error"), "Traceback" in result.stderr) == (1, False)
    assert not Path("runs").exists() and not Path("out").exists()


@pytest.mark.slow
def test_a_run_of_a_torch_model_can_be_read_but_not_exported(light):
    reasonlab.run(generator="alchemy", model="scratch:steps=2", n=3, out="run", progress=False)

    assert [light(f"{command} run").returncode for command in ("show", "report")] == [0, 0]
    assert light("export run --out model").stderr.endswith(": pip install torch\n")
