import os
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from reasonlab.cli.main import main

from support import SMOL, sums, unavailable, write_lines
from support.server import Server

# A job in the background ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# A real model, the browser, and the models that the default run trains.
SLOW_FIXTURES = {"smol", "browser", "mirage"}
# These start first, so that no worker is still on one when the other has finished.
LONGEST_FILES = {"test_docs.py", "test_light_install.py", "test_strangers.py", "test_ray.py"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES & {*item.fixturenames} or item.path.name == "test_ray.py":
            item.add_marker(pytest.mark.slow)
    items.sort(key=lambda item: item.path.name not in LONGEST_FILES)


@pytest.fixture(scope="session", autouse=True)
def _private_environment(tmp_path_factory):
    """Tests share one cache, so that each small model is trained once, and see no real key."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REASONLAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        for name in ("OPENAI_API_KEY", "OPENROUTER_API_KEY", "OPENAI_BASE_URL", "FORCE_COLOR"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _no_charts(request, monkeypatch):
    """Drawing takes most of a small report's time, so only tests marked `charts` do it."""
    if not request.node.get_closest_marker("charts"):
        monkeypatch.setattr("reasonlab.plugins.report.page._figures", lambda *_: [])


@pytest.fixture
def fresh_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("REASONLAB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def cli(capsys):
    """Run the command in this process."""

    def run(*arguments):
        capsys.readouterr()
        try:
            status = main([os.fspath(a) if isinstance(a, Path) else str(a) for a in arguments])
        except SystemExit as end:
            status = end.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture
def server(fresh_cache):
    with Server() as running:
        yield running


@pytest.fixture
def questions(tmp_path):
    """The shorthand of a generator with twelve sums."""
    return f"gsm8k:{write_lines(tmp_path / 'sums.jsonl', sums(12))}"


@pytest.fixture(scope="session")
def smol():
    """The folder of a real instruction-tuned model."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(SMOL, allow_patterns=["*.json", "*.safetensors"]))
    except Exception as error:
        unavailable(f"{SMOL} cannot be fetched ({type(error).__name__})")
