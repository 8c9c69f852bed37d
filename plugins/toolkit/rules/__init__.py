"""The named rules behind the `graph` verifier, each of which can show that a step is wrong."""

from reasonlab.plugins.toolkit.rules.catalogue import RULES, Checked, apply_rules
from reasonlab.plugins.toolkit.rules.corrections import is_corrected
from reasonlab.plugins.toolkit.rules.parsing import Parsed
from reasonlab.plugins.toolkit.rules.rule import Fault

__all__ = ["RULES", "Checked", "Fault", "Parsed", "apply_rules", "is_corrected"]
