"""Finding where a response states its answer."""

import re
from collections.abc import Iterator

import attrs

_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{")
_TAGGED = re.compile(r"<answer>([^<]{0,500})</answer>", re.IGNORECASE)
_CUE = re.compile(
    r"""
    \b(?:answer|correct\ (?:option|choice)|best\ (?:option|choice)|final\ result)
    (?:\ (?:to|for)\ (?:the|this|your|that)\ (?:\w+\ )?(?:question|problem))?
    (?:[*_"\ ]{0,4}(?:\([^()\n]{1,30}\)[*_\ ]{0,3})?[:=：]
      | [*_,]{0,2}\ (?:\w+,?\ )??(?:is|would\ be|should\ be|must\ be|will\ be)\b(?:[*_\ ]{0,3}:)?
      | [*_]{0,2}\ ?(?=\n)(?<![a-z]\ answer)
    )
    | ^[ \t]*\#\#\#\#(?=[ \t]*[-−$€£]{0,2}\.?\d)(?![ \t]*\d+[.)][ \t]+[A-Za-z*])
    | (?<=\S)[ \t]\#\#\#\#(?=[ \t]*[-−$€£]{0,2}\.?\d)
    | ^(?-i:A):
    """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_SUPPOSED = re.compile(
    r"\b(?:if|whether|suppose|assum\w+|unless|incorrect|wrong|common|tempting|previous|earlier)"
    r"(?: (?:that|the|your|my|our|this|final|correct))* $",
    re.IGNORECASE,
)
_NEXT_QUESTION = re.compile(r"\n\s*(?:Q|Question|Problem):\s")
_LONGEST = 500
# Only the last few statements can matter, however often a looping model repeats itself.
_MOST = 50


@attrs.frozen
class Statement:
    """The text after a cue such as "the answer is", or inside a box. `whole` marks the latter."""

    text: str
    start: int
    whole: bool = False
    more: bool = False
    """Whether other lines follow it in the response."""


def own_part(text: str) -> str:
    """A response, less any new question that the model went on to ask and answer itself."""
    first = _CUE.search(text) or _BOX.search(text)
    following = first and _NEXT_QUESTION.search(text, first.end())
    return text[: following.start()] if following else text


def statements(text: str) -> list[Statement]:
    """Every statement of an answer, the last first."""
    found = [*_boxes(text), *(Statement(m[1], m.start(1), True) for m in _TAGGED.finditer(text))]
    for cue in list(_CUE.finditer(text))[-_MOST:]:
        if not _SUPPOSED.search(text[max(0, cue.start() - 40) : cue.start()]):
            rest = text[cue.end() : cue.end() + _LONGEST]
            line, _, later = re.sub(r"^(?:[\s:]|[*_]+(?=\s)|\\\[|\$\$)+", "", rest).partition("\n")
            found.append(Statement(line, cue.start(), more=bool(later.strip())))
    return sorted(found, key=lambda statement: -statement.start)


def _boxes(text: str) -> Iterator[Statement]:
    for box in list(_BOX.finditer(text))[-_MOST:]:
        depth = 1
        for at in range(box.end(), min(len(text), box.end() + _LONGEST)):
            depth += {"{": 1, "}": -1}.get(text[at], 0)
            if not depth:
                yield Statement(text[box.end() : at], box.start(), True)
                break
