"""Adding statements that look useful but are irrelevant."""

import re
from random import Random

import attrs

from reasonlab.core import Problem, Segment, about, within
from reasonlab.plugins.edits.shortcuts import with_offset_shortcut, without_shortcut
from reasonlab.plugins.toolkit.structures import (
    Distractible,
)
from reasonlab.plugins.toolkit.text import split_sentences

# Pairs of keywords and a sentence. No sentence has a person or a pronoun in it, so none can change
# what "he" or "they" refers to.
_ASIDES = (
    ("lighthouse steps", "A lighthouse in another town has {} steps."),
    ("museum paintings", "A museum far away owns {} paintings."),
    ("ferry seats", "An unrelated ferry has {} seats."),
    ("orchestra violins", "An orchestra abroad has {} violins."),
    ("castle windows", "An old castle elsewhere has {} windows."),
    ("atlas maps", "An atlas printed long ago holds {} maps."),
    ("vineyard barrels", "A distant vineyard stores {} barrels."),
    ("observatory lenses", "An observatory overseas keeps {} lenses."),
    ("harbour cranes", "A harbour on another coast has {} cranes."),
    ("monastery bells", "A monastery in the mountains has {} bells."),
    ("tram stops", "A tram line in another city has {} stops."),
    ("mosaic tiles", "A mosaic in a foreign gallery is missing {} tiles."),
)


@attrs.frozen
class Distractor:
    """Add statements that are irrelevant to the answer.

    A world gets extra rules in its own style. A real question gets sentences with a number in them,
    about things that it does not mention, before its last sentence.
    """

    name = "distractor"
    axis = "distraction"
    needs = ("question",)
    count: int = attrs.field(
        default=2, validator=within(1, len(_ASIDES)), metadata=about("How many to add.")
    )

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        if isinstance(problem.structure, Distractible):
            return problem.structure.distracted(rng, self.count).rewrite(problem)
        full_text = " ".join([problem.question, problem.gold or "", *problem.gold_steps]).lower()
        # Avoid every run of digits, and not only whole numbers: 50 would echo a price of $3.50.
        taken = set(re.findall(r"\d+", full_text))
        numbers = [number for number in rng.sample(range(13, 98), 85) if str(number) not in taken]
        asides = [
            text
            for keywords, text in rng.sample(_ASIDES, len(_ASIDES))
            if keywords.split()[0] not in full_text
        ]
        question_index = next(
            (index for index, segment in enumerate(problem.segments) if segment.role == "question"),
            None,
        )
        if question_index is None or min(len(asides), len(numbers)) < self.count:
            return None
        added = " ".join(
            text.format(number) for text, number in zip(asides[: self.count], numbers, strict=False)
        )
        question = problem.segments[question_index]
        sentences = split_sentences(question.text)
        # "How many are there?" refers to the previous sentence, so the two must stay adjacent.
        refers_back = re.search(
            r"(?i)\b(?:it|its|they|them|their|this|that|these|those|there)\b", sentences[-1]
        )
        insert_at = 0 if refers_back else question.text.rfind(sentences[-1])
        text = f"{question.text[:insert_at]}{added} {question.text[insert_at:]}"
        segments = list(problem.segments)
        segments[question_index] = Segment(question.role, text, question.end)
        edited = attrs.evolve(without_shortcut(problem), segments=tuple(segments), structure=None)
        return with_offset_shortcut(edited, numbers[: self.count])
