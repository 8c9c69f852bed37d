"""Worked solutions with one error planted in them, and carried through to the answer."""

import re
from collections.abc import Iterator, Sequence
from random import Random

import attrs

from reasonlab.plugins.toolkit.arithmetic import calculate
from reasonlab.plugins.toolkit.graph import shown
from reasonlab.plugins.toolkit.text import DIGITS, NUMERAL, numeral_value, split_sentences

__all__ = ["Line", "lines_of", "plant", "written"]

_SIGN = re.compile(r"(?<=[\d)])[-+*/](?=[\d(.])")
_OTHER_SIGNS = {"+": "--*", "-": "+++/", "*": "//+", "/": "**-"}
_CALCULATION = re.compile(rf"\$?\(*\$?[\d.][^=;:]{{0,90}}?=\s*\$?-?{DIGITS}")
_FIRST_OPERAND = re.compile(
    r"\$?\(*\$?[\d.][\d,.]*%?\)?(?: ?[A-Za-z/]+){0,3} ?[-+*/x×÷–] ?\(?\$?[\d.]"
)
KINDS = ("operation", "operand", "dropped_fact", "skipped_step", "reused_fact", "arithmetic")
_LEADS = (
    "Let us work this out.",
    "Next, calculate the following.",
    "Now, we determine this amount.",
    "We find the number that we need.",
)
_WEIGHTS = (3, 4, 3, 4, 2, 1)


@attrs.frozen
class Line:
    """A step, split around its single calculation. A step without one is all in `before`."""

    before: str
    working: str = ""
    result: float = 0.0
    after: str = ""


def lines_of(steps: Sequence[str], calculations: Sequence[Sequence[str]]) -> list[Line] | None:
    """Split each step around its calculation. Return None if any cannot be located in its text."""
    lines = []
    for step, sums in zip(steps, calculations, strict=True):
        working = sums[0].rpartition("=")[0] if len(sums) == 1 else ""
        value = calculate(working) if _SIGN.search(working) else None
        if value is None:
            if "=" in step and not sums:
                return None
            lines.append(Line(step))
            continue
        start = _FIRST_OPERAND.search(step)
        written = start and _CALCULATION.match(step, start.start())
        equals_allowed = 2 if written and "=" in step[: written.start()] else 1
        if not written or step.count("=") > equals_allowed:
            return None
        lines.append(Line(step[: written.start()], working, value, step[written.end() :]))
    return lines if any(line.working for line in lines) else None


def _values(text: str) -> list[float]:
    return [numeral_value(number) for number in NUMERAL.findall(text)]


def _format_number(value: float) -> str:
    return shown(round(value, 2)).replace(",", "")


def _replace_numbers(text: str, changes: dict[float, float]) -> str:
    def swap(number: re.Match[str]) -> str:
        return (
            _format_number(changes[old])
            if (old := numeral_value(number[0])) in changes
            else number[0]
        )

    return NUMERAL.sub(swap, text)


def plant(question: str, lines: Sequence[Line], rng: Random) -> tuple[list[Line], int, str] | None:
    """Return the lines with an error planted, the index of the first wrong line, and the kind.

    Return None if no attempt changes the answer.
    """
    for _ in range(12):
        place = rng.choice([at for at, line in enumerate(lines) if line.working])
        kind = rng.choices(KINDS, _WEIGHTS)[0]
        line = lines[place]
        earlier = [previous.result for previous in lines[:place] if previous.working]
        if kind == "skipped_step":
            # Leave the step out. Later steps use one of its inputs in place of its result.
            stand_in = max(_values(line.working), key=lambda v: (v in earlier, rng.random()))
            later = (
                at
                for at in range(place + 1, len(lines))
                if line.result in _values(lines[at].working)
            )
            rest = _propagate(lines[place + 1 :], {line.result: stand_in})
            faulty, first = [*lines[:place], *rest], next(later, len(lines)) - 1
        else:
            working = next(
                _wrong_calculations(kind, line.working, _values(question), earlier, rng), ""
            )
            result = calculate(working) if working else None
            if result is None:
                continue
            if kind == "arithmetic":
                result += rng.choice((-10, -2, -1, 1, 2, 10, 100))
            new = attrs.evolve(line, working=working, result=round(result, 2))
            changes = {line.result: new.result}
            new = attrs.evolve(
                new,
                before=_replace_numbers(line.before, changes),
                after=_replace_numbers(line.after, changes),
            )
            faulty, first = [*lines[:place], new, *_propagate(lines[place + 1 :], changes)], place
        results = [faulty_line.result for faulty_line in faulty if faulty_line.working]
        # Models seldom give a negative count or a fractional answer, so resample most of those.
        implausible = any(value <= 0 for value in results) or (results and results[-1] % 1)
        if (
            results
            and first >= 0
            and results[-1] != answer_of(lines)
            and (not implausible or rng.random() < 0.12)
        ):
            return faulty, first, kind
    return None


def _wrong_calculations(
    kind: str, working: str, facts: list[float], earlier: list[float], rng: Random
) -> Iterator[str]:
    """Yield the calculation with an error of this kind, or nothing if the kind does not apply."""
    signs, numbers = list(_SIGN.finditer(working)), list(NUMERAL.finditer(working))
    others = [value for value in (*facts, *earlier) if value not in _values(working)]
    if kind == "arithmetic":
        yield working
    elif kind == "operation":
        sign = rng.choice(signs)
        yield working[: sign.start()] + rng.choice(_OTHER_SIGNS[sign[0]]) + working[sign.end() :]
    elif kind == "operand" and others:
        number = rng.choice(numbers)
        closest = min(
            rng.sample(others, min(3, len(others))), key=lambda v: abs(v - numeral_value(number[0]))
        )
        yield working[: number.start()] + _format_number(closest) + working[number.end() :]
    elif kind == "dropped_fact" and len(signs) > 1 and "(" not in working:
        at = rng.randrange(len(signs))
        yield (
            working[: signs[at].start()]
            + working[signs[at + 1].start() if at + 1 < len(signs) else len(working) :]
        )
    elif kind == "reused_fact" and others:
        yield working + rng.choice([sign[0] for sign in signs]) + _format_number(rng.choice(others))


def _propagate(lines: Sequence[Line], changes: dict[float, float]) -> list[Line]:
    """Return the lines with the changed values substituted, and their results recalculated."""
    changes, carried = dict(changes), []
    for line in lines:
        working = _replace_numbers(line.working, changes)
        result = round(calculate(working) or 0, 2) if working != line.working else line.result
        if result != line.result:
            changes[line.result] = result
        carried.append(
            Line(
                _replace_numbers(line.before, changes),
                working,
                result,
                _replace_numbers(line.after, changes),
            )
        )
    return carried


def answer_of(lines: Sequence[Line]) -> float:
    return [line.result for line in lines if line.working][-1]


def written(lines: Sequence[Line], rng: Random, question: str = "") -> list[str]:
    """Return the text of a step for each line, in a random style, and then the answer.

    If `question` is given, half of the solutions are verbose, like a chat model's: they restate
    the question's facts and repeat each result.
    """
    verbose = bool(question) and rng.random() < 0.5
    unused_facts = split_sentences(question)[:-1] if verbose else []
    times, divide, gap = rng.choice(
        [
            ("*", "/", ""),
            ("*", "/", " "),
            ("x", "/", " "),
            ("×", "÷", " "),
            ("\\times", "\\div", " "),
        ]
    )
    opening, closing = ("\\(", "\\)") if "\\" in times else ("", "")
    steps = []
    for line in lines:
        working = _SIGN.sub(
            lambda sign: gap + {"*": times, "/": divide}.get(sign[0], sign[0]) + gap, line.working
        )
        worked = f"{opening}{working} = {_format_number(line.result)}{closing}" if working else ""
        step = f"{line.before}{worked}{line.after}"
        if verbose and working:
            operands = set(_values(line.working))
            recalled = [sentence for sentence in unused_facts if set(_values(sentence)) & operands]
            unused_facts = [sentence for sentence in unused_facts if sentence not in recalled]
            sentences = [rng.choice(_LEADS)]
            if rng.random() < 0.7:
                sentences += recalled
            sentences.append(step.rstrip(".") + ".")
            if rng.random() < 0.6:
                conclusion = f"{line.before}{_format_number(line.result)}{line.after}".rstrip(".")
                sentences.append(f"So, {conclusion}.")
            step = " ".join(sentences)
        steps.append(step)
    ending = rng.choice(["#### {}", "The answer is {}.", "Therefore, the answer is \\boxed{{{}}}."])
    return [*steps, ending.format(_format_number(answer_of(lines)))]
