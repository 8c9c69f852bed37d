"""Finding the options of a question that mean the same in any position."""

import re
from collections.abc import Mapping, Sequence

from reasonlab.plugins.edits.prose import masked
from reasonlab.plugins.toolkit.text import ORDINAL_WORDS, WORD_VALUES

_ABOUT_THE_REST = re.compile(
    r"\b(?:all|none|both|neither|any|either)(?: of)? (?:the |these )?"
    r"(?:above|these|them|those|options|choices|answers|foregoing|preceding|listed|others?)\b"
    r"|^(?:all|both|none|neither) (?:are|is) (?:correct|true|right)",
    re.IGNORECASE,
)
_BY_POSITION = re.compile(
    r"\b(?:first|second|third|fourth|last|previous|next)(?: two| three)? (?:option|choice|answer)"
    r"|\b(?:options?|choices?|answers?) \(?(?:(?-i:[A-J])|\d)\b(?![.):] )"
    r"|\bthe (?:former|latter)\b",
    re.IGNORECASE,
)
_POINTS_AT_THE_LIST = re.compile(
    r"\b(?:the|listed|mentioned|as) (?:above|below)\b(?! [a-z]+ [a-z])"
    r"|\b(?:aforementioned|aforesaid|foregoing|ditto)\b"
    r"|\b(?:above|below|previous|preceding|listed|mentioned)(?: ones?)?\W*$"
    r"|\b(?:above|previous|preceding|prior|other|these|listed) (?:option|choice|answer|statement)",
    re.IGNORECASE,
)
_QUANTIFIERS = frozenset(
    "all none both neither either each every any everything nothing anything something".split()
)
_POINTERS = frozenset(
    "above below previous previously preceding prior earlier listed mentioned named given shown "
    "these those them other others another else rest remaining following".split()
)
# These pick some of the options by their place, so no option at all may move.
_SELECTORS = frozenset(
    {*ORDINAL_WORDS, *"1st 2nd 3rd 4th last former latter next top bottom middle except".split()}
)
# Common English words that other languages do not use, and those that some do.
_ENGLISH_WORDS = frozenset(
    "the which what who whom whose how why when where that this these those with from and are "
    "were does following would should could their they its than because most best about into "
    "not have been you your each above one many find".split()
)
_SHARED_WORDS = frozenset("a an as at be by for has if in is it of on or to was will".split())
_EMPTY_WORDS = frozenset(
    {*_ENGLISH_WORDS, *_SHARED_WORDS, *_QUANTIFIERS, *_POINTERS, *_SELECTORS, *WORD_VALUES}
    | set(
        "only just but nor no more some same ones together equally option options choice choices "
        "answer answers statement statements alternatives items correct incorrect true false "
        "right wrong valid apply applies here said stated so far before after".split()
    )
)
# A capital that stands alone, and is not the article, an initial, a unit or part of a formula.
_CAPITAL = re.compile(
    r"(?<![A-Za-z\d°'’^_\\])(?<!\d )(?<!° )(?<![A-Z]\.)"
    r"(?!(?:(?<=^)|(?<=[.?!:] ))A [\w$\"]{2})[A-Z](?![A-Za-z\d'’_^(]|-[a-z]{2}|\. ?[A-Z])"
)
_SMALL_NUMBER = re.compile(r"(?<![A-Za-z\d.$])(?:[1-9]|(?i:i{1,3}|iv))(?![A-Za-z\d%]|[.,]\d)")


def movable_labels(options: Mapping[str, str], stem: str) -> list[str]:
    """Return the labels whose options can change places. Empty if unsure.

    `stem` is the question without its options.
    """
    labels, texts = list(options), list(options.values())
    if (
        len(set(texts)) < len(texts)
        or any(map(_BY_POSITION.search, [stem, *texts]))
        or _cites_labels(options, stem)
    ):
        return []
    # A reference in words can be recognised only in English. Bare quantities hold none.
    if not _are_quantities(texts) and not _is_english(stem, texts):
        return []
    while labels and _is_about_others(options[labels[-1]], stem):
        if not _covers_all(options[labels.pop()], len(labels)):
            return []
    if any(_is_about_others(options[label], stem) for label in labels):
        return []
    if len(labels) > 2 and _is_unlike(options[labels[-1]], texts[: len(labels) - 1]):
        return []
    return labels


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _are_quantities(texts: Sequence[str]) -> bool:
    """Return whether the options are formulas, or numbers with the same words around them."""
    wordings = {tuple(re.findall(r"(?<![\\A-Za-z])[^\W\d_]{2,}", text)) for text in texts}
    return len(wordings) == 1 and all(re.search(r"\d", text) for text in texts)


def _is_english(stem: str, texts: Sequence[str]) -> bool:
    prose = " ".join([masked(stem), *texts])
    letters = [character for character in prose if character.isalpha()]
    if sum(not letter.isascii() for letter in letters) > 0.1 * len(letters):
        return False
    stem_words = [word for word in _words(masked(stem)) if word.isalpha() and word.strip("x")]
    for words in (stem_words, _words(prose)):
        if sum(word in _ENGLISH_WORDS for word in words) >= max(1, 0.06 * len(words)):
            return True
    # "Largest planet?" is too short to show its language.
    is_short = len(set(stem_words) - _SHARED_WORDS) <= 2 and prose.isascii()
    return is_short or len(_SHARED_WORDS.intersection(stem_words)) >= 3


def _cites_labels(options: Mapping[str, str], stem: str) -> bool:
    """Return whether an option may name others by letter or number, in any language."""
    labels = {label.upper() for label in options}
    any_label = rf"\(?(?:{'|'.join(map(re.escape, options))})\)?"
    in_english = re.compile(
        rf"(?<![\w.°]){any_label}(?:,| and| or| nor| ?&| ?\+|, and|, or) ?{any_label}(?![\w.]\w)"
        rf"|\b(?:only|both|either|neither|not|except|same as|than) {any_label}"
        r"(?:\W*$| (?:is|are|but)\b)"
        rf"|^{any_label} (?:only|alone|but|is (?:correct|true|right))",
        re.IGNORECASE,
    )
    first, *later = options.values()
    if any(map(in_english.search, options.values())):
        return True
    # The first option has none before it to cite, so its letters and numbers are subject matter.
    has_letters, has_numbers = _CAPITAL.search(first), re.search(r"\d|\bI+\b", first)
    if all(len(labels.intersection(_CAPITAL.findall(text))) > 1 for text in options.values()):
        return False
    for text in later:
        words = _words(text)
        capitals = labels.intersection(_CAPITAL.findall(text))
        letters = labels.intersection(re.findall(r"(?<![A-Z\d'’])[A-Z](?![A-Z\d])", text.upper()))
        is_short = sum(len(word) > 1 for word in words) <= 3
        if (
            len(capitals) > 1
            or (len(letters) > 1 and is_short and not has_numbers)
            or (capitals - set(_CAPITAL.findall(stem)) and not has_letters)
            or (len(text) > 1 and set(text) <= labels and text.isalpha() and not first.isupper())
            or (re.search(r"(?i)(?:^| )\(?[a-e]\)|^\w+ [b-e]$", text) and not has_letters)
            or (is_short and not has_numbers and _SMALL_NUMBER.search(text))
        ):
            return True
    # Among numbers, "1 to 3" or "1 und 2" is a reference if no other option is such a pair.
    pairs = [text for text in options.values() if len(_SMALL_NUMBER.findall(text)) > 1]
    return len(pairs) == 1 and bool(re.fullmatch(r"(?:\D+ )?\d(?:-|,? \D+ )\d", pairs[0]))


def _is_about_others(text: str, stem: str) -> bool:
    """Return whether an option points at something, and names nothing of its own."""
    if _ABOUT_THE_REST.search(text) or _POINTS_AT_THE_LIST.search(text):
        return True
    words = _words(text)
    content = set(words) - _EMPTY_WORDS
    if not content:
        counts_options = re.search(r"(?i)\b(?:than|only|just|the) (?:one|two|three)\b", text)
        return bool(counts_options or (_QUANTIFIERS | _POINTERS | _SELECTORS).intersection(words))
    # "All three metals" and "the first two drugs" add only a word for what the options are.
    opening = next((word for word in words if word not in ("the", "only", "just")), "")
    if opening in _QUANTIFIERS:
        is_counted = not (_POINTERS | _SELECTORS | set(WORD_VALUES)).isdisjoint(words[1:4])
        asked = {word.rstrip("s") for word in _words(stem)}
        return (is_counted and len(content) <= 2) or (
            len(content) == 1 and (content.pop().rstrip("s") in asked or opening == "both")
        )
    is_plural = len(_SELECTORS.intersection(words)) > 1 or {"two", "three"}.intersection(words)
    return opening in _SELECTORS | _POINTERS and bool(is_plural) and len(content) == 1


def _covers_all(text: str, count: int) -> bool:
    """Return whether a closing option is about all `count` options before it alike."""
    words = set(_words(text))
    if words & (_SELECTORS | {"but"}):
        return False
    if words & {"both", "two"} and count > 2:
        return False
    return bool(words & (_QUANTIFIERS | {"no", "not", "other", "another", "than"}))


def _is_unlike(last: str, others: Sequence[str]) -> bool:
    """Return whether the last option is in another script, or a phrase after single terms."""
    if re.search(r"[^\W\x00-\u03ff]{2}", last) and all(text.isascii() for text in others):
        return True
    longest = max(len(text.split()) for text in others)
    return longest <= 2 and len(last.split()) >= longest + 2
