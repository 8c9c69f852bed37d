"""Analyses that apply to any run."""

from reasonlab.core import Analysis, hookimpl
from reasonlab.plugins.analyses.accuracy import Accuracy
from reasonlab.plugins.analyses.agreement import Agreement
from reasonlab.plugins.analyses.breakdown import Breakdown
from reasonlab.plugins.analyses.calibration import Calibration
from reasonlab.plugins.analyses.collapse import Collapse
from reasonlab.plugins.analyses.compare import Compare
from reasonlab.plugins.analyses.effects import Effects
from reasonlab.plugins.analyses.grading import Grading
from reasonlab.plugins.analyses.integrity import Integrity
from reasonlab.plugins.analyses.labels import Labels
from reasonlab.plugins.analyses.profile import Profile
from reasonlab.plugins.analyses.stacking import Stacking
from reasonlab.plugins.analyses.thinking import Thinking
from reasonlab.plugins.analyses.training import Training
from reasonlab.plugins.analyses.tuning import Tuning
from reasonlab.plugins.analyses.worst import Worst


@hookimpl
def reasonlab_analyses() -> list[type[Analysis]]:
    return [
        Accuracy,
        Grading,
        Collapse,
        Stacking,
        Integrity,
        Agreement,
        Effects,
        Worst,
        Calibration,
        Compare,
        Training,
        Labels,
        Thinking,
        Breakdown,
        Profile,
        Tuning,
    ]
