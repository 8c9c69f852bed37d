"""What a run shows about a model: its horizon, and its verdict on each axis of the probe."""

from reasonlab.plugins.toolkit.probe.axis_tests import Arm, AxisTest, questions_needed
from reasonlab.plugins.toolkit.probe.decay import DecayTest
from reasonlab.plugins.toolkit.probe.evidence import (
    DEFAULT_MARGIN,
    PROBE_AXES,
    Axis,
    Evidence,
    gather_evidence,
    halving_depth,
    kept_share,
)
from reasonlab.plugins.toolkit.probe.horizon import DepthCurve
from reasonlab.plugins.toolkit.probe.pairs import Pair, Standing
from reasonlab.plugins.toolkit.probe.positions import FavouredPositionTest, PositionTest
from reasonlab.plugins.toolkit.probe.reading import TraceReader
from reasonlab.plugins.toolkit.probe.shortcuts import shortcut_answers, took_shortcut

__all__ = [
    "DEFAULT_MARGIN",
    "PROBE_AXES",
    "Arm",
    "Axis",
    "AxisTest",
    "DecayTest",
    "DepthCurve",
    "Evidence",
    "FavouredPositionTest",
    "Pair",
    "PositionTest",
    "Standing",
    "TraceReader",
    "gather_evidence",
    "halving_depth",
    "kept_share",
    "questions_needed",
    "shortcut_answers",
    "took_shortcut",
]
