"""How well first errors were found, against labels."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from reasonlab.core import Estimate, wilson

_RESAMPLES = 2000
_OUTCOMES = ("exact", "elsewhere", "missed", "clean", "false_alarm")


def outcome(label: int | None, predicted: int | None) -> str:
    if label is None:
        return "clean" if predicted is None else "false_alarm"
    if predicted is None:
        return "missed"
    return "exact" if predicted == label else "elsewhere"


def detection(pairs: Iterable[tuple[int | None, int | None]]) -> dict[str, Any]:
    """Score pairs of a labelled and a predicted first error.

    Precision, recall and macro F1 are for detecting that a trace has an error at any step.

    `first_error_f1` is ProcessBench's: the harmonic mean of accuracy on traces with an error,
    where only the exact step counts, and on clean ones. Its interval is a bootstrap over traces.
    """
    import numpy as np

    tally = Counter(outcome(*pair) for pair in pairs)
    counts = np.array([tally[name] for name in _OUTCOMES])
    n = int(counts.sum())
    exact, elsewhere, missed, clean, alarms = counts.tolist()
    resampled = (
        np.random.default_rng(0).multinomial(n, counts / n, _RESAMPLES) if n else counts[None]
    )

    def scores(table: Any) -> dict[str, Any]:
        exact, elsewhere, missed, clean, alarms = table.T.astype(float)
        hits, total = exact + elsewhere, table.sum(-1)
        with np.errstate(invalid="ignore", divide="ignore"):
            on_erroneous, on_clean = exact / (hits + missed), clean / (clean + alarms)
            chance = (
                (hits + missed) * (hits + alarms) + (clean + alarms) * (clean + missed)
            ) / total**2
            return {
                "first_error_f1": 2
                * on_erroneous
                * on_clean
                / np.maximum(on_erroneous + on_clean, 1e-12),
                "macro_f1": hits / (2 * hits + missed + alarms)
                + clean / (2 * clean + missed + alarms),
                "kappa": ((hits + clean) / total - chance) / (1 - chance),
            }

    def estimate(value: float, samples: Any) -> Estimate:
        if np.isnan(value):
            return Estimate(None, None, None, n)
        low, high = np.nanquantile(samples, [0.025, 0.975]).tolist()
        return Estimate(float(value), low, high, n)

    bootstrap = scores(resampled)
    return {
        "n": n,
        "on_erroneous": wilson(exact, exact + elsewhere + missed),
        "on_clean": wilson(clean, clean + alarms),
        **{name: estimate(value, bootstrap[name]) for name, value in scores(counts).items()},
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
