"""The baseline of the from-scratch benchmarks: transformers and nltk, used the ordinary way."""

from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
from rapidfuzz.distance import Levenshtein

SMOOTHING = SmoothingFunction().method1
MIXTURE = ("f1f1", "f1f2", "f2f1")


def score(output, reference):
    """The paper's nine scores: exact match, edit distance and BLEU on the chain and its parts."""
    (thought, _, answer), (gold_thought, _, gold) = (
        t.rpartition("<answer>") for t in (output, reference)
    )
    if "<answer>" not in output:
        thought, answer = output, ""
    scores = {}
    for part, written, expected in (
        ("", output, reference),
        ("reasoning_", thought, gold_thought),
        ("answer_", answer, gold),
    ):
        written, expected = written.strip(), expected.strip()
        scores[part + "exact_match"] = float(written == expected)
        # nltk's own edit distance is pure Python, which would flatter the comparison.
        scores[part + "edit_distance"] = Levenshtein.distance(written, expected) / max(
            len(written), len(expected)
        )
        scores[part + "bleu"] = (
            sentence_bleu([expected.split()], written.split(), smoothing_function=SMOOTHING)
            if written
            else 0.0
        )
    return scores
