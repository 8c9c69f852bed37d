"""A stranger's component declares `requires`, and is refused before any work if one is missing."""

from pathlib import Path

import attrs
import pytest

import reasonlab
from reasonlab.core import InputError, Section, Verdict, hookimpl
from reasonlab.plugins.judges.panel import Panel
from reasonlab.registry import reference
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry
from reasonlab.registry.requirements import explain_missing_dependency
from reasonlab.registry.resolving import build_analyses

from support.toys import Adder, Sums


@attrs.frozen
class Needy:
    name = "needy"
    requires = ("attrs", "absent-library")

    def score(self, trace):
        return Verdict(status="unchecked")


@attrs.frozen
class NeedyAnalysis:
    name = "needy"
    requires = ("absent-library",)
    automatic = True

    def analyse(self, run):
        return Section("Needy", {})


class Plugin:
    @hookimpl
    def reasonlab_verifiers(self):
        return [Needy]

    @hookimpl
    def reasonlab_analyses(self):
        return [NeedyAnalysis]


@pytest.fixture
def registry():
    registry = Registry()
    registry.add(Plugin(), "test", "test-needy", "1")
    return registry


@pytest.mark.parametrize("judge", [Needy(), Panel([Needy(), Needy()])])
def test_only_the_missing_library_is_named_and_nothing_is_written(judge):
    with pytest.raises(InputError, match=r"needs absent-library, .*: pip install absent-library$"):
        reasonlab.run(generator=Sums(), model=Adder(), judge=judge, n=1, progress=False)

    assert not Path("runs").exists()


def test_it_is_still_listed_with_its_install_command(registry):
    (listed,) = reference.components(registry, "verifier", None)

    assert listed["install"] == "pip install absent-library"


def test_an_automatic_analysis_is_left_out_with_a_warning_unless_it_was_asked_for(registry, caplog):
    assert build_analyses([], Builder(registry)) == []
    assert "pip install absent-library" in caplog.text
    with pytest.raises(InputError, match="pip install absent-library"):
        build_analyses(["needy"], Builder(registry))


def test_an_option_that_is_called_requires_names_no_library(registry):
    @attrs.frozen
    class Keywords:
        name = "keywords"
        requires: tuple[str, ...] = ("therefore",)

    assert Builder(registry).build_one("verifier", Keywords()) == Keywords()


def test_a_failed_import_suggests_only_reasonlabs_own_dependencies():
    def explain(module):
        return explain_missing_dependency(ModuleNotFoundError(name=module))

    assert explain("sklearn").endswith(": pip install scikit-learn")
    assert explain("a_strangers_module") is None
