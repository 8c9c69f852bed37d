"""Statistics for analyses: conditions pooled over seeds, the curves of sweeps, and paired tests."""

from reasonlab.plugins.toolkit.stats.conditions import (
    Condition,
    baseline_of,
    conditions,
    contrast_of,
    is_edited,
    label_axes,
)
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

__all__ = [
    "ALPHA",
    "MAIN_COLUMNS",
    "TITLES",
    "Condition",
    "Contrast",
    "Curve",
    "Stratum",
    "baseline_of",
    "conditions",
    "contrast_of",
    "corrected_rate",
    "correlation",
    "curves",
    "detection",
    "fleiss_kappa",
    "graded_scores",
    "headline_metric",
    "holm",
    "is_edited",
    "label_axes",
    "metric_column",
    "paired",
    "point",
]
