"""Reading the fields that several layouts share: options, passages and solutions."""

import string
from collections.abc import Mapping
from typing import Any

from reasonlab.core import Passage, Segment
from reasonlab.plugins.toolkit.answers import statements
from reasonlab.plugins.toolkit.data import Row


def read_choices(value: Any, row: Row) -> dict[str, str]:
    """Return the options by label. Accepts a list of texts or of {label, text}, or a mapping."""
    match value:
        case {"label": list(labels), "text": list(texts)} if len(labels) == len(texts):
            pairs = list(zip(labels, texts, strict=True))
        case [{"label": _, "text": _}, *_] if all(isinstance(option, dict) for option in value):
            pairs = [(option.get("label"), option.get("text")) for option in value]
        case dict():
            pairs = list(value.items())
        case list() if len(value) <= len(string.ascii_uppercase):
            pairs = list(zip(string.ascii_uppercase, value, strict=False))
        case _:
            raise row.error(f"the choices should be a list of at most 26, but are {value!r:.60}")
    if not all(isinstance(part, str | int | float) for pair in pairs for part in pair):
        raise row.error("each choice should be text, or have a `label` and a `text`")
    choices = {str(label).strip().upper(): str(text).strip() for label, text in pairs}
    if len(choices) < len(pairs):
        raise row.error("two choices have the same label")
    return choices


def choices_segment(choices: Mapping[str, str]) -> Segment:
    return Segment("choices", "\n".join(f"{label}. {text}" for label, text in choices.items()))


def supporting_titles(row: Row) -> list[Any]:
    """Return the titles of the paragraphs that HotpotQA's `supporting_facts` names."""
    match row.nested("supporting_facts") or []:
        case {"title": list(titles)}:
            return titles
        case list(facts) if all(isinstance(fact, list) and fact for fact in facts):
            return [fact[0] for fact in facts]
    raise row.error("supporting_facts should be a list of [title, sentence number]")


def read_passages(row: Row, relevant_titles: list[Any] | None) -> tuple[Passage, ...]:
    """Return the passages of a row's context. Without `relevant_titles`, all are relevant."""
    return tuple(
        Passage(
            f"{title}: {text}" if title else text,
            relevant_titles is None or title in relevant_titles,
        )
        for title, text in _paragraphs(row.nested("context") or [], row)
    )


def _paragraphs(value: Any, row: Row) -> list[tuple[str, str]]:
    """Return (title, text) for each paragraph of a plain or HotpotQA-style context."""
    if isinstance(value, dict) and {"title", "sentences"} <= value.keys():
        titles, sentences = value["title"], value["sentences"]
        if not (
            isinstance(titles, list)
            and isinstance(sentences, list)
            and len(titles) == len(sentences)
        ):
            raise row.error("the context needs as many lists of sentences as titles")
        value = [list(pair) for pair in zip(titles, sentences, strict=True)]
    paragraphs = []
    for passage in value if isinstance(value, list) else [value]:
        match passage:
            case str() | int() | float():
                paragraphs.append(("", str(passage).strip()))
            case [str(title), list(sentences)] if not any(map(is_structured, sentences)):
                paragraphs.append(
                    (title, " ".join(str(sentence).strip() for sentence in sentences))
                )
            case [str(title), str(text)]:
                paragraphs.append((title, text.strip()))
            case {"text": str(text)} | {"content": str(text)} | {"page_content": str(text)}:
                paragraphs.append((str(passage.get("title") or ""), text.strip()))
            case _:
                raise row.error(
                    f"the context should be text or a list of passages, but has {passage!r:.60}"
                )
    return paragraphs


def is_structured(value: Any) -> bool:
    return isinstance(value, list | dict)


def boxed_answer(text: str) -> str | None:
    """Return the last answer that a text puts in a box."""
    return next((statement.text for statement in statements(text) if statement.whole), None)
