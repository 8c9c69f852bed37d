"""What a run shows about a model on each axis of the probe."""

from reasonlab.plugins.toolkit.probe.evidence import (
    DEFAULT_MARGIN,
    PROBE_AXES,
    Arm,
    Axis,
    AxisTest,
    Evidence,
    gather_evidence,
    halving_depth,
    kept_share,
)
from reasonlab.plugins.toolkit.probe.pairs import Pair, Standing, TraceReader

__all__ = [
    "DEFAULT_MARGIN",
    "PROBE_AXES",
    "Arm",
    "Axis",
    "AxisTest",
    "Evidence",
    "Pair",
    "Standing",
    "TraceReader",
    "gather_evidence",
    "halving_depth",
    "kept_share",
]
