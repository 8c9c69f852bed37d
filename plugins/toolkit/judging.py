"""Asking a model for a verdict, and reading its one final verdict without guessing."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, TypeVar

import attrs

from reasonlab.core import Backend, Conversation, Message, Request, Trace, spoken
from reasonlab.plugins.toolkit.backtracking import has_backtrack
from reasonlab.plugins.toolkit.data import timeline

__all__ = [
    "Unreadable",
    "VerdictReader",
    "ask_for_verdict",
    "finds_fault",
    "is_conversation",
    "is_plain_remark",
    "object_schema",
]

T = TypeVar("T")

_RETRY_NOTICE = "That reply could not be read."
_TRUNCATED_NOTICE = "That reply was cut off, so be brief."
_MAX_KEPT_CHARACTERS = 2000
_MAX_JSON_ATTEMPTS = 2000

# Markdown's emphasis, and characters of no width.
_DECORATION = re.compile(r"[*`\u200b-\u200d\u2060\ufeff]|(?<!\w)_+|_+(?!\w)")
_TRAILING_COMMA = re.compile(r",\s*(?=[}\]])")
_BACKSLASH = re.compile(r'\\(["\\/bfnrt]|u[0-9a-fA-F]{4})?')
_JSON_OPENING = re.compile(r'\{\s*"|\[\s*\{')
# All that may come before a verdict in its sentence. Other words could deny it or quote it.
_LEAD_IN = re.compile(
    r"(?:\A|\n|[.!?]\s|, so )[ \t#-]*"
    r"(?:(?:so|thus|hence|therefore|my|the|final|overall|verdict|answer|is)[ ,:]+)*\Z",
    re.IGNORECASE,
)
_MAX_LEAD_IN = 80
_REMARK = re.compile(r"\s*(?:[.!]*\s*$|[.!]\s|[,;:(]|[-–—]\s|because\b)", re.IGNORECASE)
_QUALIFIED = re.compile(
    r"\?|^\W*(?:\d|not\b|no\W*$)|\bout of\b|\bscale\b|"
    r"\b(?:or|if|unless|but|yet|would|maybe|perhaps|partial\w*|partly|mostly|almost)\b",
    re.IGNORECASE,
)
_FAULT = re.compile(r"\b(?:wrong|incorrect|not correct)\b", re.IGNORECASE)
_FAULT_DENIED = re.compile(r"(?:\b(?:no|not|nothing)|n't)(?: \w+){0,2} (?:wrong|incorrect)", re.I)
_OBJECTION = re.compile(r"\W*(?:but|however|correction)\b", re.IGNORECASE)


@attrs.frozen
class Unreadable:
    """A judge's last reply, when none of its replies held a verdict."""

    text: str
    truncated: bool


def object_schema(**properties: Any) -> dict[str, Any]:
    """Return the JSON schema of an object with exactly these properties, in this order."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def ask_for_verdict(
    model: Backend,
    material: str,
    instruction: str,
    *,
    schema: Mapping[str, Any],
    read: Callable[[str], T | None],
    stand_in: str,
    retries: int = 1,
) -> Conversation[T | Unreadable]:
    """Ask for a verdict, and ask again if `read` finds none. A truncated reply is never read."""
    messages = [Message("user", f"{material}\n\n{instruction}")]
    constrained = True
    for _ in range(retries + 1):
        reply = yield Request(
            messages, model=model, stand_in=stand_in, reply_schema=schema if constrained else None
        )
        if not reply.truncated and (verdict := read(reply.text)) is not None:
            return verdict
        visible = spoken(reply.text)
        # Under a schema, some servers put the whole reply in the thinking, or never end it.
        constrained = constrained and bool(visible) and not reply.truncated
        notice = _TRUNCATED_NOTICE if reply.truncated else _RETRY_NOTICE
        messages += [
            Message("assistant", visible or "(no reply)"),
            Message("user", f"{notice} {instruction}"),
        ]
    return Unreadable(reply.text[-_MAX_KEPT_CHARACTERS:], reply.truncated)


def is_conversation(trace: Trace) -> bool:
    """Return whether a trace holds more than a question, its context and one reply."""
    if any(channel.startswith("tool") for channel in trace.channels):
        return True
    turns = timeline(trace)
    with_steps = [position for position, (_, steps) in enumerate(turns) if steps]
    if not with_steps:
        return False
    first, last = with_steps[0], with_steps[-1]
    # Later replies that hold no step are an intervention's own calls, such as more samples.
    has_later_reply = any(turn.role == "assistant" for turn, _ in turns[last + 1 :])
    if any(turn.role == "user" for turn, _ in turns[first : last if has_later_reply else None]):
        return True
    return not any(turn.role == "assistant" for turn, _ in turns[:first]) and any(
        trace.question not in turn.content and turn.content not in trace.context
        for turn, _ in turns[:first]
    )


def finds_fault(text: str) -> bool:
    """Return whether a text calls something wrong, which puts a passing verdict in doubt."""
    return bool(_FAULT.search(_FAULT_DENIED.sub("", text)))


def is_plain_remark(text: str) -> bool:
    """Return whether `text`, which follows a verdict on its line, leaves the verdict as it is."""
    if not _REMARK.match(text):
        return False
    same_sentence = re.split(r"[.!](?:\s|$)", text, maxsplit=1)[0]
    return not _QUALIFIED.search(same_sentence)


@attrs.frozen
class _Statement(Generic[T]):
    """A place where a reply speaks of its verdict. `verdict` is None if it gives no valid one."""

    start: int
    end: int
    verdict: T | None


@attrs.frozen
class VerdictReader(Generic[T]):
    """Reads a verdict that is given as JSON, or after a label such as "Score:".

    The last statement of a verdict decides. If that one is invalid, qualified or taken back, there
    is no verdict: an earlier statement never stands in for it.

    `keys` mark a JSON object as a verdict, and `from_json` reads such an object or a list.
    `from_line` reads what follows `label` on its line. `unlabelled` reads a reply that has neither.
    `contradicts` says whether the text after a verdict goes against it.
    """

    keys: tuple[str, ...]
    from_json: Callable[[Any], T | None]
    label: re.Pattern[str]
    from_line: Callable[[str], T | None]
    unlabelled: Callable[[str], T | None]
    contradicts: Callable[[T, str], bool]

    def read(self, reply: str, graded: str = "", instructions: str = "") -> T | None:
        """Return the verdict, unless it is copied from the `graded` text or the `instructions`."""
        text, graded = _normalised(spoken(reply)), _normalised(graded)
        statements = self._statements(text, graded, _normalised(instructions))
        if not statements:
            verdict = self.unlabelled(text)
            statements = [_Statement(0, 0, verdict)]
        *earlier, last = statements
        after = text[last.end :]
        if last.verdict is None or self.contradicts(last.verdict, after):
            return None
        if has_backtrack(after.strip()) or _OBJECTION.match(after):
            return None
        # A change of mind must be explained, and must end the reply. Otherwise it lists options.
        differing = [other for other in earlier if other.verdict not in (None, last.verdict)]
        if differing and (
            re.search(r"\w", after) or not re.search(r"\w{3}", text[differing[-1].end : last.start])
        ):
            return None
        return last.verdict

    def _statements(self, text: str, graded: str, instructions: str) -> list[_Statement[T]]:
        """Return a reply's statements of a verdict, in order."""
        statements, prose = [], text
        shown: list[Any] | None = None
        for value, start, end in _json_values(text):
            prose = prose[:start] + " " * (end - start) + prose[end:]
            if isinstance(value, dict) and not any(key in value for key in self.keys):
                continue
            if shown is None:
                shown = [value for value, _, _ in _json_values(f"{graded}\n{instructions}")]
            is_copied = value in shown or text[start:end] in graded
            if not is_copied:
                statements.append(_Statement(start, end, self.from_json(value)))
            elif not statements:
                statements.append(_Statement(start, end, None))
        planted = [
            self.from_line(part)
            for _, line in self._labelled(graded)
            for part in (line, re.split(r"[\s\"']", line)[0])
        ]
        for label, line in self._labelled(prose):
            start = max(0, label.start() - _MAX_LEAD_IN)
            verdict = self.from_line(line) if _LEAD_IN.search(prose, start, label.start()) else None
            verdict = None if verdict in planted else verdict
            # The rest of the sentence is part of the verdict, and the rest of the line follows it.
            length = len(re.split(r"(?<=[.!])\s", line, maxsplit=1)[0])
            statements.append(_Statement(label.start(), label.end() + length, verdict))
        return sorted(statements, key=lambda statement: statement.start)

    def _labelled(self, text: str) -> Iterator[tuple[re.Match[str], str]]:
        for label in self.label.finditer(text):
            end = text.find("\n", label.end())
            yield label, text[label.end() : end if end >= 0 else None]


def _normalised(text: str) -> str:
    """Remove decoration, and mend the two slips in JSON that cannot change what it means."""
    text = _TRAILING_COMMA.sub("", _DECORATION.sub("", text)).strip()
    # LaTeX in a string often has its backslashes unescaped.
    return _BACKSLASH.sub(lambda match: match[0] if match[1] else "\\\\", text)


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build an object with lowercase keys. A key that is given two values has none."""
    result: dict[str, Any] = {}
    for key, value in pairs:
        result[key.lower()] = value if result.get(key.lower(), value) == value else None
    return result


def _json_values(text: str) -> Iterator[tuple[Any, int, int]]:
    """Yield the outermost JSON objects and lists of objects, each with its start and end."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_without_conflicts)
    position = 0
    for _ in range(_MAX_JSON_ATTEMPTS):
        if not (opening := _JSON_OPENING.search(text, position)):
            return
        try:
            value, position = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            position = opening.start() + 1
        else:
            yield value, opening.start(), position
