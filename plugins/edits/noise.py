"""Format noise, as in DataAlchemy."""

import re
from random import Random
from typing import Literal

import attrs

from reasonlab.core import Problem, Segment, about, within

_MODES = ("insert", "delete", "modify")
_WORD = re.compile(r"(\S+)(\s*)")


@attrs.frozen
class Noise:
    """Insert a junk token before random words, delete them, or replace them with the token.

    The gold does not change, so after a word is lost it may no longer follow from the prompt. Each
    problem's `gold_follows` records whether it still does.
    """

    name = "noise"
    axis = "surface"
    mode: Literal["insert", "delete", "modify", "hybrid"] = attrs.field(
        default="hybrid", metadata=about("`hybrid` picks one of the others for each word.")
    )
    p: float = attrs.field(
        default=0.1, validator=within(0, 1), metadata=about("The chance that a word is edited.")
    )
    region: str = attrs.field(
        default="all", metadata=about("Edit only the segments with this role, such as `element`.")
    )
    token: str = attrs.field(default="<unk>", metadata=about("The junk token."))

    @property
    def needs(self) -> tuple[str, ...]:
        return () if self.region == "all" else (self.region,)

    @property
    def keeps_answerable(self) -> bool:
        return self.mode == "insert"

    def apply(self, problem: Problem, rng: Random) -> Problem:
        hits: list[str] = []

        def hit(word: re.Match[str]) -> str:
            # Always make both draws, so a word edited at one p is edited at every higher p.
            draw, picked = rng.random(), _MODES[int(3 * rng.random())]
            if draw >= self.p:
                return word[0]
            hits.append(picked if self.mode == "hybrid" else self.mode)
            if hits[-1] == "insert":
                return f"{self.token} {word[0]}"
            return self.token + word[2] if hits[-1] == "modify" else word[2].lstrip(" ")

        segments = []
        for segment in problem.segments:
            text = segment.text
            if self.region in ("all", segment.role):
                text = _WORD.sub(hit, text)
            if text == segment.text:
                segments.append(segment)
            elif text := text.rstrip(" "):
                segments.append(Segment(segment.role, text, segment.end))
        return attrs.evolve(
            problem,
            segments=tuple(segments),
            structure=None,
            factors={**problem.factors, "noise_hits": len(hits)},
            gold_follows=problem.gold_follows and set(hits) <= {"insert"},
        )
