"""Reading the formulas of a text in LaTeX or plain signs, and evaluating them.

`arithmetic` reads calculations among units and words. This reads mathematics proper: functions,
powers, several variables, inequalities and congruences. It never runs the text as code.
"""

from reasonlab.plugins.toolkit.formulas.statements import Side, Statement, find_statements
from reasonlab.plugins.toolkit.formulas.values import Convention, value_of

__all__ = ["Convention", "Side", "Statement", "find_statements", "value_of"]
