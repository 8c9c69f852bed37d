"""What the released code itself makes is opened, resumed and reused by today's."""

import json
import subprocess
from pathlib import Path

import pytest

import reasonlab
from reasonlab.core.store.directory import FORMAT
from reasonlab.registry.discovery import Registry

from support import ROOT, install, spawn, with_site

COMMITS = {1: "e5fb10e", 2: "e1e5666"}
"""The release that wrote each format."""
PLUGINS = Path(__file__).parent / "format-1" / "plugins"
FLAGS = {
    "atoms": "--generator alchemy:atoms=oldatoms --model scratch:steps=3",
    "transformation": "--generator alchemy:f1f1,transformations=oldtransformation "
    "--model scratch:steps=3",
    "generator": "--generator oldgenerator --model bow --verifier graph",
    "shift": "--generator binary --shift oldshift",
    "backend": "--generator binary --model oldbackend",
    "intervention": "--generator binary --intervention oldintervention",
    "judge": "--generator binary --judge oldjudge:[oldbackend]",
    "verifier": "--generator binary --verifier oldverifier",
    "analysis": "--generator binary --analysis oldanalysis",
}


@pytest.fixture(scope="module", params=[pytest.param(n, marks=pytest.mark.slow) for n in COMMITS])
def released(request, tmp_path_factory):
    """Runs the command of a release, as installed from this repository's history."""
    folder, commit = tmp_path_factory.mktemp("released"), COMMITS[request.param]
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout lacks the commit {commit}")
    (folder / "source").mkdir()
    subprocess.run(["tar", "x", "-C", folder / "source"], input=archive.stdout, check=True)
    assert install(folder / "site", folder / "source").returncode == 0

    def run(*arguments):
        process = spawn(*arguments, env=with_site(folder / "site"))
        return (*process.communicate(), process.returncode)

    run.format = request.param
    return run


def test_a_run_that_the_release_began_resumes_and_its_calls_are_not_made_again(
    released, server, questions, cli
):
    command = ["run", "--generator", questions, "--model", server.model, "--shift", "distractor"]
    command += [
        "--intervention",
        "cot",
        "--intervention",
        "self-consistency:2",
        "--verifier",
        "graph",
    ]
    assert released(*command, "--out", "run", "--max-calls", 30)[2] == 1
    assert json.loads(Path("run/spec.json").read_text())["format"] == released.format
    assert len(server.bodies) == 30

    warnings = " ".join(cli(*command, "--out", "run").err.split())
    assert ("keep that release's grades" in warnings) == (released.format < FORMAT)
    assert cli(*command, "--out", "again").status == 0

    assert len(server.bodies) == 12 * 2 * 3
    resumed, again = (reasonlab.load(name).summary["cells"] for name in ("run", "again"))
    for key in ("cell_id", "counts"):
        assert [cell[key] for cell in resumed] == [cell[key] for cell in again]
    assert [c["metrics"]["accuracy"] for c in resumed] == [c["metrics"]["accuracy"] for c in again]
    assert ("Upgrade reasonlab" in released("report", "run")[1]) == (released.format < FORMAT)


def test_a_model_that_the_release_trained_is_not_trained_again(released, fresh_cache, cli):
    command = ["run", "--generator", "alchemy", "--model", "scratch:steps=30", "-n", 20, "--json"]
    before = json.loads(released(*command)[0])

    after = cli(*command)

    assert "Reusing 1 trained model" in after.err
    assert json.loads(after.out)["cells"][0]["metrics"] == before["cells"][0]["metrics"]


def test_tags_traits_and_clusters_are_found_for_a_run_of_the_release(released, cli):
    flags = "--generator binary --shift distractor --analysis clusters -n 300 --json --out run"
    before = json.loads(released("run", *flags.split())[0])["analyses"]["clusters"]
    run = reasonlab.load("run")

    shown = cli("show", "run", "--cluster", 1, "--json").out.splitlines()

    assert len(shown) == len(before["models"][0]["clusters"][0]["members"])
    assert run.traits(run.cells[1].cell_id).shifts[0].axis == "distraction"


@pytest.mark.parametrize("kind", FLAGS)
def test_a_plugin_that_the_release_scaffolded_runs_and_conforms(kind, cli, monkeypatch):
    registry = Registry().load_entry_points()
    for module in ("cli.commands", "cli.workflows.conform", "registry.discovery"):
        monkeypatch.setattr(f"reasonlab.{module}.installed", lambda: registry)
    files = [word for file in PLUGINS.glob("*.py") for word in ("--plugin", file)]

    result = cli("run", *files, *FLAGS[kind].split(), "-n", 5)

    assert (result.status, "nothing reads" in result.err) == (0, False)
    reasonlab.conform(kind, f"old{kind}")
