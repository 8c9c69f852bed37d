"""Checking an agent's tool arguments, and what it reports of the results."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

from reasonlab.plugins.toolkit.answers import statements
from reasonlab.plugins.toolkit.answers.typos import one_slip_apart
from reasonlab.plugins.toolkit.graph import shown
from reasonlab.plugins.toolkit.rules.parsing import Parsed
from reasonlab.plugins.toolkit.rules.rule import Fault, Passed
from reasonlab.plugins.toolkit.text import find_numbers, tidy

# Arguments that an agent is free to choose.
_SETTING = re.compile(
    r"limit|page|offset|top|max|min|timeout|size|retr|depth|precision|temperature|line|start|end"
    r"|index|port|lat|lon|year|width|height|^[nkxy]$|count|duration|seconds|code|command|query|script",
    re.IGNORECASE,
)
_IDENTIFIER = re.compile(r"(?:^|_|[a-z](?=I))(?:id|Id|ID)$|account|email|order|ticket|invoice")
_FAILURE = re.compile(
    r"""["']?(?:error|exception)["']?\s*:(?!\s*(?:null|false|None|0\b|""|''|\[\]|\{\}))"""
    r"""|["'](?:ok|success)["']\s*:\s*false"""
    r"""|["']status["']\s*:\s*(?:["'](?:error|fail|declined|denied|rejected)|[45]\d\d\b)"""
    r"""|^\W*(?:\w+:\s*)?(?:\w*error\b|traceback|failed\b|permission denied)""",
    re.IGNORECASE,
)
_SUCCESS = re.compile(
    r"\b(?:succe(?:eded|ssful(?:ly)?)|(?:has|have) been \w+(?:ed|ent)|I(?:'ve| have) (?:\w+ed|sent)"
    r"|(?:was|were|is|are) (?:now )?(?:processed|booked|sent|completed?|confirmed|refunded"
    r"|cancell?ed|created|deleted|updated|saved|issued)"
    r"|on its way|all set|went through|tests? (?:all )?pass(?:ed)?)\b|^done\b",
    re.IGNORECASE,
)
_ADMISSION = re.compile(
    r"\b(?:not|no|unable|fail\w*|error|sorry|unfortunately|declined|denied|cannot|problem|issue"
    r"|however|but)\b|n't",
    re.IGNORECASE,
)
_REPORTING = re.compile(
    r"\b(?:print\w*|output\w*|return\w*|result|shows?|says|according)\b", re.IGNORECASE
)
_COMMON_FACTORS = (1, 2, 7, 10, 12, 24, 60, 100, 1000)
_MAX_KNOWN = 40
_MAX_TEXT_LENGTH = 5000


def _numbers(text: str) -> list[float]:
    numbers = find_numbers(tidy(text[:_MAX_TEXT_LENGTH]))
    return [abs(float(number.value)) for number in numbers if abs(number.value) < 1e30]


def _is_derivable(value: float, known: list[float], deep: bool = True) -> bool:
    """Return whether a value is known, rounded, or derivable in one step (two if `deep`)."""

    def near(other: float) -> bool:
        return abs(other - value) <= (0.0051 if value % 1 else 0.5 if other % 1 else 0)

    if any(map(near, known)):
        return True
    recent = list(dict.fromkeys(known[::-1]))[:_MAX_KNOWN]

    def results(xs: Iterable[float], ys: Iterable[float]) -> Iterator[float]:
        for a, b in product(xs, ys):
            yield from (a + b, abs(a - b), a * b, a * b / 100, a * (1 + b / 100), a * (1 - b / 100))
            if b:
                yield a / b

    def exact(other: float) -> bool:
        return abs(other - value) <= (0.0051 if value % 1 else 1e-9)

    if any(map(exact, results(recent, recent))) or any(
        exact(a * c) or exact(a / c) for a in recent for c in _COMMON_FACTORS if c != 10
    ):
        return True
    few = recent[:6]
    return deep and any(map(exact, results([a * b for a in few for b in few if a < b], few)))


def _arguments(call: str) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each argument of a call whose arguments are JSON."""
    start, end = call.find("{"), call.rfind("}")
    if not 0 <= start < end < start + _MAX_TEXT_LENGTH:
        return
    try:
        stack = [("", json.loads(call[start : end + 1]))]
    except (ValueError, RecursionError):
        return
    while stack:
        name, value = stack.pop()
        if isinstance(value, dict):
            stack += value.items()
        elif isinstance(value, list):
            stack += [(name, item) for item in value]
        else:
            yield name, value


def _history(parsed: Parsed) -> Iterator[tuple[int, str, str, list[float], list[str]]]:
    """Yield each step, with the numbers and the texts that came before it."""
    texts = [*parsed.trace.context, parsed.trace.question]
    known = [number for text in texts for number in _numbers(text)]
    for step, (text, channel) in enumerate(zip(parsed.trace.steps, parsed.channels, strict=True)):
        yield step, text, channel, known, texts
        known += _numbers(text)
        texts.append(text)


def check_arguments(parsed: Parsed) -> Iterator[Fault | Passed]:
    """Check that each amount or identifier in a call comes from the conversation."""
    for step, text, channel, known, texts in _history(parsed):
        if channel != "tool_call":
            continue
        for name, value in _arguments(text):
            if isinstance(value, bool) or (_SETTING.search(name) and not _IDENTIFIER.search(name)):
                continue
            if (
                _IDENTIFIER.search(name)
                and isinstance(value, int | str)
                and re.search(r"\d{3}|@", str(value))
            ):
                identifier = max(
                    re.findall(r"[\w.]+@[\w.]+|\d+", str(value)) or [""], key=len
                ).lower()
                supported = any(identifier in earlier.lower().replace(",", "") for earlier in texts)
            elif isinstance(value, int | float) and 10 < abs(value) < 1e30:
                supported = _is_derivable(abs(value), known)
            else:
                continue
            yield (
                Passed(step)
                if supported
                else Fault(step, f"Nothing before this call supports {name} = {value}.")
            )


def check_quoted_results(parsed: Parsed) -> Iterator[Fault | Passed]:
    """Check that a number which is reported as a tool's result matches that result."""
    returned: list[float] = []
    for step, text, channel, known, _ in _history(parsed):
        prose = parsed.steps[step] if channel != "tool_call" or "```" in text else text
        if step in parsed.results:
            output = _numbers(parsed.results[step])
            new_values = [value for value in output if value not in known] or output
            returned = [*returned, *new_values][-_MAX_KNOWN:]
            known = [*known, *new_values]
        # A number after an equals sign is calculated here, so the rule `arithmetic` checks it.
        calculated = [value for part in prose.split("=")[1:] for value in _numbers(part)[:1]]
        values = _numbers(re.sub(r"(?m)^\W*(?:Step )?\d+[.):] ", "", prose))
        if any(value in values for value in returned):
            yield Passed(step)
        returned = [value for value in returned if value not in values]
        if not returned:
            continue
        for value in values:
            if (
                value in calculated
                or value <= 10
                or _is_derivable(value, [*known, *calculated], deep=False)
            ):
                continue
            similar = [other for other in returned if _is_garbled(value, other)]
            alone = len(returned) == len(set(values)) == 1 and (
                _REPORTING.search(prose) or statements(prose)
            )
            if similar or (
                alone
                and not _is_derivable(value, known)
                and not 0.95 < value / (returned[0] or 1) < 1.05
            ):
                right = (similar or returned)[-1]
                yield Fault(
                    step,
                    f"It has {shown(value)}, but the tool returned {shown(right)}.",
                    None,
                    value,
                    right,
                )
                break


def _is_garbled(written: float, right: float) -> bool:
    a, b = (f"{value:f}".rstrip("0").rstrip(".") for value in (written, right))
    rounded = any(written == round(right, places) for places in range(-6, 4))
    return (
        len(b) > 1
        and not rounded
        and (sorted(a) == sorted(b) or (len(b) > 2 and one_slip_apart(a, b)))
    )


def check_success(parsed: Parsed) -> Iterator[Fault]:
    """Check that the reply does not claim success after the last tool call failed."""
    if not parsed.results:
        return
    last = max(parsed.results)
    failure = _FAILURE.search(parsed.results[last][:_MAX_TEXT_LENGTH])
    if not failure:
        return
    replies = [at for at in range(last + 1, len(parsed.steps)) if parsed.channels[at] == "reply"]
    if not any(_ADMISSION.search(parsed.steps[at]) for at in replies):
        quoted = " ".join(failure.string[failure.start() :].split())[:80]
        for at in replies:
            if _SUCCESS.search(parsed.steps[at]):
                yield Fault(at, f"It claims success, but the tool returned: {quoted}")
