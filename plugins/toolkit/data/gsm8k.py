"""Rows in GSM8K's layout, whose worked solutions mark each calculation as `<<3*4=12>>`."""

import re
from collections.abc import Iterable

import attrs

from reasonlab.core import Problem, Segment
from reasonlab.plugins.toolkit.answers import NumberFormat, write_number
from reasonlab.plugins.toolkit.data.records import Row
from reasonlab.plugins.toolkit.text import parse_number

_CALCULATION = re.compile(r"<<([^<>]*)>>")


def gsm8k_problem(row: Row, name: str) -> Problem:
    """Return the problem in a row. Its id is `name`, unless the row has an id."""
    question = row.text("question")
    solution, _, final = row.text("answer").rpartition("####")
    if (gold := parse_number(final)) is None:
        raise row.error(f"the answer should end in '#### NUMBER', but ends in {final[-40:]!r}")
    problem = Problem(
        id=name if row.get("id") is None else row.text("id"),
        segments=(Segment("question", question),),
        format=NumberFormat(),
        gold=write_number(gold.value),
    )
    return with_worked_solution(problem, solution.split("\n"))


def with_worked_solution(problem: Problem, lines: Iterable[str]) -> Problem:
    """Return the problem with these gold steps, their number and their marked calculations."""
    steps = [line.strip() for line in lines if line.strip()]
    return attrs.evolve(
        problem,
        gold_steps=tuple(_CALCULATION.sub("", step) for step in steps),
        factors={"depth": len(steps), **problem.factors},
    ).with_calculations([_CALCULATION.findall(step) for step in steps])
