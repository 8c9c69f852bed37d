"""Filling the slots of a template's question, while the braces of LaTeX and of sets stay."""

import re
from collections.abc import Collection, Mapping
from decimal import ROUND_HALF_UP, Decimal, localcontext
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from reasonlab.plugins.puzzles.formulas import FUNCTION_NAMES, exact, work_out, write_exactly

_BRACED = re.compile(r"\{([^{}]{1,200})\}")
_COMMAND = re.compile(r"\\(?:[A-Za-z]+\*?|(?:[dt]?frac|sqrt|binom) +)(?:\[[^\]]*\])?$")
_TEXT_COMMAND = re.compile(r"\\(?:text|mathrm|mathbb|mathcal|operatorname|mbox|begin|end)$")
_NAME = re.compile(r"(?<![\\\w])[^\W\d]\w*")
_CONSTANT_FORMULA = re.compile(r"[\d. ()]+(?:(?:[-+*/%]+[\d. ()]+)+(?::.+)?|:[,.].*)|\w+\(.*\)")


class _Slot(NamedTuple):
    formula: str
    spec: str


def fill(question: str, values: Mapping[str, Any]) -> str:
    parts = _parse(question, frozenset(values))
    text = ""
    for part, following in zip(parts, [*parts[1:], ""], strict=True):
        if isinstance(part, str):
            text += part
            continue
        value = values[part.formula] if part.formula in values else work_out(part.formula, values)
        written = _write(value, part.spec)
        # "6 / 2/3" and "2/3^2" would be read as other sums.
        binds = text.rstrip().endswith(("/", "÷", "^", "**")) or following[:1] == "^"
        is_fraction = "/" in written and not isinstance(value, str)
        text += f"({written})" if binds and is_fraction else written
    return text


def _write(value: Any, spec: str) -> str:
    if not spec:
        return value if isinstance(value, str) else write_exactly(value)
    try:
        if isinstance(value, str):
            return value if re.fullmatch(r"\.\df", spec) else format(value, spec)
        number = Fraction(exact(value))
        if number.denominator == 1 and spec[-1] not in "eEfFgG%":
            return format(number.numerator, spec)
        with localcontext(prec=60, rounding=ROUND_HALF_UP):
            text = format(Decimal(number.numerator) / number.denominator, spec)
    except ValueError as error:
        raise ValueError(f"the format {spec!r} does not fit the value {value}") from error
    is_endless = "." not in spec and "/" in write_exactly(value)
    return write_exactly(value) if is_endless else text


@lru_cache(maxsize=1024)
def _parse(question: str, variables: frozenset[str]) -> tuple[str | _Slot, ...]:
    """Split a question into literal text and slots."""
    parts: list[str | _Slot] = []
    # For each open brace, the text that closes it, and whether it holds a command's argument.
    groups: list[tuple[str, bool]] = []
    escaped: set[str] = set()
    at, argument_end = 0, -1
    while at < len(question):
        before, rest = question[:at], question[at:]
        is_argument = at == argument_end or bool(rest[0] == "{" and _COMMAND.search(before))
        is_script = before.endswith(("^", "_"))
        inner = _BRACED.match(question, at + 1)
        if rest[0] == "}":
            closing, was_argument = groups.pop() if groups else ("}}", False)
            parts.append("}")
            at += len(closing) if rest.startswith(closing) else 1
            argument_end = at if was_argument else -1
        elif rest[0] != "{":
            parts.append(rest[0])
            at += 1
        elif rest.startswith("{{"):
            # In \frac{{a} + 1}{2} and \{{a}\}, the first brace is LaTeX's and the second a slot's.
            opens_slot = (
                inner
                and _names(inner[1]) & variables
                and not question.startswith("}", inner.end())
                and (is_argument or is_script or before.endswith("\\"))
            )
            if inner and not opens_slot and (is_argument or is_script):
                escaped |= {inner[1]} & variables
            groups.append(("}" if opens_slot else "}}", is_argument))
            parts.append("{")
            at += 1 if opens_slot else 2
        elif (braced := _BRACED.match(rest)) and _is_slot(
            braced[1], before, variables, is_argument or is_script
        ):
            formula, _, spec = braced[1].partition(":")
            slot = _Slot(formula.strip(), spec)
            in_maths = "\\" in question or (before.count("$") % 2 and "$" in rest)
            parts += ["{", slot, "}"] if is_argument or (is_script and in_maths) else [slot]
            at += braced.end()
            argument_end = at if is_argument else -1
        else:
            groups.append(("}", is_argument))
            parts.append("{")
            at += 1
    shown = {name for part in parts if isinstance(part, _Slot) for name in _names(part.formula)}
    for name in sorted(escaped - shown):
        raise ValueError(
            f"{{{{{name}}}}} prints the letter and not its value, so the question never gives "
            f"{name}. Write {{{name}}}, which keeps its braces in LaTeX"
        )
    return tuple(parts)


def _names(text: str) -> set[str]:
    return set(_NAME.findall(text)) - {"if", "else", "and", "or", "not", *FUNCTION_NAMES}


def _is_slot(content: str, before: str, variables: Collection[str], in_latex: bool) -> bool:
    """Return whether single braces hold a formula. Raises `ValueError` if that is ambiguous."""
    formula = content.partition(":")[0].strip()
    names = _names(formula)
    if before.endswith("\\") and content.endswith("\\"):
        return False
    if _TEXT_COMMAND.search(before):
        if formula in variables:
            raise ValueError(
                f"{{{content}}} after a text command may be a word or the variable. Write "
                f"{{{{{{{formula}}}}}}} for its value, or rename the variable"
            )
        return False
    if formula in variables:
        return True
    if names.isdisjoint(variables):
        # A lone name is a mistyped variable, which working it out reports.
        is_formula = _CONSTANT_FORMULA.fullmatch(content) or (names and ":" not in content)
        return not in_latex and bool(is_formula or re.fullmatch(r"\w+:[,.]\S*", content))
    if in_latex and not names <= set(variables):
        raise ValueError(
            f"{{{content}}} mixes variables with other letters. Put each variable in braces of its "
            "own, as in \\frac{x + {a}}{2}"
        )
    return True
