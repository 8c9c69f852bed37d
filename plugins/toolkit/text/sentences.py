"""Splitting prose into sentences."""

import re

_SENTENCE_END = re.compile(r"""[.!?]["')*]{0,3}\s+(?=["'(*$\\]{0,3}[A-Z\d])""")
_ABBREVIATION = re.compile(
    r"(?:\b(?:Mr|Mrs|Ms|Dr|Prof|St|Jr|Sr|Mt|No|vs|approx|e\.g|i\.e|Inc|Co|Fig)|\b[A-Z]\. ?[A-Z]"
    r"|(?:^|[:.] )\d+|[Ss]tep \d+)$"
)
_INITIAL = re.compile(r"\b[A-Z][a-z]+\.? [A-Z]$")
_OPTION_LABEL = re.compile(r"\b(?:option|choice|box) \w$", re.IGNORECASE)

OTHER_SCRIPTS = r"\u0400-\u04ff\u0900-\u097f\u3040-\u30ff\u4e00-\u9fff"
"""The ranges of Cyrillic, Devanagari, kana and Chinese characters, for a character class."""
_HAS_OTHER_SCRIPT = re.compile(f"[{OTHER_SCRIPTS}]")
_END_IN_ANY_SCRIPT = re.compile(
    r"(?:[。｡！？।॥]|(?<!\d)．|(?<=\d)．(?!\d)|(?<=[\u3040-\u30ff\u4e00-\u9fff])[!?]"
    # Hindi is often typed with a bar for its full stop.
    r"|(?<=[\u0900-\u097f])\|)++(?![」』])[”）)*]{0,3}\s*+(?=.)"
    r"""|[.!?]["'»)*]{0,3}\s+(?=["'«(*$\\]{0,3}[A-ZА-ЯЁ\d\u0900-\u097f\u3040-\u9fff])"""
)
# After a number, a short Russian word is a unit, and may well end its sentence.
_ABBREVIATION_IN_ANY_SCRIPT = re.compile(
    rf"{_ABBREVIATION.pattern}|(?:(?<!\d )(?<![/\w])(?:[А-Яа-я]|ул|им|рис|стр|см|напр)|डॉ|रु"
    r"|(?:[Шш]аг|[Дд]ействие|चरण|步骤|ステップ|手順) ?\d+)$"
)


def split_sentences(text: str) -> list[str]:
    """Return at least one sentence. Abbreviations, initials and list numbers do not end one."""
    return _split(text, _SENTENCE_END, _ABBREVIATION)


def split_sentences_in_any_script(text: str) -> list[str]:
    """Split as `split_sentences` does, and also Chinese, Japanese, Hindi and Russian.

    The two are separate because shifts edit questions by sentence, and must keep their results.
    """
    if not _HAS_OTHER_SCRIPT.search(text):
        return split_sentences(text)
    return _split(text, _END_IN_ANY_SCRIPT, _ABBREVIATION_IN_ANY_SCRIPT)


def _split(text: str, ends: re.Pattern[str], abbreviation: re.Pattern[str]) -> list[str]:
    sentences, start = [], 0
    for end in ends.finditer(text):
        before = text[max(start, end.start() - 30) : end.start()]
        is_initial = _INITIAL.search(before) and not _OPTION_LABEL.search(before)
        if end[0][0] not in ".．" or not (abbreviation.search(before) or is_initial):
            sentences.append(text[start : end.end()].strip())
            start = end.end()
    return [*sentences, text[start:].strip()]
