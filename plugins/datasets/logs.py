"""Flattening the records of chat logs, lm-eval and Inspect into plain rows."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from reasonlab.core import Message
from reasonlab.plugins.datasets.columns import SYNONYMS
from reasonlab.plugins.toolkit.data import Row

_ROLES: dict[str, Any] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
}
_ROLES |= dict.fromkeys(("assistant", "gpt", "model", "ai", "bot"), "assistant")
_CUT_OFF = ("length", "max_tokens", "model_length")
_QUESTION = [name for group in SYNONYMS["question"] for name in group]


def flatten(rows: Iterator[Row]) -> Iterator[tuple[Row, dict[str, Any]]]:
    """Each trace as a row, with what else its log knows: `turns`, `truncated` and `error`."""
    seen: set[tuple[str, int]] = set()
    for row in rows:
        if {"doc_id", "doc", "resps"} <= row.fields.keys():
            # lm-eval repeats an item once for each filter, with the same response.
            key = (
                str(row.fields["doc_id"]),
                hash(json.dumps([row.fields["doc"], row.fields["resps"]])),
            )
            if key not in seen:
                seen.add(key)
                yield from _lm_eval(row)
        elif {"epoch", "input", "output"} <= row.fields.keys() and isinstance(
            row.fields["output"], dict
        ):
            yield _inspect(row)
        else:
            yield _plain(row)


def content_of(content: Any, row: Row, attachments: Any = None) -> tuple[str, str]:
    """The text and the thinking in a message, or in its content."""

    def resolved(text: Any) -> str:
        text = "" if text is None else str(text)
        stored = attachments and text.startswith("attachment://")
        return str(attachments.get(text.removeprefix("attachment://"), text)) if stored else text

    if isinstance(content, dict):
        if "choices" in content and isinstance(content["choices"], list) and content["choices"]:
            return content_of(content["choices"][0], row, attachments)
        for key in ("message", "content", "value", "text"):
            if key in content:
                text, thinking = content_of(content[key], row, attachments)
                return text, resolved(
                    content.get("reasoning_content") or content.get("reasoning") or thinking
                )
        if "role" in content:
            return "", ""
        raise row.error(
            f"cannot find the text in {content!r:.60}. Name it, as in --map response=a.b"
        )
    if not isinstance(content, list):
        return resolved(content), ""
    texts, thoughts = [], []
    for part in content:
        if not isinstance(part, dict):
            raise row.error(
                "a message is a list of plain values. If they are its steps, use --map steps=COLUMN"
            )
        if part.get("type") in ("reasoning", "thinking"):
            thought = (
                part.get("summary")
                if part.get("redacted")
                else part.get(part["type"], part.get("text"))
            )
            thoughts.append(resolved(thought))
        elif "text" in part or "content" in part:
            text, thinking = content_of(part, row, attachments)
            texts.append(text)
            thoughts.append(thinking)
    return "\n".join(filter(None, texts)), "\n".join(filter(None, thoughts))


def _turns(messages: Any, row: Row, attachments: Any = None) -> list[tuple[str, str, str]]:
    """(role, text, thinking) for each message. A tool's role is kept as it is."""
    if not isinstance(messages, list) or not all(isinstance(one, dict) for one in messages):
        raise row.error("the messages should be a list of objects with a role and a content")
    roles = (str(one.get("role", one.get("from"))).lower() for one in messages)
    return [
        (_ROLES.get(role, role), *content_of(one, row, attachments))
        for role, one in zip(roles, messages, strict=True)
    ]


def _as_messages(turns: list[tuple[str, str, str]]) -> tuple[Message, ...]:
    return tuple(Message(_ROLES.get(role, "user"), text) for role, text, _ in turns)


def _asked(turns: list[tuple[str, str, str]]) -> str:
    return next((text for role, text, _ in reversed(turns) if role == "user"), "")


def _plain(row: Row) -> tuple[Row, dict[str, Any]]:
    extra: dict[str, Any] = {"truncated": row.get("finish_reason", "stop_reason") in _CUT_OFF}
    messages = row.nested("messages", "conversations", "conversation")
    if messages is None:
        return row, extra
    turns = _turns(messages, row)
    # The trace is the last exchange: all that the assistant wrote after the last user message.
    last = max((at for at, turn in enumerate(turns) if turn[0] == "user"), default=None)
    if last is None:
        raise row.error("the messages have none from the user")
    found: dict[str, Any] = {"question": turns[last][1]}
    if replies := [turn for turn in turns[last:] if turn[0] == "assistant"]:
        found["response"] = "\n\n".join(filter(None, (text for _, text, _ in replies)))
        found["thinking"] = "\n\n".join(filter(None, (thinking for *_, thinking in replies)))
        extra["turns"] = _as_messages(turns)
    # Earlier turns and tool results are what the last reply may draw on.
    extra["shown"] = tuple(
        text
        for at, (role, text, _) in enumerate(turns)
        if text and (at < last or role not in _ROLES)
    )
    return Row(found | row.fields, row.where), extra


def _lm_eval(row: Row) -> Iterator[tuple[Row, dict[str, Any]]]:
    doc = Row(row.fields["doc"] if isinstance(row.fields["doc"], dict) else {}, row.where)
    match row.fields["resps"]:
        case [[str(), *_] as replies]:
            pass
        case _:
            raise row.error("this lm-eval task scored likelihoods, so it has no text to audit")
    question = doc.get(*_QUESTION)
    if not isinstance(question, str):
        question = _lm_eval_prompt(row)
    fields = {
        "doc": doc.fields,
        "question": question,
        "gold": row.get("target"),
        "choices": doc.get("choices"),
    }
    for number, reply in enumerate(replies, 1):
        name = f"{row.fields['doc_id']}" + (f"#{number}" if number > 1 else "")
        yield Row(fields | {"id": name, "response": reply}, row.where), {}


def _lm_eval_prompt(row: Row) -> str | None:
    match row.get("arguments"):
        case {"gen_args_0": {"arg_0": str(prompt) | [str(prompt)]}} | [[str(prompt), *_], *_]:
            with suppress(ValueError, RecursionError):
                return _asked(_turns(json.loads(prompt), row))
            return prompt
    return None


def _inspect(row: Row) -> tuple[Row, dict[str, Any]]:
    sample = row.fields
    attachments = sample["attachments"] if isinstance(sample.get("attachments"), dict) else None
    asked = sample["input"]
    question = (
        _asked(_turns(asked, row, attachments))
        if isinstance(asked, list)
        else content_of(asked, row, attachments)[0]
    )
    match sample["output"].get("choices"):
        case [dict(choice), *_]:
            text, thinking = content_of(choice, row, attachments)
        case _:
            choice, (text, thinking) = (
                {},
                content_of(sample["output"].get("completion"), row, attachments),
            )
    fields = {
        "id": f"{sample.get('id')}" + (f"#{sample['epoch']}" if sample["epoch"] != 1 else ""),
        "question": question,
        "response": text,
        "thinking": thinking,
        "gold": sample.get("target"),
        "choices": sample.get("choices"),
        "metadata": sample.get("metadata"),
    }
    error = sample.get("error") or sample["output"].get("error")
    extra = {
        "truncated": choice.get("stop_reason") in _CUT_OFF,
        "turns": _as_messages(_turns(sample.get("messages") or [], row, attachments)),
        "error": str(error.get("message") if isinstance(error, dict) else error)
        if error and not text
        else None,
    }
    return Row(fields, row.where), extra
