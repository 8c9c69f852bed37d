"""Statistics for analyses: conditions pooled over seeds, the curves of sweeps, and paired tests."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from reasonlab.plugins.toolkit.stats.conditions import (
    Condition,
    baseline_of,
    by_model,
    conditions,
    contrast_of,
    for_each_model,
    is_edited,
    label_axes,
)
from reasonlab.plugins.toolkit.stats.controls import Controls, controls_of, only_counts_untouched
from reasonlab.plugins.toolkit.stats.corrected import Stratum, corrected_rate
from reasonlab.plugins.toolkit.stats.detection import TITLES, detection
from reasonlab.plugins.toolkit.stats.inference import (
    ALPHA,
    Contrast,
    correlation,
    fleiss_kappa,
    holm,
    paired,
)
from reasonlab.plugins.toolkit.stats.metrics import (
    MAIN_COLUMNS,
    graded_scores,
    headline_metric,
    metric_column,
    point,
)
from reasonlab.plugins.toolkit.stats.sweeps import Curve, curves

if TYPE_CHECKING:
    from reasonlab.plugins.toolkit.probe import (
        DEFAULT_MARGIN,
        PROBE_AXES,
        Arm,
        Axis,
        AxisTest,
        Evidence,
        Pair,
        Standing,
        TraceReader,
        gather_evidence,
        halving_depth,
        kept_share,
    )

__all__ = [
    "ALPHA",
    "DEFAULT_MARGIN",
    "MAIN_COLUMNS",
    "PROBE_AXES",
    "TITLES",
    "Arm",
    "Axis",
    "AxisTest",
    "Condition",
    "Contrast",
    "Controls",
    "Curve",
    "Evidence",
    "Pair",
    "Standing",
    "Stratum",
    "TraceReader",
    "baseline_of",
    "by_model",
    "conditions",
    "contrast_of",
    "controls_of",
    "corrected_rate",
    "correlation",
    "curves",
    "detection",
    "fleiss_kappa",
    "for_each_model",
    "gather_evidence",
    "graded_scores",
    "halving_depth",
    "headline_metric",
    "holm",
    "is_edited",
    "kept_share",
    "label_axes",
    "metric_column",
    "only_counts_untouched",
    "paired",
    "point",
]


def __getattr__(name: str) -> Any:
    """Forward the names that were released here and now live in `toolkit.probe`.

    That library imports this one, so it cannot be imported at the top.
    """
    if name in __all__:
        return getattr(import_module("reasonlab.plugins.toolkit.probe"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
