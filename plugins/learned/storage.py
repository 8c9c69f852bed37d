"""The files of a trained verifier."""

from reasonlab.core import derive_seed

FORMAT = 2
CONFIG_FILE = "verifier.json"
WEIGHTS_FILE = "weights.safetensors"
QUESTIONS_FILE = "questions.txt"
"""A hash of each question given to `fit-verifier`, used to detect overlap with a test set."""


def normalised(question: str) -> str:
    return "".join(filter(str.isalnum, question.lower()))


def question_hash(question: str) -> str:
    return f"{derive_seed(normalised(question)):016x}"[-10:]
