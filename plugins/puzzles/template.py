"""Problems from templates with variables, constraints and a formula, as in GSM-Symbolic."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count, product
from pathlib import Path
from random import Random
from typing import Any

import attrs

from reasonlab.core import InputError, Problem, Segment, Split, about, derive_rng, suggest
from reasonlab.plugins.puzzles.formulas import work_out, write_exactly
from reasonlab.plugins.puzzles.slots import fill
from reasonlab.plugins.toolkit.answers import NumberFormat, TextFormat
from reasonlab.plugins.toolkit.data import read_text

CLASSICS = Path(__file__).with_name("classics.toml")
_KEYS = ("id", "question", "answer", "variables", "constraints", "original", "twist")
_SLOT = re.compile(r"\{\{|\}\}|\{([^{}:]{1,200})(?::([^{}]*))?\}")
_MAX_TRIES = 2000
_TRIAL_DRAWS = 20
_INSTRUCTION = re.compile(
    r"\b(?:answer|write|reply|respond|say|give|output|print|return|enter|type|put|use)\b.*"
    r"|\([^()]*\)|[^.?!]*\b(?:yes|true|otherwise)\b[^?]*|(?<=\?)[^?]+$",
    re.IGNORECASE | re.DOTALL,
)


def _asks_for_one_or_zero(question: str) -> bool:
    """Return whether a template's instructions name both 1 and 0, and not "yes or no"."""
    words = _SLOT.sub("x", question)
    return any(
        {"0", "1"} <= set(re.findall(r"\d+(?:\.\d+)?", instruction))
        and not re.search(r"(?i)yes or no|true or false", instruction)
        for instruction in _INSTRUCTION.findall(words)
    )


@attrs.frozen
class Form:
    """One template. Each variable lists the values that it may take."""

    id: str
    question: str
    answer: str
    variables: Mapping[str, Sequence[Any]]
    constraints: Sequence[str]
    original: Mapping[str, Any] | None
    twists: Sequence["Form"] = ()

    def text(self, values: Mapping[str, Any]) -> str:
        return fill(self.question, values)

    def gold(self, values: Mapping[str, Any]) -> str:
        value = work_out(self.answer, values)
        if isinstance(value, bool) and not _asks_for_one_or_zero(self.question):
            return "yes" if value else "no"
        return write_exactly(value)

    def draw(
        self, rng: Random, like: Mapping[str, Any] | None = None, strict: bool = False
    ) -> dict[str, Any] | None:
        """Return values that meet the constraints, or None if none are found.

        Given `like`, keep its text values and require a different answer. Values for which a
        formula fails are drawn again, unless `strict`, which raises the `ValueError`.
        """
        words = {name: value for name, value in (like or {}).items() if isinstance(value, str)}
        for _ in range(_MAX_TRIES):
            values = {name: rng.choice(allowed) for name, allowed in self.variables.items()} | words
            try:
                if all(work_out(constraint, values) for constraint in self.constraints):
                    self.text(values)
                    gold = self.gold(values)
                    if not like or gold != self.gold(like):
                        return values
            except ZeroDivisionError:
                continue
            except ValueError:
                if strict:
                    raise
        return None


@attrs.frozen
class Instance:
    form: Form
    values: Mapping[str, Any]

    def as_problem(self, id: str) -> Problem:
        factors = {"template": self.form.id}
        blank = Problem(id=id, segments=(), format=NumberFormat(), gold=None, factors=factors)
        return self.rewrite(blank)

    def rewrite(self, problem: Problem) -> Problem:
        segments = (Segment("question", self.form.text(self.values)),)
        gold = self.form.gold(self.values)
        factors = {
            name: value
            for name, value in problem.factors.items()
            if name not in ("shortcut", "chance")
        }
        if isinstance(work_out(self.form.answer, self.values), bool):
            factors["chance"] = 0.5
        if (in_words := gold in ("yes", "no")) != (problem.gold in ("yes", "no")):
            problem = attrs.evolve(problem, format=TextFormat() if in_words else NumberFormat())
        return attrs.evolve(problem, segments=segments, gold=gold, factors=factors, structure=self)

    def renumbered(self, rng: Random) -> "Instance | None":
        values = self.form.draw(rng, self.values)
        return None if values is None else Instance(self.form, values)

    def twisted(self, rng: Random) -> "Instance | None":
        """Return the puzzle with one condition changed, or None if it has no twist.

        A twist is written for the original's values, and may make no sense with any others.
        """
        if not self.form.twists or self.values != self.form.original:
            return None
        return Instance(rng.choice(self.form.twists), self.values)


@attrs.frozen
class Template:
    """Problems from a TOML file of templates, taken in turn. The default has well-known puzzles.

    A template with `original` values is posed with those, and the shift `numbers` draws new ones.
    """

    name = "template"
    provides = ("question", "quantities")
    libraries = ("simpleeval",)

    path: Path | None = attrs.field(
        default=None, metadata=about("A file of [[problem]] tables: see docs/templates.md.")
    )

    @cached_property
    def _forms(self) -> list[Form]:
        forms = read_templates(self.path or CLASSICS)
        for form, seed in product(forms if self.path else (), range(1, _TRIAL_DRAWS)):
            _draw_values(form, Random(seed), self.path, strict=True)
        return forms

    def check(self) -> None:
        self._forms  # noqa: B018 - raises on a file that cannot be used

    def generate(self, seed: int, split: Split) -> Iterator[Problem]:
        for number in count():
            form = self._forms[number % len(self._forms)]
            rng = derive_rng(self.name, form.id, seed, split, number)
            original = form.original if split == "test" else None
            values = original or _draw_values(form, rng, self.path)
            yield Instance(form, values).as_problem(
                f"{form.id}-{seed}-{number // len(self._forms)}"
            )


def _draw_values(
    form: Form, rng: Random, path: Path | None, strict: bool = False
) -> dict[str, Any]:
    try:
        values = form.draw(rng, strict=strict)
    except ValueError as error:
        raise InputError(f"{path}, problem {form.id}: a formula fails: {error}.") from error
    if values is None:
        raise InputError(
            f"{path}, problem {form.id}: none of {_MAX_TRIES:,} draws meets the constraints. "
            "Loosen them, or change the ranges."
        )
    return values


def read_templates(path: Path) -> list[Form]:
    try:
        document = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    tables = document.get("problem", [document] if "question" in document else [])
    if not tables or not isinstance(tables, list):
        raise InputError(f"{path} has no [[problem]] table. docs/templates.md shows one.")
    forms: dict[str, Form] = {}
    for number, table in enumerate(tables, 1):
        try:
            form = _parse_template(table, f"template{number}")
            if form.id in forms:
                raise ValueError(f"the id {form.id!r} is used twice")
        except (ValueError, ZeroDivisionError) as error:
            raise InputError(f"{path}, problem {number}: {str(error).rstrip('.')}.") from error
        _draw_values(form, Random(0), path, strict=True)
        forms[form.id] = form
    return list(forms.values())


def _parse_template(table: Any, id: str) -> Form:
    kinds = {"question": str, "answer": str, "variables": dict}
    if not isinstance(table, dict):
        raise ValueError("it must be a table")
    for key in table.keys() - _KEYS:
        raise ValueError(f"unknown key {key!r}. {suggest(key, _KEYS)}")
    for key, kind in kinds.items():
        if not isinstance(table.get(key), kind):
            raise ValueError(f"it needs `{key}`, as {'text' if kind is str else 'a table'}")
    constraints = table.get("constraints", [])
    constraints = constraints if isinstance(constraints, list) else [constraints]
    variables = {name: _parse_variable(name, spec) for name, spec in table["variables"].items()}
    original = table.get("original")
    form = Form(
        str(table.get("id", id)),
        table["question"],
        table["answer"],
        variables,
        list(map(str, constraints)),
        original,
    )
    if original is not None:
        if not isinstance(original, dict) or original.keys() != variables.keys():
            raise ValueError(f"`original` must give a value for each of: {', '.join(variables)}")
        form.text(original)
        form.gold(original)
    twists = table.get("twist", [])
    if not isinstance(twists, list):
        raise ValueError("write each twist as a [[problem.twist]] table, with double brackets")
    return attrs.evolve(
        form, twists=[_parse_twist(twist, number, form) for number, twist in enumerate(twists, 1)]
    )


def _parse_twist(table: Any, number: int, form: Form) -> Form:
    if form.original is None:
        raise ValueError("a twist is posed with the `original` values, so it needs them")
    if (
        not isinstance(table, dict)
        or table.keys() != {"question", "answer"}
        or not all(isinstance(value, str) for value in table.values())
    ):
        raise ValueError(f"twist {number} needs `question` and `answer`, as text, and no other key")
    twist = attrs.evolve(form, question=table["question"], answer=table["answer"])
    try:
        text, gold = twist.text(form.original), twist.gold(form.original)
    except (ValueError, ZeroDivisionError) as error:
        raise ValueError(f"twist {number}: {error}") from error
    if gold == form.gold(form.original):
        raise ValueError(
            f"twist {number} has the original's answer, {gold}, so it cannot tell solving from "
            "reciting. Change a condition that the answer depends on"
        )
    if text == form.text(form.original):
        raise ValueError(f"twist {number} has the original's question, but another answer")
    return twist


def _parse_variable(name: str, spec: Any) -> Sequence[Any]:
    """Return a variable's values, from a list or a range such as "2..20" or "10..100 by 5"."""
    if (
        isinstance(spec, list)
        and spec
        and all(isinstance(value, str | int | float) for value in spec)
    ):
        return spec
    span = re.fullmatch(r" *(-?\d{1,15}) *\.\. *(-?\d{1,15})(?: by ([1-9]\d{0,14}))? *", str(spec))
    if span and (values := range(int(span[1]), int(span[2]) + 1, int(span[3] or 1))):
        return values
    raise ValueError(f'variable {name!r} must be a list, or a range such as "2..20 by 2"')
