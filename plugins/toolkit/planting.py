"""Worked solutions with one error planted in them, and carried through to the answer."""

import re
from collections.abc import Iterator, Sequence
from random import Random

import attrs

from reasonlab.plugins.toolkit.answers import split_sentences
from reasonlab.plugins.toolkit.arithmetic import calculate
from reasonlab.plugins.toolkit.graph import shown

__all__ = ["Line", "lines_of", "plant", "written"]

_NUMBER = re.compile(r"(?<![\d.])(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+")
_SIGN = re.compile(r"(?<=[\d)])[-+*/](?=[\d(.])")
_OTHER_SIGNS = {"+": "--*", "-": "+++/", "*": "//+", "/": "**-"}
_SHOWN_SUM = re.compile(r"\$?\(*\$?[\d.][^=;:]{0,90}?=\s*\$?-?[\d,]*\.?\d+")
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
    """A step, cut around its one sum. One without a sum is all `before`."""

    before: str
    working: str = ""
    result: float = 0.0
    after: str = ""


def lines_of(steps: Sequence[str], calculations: Sequence[Sequence[str]]) -> list[Line] | None:
    """None if a step's sum cannot be told from its words."""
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
        written = start and _SHOWN_SUM.match(step, start.start())
        if not written or step.count("=") > 1 + ("=" in step[: written.start()]):
            return None
        lines.append(Line(step[: written.start()], working, value, step[written.end() :]))
    return lines if any(line.working for line in lines) else None


def _values(text: str) -> list[float]:
    return [float(number.replace(",", "")) for number in _NUMBER.findall(text)]


def _write(value: float) -> str:
    return shown(round(value, 2)).replace(",", "")


def _swapped(text: str, changes: dict[float, float]) -> str:
    def swap(number: re.Match[str]) -> str:
        return _write(changes[old]) if (old := _values(number[0])[0]) in changes else number[0]

    return _NUMBER.sub(swap, text)


def plant(question: str, lines: Sequence[Line], rng: Random) -> tuple[list[Line], int, str] | None:
    """The faulty lines, the place of the first wrong one, and the kind of fault."""
    for _ in range(12):
        place = rng.choice([at for at, line in enumerate(lines) if line.working])
        kind = rng.choices(KINDS, _WEIGHTS)[0]
        line, earlier = lines[place], [one.result for one in lines[:place] if one.working]
        if kind == "skipped_step":
            # The step is left out, and the next to need its result takes one of its inputs.
            stand_in = max(_values(line.working), key=lambda v: (v in earlier, rng.random()))
            later = (
                at
                for at in range(place + 1, len(lines))
                if line.result in _values(lines[at].working)
            )
            rest = _carried(lines[place + 1 :], {line.result: stand_in})
            faulty, first = [*lines[:place], *rest], next(later, len(lines)) - 1
        else:
            working = next(_misworkings(kind, line.working, _values(question), earlier, rng), "")
            result = calculate(working) if working else None
            if result is None:
                continue
            if kind == "arithmetic":
                result += rng.choice((-10, -2, -1, 1, 2, 10, 100))
            new = attrs.evolve(line, working=working, result=round(result, 2))
            changes = {line.result: new.result}
            new = attrs.evolve(
                new, before=_swapped(line.before, changes), after=_swapped(line.after, changes)
            )
            faulty, first = [*lines[:place], new, *_carried(lines[place + 1 :], changes)], place
        results = [one.result for one in faulty if one.working]
        # A model seldom lets a negative count or a stray fraction stand, so most are drawn again.
        odd = any(value <= 0 for value in results) or (results and results[-1] % 1)
        if (
            results
            and first >= 0
            and results[-1] != answer_of(lines)
            and (not odd or rng.random() < 0.12)
        ):
            return faulty, first, kind
    return None


def _misworkings(
    kind: str, working: str, given: list[float], earlier: list[float], rng: Random
) -> Iterator[str]:
    signs, numbers = list(_SIGN.finditer(working)), list(_NUMBER.finditer(working))
    others = [value for value in (*given, *earlier) if value not in _values(working)]
    if kind == "arithmetic":
        yield working
    elif kind == "operation":
        sign = rng.choice(signs)
        yield working[: sign.start()] + rng.choice(_OTHER_SIGNS[sign[0]]) + working[sign.end() :]
    elif kind == "operand" and others:
        number = rng.choice(numbers)
        alike = min(
            rng.sample(others, min(3, len(others))), key=lambda v: abs(v - _values(number[0])[0])
        )
        yield working[: number.start()] + _write(alike) + working[number.end() :]
    elif kind == "dropped_fact" and len(signs) > 1 and "(" not in working:
        at = rng.randrange(len(signs))
        yield (
            working[: signs[at].start()]
            + working[signs[at + 1].start() if at + 1 < len(signs) else len(working) :]
        )
    elif kind == "reused_fact" and others:
        yield working + rng.choice([sign[0] for sign in signs]) + _write(rng.choice(others))


def _carried(lines: Sequence[Line], changes: dict[float, float]) -> list[Line]:
    changes, carried = dict(changes), []
    for line in lines:
        working = _swapped(line.working, changes)
        result = round(calculate(working) or 0, 2) if working != line.working else line.result
        if result != line.result:
            changes[line.result] = result
        carried.append(
            Line(_swapped(line.before, changes), working, result, _swapped(line.after, changes))
        )
    return carried


def answer_of(lines: Sequence[Line]) -> float:
    return [line.result for line in lines if line.working][-1]


def written(lines: Sequence[Line], rng: Random, question: str = "") -> list[str]:
    """A step for each line, in one of several styles, and then the answer.

    Given the `question`, half are wordy, as a chat model is: they recall what is given, and say
    each result again.
    """
    wordy = bool(question) and rng.random() < 0.5
    told = split_sentences(question)[:-1] if wordy else []
    times, over, gap = rng.choice(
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
            lambda sign: gap + {"*": times, "/": over}.get(sign[0], sign[0]) + gap, line.working
        )
        worked = f"{opening}{working} = {_write(line.result)}{closing}" if working else ""
        step = f"{line.before}{worked}{line.after}"
        if wordy and working:
            recalled = [one for one in told if set(_values(one)) & set(_values(line.working))]
            told = [one for one in told if one not in recalled]
            said = f"{line.before}{_write(line.result)}{line.after}".rstrip(".")
            lead = [rng.choice(_LEADS), *recalled * (rng.random() < 0.7)]
            step = " ".join(
                [*lead, step.rstrip(".") + ".", *[f"So, {said}."] * (rng.random() < 0.6)]
            )
        steps.append(step)
    ending = rng.choice(["#### {}", "The answer is {}.", "Therefore, the answer is \\boxed{{{}}}."])
    return [*steps, ending.format(_write(answer_of(lines)))]
