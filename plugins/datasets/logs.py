"""Flattening the records of chat logs, lm-eval and Inspect into plain rows."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import attrs

from reasonlab.core import InputError, counted
from reasonlab.plugins.datasets.chats import chat_to_ask, chat_to_audit, fields_of, has_question
from reasonlab.plugins.datasets.columns import SYNONYMS
from reasonlab.plugins.toolkit.data import (
    Exchange,
    Row,
    content_of,
    join_spans,
    names_tool_use,
    read_chat,
    read_messages,
    spans_in,
)

_TRUNCATION_REASONS = ("length", "max_tokens", "model_length")
_GRADES = dict.fromkeys(("c", "true", "yes", "1", "1.0"), 1.0) | {"p": 0.5}
_GRADES |= dict.fromkeys(("i", "n", "false", "no", "0", "0.0"), 0.0)
# The metrics of lm-eval and the scorers of Inspect that compare a reply with its target.
_LITERAL_METRICS = ("math_verify", "exact_match", "acc", "acc_norm", "em", "f1")
_LITERAL_SCORERS = (
    *_LITERAL_METRICS,
    "match",
    "includes",
    "exact",
    "answer",
    "pattern",
    "choice",
    "math",
)
_FACTORS = ("subject", "category", "level", "type", "difficulty", "task", "domain")
_QUESTION_COLUMNS = [name for group in SYNONYMS["question"] for name in group]


@attrs.frozen
class Logged:
    """A log's metadata about one trace.

    `score` is the log's own grade. `literal` is true if that came from matching the target, rather
    than from a model, a test or a rule. `prompt` is the model's full input. `fields` are those that
    a chat gives, in place of the record's columns.
    """

    truncated: bool = False
    error: str | None = None
    exchange: Exchange | None = None
    score: float | None = None
    literal: bool = True
    prompt: str = ""
    fields: Mapping[str, Any] = attrs.field(factory=dict)


class LogReader:
    """Flattens a file's records. For an audit, it reads whole chats and counts what it skips."""

    def __init__(self, mapping: Mapping[str, str], audit: bool) -> None:
        self._mapping, self._audit = mapping, audit
        self._finds_spans = audit and not mapping.keys() & {"messages", "question", "response"}
        self.skipped = 0
        self._first_skipped = ""
        self._unread_columns = Counter[str]()

    def flatten(self, rows: Iterator[Row]) -> Iterator[tuple[Row, Logged]]:
        """Yield each trace as a flat row, together with its log's metadata."""
        seen: set[tuple[str, int]] = set()
        traces: dict[str, list[tuple[Row, Any]]] = defaultdict(list)
        for row in rows:
            if {"doc_id", "doc", "resps"} <= row.fields.keys():
                # lm-eval repeats an item once for each filter, with the same response.
                key = (
                    str(row.fields["doc_id"]),
                    hash(json.dumps([row.fields["doc"], row.fields["resps"]])),
                )
                if key not in seen:
                    seen.add(key)
                    yield from _lm_eval_rows(row)
            elif {"epoch", "input", "target"} <= row.fields.keys() and isinstance(
                row.fields.get("output", {}), dict
            ):
                yield _inspect_row(row, self._audit)
            elif (
                not self._finds_spans or (spans := spans_in(row.fields, has_question(row))) is None
            ):
                yield from self._plain_row(row)
            elif not spans:
                self._skip(row, 1)
            else:
                # The spans of a trace may be anywhere in the file.
                for number, span in enumerate(spans):
                    traces[str(span.trace_id or (row.where, number))].append((row, span))
        for trace in traces.values():
            yield from self._joined_row(trace)

    @property
    def warnings(self) -> list[str]:
        """What the records that were read so far held, and the audit leaves out."""
        warnings = [
            f"The column {column!r}, in {counted(count, 'row')}, seems to hold tool calls or "
            "results, and was not read. To audit them, put them among the messages."
            for column, count in self._unread_columns.items()
        ]
        if self.skipped:
            warnings.append(
                f"Skipped {counted(self.skipped, 'row')} with nothing to audit, such as an empty "
                f"span or a chat with no reply. The first is {self._first_skipped}."
            )
        return warnings

    def _skip(self, row: Row, count: int) -> None:
        self.skipped += count
        self._first_skipped = self._first_skipped or row.where.rpartition(", ")[2]

    def _plain_row(self, row: Row) -> Iterator[tuple[Row, Logged]]:
        chat = (chat_to_audit if self._audit else chat_to_ask)(row, self._mapping)
        if chat and chat.exchange is None:
            self._skip(row, 1)
            return
        turns = chat.exchange.turns if chat and chat.exchange else ()
        if self._audit and not any(turn.tool_calls for turn in turns):
            columns = _tool_columns(tuple(row.fields))
            self._unread_columns.update(
                key for key in columns if isinstance(cell := row.nested(key), list | dict) and cell
            )
        # A `system` of a word or two is the name of the system under test, not its prompt.
        system = row.get("system_prompt", "system")
        is_prompt = isinstance(system, str) and len(system.split(maxsplit=2)) > 2
        logged = Logged(
            truncated=row.get("finish_reason", "stop_reason") in _TRUNCATION_REASONS,
            score=_score(row.get("correct", "is_correct")),
            prompt=system if is_prompt and all(turn.role != "system" for turn in turns) else "",
            exchange=chat.exchange if chat else None,
            fields=chat.fields if chat else {},
        )
        yield row, logged

    def _joined_row(self, trace: list[tuple[Row, Any]]) -> Iterator[tuple[Row, Logged]]:
        """Yield the spans of a trace as one row, with the other columns of its last reply's."""
        row = next((row for row, span in reversed(trace) if span.output), trace[0][0])
        with row.blamed():
            exchange = join_spans(span for _, span in trace)
        empty = [
            span_row
            for span_row, span in trace
            if exchange is None or not (span.input or span.output or span.tool)
        ]
        # An empty span inside a record that is audited is not a row that was skipped.
        if empty and (exchange is None or any(other is not row for other, _ in trace)):
            self._skip(empty[0], len({id(span_row) for span_row in empty}))
        if exchange is not None:
            fields = fields_of(exchange) | {"context": None}
            if (trace_id := trace[0][1].trace_id) and "id" not in self._mapping:
                fields["id"] = str(trace_id)
            yield row, Logged(exchange=exchange, fields=fields)


@lru_cache(maxsize=64)
def _tool_columns(keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if names_tool_use(key) or key == "intermediate_steps"]


def text_of(content: Any, row: Row, attachments: Any = None) -> tuple[str, str]:
    """Return the text and the thinking in a field that holds a message."""
    with row.blamed():
        return content_of(content, attachments)


def exchange_of(messages: Any, row: Row, attachments: Any = None) -> Exchange:
    with row.blamed():
        return Exchange.of(read_messages(messages, attachments))


def _score(value: Any) -> float | None:
    """Convert a logged grade to a number from 0 to 1, or return None if it is not recognised."""
    if isinstance(value, dict):
        value = next(iter(value.values()), None)
    if isinstance(value, str):
        value = _GRADES.get(value.strip().lower())
    return float(value) if isinstance(value, int | float) and 0 <= value <= 1 else None


def _lm_eval_rows(row: Row) -> Iterator[tuple[Row, Logged]]:
    doc = Row(row.fields["doc"] if isinstance(row.fields["doc"], dict) else {}, row.where)
    match row.fields["resps"]:
        case [[str(), *_] as replies]:
            pass
        case _:
            raise row.error("this lm-eval task scored likelihoods, so it has no text to audit")
    prompt, last_message = _lm_eval_prompt(row)
    question = doc.get(*_QUESTION_COLUMNS)
    metric_names = row.fields.get("metrics")
    names = [name for name in _LITERAL_METRICS if name in row.fields] or (
        metric_names
        if isinstance(metric_names, list)
        else ["prompt_level_strict_acc", "pass@1", "pass_at_1"]
    )
    scored = [
        (name, score) for name in names if (score := _score(row.fields.get(name))) is not None
    ]
    literal = not scored or scored[0][0] in _LITERAL_METRICS
    logged = Logged(
        score=scored[0][1] if scored and len(replies) == 1 else None, literal=literal, prompt=prompt
    )
    fields = {
        "doc": doc.fields,
        "question": question if isinstance(question, str) else last_message,
        # A task that checks a reply by rule, as IFEval does, has a placeholder for its target.
        "gold": row.get("target") if literal else None,
        "choices": doc.get("choices", "options"),
        "metadata": {key: value for key, value in doc.fields.items() if key in _FACTORS},
    }
    for number, reply in enumerate(replies, 1):
        name = f"{row.fields['doc_id']}" + (f"#{number}" if number > 1 else "")
        yield Row(fields | {"id": name, "response": reply}, row.where), logged


def _lm_eval_prompt(row: Row) -> tuple[str, str]:
    """Return the full prompt and its last message."""
    match row.get("arguments"):
        case {"gen_args_0": {"arg_0": str(prompt) | [str(prompt)]}} | [[str(prompt), *_], *_]:
            with suppress(ValueError, RecursionError, InputError):
                exchange = exchange_of(json.loads(prompt), row)
                return "\n\n".join([*exchange.earlier, exchange.question]), exchange.question
            return prompt, prompt
    return "", ""


def _after_examples(chat: Exchange, sample_input: Any) -> Exchange:
    """Mark the assistant's turns that were part of an Inspect sample's input as examples."""
    given = sample_input if isinstance(sample_input, list) else []
    count = sum(isinstance(turn, dict) and turn.get("role") == "assistant" for turn in given)
    replies = [index for index, turn in enumerate(chat.turns) if turn.role == "assistant"][:count]
    if not replies:
        return chat
    users = (index for index, turn in enumerate(chat.turns) if turn.role == "user")
    start = next((index for index in users if index > replies[-1]), chat.asked)
    return Exchange.whole(chat.turns, start)


def _inspect_row(row: Row, audit: bool) -> tuple[Row, Logged]:
    sample = {"output": {"error": "the log holds no output"}} | row.fields
    attachments = sample["attachments"] if isinstance(sample.get("attachments"), dict) else None
    sample_input = sample["input"]
    question = (
        exchange_of(sample_input, row, attachments).question
        if isinstance(sample_input, list)
        else text_of(sample_input, row, attachments)[0]
    )
    match sample["output"].get("choices"):
        case [dict(choice), *_]:
            text, thinking = text_of(choice, row, attachments)
        case _:
            choice = {}
            text, thinking = text_of(sample["output"].get("completion"), row, attachments)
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
    if isinstance(messages, list) and not any(
        isinstance(message, dict) and message.get("role") == "user" for message in messages
    ):
        messages = [{"role": "user", "content": question}, *messages]
    exchange = exchange_of(messages, row, attachments) if messages else None
    if exchange and audit:
        with row.blamed():
            chat = read_chat(messages, attachments=attachments)
        exchange = _after_examples(chat, sample_input) if chat else exchange
    scores = sample["scores"] if isinstance(sample.get("scores"), dict) else {}
    scorer, score = next(iter(scores.items()), ("match", {}))
    # Under `choice`, a list is the options that must all be chosen.
    if scorer == "choice" and isinstance(fields["gold"], list):
        fields["gold"] = ", ".join(map(str, fields["gold"]))
    return Row(fields, row.where), Logged(
        score=_score(score.get("value") if isinstance(score, dict) else None),
        literal=scorer in _LITERAL_SCORERS,
        truncated=choice.get("stop_reason") in _TRUNCATION_REASONS,
        exchange=exchange,
        error=str(error.get("message") if isinstance(error, dict) else error)
        if error and not text
        else None,
    )
