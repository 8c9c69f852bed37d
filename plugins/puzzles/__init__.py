"""Problems that are made for the probe: word problems, templates, and tasks under changed rules."""

from reasonlab.core import Generator, Intervention, hookimpl
from reasonlab.plugins.puzzles.classics import Classics
from reasonlab.plugins.puzzles.counterfactual import Counterfactual, RuleCheck
from reasonlab.plugins.puzzles.families.arithmetic import Arithmetic
from reasonlab.plugins.puzzles.families.deduction import Deduction
from reasonlab.plugins.puzzles.families.tracking import Tracking
from reasonlab.plugins.puzzles.story import Story
from reasonlab.plugins.puzzles.template import Template


@hookimpl
def reasonlab_generators() -> list[type[Generator]]:
    return [Story, Template, Counterfactual, Arithmetic, Tracking, Deduction, Classics]


@hookimpl
def reasonlab_interventions() -> list[type[Intervention]]:
    return [RuleCheck]
