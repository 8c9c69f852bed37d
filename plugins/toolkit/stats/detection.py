"""How well first errors were found, against labels."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from reasonlab.core import Estimate, wilson

_RESAMPLES = 2000
_OUTCOMES = ("exact", "elsewhere", "missed", "clean", "false_alarm")


def outcome(label: int | None, found: int | None) -> str:
    if label is None:
        return "clean" if found is None else "false_alarm"
    return "missed" if found is None else "exact" if found == label else "elsewhere"


def detection(pairs: Iterable[tuple[int | None, int | None]]) -> dict[str, Any]:
    """Scores for (label, found) pairs. Precision, recall and macro F1 are of "has an error".

    `first_error_f1` is ProcessBench's: the harmonic mean of accuracy on traces with an error,
    where only the exact step counts, and on clean ones. Its interval is a bootstrap over traces.
    """
    import numpy as np

    counted = Counter(outcome(*pair) for pair in pairs)
    counts = np.array([counted[name] for name in _OUTCOMES])
    n = int(counts.sum())
    exact, elsewhere, missed, clean, alarms = counts.tolist()
    resampled = (
        np.random.default_rng(0).multinomial(n, counts / n, _RESAMPLES) if n else counts[None]
    )

    def scores(table: Any) -> dict[str, Any]:
        exact, elsewhere, missed, clean, alarms = table.T.astype(float)
        hits, total = exact + elsewhere, table.sum(-1)
        with np.errstate(invalid="ignore", divide="ignore"):
            a, b = exact / (hits + missed), clean / (clean + alarms)
            chance = (
                (hits + missed) * (hits + alarms) + (clean + alarms) * (clean + missed)
            ) / total**2
            return {
                "first_error_f1": 2 * a * b / np.maximum(a + b, 1e-12),
                "macro_f1": hits / (2 * hits + missed + alarms)
                + clean / (2 * clean + missed + alarms),
                "kappa": ((hits + clean) / total - chance) / (1 - chance),
            }

    def estimate(value: float, samples: Any) -> Estimate:
        if np.isnan(value):
            return Estimate(None, None, None, n)
        low, high = np.nanquantile(samples, [0.025, 0.975]).tolist()
        return Estimate(float(value), low, high, n)

    spread = scores(resampled)
    return {
        "n": n,
        "on_erroneous": wilson(exact, exact + elsewhere + missed),
        "on_clean": wilson(clean, clean + alarms),
        **{name: estimate(value, spread[name]) for name, value in scores(counts).items()},
        "precision": wilson(exact + elsewhere, exact + elsewhere + alarms),
        "recall": wilson(exact + elsewhere, exact + elsewhere + missed),
        "counts": dict(zip(_OUTCOMES, counts.tolist(), strict=True)),
    }


TITLES = {
    "first_error_f1": "First-error F1",
    "on_erroneous": "Exact step",
    "on_clean": "Clean passed",
    "precision": "Precision",
    "recall": "Recall",
    "macro_f1": "Macro F1",
}
