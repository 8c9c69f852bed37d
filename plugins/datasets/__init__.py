"""What a user brings: benchmarks, questions, logs with their replies, and a function to ask."""

from reasonlab.core import Backend, Generator, Intervention, hookimpl
from reasonlab.plugins.datasets.arc import ARC
from reasonlab.plugins.datasets.file import File
from reasonlab.plugins.datasets.function import Function
from reasonlab.plugins.datasets.gsm8k import GSM8K
from reasonlab.plugins.datasets.hotpotqa import HotpotQA
from reasonlab.plugins.datasets.maths import Math
from reasonlab.plugins.datasets.recorded import NoModel, Recorded


@hookimpl
def reasonlab_generators() -> list[type[Generator]]:
    return [GSM8K, ARC, HotpotQA, Math, File]


@hookimpl
def reasonlab_interventions() -> list[type[Intervention]]:
    return [Recorded]


@hookimpl
def reasonlab_backends() -> list[type[Backend]]:
    return [NoModel, Function]
