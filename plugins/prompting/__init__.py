"""Ways to put a problem to a model."""

from reasonlab.core import Intervention, hookimpl
from reasonlab.plugins.prompting.faithfulness import Faithfulness
from reasonlab.plugins.prompting.hints import Hint, Repeat
from reasonlab.plugins.prompting.plain import ChainOfThought, Direct, Raw
from reasonlab.plugins.prompting.rag import Retrieval
from reasonlab.plugins.prompting.reflection import SelfConsistency, SelfCritique, Verification
from reasonlab.plugins.prompting.repair import Confidence, Repair
from reasonlab.plugins.prompting.working import Scratchpad, Tools


@hookimpl
def reasonlab_interventions() -> list[type[Intervention]]:
    return [
        ChainOfThought,
        Direct,
        Raw,
        Retrieval,
        SelfCritique,
        Verification,
        SelfConsistency,
        Faithfulness,
        Scratchpad,
        Tools,
        Repair,
        Confidence,
        Hint,
        Repeat,
    ]
