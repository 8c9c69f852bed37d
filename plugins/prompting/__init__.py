"""Ways to put a problem to a model."""

from reasonlab.core import Intervention, hookimpl
from reasonlab.plugins.prompting.plain import ChainOfThought, Direct


@hookimpl
def reasonlab_interventions() -> list[type[Intervention]]:
    return [ChainOfThought, Direct]
