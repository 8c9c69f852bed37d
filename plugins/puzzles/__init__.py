"""Problems that are made for the probe: word problems, templates, and tasks under changed rules."""

from reasonlab.core import Generator, Intervention, hookimpl
from reasonlab.plugins.puzzles.counterfactual import Counterfactual, RuleCheck
from reasonlab.plugins.puzzles.story import Story
from reasonlab.plugins.puzzles.template import Template


@hookimpl
def reasonlab_generators() -> list[type[Generator]]:
    return [Story, Template, Counterfactual]


@hookimpl
def reasonlab_interventions() -> list[type[Intervention]]:
    return [RuleCheck]
