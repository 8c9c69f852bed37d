"""Finding where a response states its answer."""

import re
from collections.abc import Iterator

import attrs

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
_SUPPOSED = re.compile(
    r"\b(?:if|whether|suppose|assum\w+|unless|incorrect|wrong|common|tempting|previous|earlier"
    r"|other|possible)(?: (?:that|the|your|my|our|this|final|correct))* $",
    re.IGNORECASE,
)
_LEAD = re.compile(r"(?:[\s:]|[*_]{1,4}(?=\s)|\\\[|\$\$)*+")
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


def first_cue(text: str) -> int | None:
    """Where the first words that announce an answer end."""
    found = _CUE.search(text) or _BOX.search(text)
    return found.end() if found else None


def statements(text: str) -> list[Statement]:
    """Every statement of an answer, the last first."""
    text = text.replace('\\"', ' "')
    found = list(_boxes(text))
    if "answer>" in text.lower():
        found += [Statement(m[2].strip(), m.start(2), True) for m in _TAGGED.finditer(text)][
            -_MOST:
        ]
    for cue in list(_CUE.finditer(text))[-_MOST:]:
        if not _SUPPOSED.search(text[max(0, cue.start() - 40) : cue.start()]):
            rest = text[cue.end() : cue.end() + _LONGEST]
            line, _, later = _LEAD.sub("", rest, count=1).partition("\n")
            found.append(Statement(line, cue.start(), more=bool(later.strip())))
    return sorted(found, key=lambda statement: -statement.start)


def _boxes(text: str) -> Iterator[Statement]:
    for box in list(_BOX.finditer(text))[-_MOST:]:
        rest = text[box.end() : box.end() + _LONGEST]
        if not box[0].endswith("{"):
            yield Statement(re.split(r"\$|<\||\n|\.?$", rest)[0], box.start(), True)
            continue
        depth = 1
        for brace in re.finditer(r"\\.|[{}]", rest):
            depth += {"{": 1, "}": -1}.get(brace[0], 0)
            if not depth:
                yield Statement(rest[: brace.start()], box.start(), True)
                break
