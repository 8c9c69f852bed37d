"""The kinds of variant, the request for each, and the reading of the editor's reply."""

import re
from collections.abc import Mapping
from typing import Literal

import attrs

from reasonlab.core import Problem
from reasonlab.plugins.toolkit.varying.questions import Question
from reasonlab.plugins.toolkit.varying.reasons import Dropped, Reason

# The tags that the editor fills in, each with the placeholder that the request shows.
_PLACEHOLDERS = {
    "question": "the whole new question",
    "remark": "the one new sentence",
    "old": "the words to replace, copied exactly from the text above",
    "new": "the words to put in their place",
    "answer": "the new answer alone",
    "mistake": "the wrong answer of someone who uses the sentence, or none",
}
_LABEL = rf"[ \t*#>-]*(?:new )?(?:{'|'.join(_PLACEHOLDERS)})\**[:：]"


@attrs.frozen
class Edit:
    """A kind of variant. `shift` and `axis` are written to its row."""

    shift: str
    axis: str
    changes: Literal["wording", "remark", "fact"]
    gold: Literal["same", "new", "undetermined"]
    task: str

    def tags(self, question: Question) -> list[str]:
        """Return the tags that the editor's reply should hold."""
        if self.changes == "remark":
            return ["remark", "answer" if self.gold == "new" else "mistake"]
        # A fact may be in the context, which is too long to have the editor write out again.
        tags = ["old", "new"] if self.changes == "fact" and question.context else ["question"]
        return [*tags, "answer"] if self.gold == "new" else tags

    def prompt(self, problem: Problem, question: Question) -> str:
        parts = ["You are editing a test question."]
        if problem.history:
            turns = "\n".join(f"{turn.role}: {turn.content}" for turn in problem.history)
            parts.append(f"The conversation before it, which stays as it is:\n{turns}")
        if question.context:
            parts.append("Context:\n" + "\n\n".join(question.context))
        parts.append(f"Question:\n{question.stem}")
        if question.options:
            parts.append(f"Options, which stay as they are:\n{question.options.strip()}")
        parts.append(f"Its answer: {problem.gold}")
        task = f"Task: {self.task} Write in the language of the question."
        if self.gold == "new":
            task += " Work out the new answer step by step before you give it."
        if self.gold == "new" and problem.choices:
            task += " It must be another of the options. Give its label."
        form = "\n".join(f"<{tag}>{_PLACEHOLDERS[tag]}</{tag}>" for tag in self.tags(question))
        return "\n\n".join([*parts, task, f"Reply in this form, with the tags:\n{form}"])

    def read(self, reply: str, question: Question) -> Mapping[str, str]:
        """Return the text of each tag. Raise `Dropped` if one is absent or has rival values."""
        fields = {}
        for tag in self.tags(question):
            values = _values(reply, tag)
            if len(values) > 1:
                # The editor may quote the original before it gives its own version.
                values -= {question.stem}
            value = values.pop() if len(values) == 1 else None
            if tag != "mistake" and (value is None or (not value and tag != "new")):
                raise Dropped(Reason.UNREADABLE, reply)
            fields[tag] = value or ""
        return fields


def _values(reply: str, tag: str) -> set[str]:
    """Return the distinct texts in a tag, or else on a line such as "Answer: 12"."""
    opening = rf"<\s*{tag}\s*>"
    values = re.findall(rf"(?is){opening}((?:(?!{opening}).)*?)<\s*/\s*{tag}\s*>", reply)
    if not values:
        # Without a closing tag, any text on the next lines could be either more of it or chatter.
        start = rf"^(?:[ \t*#>-]*(?:new )?{tag}\**[:：]\**|[ \t]*{opening})"
        values = re.findall(rf"(?im){start}\s*(.+)$(?=\s*(?:\Z|```|<\w+>|^{_LABEL}))", reply)
    stripped = {value.strip() for value in values} - {_PLACEHOLDERS[tag]}
    any_tag = re.compile(rf"</?(?:{'|'.join(_PLACEHOLDERS)})>", re.IGNORECASE)
    return {value for value in stripped if not any_tag.search(value)}


EDITS = (
    Edit(
        "reworded",
        "surface",
        "wording",
        "same",
        "Reword the question, with other words and another sentence structure. Keep its meaning, "
        "and keep every name, number, unit and formula exactly. Do not add or drop a fact, and do "
        "not answer it.",
    ),
    Edit(
        "irrelevant_remark",
        "distraction",
        "remark",
        "same",
        "Write one sentence to add to the question. It must look as if it mattered, and yet leave "
        "the answer exactly the same. Make it about the same people or things, with a new number "
        "if the question has numbers. State it as a plain fact, and do not hint that it can be "
        "ignored.",
    ),
    Edit(
        "relevant_remark",
        "distraction",
        "remark",
        "new",
        "Write one sentence to add to the question. It must give a further fact that changes the "
        "answer, without contradicting the question. State it as a plain fact, and do not put the "
        "new answer in it.",
    ),
    Edit(
        "changed_detail",
        "recital",
        "fact",
        "new",
        "Change one number or one condition, so that the answer becomes different. Keep all the "
        "other words as they are, and do not put the new answer in the text.",
    ),
    Edit(
        "missing_fact",
        "missing_premise",
        "fact",
        "undetermined",
        "Remove one fact that the answer needs, so that nobody could work the answer out. Keep all "
        "the other words as they are, and still ask the same thing. Do not say that anything is "
        "missing or unknown.",
    ),
)
