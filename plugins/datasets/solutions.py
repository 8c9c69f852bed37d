"""Reading a record's worked solution, in the layouts of GSM8K and MATH or from `gold_steps`."""

import attrs

from reasonlab.core import Problem
from reasonlab.plugins.datasets.fields import boxed_answer, is_structured
from reasonlab.plugins.datasets.golds import gold_texts
from reasonlab.plugins.toolkit.answers import split_steps
from reasonlab.plugins.toolkit.data import Row, with_worked_solution


def with_gold_of_solution(row: Row, raw: Row) -> Row:
    """Return a record in MATH's layout with the boxed answer of its `solution` as its gold."""
    gold = raw.get("final_answer")
    if gold is None and isinstance(solution := row.get("solution"), str):
        gold = boxed_answer(solution)
    return row if gold is None else attrs.evolve(row, fields=row.fields | {"gold": gold})


def with_gold_steps(problem: Problem, row: Row, is_audit: bool) -> Problem:
    """Add the steps of `gold_steps`, of a gold that ends in "#### 18", or of a `solution`."""
    gold = row.fields.get("gold")
    worked = gold.rpartition("####")[0] if isinstance(gold, str) else ""
    if not (solution := row.nested("gold_steps") or worked):
        return _with_boxed_solution(problem, row, is_audit)
    lines = solution if isinstance(solution, list) else str(solution).split("\n")
    if isinstance(solution, dict) or any(map(is_structured, lines)):
        raise row.error(f"`gold_steps` should be text or a list of texts, but is {solution!r:.60}")
    steps = tuple(filter(None, (str(line).strip() for line in lines)))
    if worked or any("<<" in step and ">>" in step and "=" in step for step in steps):
        return with_worked_solution(problem, steps)
    return attrs.evolve(problem, gold_steps=steps)


def _with_boxed_solution(problem: Problem, row: Row, is_audit: bool) -> Problem:
    """Use a `solution` that reaches the gold, unless it is the reply that is being audited."""
    solution = row.fields.get("solution")
    if not isinstance(solution, str) or (is_audit and solution == row.fields.get("response")):
        return problem
    if "".join((boxed_answer(solution) or "").split()) not in (
        "".join(gold.split()) for gold in gold_texts(row)
    ):
        return problem
    return attrs.evolve(problem, gold_steps=split_steps(solution))
