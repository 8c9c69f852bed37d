"""Flattening the records of chat logs, lm-eval and Inspect into plain rows."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import attrs

from reasonlab.plugins.datasets.columns import SYNONYMS
from reasonlab.plugins.toolkit.data import Exchange, Row, content_of, read_messages

_CUT_OFF = ("length", "max_tokens", "model_length")
_QUESTION = [name for group in SYNONYMS["question"] for name in group]


@attrs.frozen
class Logged:
    """What a log knows of a trace beyond its columns."""

    truncated: bool = False
    error: str | None = None
    exchange: Exchange | None = None


def flatten(rows: Iterator[Row]) -> Iterator[tuple[Row, Logged]]:
    """Each trace as a row, with what else its log knows."""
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


def text_of(content: Any, row: Row, attachments: Any = None) -> tuple[str, str]:
    """The text and the thinking in a field that holds a message."""
    with row.blamed():
        return content_of(content, attachments)


def _exchange(messages: Any, row: Row, attachments: Any = None) -> Exchange:
    with row.blamed():
        return Exchange.of(read_messages(messages, attachments))


def _plain(row: Row) -> tuple[Row, Logged]:
    logged = Logged(truncated=row.get("finish_reason", "stop_reason") in _CUT_OFF)
    messages = row.nested("messages", "conversations", "conversation")
    if messages is None:
        return row, logged
    # Anthropic's layout keeps the system prompt beside the messages.
    if isinstance(messages, list) and (system := row.get("system")):
        messages = [{"role": "system", "content": system}, *messages]
    exchange = _exchange(messages, row)
    found: dict[str, Any] = {"question": exchange.question}
    if outcome := exchange.outcome:
        found |= {"response": outcome.reply.text, "thinking": outcome.reply.reasoning}
    return Row(found | row.fields, row.where), attrs.evolve(logged, exchange=exchange)


def _lm_eval(row: Row) -> Iterator[tuple[Row, Logged]]:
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
        yield Row(fields | {"id": name, "response": reply}, row.where), Logged()


def _lm_eval_prompt(row: Row) -> str | None:
    match row.get("arguments"):
        case {"gen_args_0": {"arg_0": str(prompt) | [str(prompt)]}} | [[str(prompt), *_], *_]:
            with suppress(ValueError, RecursionError):
                return _exchange(json.loads(prompt), row).question
            return prompt
    return None


def _inspect(row: Row) -> tuple[Row, Logged]:
    sample = row.fields
    attachments = sample["attachments"] if isinstance(sample.get("attachments"), dict) else None
    asked = sample["input"]
    question = (
        _exchange(asked, row, attachments).question
        if isinstance(asked, list)
        else text_of(asked, row, attachments)[0]
    )
    match sample["output"].get("choices"):
        case [dict(choice), *_]:
            text, thinking = text_of(choice, row, attachments)
        case _:
            choice, (text, thinking) = (
                {},
                text_of(sample["output"].get("completion"), row, attachments),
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
    messages = sample.get("messages")
    return Row(fields, row.where), Logged(
        truncated=choice.get("stop_reason") in _CUT_OFF,
        exchange=_exchange(messages, row, attachments) if messages else None,
        error=str(error.get("message") if isinstance(error, dict) else error)
        if error and not text
        else None,
    )
