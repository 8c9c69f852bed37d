"""Finding where a response states its answer."""

import re
from collections.abc import Iterator

import attrs

from reasonlab.plugins.toolkit.answers.checks import is_part_of_check

_BOX = re.compile(r"\\(?:boxed|fbox)(?:\s{0,5}\{| (?=[^\s{]))|<\|begin_of_box\|>")
_TAGGED = re.compile(
    r"<((?:final_)?answer)>((?:[^<]|<(?!/?(?:final_)?answer>)){0,500}+)</\1>", re.IGNORECASE
)
# "Answer" in other languages, each of which may be followed by a colon or by its word for "is".
_NOUNS = (
    r"antwort|ergebnis|respuesta|réponse|resposta|risposta|antwoord|odpowiedź|ответ|відповідь|cevap"
    r"|yanıt|jawaban(?:nya)?|jibu|đáp\ án|câu\ trả\ lời|svar(?:et)?|उत्तर|উত্তর|الإجابة|الجواب"
    r"|คำตอบ|సమాధానం"
)
_ADJECTIVES = (
    r"final[e]?|correct[ae]|correta|corretta|nihai|akhir(?:nya)?|đúng|الصحيحة|النهائية|الصحيح"
    r"|النهائي|yang\ benar"
)
_VERBS = r"ist|lautet|es|est|é|è|is|to|adalah|ni|là|är|है|হল[োও]?|هي|هو|—|-(?=\ )"
_CUE = re.compile(
    rf"""
    \b(?:answers?|correct\ (?:options?|choices?)|best\ (?:option|choice)|final\ result)
    (?:\ (?:to|for)\ (?:the|this|your|that)\ (?:\w{{1,20}}\ )?(?:question|problem))?
    (?:[*_"\ ]{{0,4}}(?:\([^()\n]{{1,30}}\)[*_\ ]{{0,3}})?[:=：]
      | [*_,]{{0,2}}\ (?:\w{{1,20}},?\ )??(?:is|are|(?:would|should|must|will)\ be)\b
        (?:[*_\ ]{{0,3}}:)?
      | [*_]{{0,2}}\ ?(?=\n)(?<![a-z]\ answer)(?<!s)
    )
    | ^[ \t]{{0,20}}\#\#\#\#(?=[ \t]{{0,20}}[-−$€£]{{0,2}}\.?\d)
      (?![ \t]{{0,20}}\d{{1,4}}[.)][ \t]{{1,9}}[A-Za-z*])
    | (?<=\S)[ \t]\#\#\#\#(?=[ \t]{{0,20}}[-−$€£]{{0,2}}\.?\d)
    | ^(?-i:A):
    | (?:\b|(?<=end))(?:{_NOUNS})(?:\ (?:{_ADJECTIVES}))?
      (?:[*_\ ]{{0,4}}[:：]|\ (?:{_VERBS})(?!\w)(?:\ ?:)?|คือ)
    | 答案[*\ ]{{0,3}}(?:应该?|就)?(?:[是为為选選][:：]?|[:：]) | 答[:：]
    | (?:故|所以|因此|应该?)[选選]择?
    | (?:答え|正解|解答|回答)[*\ ]{{0,3}}(?:は[、:：]?|[:：]) | (?:정답|답)[*\ ]{{0,3}}(?:은|[:：])
    """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_HYPOTHETICAL = re.compile(
    r"\b(?:if|whether|suppose|assum\w+|unless|incorrect|wrong|common|tempting|previous|earlier"
    r"|other|possible)(?: (?:that|the|your|my|our|this|final|correct))* $",
    re.IGNORECASE,
)
_LEADING_MARKUP = re.compile(r"(?:[\s:]|[*_]{1,4}(?=\s)|\\\[|\$\$)*+")
_CLOSING_LABEL = re.compile(
    r"(?:^|[\n.?!])[ *#]{0,9}((?:[^\W\d]{1,20} ){0,2}[^\W\d]{2,20})[*]{0,2}:\W*$"
)
_QUOTED_LABEL = re.compile(r"""["“'`]((?:[^\W\d]{1,20} ){0,2}[^\W\d]{2,20}): ?["”'`]""")
# These labels introduce the working, or a remark on the answer.
_OTHER_LABEL = re.compile(
    r"\b(?:reasoning|steps?|explanation|solution|rationale|thoughts?|think(?:ing)?|work(?:ing)?"
    r"|response|assistant|confidence|sources?)\b",
    re.IGNORECASE,
)
_LETTERED_ITEM = re.compile(r"[ \t#*]{0,8}[B-PR-Z][*]{0,2}:")
_SHORT_ANSWER = re.compile(r"\S{1,40}(?: [a-z]{1,20})?(?:\.\s|\.?\s*$)(?<!:)")
_MAX_LENGTH = 500
# Only the last few statements can matter, however often a looping model repeats itself.
_MAX_STATEMENTS = 50


@attrs.frozen
class Statement:
    """The text after a cue such as "the answer is", or inside a box or answer tags.

    `whole` is true for a box or tags, where all of the text is the answer.
    """

    text: str
    start: int
    whole: bool = False
    more: bool = False
    """Whether other lines follow it in the response."""


def is_lettered_item(text: str, start: int) -> bool:
    """Return whether the "Q:" or "A:" line at `start` is next to a line under another letter."""
    before = text[max(0, start - _MAX_LENGTH) : start].split("\n")[-2:-1]
    after = text[start : start + _MAX_LENGTH].split("\n")[1:2]
    return any(_LETTERED_ITEM.match(line) for line in before + after)


def first_cue(text: str) -> int | None:
    """Return the end of the first phrase that announces an answer, or None."""
    cue = _CUE.search(text) or _BOX.search(text)
    return cue.end() if cue else None


def statements(text: str) -> list[Statement]:
    """Return every statement of an answer, from last to first, except those inside a check."""
    text = text.replace('\\"', ' "')
    candidates = list(_boxes(text))
    if "answer>" in text.lower():
        tags = list(_TAGGED.finditer(text))[-_MAX_STATEMENTS:]
        candidates += [Statement(tag[2].strip(), tag.start(2), whole=True) for tag in tags]
    for cue in list(_CUE.finditer(text))[-_MAX_STATEMENTS:]:
        is_item = cue[0] == "A:" and is_lettered_item(text, cue.start())
        if not is_item and not _HYPOTHETICAL.search(text[max(0, cue.start() - 40) : cue.start()]):
            candidates.append(_statement_after(cue))
    return _without_checks(sorted(candidates, key=lambda statement: statement.start), text)[::-1]


def _without_checks(candidates: list[Statement], text: str) -> list[Statement]:
    """Drop the statements that only check a boxed or a short answer before them."""
    kept: list[Statement] = []
    for statement in candidates:
        if kept and (kept[-1].whole or _SHORT_ANSWER.match(kept[-1].text)):
            before = text[kept[-1].start : statement.start]
            if is_part_of_check(before, statement.text, text[statement.start :]):
                continue
        kept.append(statement)
    return kept


def labelled_statements(text: str, question: str) -> list[Statement]:
    """Return what follows the label that the question ends with or quotes, from last to first."""
    found = _CLOSING_LABEL.findall(question[-100:]) or _QUOTED_LABEL.findall(question)
    labels = {label.lower() for label in found if not _OTHER_LABEL.search(label)}
    if len(labels) != 1:
        return []
    pattern = rf"(?i)\b{re.escape(labels.pop())}(?:[*_]{{0,2}}:| is(?:[*_]{{0,2}}:| (?=[*\"“`])))"
    return [
        _statement_after(cue)
        for cue in reversed(list(re.finditer(pattern, text))[-_MAX_STATEMENTS:])
        if not _HYPOTHETICAL.search(text[max(0, cue.start() - 40) : cue.start()])
    ]


def _statement_after(cue: re.Match[str]) -> Statement:
    rest = cue.string[cue.end() : cue.end() + _MAX_LENGTH]
    line, _, later = _LEADING_MARKUP.sub("", rest, count=1).partition("\n")
    return Statement(line, cue.start(), more=bool(later.strip()))


def _boxes(text: str) -> Iterator[Statement]:
    for box in list(_BOX.finditer(text))[-_MAX_STATEMENTS:]:
        rest = text[box.end() : box.end() + _MAX_LENGTH]
        if not box[0].endswith("{"):
            yield Statement(re.split(r"\$|<\||\n|\.?$", rest)[0], box.start(), True)
            continue
        depth = 1
        for brace in re.finditer(r"\\.|[{}]", rest):
            depth += {"{": 1, "}": -1}.get(brace[0], 0)
            if not depth:
                yield Statement(rest[: brace.start()], box.start(), True)
                break
