"""The parts of a question that an edit may change, and the parts that it must leave."""

import re
from collections.abc import Mapping

import attrs

from reasonlab.core import Problem
from reasonlab.plugins.toolkit.answers import listed_choices
from reasonlab.plugins.toolkit.text import split_sentences
from reasonlab.plugins.toolkit.varying.reasons import Dropped, Reason

# Where sentences of Chinese, Japanese, Hindi and Spanish meet, which `split_sentences` may miss.
_SENTENCE_BREAK = re.compile(r"(?<=[。！？।])|(?<=\. )(?=¿)")


@attrs.frozen
class Question:
    """A question's text. Edits change `stem` and `context`, and never the options.

    `inline_options` is the end of a question that lists its own options. `choices` are options
    from a column of their own.
    """

    stem: str
    context: tuple[str, ...] = ()
    inline_options: str = ""
    choices: Mapping[str, str] = attrs.field(factory=dict)

    @classmethod
    def of(cls, problem: Problem) -> "Question":
        def texts(role: str) -> list[str]:
            return [segment.text for segment in problem.segments if segment.role == role]

        text, context = "\n".join(texts("question")).strip(), tuple(texts("context"))
        if texts("choices"):
            return cls(text, context, choices=problem.choices)
        stem = _before_options(text) if problem.choices else text
        return cls(stem, context, text[len(stem) :])

    @property
    def text(self) -> str:
        """The value of the column `question`."""
        return self.stem + self.inline_options

    @property
    def editable(self) -> str:
        return "\n\n".join([*self.context, self.stem])

    @property
    def options(self) -> str:
        listed = "".join(f"\n{label}. {text}" for label, text in self.choices.items())
        return self.inline_options + listed

    @property
    def shown(self) -> str:
        """Everything that a model is shown."""
        return self.editable + self.options

    def with_stem(self, stem: str) -> "Question":
        """Replace the stem. Options that the editor repeated after it are removed."""
        if self.options and (repeated := listed_choices(stem)) != listed_choices(self.stem):
            if repeated != listed_choices(self.options):
                raise Dropped(Reason.CHANGED_OPTIONS, stem)
            stem = _before_options(stem)
        return attrs.evolve(self, stem=stem)

    def with_remark(self, remark: str) -> "Question":
        """Insert a sentence just before the sentence that asks."""
        sentences = [
            part.strip()
            for sentence in split_sentences(self.stem)
            for part in _SENTENCE_BREAK.split(sentence)
            if part.strip()
        ]
        asking = [sentence for sentence in sentences if sentence.endswith(("?", "？", "؟"))]
        start = max(self.stem.rfind((asking or sentences or [self.stem])[-1]), 0)
        if remark[-1].isalnum():
            remark += "."
        space = "" if remark.endswith(("。", "！")) else " "
        return attrs.evolve(self, stem=self.stem[:start] + remark + space + self.stem[start:])

    def with_replacement(self, old: str, new: str) -> "Question":
        """Replace text that occurs exactly once in the context and the stem."""
        parts = [*self.context, self.stem]
        if (count := sum(part.count(old) for part in parts)) != 1:
            raise Dropped(Reason.UNREADABLE, f"The text to replace occurs {count} times: {old}")
        *context, stem = (part.replace(old, new).strip() for part in parts)
        if not stem:
            raise Dropped(Reason.UNREADABLE, "The edit removes the whole question.")
        return attrs.evolve(self, stem=stem, context=tuple(filter(None, context)))


def _before_options(text: str) -> str:
    """Return the text before the options that it lists, or all of it if it lists none."""
    if not (listed := listed_choices(text)):
        return text
    label, option = next(iter(listed.items()))
    marks = list(re.finditer(rf"\(?\b(?i:{label})[.):][ \t]+{re.escape(option)}", text))
    return (text[: marks[-1].start()].rstrip() if marks else "") or text
