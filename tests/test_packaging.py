"""The package as users get it: built by pip, and run outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from support import ROOT

FOLDERS = ("cli", "core", "plugins", "registry")
TOP = ("__init__.py", "__main__.py", "py.typed")


def files_under(root, folders):
    files = (file for folder in folders for file in (root / folder).rglob("*") if file.is_file())
    return {file.relative_to(root).as_posix() for file in files if file.suffix != ".pyc"}


@pytest.fixture
def source(tmp_path):
    """A git repository that holds the working tree."""
    clutter = shutil.ignore_patterns(".*", "__pycache__", "build", "dist", "runs", "*.egg-info")
    folder = shutil.copytree(ROOT, tmp_path / "source", ignore=clutter)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Snapshot"]):
        subprocess.run(["git", *command], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.parametrize("way", ["wheel", "git"])
@pytest.mark.slow
def test_an_install_holds_the_whole_package_and_nothing_else(source, tmp_path, way):
    def pip(command, *arguments):
        offline = ["--no-deps", "--no-build-isolation", "--no-index", "--quiet"]
        subprocess.run([sys.executable, "-m", "pip", command, *offline, *arguments], check=True)

    target = tmp_path / "site"
    if way == "wheel":
        pip("wheel", "--wheel-dir", tmp_path, source)
    pip("install", "--target", target, next(tmp_path.glob("*.whl"), f"git+{source.as_uri()}"))
    shutil.rmtree(source)

    assert files_under(target / "reasonlab", ["."]) == files_under(ROOT, FOLDERS) | set(TOP)
    # Without `site`, the checkout's editable install is out of reach.
    path = os.pathsep.join([str(target), sysconfig.get_path("purelib")])
    command = [sys.executable, "-S", target / "bin" / "reasonlab", "run", "--dry-run", "--json"]
    plan = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": path}, check=True, capture_output=True
    )
    assert len(json.loads(plan.stdout)["cells"]) == 21
