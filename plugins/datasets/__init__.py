"""Real benchmarks, read from files or from the Hugging Face hub."""

from reasonlab.core import Generator, hookimpl
from reasonlab.plugins.datasets.gsm8k import GSM8K


@hookimpl
def reasonlab_generators() -> list[type[Generator]]:
    return [GSM8K]
