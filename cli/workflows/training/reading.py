"""Reading the replies and rows that a trainer passes to a reward.

A row may have been through Arrow, which gives each mapping the keys of every row, with None for
those that it lacked.
"""

from collections.abc import Collection, Mapping
from functools import lru_cache
from numbers import Number
from string import ascii_uppercase
from typing import Any

from reasonlab.core.api.bases import BaseFormat, adapt
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.messages import Completion
from reasonlab.core.api.options import is_component, models_in
from reasonlab.core.api.problems import UNDETERMINED, AnswerFormat, Problem, Segment
from reasonlab.plugins.toolkit.answers import (
    ChoiceFormat,
    DateFormat,
    MathFormat,
    NumberFormat,
    TextFormat,
    UnanswerableFormat,
    WordFormat,
    format_for,
    labels_in,
    listed_choices,
    statements,
)
from reasonlab.plugins.toolkit.data import read_messages
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import installed

Row = Mapping[str, Any]

_COLUMNS = (
    "question gold other_golds gold_steps factors format choices possible_answers generator".split()
)
# These need no registry, which takes a while to load.
_COMMON_FORMATS: dict[str, AnswerFormat] = {
    answer_format.name: answer_format
    for answer_format in (NumberFormat(), ChoiceFormat(), TextFormat(), MathFormat(), DateFormat())
}


def _is_list(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping | set)


def _is_message(value: Any) -> bool:
    return isinstance(value, Mapping) and "role" in value


def _wrong_type(what: str, expected: str, value: Any) -> InputError:
    return InputError(f"{what} must be {expected}, but is {value!r:.60}.")


def text_of(reply: Any) -> str:
    """Return all that the model wrote, with any separate thinking in a think block."""
    if isinstance(reply, str):
        return reply
    if not _is_list(reply) or not all(map(_is_message, reply)):
        raise _wrong_type("A reply", "text, or a list of messages that each have a `role`", reply)
    # Some chat templates call the field `thinking`.
    messages = [{"reasoning_content": message.get("thinking"), **message} for message in reply]
    turns = [turn for turn in read_messages(messages) if turn.role == "assistant"]
    return Completion(
        "\n".join(turn.content for turn in turns),
        "\n".join(turn.reasoning for turn in turns if turn.reasoning),
    ).full_text


def batch_of(completions: Any, columns: Mapping[str, Any]) -> list[tuple[str, Row]]:
    """Pair each completion's text with its row. Columns that no reward reads are ignored."""
    if not _is_list(completions):
        raise _wrong_type("`completions`", "a list with an entry for each reply", completions)
    if columns.get("gold") is None:
        raise InputError("A reward needs the column `gold`, with each problem's right answer.")
    lists = {name: columns[name] for name in _COLUMNS if columns.get(name) is not None}
    for name, values in lists.items():
        if not _is_list(values) or len(values) != len(completions):
            expected = (
                f"a list with an entry for each completion, of which there are {len(completions)}"
            )
            raise _wrong_type(f"The column `{name}`", expected, values)
    return [
        (text_of(completion), dict(zip(lists, values, strict=True)))
        for completion, *values in zip(completions, *lists.values(), strict=True)
    ]


def row_of(gold: Any, columns: Any) -> Row:
    if not isinstance(columns, Mapping | None):
        raise _wrong_type("`extra_info`", "a dict of the row's columns, or None", columns)
    return {**(columns or {}), "gold": gold}


def problem_of(row: Row) -> Problem:
    """Return the problem that a row describes. Only its `gold` is required."""
    golds = [*_golds(row["gold"]), *_golds(_texts(row, "other_golds"))]
    if not golds:
        raise InputError("A gold is empty, so no reply could be graded. Leave that problem out.")
    question, choices = _text(row, "question"), _choices(row.get("choices"))
    if not choices and len(golds[0]) == 1 and golds[0].isupper():
        choices = listed_choices(question)
    if golds[0].lower() == UNDETERMINED:
        golds = [UNDETERMINED]
        answer_format: AnswerFormat = UnanswerableFormat(
            ChoiceFormat() if choices else NumberFormat()
        )
    else:
        answer_format = _format(row, golds, question, choices)
    if isinstance(answer_format, ChoiceFormat):
        golds = [_label(gold, choices) for gold in golds]
    if not isinstance(factors := row.get("factors"), Mapping | None):
        raise _wrong_type("`factors`", "a dict", factors)
    steps = _texts(row, "gold_steps")
    if not steps and adapt(answer_format, BaseFormat).prose is False:
        raise InputError(f"Format {answer_format.name!r} needs the column `gold_steps`.")
    return Problem(
        id="",
        segments=(Segment("question", question),),
        format=answer_format,
        gold=golds[0],
        other_golds=tuple(golds[1:]),
        gold_steps=steps,
        factors={name: value for name, value in (factors or {}).items() if value is not None},
        choices=choices,
    )


def generator_of(row: Row) -> Any:
    """Return the row's generator with its default options, or None if it cannot be built so."""
    return _default_generator(name) if (name := _text(row, "generator")) else None


@lru_cache(maxsize=64)
def _default_generator(name: str) -> Any:
    try:
        # Looking the name up first keeps a row from setting options, such as a path.
        installed().find("generator", name)
        return Builder(installed()).build_one("generator", name)
    except InputError:
        return None


def _text(row: Row, column: str) -> str:
    if not isinstance(value := row.get(column), str | None):
        raise _wrong_type(f"`{column}`", "text", value)
    return value or ""


def _texts(row: Row, column: str) -> tuple[str, ...]:
    if (values := row.get(column)) is None:
        return ()
    if not _is_list(values) or not all(isinstance(value, str) for value in values):
        raise _wrong_type(f"`{column}`", "a list of texts", values)
    return tuple(values)


def _golds(gold: Any) -> list[str]:
    texts = []
    for value in gold if _is_list(gold) else [gold]:
        # NaN, which is how pandas writes an empty cell, differs from itself.
        if not isinstance(value, str | Number) or value != value:
            raise _wrong_type("A gold", "text, a number or a list of these", gold)
        text = ("yes" if value else "no") if isinstance(value, bool) else str(value).strip()
        if ("####" in text or "\\boxed" in text) and (stated := statements(text)):
            text = stated[0].text.strip()  # The gold is a whole worked solution.
        texts.append(text)
    return [text for text in texts if text]


def _choices(choices: Any) -> dict[str, str]:
    if _is_list(choices):
        choices = dict(zip(ascii_uppercase, choices, strict=False))
    if not isinstance(choices, Mapping | None):
        raise _wrong_type("`choices`", "a list of options, or a dict of them by label", choices)
    return {str(label): str(text) for label, text in (choices or {}).items() if text is not None}


def _label(gold: str, choices: Mapping[str, str]) -> str:
    """Return the labels that a gold gives, or the label of the option whose text it is."""
    labels = labels_in(gold, choices) or [key for key, text in choices.items() if text == gold]
    if not labels:
        raise InputError(f"The gold {gold!r} is neither a label nor an option in `choices`.")
    return ", ".join(labels)


def _format(row: Row, golds: list[str], question: str, choices: Mapping[str, str]) -> AnswerFormat:
    spec = row.get("format")
    if spec is None:
        return ChoiceFormat() if choices else format_for(golds, question)
    if is_component(spec) or isinstance(spec, Mapping):
        return _build_format(spec)
    if not isinstance(spec, str):
        raise _wrong_type("`format`", "the name of an answer format", spec)
    if spec == WordFormat.name:
        words = _texts(row, "possible_answers")
        return WordFormat(words) if words else TextFormat()
    return _COMMON_FORMATS.get(spec) or _named_format(spec, _text(row, "generator"))


@lru_cache(maxsize=64)
def _named_format(spec: str, generator_name: str) -> AnswerFormat:
    """Return an installed format, or else the one of that name which the generator uses."""
    is_installed = any(entry.name == spec for entry in installed().entries("format"))
    if not is_installed and generator_name and (generator := _default_generator(generator_name)):
        problem: Problem = next(iter(generator.generate(0, "test")))
        if problem.format.name == spec:
            return problem.format
    return _build_format(spec)


def _build_format(spec: Any) -> AnswerFormat:
    answer_format: AnswerFormat = Builder(installed()).build_one("format", spec)
    if models_in(answer_format):
        raise InputError(
            f"Format {answer_format.name!r} asks a model, which only `run` and `audit` can do. "
            "Choose a format that grades by rule."
        )
    return answer_format
