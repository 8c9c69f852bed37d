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
# JSON would also halve the two backslashes that end a row of a matrix, unless there are four.
_ROW_BREAK = re.compile(r"(?<!\\)\\\\(?=[\s\d&-]|\\[a-z]|[a-z]\b)")
_MAX_ATTEMPTS = 8


@attrs.frozen
class Envelope:
    """The fields of a reply in JSON. `end` is where it stops in the text."""

    answer: str | None
    reasoning: str
    end: int


def _as_text(value: object, separator: str) -> str:
    if isinstance(value, list):
        return separator.join(_as_text(item, separator) for item in value)
    if isinstance(value, dict):
        return " ".join(_as_text(item, separator) for key, item in value.items() if key != "step")
    return value if isinstance(value, str) else json.dumps(value)


def _escaped(text: str) -> str:
    if "\\begin{" in text:
        text = _ROW_BREAK.sub(r"\g<0>\g<0>", text)
    return _COMMAND.sub(lambda match: "\\\\" if match[1] else match[0], text)


def _unescaped(text: str) -> str:
    body = re.sub(r'\\.|(")', lambda match: '\\"' if match[1] else match[0], _escaped(text))
    with suppress(ValueError):
        return str(json.loads(f'"{body}"', strict=False))
    return text


def open_envelope(text: str) -> Envelope | None:
    """Return the answer and reasoning of a reply that is, or ends in, a JSON object.

    Models often write invalid JSON, so the two usual fields are also searched for by name.
    """
    openings = [match.start() for match in _OPENING.finditer(text)] if '"' in text else []
    if not openings:
        return None
    envelope = None
    for start in dict.fromkeys([*openings[:2], *openings[-_MAX_ATTEMPTS:]]):
        if envelope and start < envelope.end:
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
                envelope = Envelope(
                    _as_text(answer, ", "),
                    _as_text(reasoning, "\n"),
                    max(start + 1, len(text) - rest),
                )
    return envelope or _from_invalid_json(text)


def _from_invalid_json(text: str) -> Envelope | None:
    answer_keys = list(_ANSWER.finditer(text))
    reasoning_key = _REASONING.search(text)
    if not (answer_keys or reasoning_key):
        return None
    value = _VALUE.match(text, answer_keys[-1].end()) if answer_keys else None
    stop = (
        answer_keys[-1].start()
        if answer_keys and reasoning_key and answer_keys[-1].start() > reasoning_key.end()
        else len(text)
    )
    reasoning = (
        text[reasoning_key.end() : stop].rstrip("`}, \n").removesuffix('"') if reasoning_key else ""
    )
    answer = None
    if value:
        answer = _unescaped(value[1] if value[1] is not None else value[2].strip())
    closed = text.find("}\n```", value.end()) if value else -1
    return Envelope(answer, _unescaped(reasoning), len(text) if closed < 0 else closed)


def unwrapped(text: str) -> str:
    """Rewrite a JSON reply as prose, and return any other reply unchanged."""
    envelope = open_envelope(text)
    if envelope is None or not envelope.reasoning:
        return text
    stated = "" if envelope.answer is None else f"\n\nThe answer is {envelope.answer}"
    return envelope.reasoning + stated
