"""Third-party packages, found through real entry points by the real command."""

import json
import os
import subprocess
import sys
import tomllib
from importlib import import_module

import pytest

from reasonlab.registry.discovery import ALL_KINDS

from support import ROOT, spawn

ECHO = '''
import attrs
from attrs.validators import ge, le
from reasonlab.core import hookimpl

@attrs.frozen
class Echo:
    """Say the element twice."""

    name = "NAME"
    needs = ("element",)
    p: float = attrs.field(default=0.5, validator=[ge(0), le(1)])

    def apply(self, problem, rng):
        return attrs.evolve(problem, segments=problem.segments[:1] + problem.segments)

@hookimpl
def reasonlab_shifts():
    return [Echo]
'''


@pytest.fixture
def with_packages(tmp_path):
    def run(packages, *arguments):
        for package, source in packages.items():
            module = package.replace("-", "_")
            (tmp_path / f"{module}.py").write_text(source)
            info = tmp_path / f"{module}-1.2.dist-info"
            info.mkdir(exist_ok=True)
            (info / "METADATA").write_text(
                f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.2\n"
            )
            (info / "entry_points.txt").write_text(f"[reasonlab]\nplugin = {module}\n")
        process = spawn(*arguments, env=os.environ | {"PYTHONPATH": str(tmp_path)})
        out, err = process.communicate()
        return process.returncode, out, err

    return run


def test_a_strangers_shift_composes_with_builtins(with_packages):
    packages = {"lab-echo": ECHO.replace("NAME", "echo")}

    _, out, _ = with_packages(
        packages, *["generate", "--generator", "alchemy", "--shift", "length:2+echo"]
    )
    status, _, err = with_packages(
        packages, "generate", "--generator", "alchemy", "--shift", "echo:2"
    )

    problem = json.loads(out.splitlines()[0])
    assert problem["question"].startswith(f"{problem['factors']['element']} " * 2)
    assert (status, err) == (2, "Error: Shift 'echo': 'p' must be <= 1: 2.0.\n")


@pytest.mark.parametrize(
    "source",
    [
        "import no_such_module",
        ECHO.replace("def apply", "def aply"),
        ECHO.replace("return [Echo]", "return 1 / 0"),
        ECHO.replace("reasonlab_shifts", "reasonlab_shift"),
        ECHO.replace("reasonlab_shifts()", "reasonlab_shifts(config)"),
    ],
    ids=["import", "shape", "hook fails", "hook name", "hook signature"],
)
def test_a_broken_plugin_is_named_and_the_rest_work(with_packages, source):
    status, out, err = with_packages({"lab-broken": source}, "plugins", "--json")

    assert status == 0
    assert "lab-broken" in err
    assert "Traceback" not in err
    assert {entry["package"] for entry in json.loads(out)} == {"reasonlab"}


def test_two_plugins_with_one_name_are_an_error_that_names_both(with_packages):
    packages = {"lab-rival": ECHO.replace("NAME", "noise")}

    status, _, err = with_packages(
        packages, "generate", "--generator", "alchemy", "--shift", "noise"
    )

    assert status == 2
    assert "lab-rival" in err
    assert "reasonlab" in err


def test_every_built_in_component_is_named_by_an_entry_point():
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    declared = {
        (kind, name, module)
        for kind in ALL_KINDS
        for name, module in groups[f"reasonlab.{kind}"].items()
    }

    assert declared == {
        (kind, component.name, module)
        for module in groups["reasonlab"].values()
        for kind, about in ALL_KINDS.items()
        for component in getattr(import_module(module), about.hook, list)()
    }


def test_a_run_imports_only_the_plugins_and_libraries_that_it_uses(server, questions):
    code = (
        f"import sys, reasonlab; reasonlab.run(generator={questions!r}, model={server.model!r});"
        "print(*sys.modules)"
    )

    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)

    subjects = "edits puzzles hf scratch learned judges prm verifiers toolkit.rules"
    unused = {f"reasonlab.plugins.{name}" for name in subjects.split()} | {"numpy", "matplotlib"}
    assert "reasonlab.plugins.openai" in result.stdout.split()
    assert sorted(unused & set(result.stdout.split())) == []
