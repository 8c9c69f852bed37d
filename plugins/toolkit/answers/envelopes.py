"""Taking a reply out of the JSON object that a model was asked to put it in."""

import json
import re
from contextlib import suppress

import attrs

_ANSWER_KEYS = (
    "final_answer",
    "finalanswer",
    "answer",
    "final",
    "result",
    "choice",
    "label",
    "prediction",
)
_REASONING_KEYS = (
    "reasoning",
    "steps",
    "explanation",
    "solution",
    "rationale",
    "thought",
    "thinking",
    "work",
)
_ANSWER = re.compile(r'"(?:final[_ ]?)?answer"\s{0,20}:\s{0,20}', re.IGNORECASE)
_REASONING = re.compile(
    r'"(?:reasoning|explanation|solution|rationale)"\s{0,20}:\s{0,20}"', re.IGNORECASE
)
_OPENING = re.compile(r'\{\s{0,40}"\w')
_VALUE = re.compile(r'"(.{0,500}?)"(?=\s{0,20}(?:[,}]|//|$))|([^,}\n"]{1,500})', re.DOTALL)
# JSON would read the "\f" of "\frac" and the "\t" of "\times" as control characters.
_COMMAND = re.compile(
    r'\\\\|\\"|\\u[0-9a-fA-F]{4}|\\n(?!eq?\b|ot\b|u\b|eg\b|mid\b)|\\t(?![a-z])|\\/|(\\)'
)
_MOST_TRIES = 8


@attrs.frozen
class Envelope:
    """The fields of a reply in JSON. `end` is where it stops in the text."""

    answer: str | None
    reasoning: str
    end: int


def _text(value: object, gap: str) -> str:
    if isinstance(value, list):
        return gap.join(_text(item, gap) for item in value)
    if isinstance(value, dict):
        return " ".join(_text(item, gap) for key, item in value.items() if key != "step")
    return value if isinstance(value, str) else json.dumps(value)


def _escaped(text: str) -> str:
    return _COMMAND.sub(lambda found: "\\\\" if found[1] else found[0], text)


def _unescaped(text: str) -> str:
    with suppress(ValueError):
        return str(
            json.loads(
                '"' + re.sub(r'\\.|(")', lambda m: '\\"' if m[1] else m[0], _escaped(text)) + '"',
                strict=False,
            )
        )
    return text


def open_envelope(text: str) -> Envelope | None:
    """The answer and the reasoning of a reply that is, or ends in, a JSON object.

    Models often write JSON that is not valid, so the two usual fields are also looked for by name.
    """
    openings = [found.start() for found in _OPENING.finditer(text)] if '"' in text else []
    if not openings:
        return None
    found = None
    for start in dict.fromkeys([*openings[:2], *openings[-_MOST_TRIES:]]):
        if found and start < found.end:
            continue
        with suppress(ValueError, RecursionError):
            source = _escaped(text[start:])
            value, end = json.JSONDecoder(strict=False).raw_decode(source)
            fields = {key.lower().replace(" ", "_"): item for key, item in value.items()}
            answer = next(
                (fields[key] for key in _ANSWER_KEYS if fields.get(key) is not None), None
            )
            reasoning = next((fields[key] for key in _REASONING_KEYS if key in fields), "")
            if answer is not None and "arguments" not in fields:
                rest = len(source) - end
                found = Envelope(
                    _text(answer, ", "), _text(reasoning, "\n"), max(start + 1, len(text) - rest)
                )
    return found or _by_name(text)


def _by_name(text: str) -> Envelope | None:
    cues = list(_ANSWER.finditer(text))
    begun = _REASONING.search(text)
    if not (cues or begun):
        return None
    value = _VALUE.match(text, cues[-1].end()) if cues else None
    stop = cues[-1].start() if cues and begun and cues[-1].start() > begun.end() else len(text)
    reasoning = text[begun.end() : stop].rstrip("`}, \n").removesuffix('"') if begun else ""
    answer = value and _unescaped(value[1] if value[1] is not None else value[2].strip())
    closed = text.find("}\n```", value.end()) if value else -1
    return Envelope(answer, _unescaped(reasoning), len(text) if closed < 0 else closed)


def unwrapped(text: str) -> str:
    """A reply in JSON as the prose that it stands for. Any other reply is left as it is."""
    envelope = open_envelope(text)
    if envelope is None or not envelope.reasoning:
        return text
    stated = "" if envelope.answer is None else f"\n\nThe answer is {envelope.answer}"
    return envelope.reasoning + stated
