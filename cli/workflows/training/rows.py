"""Problems as rows to train on, each with a prompt and a worked completion."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from reasonlab.cli.workflows.generate import Drawn, draw_all, shift_columns
from reasonlab.cli.workflows.training.rewards import answer_reward
from reasonlab.core.api.bases import Split
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.options import shorthand
from reasonlab.core.api.problems import example_of
from reasonlab.core.api.protocols import Edit, ModelEdit
from reasonlab.core.api.sections import counted
from reasonlab.core.api.serialization import as_json
from reasonlab.plugins.toolkit.answers import WordFormat
from reasonlab.registry.discovery import Registry

log = logging.getLogger("reasonlab")


def training_rows(
    generator: Any, shift: Any, n: int | None, seed: int, split: Split, registry: Registry
) -> list[dict[str, Any]]:
    return as_training_rows(draw_all(generator, shift, n, seed, split, registry), split)


def as_training_rows(problems: Iterable[Drawn], split: Split) -> list[dict[str, Any]]:
    """Return the problems as rows, except those that have no completion worth learning."""
    rows: dict[str, dict[str, Any]] = {}
    left_out = Counter[str]()
    generators_by_id: dict[str, list[Any]] = defaultdict(list)
    for drawn in problems:
        if drawn.problem.gold is None:
            left_out["there is no gold"] += 1
        elif not drawn.problem.gold_follows:
            left_out["the gold may not follow from the shifted question"] += 1
        else:
            row = _row(drawn) | _ids(drawn, split, generators_by_id)
            if answer_reward(row["completion"][0]["content"], row):
                rows[row["id"]] = row
            else:
                left_out["the worked solution does not commit to the gold"] += 1
    if not rows:
        raise InputError(
            f"No problem can be trained on: {', or '.join(left_out) or 'none is left'}."
        )
    for reason, count in left_out.items():
        log.warning("Left out %s, because %s.", counted(count, "problem"), reason)
    _unify_factors([row["factors"] for row in rows.values()])
    return list(rows.values())


def _row(drawn: Drawn) -> dict[str, Any]:
    """Return a row with every column, since a data set takes its columns from the first row."""
    problem, generator, stack = drawn
    example = example_of(problem, reasoning=True)
    history = [{"role": turn.role, "content": turn.content} for turn in problem.history]
    row = {
        **problem.to_json(),
        "other_golds": problem.other_golds,
        **shift_columns(problem, stack),
        "generator": generator.name,
        "possible_answers": problem.format.words if isinstance(problem.format, WordFormat) else (),
        "prompt": [*history, {"role": "user", "content": example.prompt}],
        "completion": [{"role": "assistant", "content": example.completion}],
    }
    plain: dict[str, Any] = as_json(row)
    return plain


def _ids(drawn: Drawn, split: Split, generators_by_id: dict[str, list[Any]]) -> dict[str, Any]:
    """Return an `id` that tells splits, generators and shifts apart, and the original's id.

    A run's ids need not, because each of its cells has only one of each.
    """
    problem, generator, stack = drawn
    edits = [shift for shift in stack if isinstance(shift, Edit | ModelEdit)]
    redraws = [shift for shift in stack if shift not in edits]
    original = problem.source_id if edits and problem.source_id else problem.id
    if generator not in (sharing := generators_by_id[original]):
        sharing.append(generator)
    repeat = sharing.index(generator)

    def qualified(name: str) -> str:
        if split == "train" and split not in name.split("-"):
            name = f"{split}-{name}"
        return _under(f"{name}#{repeat + 1}" if repeat else name, redraws)

    source_id = problem.source_id and qualified(problem.source_id)
    return {"id": _under(qualified(original), edits), "source_id": source_id}


def _under(name: str, shifts: Sequence[Any]) -> str:
    return f"{name}~{'+'.join(map(shorthand, shifts))}" if shifts else name


def _unify_factors(factors_of_rows: Sequence[dict[str, Any]]) -> None:
    """Write a factor as JSON text if its values differ in type, which Arrow would refuse."""
    for name in {name for factors in factors_of_rows for name in factors}:
        having = [factors for factors in factors_of_rows if factors.get(name) is not None]
        if not _have_one_type([factors[name] for factors in having]):
            for factors in having:
                if not isinstance(factors[name], str):
                    factors[name] = json.dumps(factors[name])


def _have_one_type(values: Sequence[Any]) -> bool:
    values = [value for value in values if value is not None]
    types = {float if type(value) is int else type(value) for value in values}
    if types == {list}:
        return _have_one_type([item for value in values for item in value])
    if types == {dict}:
        keys = {key for value in values for key in value}
        return all(_have_one_type([value.get(key) for value in values]) for key in keys)
    return len(types) <= 1
