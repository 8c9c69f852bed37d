"""Whether a free-text answer gives the gold: alone, inside a sentence, or in other words."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import attrs

from reasonlab.plugins.toolkit.answers.typos import one_slip_apart
from reasonlab.plugins.toolkit.text.words import ORDINAL_WORDS, WORD_VALUES

# A sign stays where it is part of a name or a number, as in "O-", "C#" and "-5".
_TOKEN = re.compile(
    r"[\u3040-\u30ff\u4e00-\u9fff]|(?:(?<![\w)])-)?\d{1,30}(?:[.,]\d{1,30}){0,6}(?:st|nd|rd|th|s)?(?![^\W\d_])"
    r"|\b[^\W_]{1,2}(?:\+\+?|[-#♯♭])(?![\w-])|[^\W_\u3040-\u30ff\u4e00-\u9fff]{1,60}|[.;:!?,(\n]"
)
_CANONICAL = {word: str(value) for word, value in (WORD_VALUES | ORDINAL_WORDS).items()}
_CANONICAL |= {"ii": "2", "iii": "3", "iv": "4", "st": "saint", "mt": "mount"}
_MONTHS = "january february march april may june july august september october november december"
_CANONICAL |= {month[:3]: month for month in _MONTHS.split()}
_STOP_WORDS = frozenset(
    "the a an of in on at to by for from with and or as is was are were be it its his her their "
    "that this which who s sir dr mr mrs ms disambiguation about around approximately".split()
)
_NEGATIONS = frozenset("not never neither nor than unlike isnt wasnt except instead".split())
# "New York" is not York, and "carbon monoxide" is not carbon.
_QUALIFIERS_BEFORE = frozenset("new north south east west northern southern non anti vice".split())
_QUALIFIERS_AFTER = frozenset("monoxide dioxide oxide chloride jr".split())
_MAX_LENGTH = 3000
_MAX_EXTRA_WORDS = 6
_MIN_OVERLAP = 0.6


class Word(NamedTuple):
    stem: str
    capital: bool
    opens: bool
    """Whether a mark of punctuation comes before it."""


@attrs.frozen
class Match:
    correct: bool
    how: str
    guess: bool = False


@lru_cache(maxsize=4096)
def words_of(text: str) -> tuple[Word, ...]:
    bare = "".join(
        character
        for character in unicodedata.normalize("NFKD", text[:_MAX_LENGTH])
        if not "\u0300" <= character <= "\u036f"
    )
    bare = re.sub(r"(?<=\w)['’](?:s\b)?|(?<=\b\w)\.(?=\w\b)(?<!\d\.)", "", bare.replace("−", "-"))
    words, opens = [], True
    for token in _TOKEN.findall(bare):
        if token in ".;:!?,(\n":
            opens = True
            continue
        words.append(Word(_stem(token.casefold()), token[0].isupper(), opens))
        opens = False
    return tuple(words)


def _stem(word: str) -> str:
    if word[-1].isdigit() or (word[0].isdigit() and word.endswith(("st", "nd", "rd", "th"))):
        return word.rstrip("stndrh").replace(",", "")
    if word in _CANONICAL or word in _STOP_WORDS or word in _NEGATIONS or len(word) < 4:
        return _CANONICAL.get(word, word)
    return re.sub(r"(?:ies|(?<!s)s|y)$", "", word).removesuffix("e") or word


def _content_words(words: Sequence[Word]) -> list[Word]:
    """Drop stop words, except a final "a" that may be a name, as in "vitamin A"."""
    kept = [
        word
        for index, word in enumerate(words)
        if word.stem not in _STOP_WORDS or (word.stem == "a" and index and index == len(words) - 1)
    ]
    return kept or list(words)


def match_text(answer: str, golds: Sequence[str], question: str) -> Match:
    """Compare an answer, which may be a whole reply, with the accepted answers."""
    answer_words = words_of(answer)
    question_stems = {word.stem for word in words_of(question[-_MAX_LENGTH:])}
    gold_phrases = [
        (gold, _content_words(words))
        for gold in golds
        if (words := words_of(re.sub(r" \([^()]*\)$", "", gold)))
    ]
    answer_stems = [word.stem for word in _content_words(answer_words)]
    if any(answer.strip() == gold.strip() for gold in golds) or any(
        "".join(answer_stems) == "".join(word.stem for word in words)
        and (len(answer_stems) == len(words) or "".join(answer_stems).isalpha())
        for _, words in gold_phrases
    ):
        return Match(True, "same words")
    new_stems = {stem for stem in answer_stems if stem not in question_stems}
    mentions = [
        (words, is_affirmed)
        for _, words in gold_phrases
        for is_affirmed in _mentions(answer_words, words, question_stems)
    ]
    if affirmed := [words for words, is_affirmed in mentions if is_affirmed]:
        extra = min(len(new_stems - {word.stem for word in words}) for words in affirmed)
        repeats_question = all(word.stem in question_stems for words in affirmed for word in words)
        return Match(
            True, "has the gold", guess=extra > _MAX_EXTRA_WORDS or (repeats_question and extra > 0)
        )
    if mentions:
        return Match(False, "names the gold without backing it", guess=True)
    share = max(
        (_overlap(answer_words, words, question_stems, new_stems) for _, words in gold_phrases),
        default=0.0,
    )
    if share >= _MIN_OVERLAP:
        return Match(True, "has most of the gold", guess=True)
    # The answer may be a synonym, which only a judge model can recognise.
    return Match(
        False,
        "has part of the gold" if share else "other words",
        guess=bool(share) or len(new_stems) > 3 or all(len(words) > 3 for _, words in gold_phrases),
    )


def _mentions(
    answer_words: Sequence[Word], gold: Sequence[Word], question_stems: set[str]
) -> Iterator[bool]:
    """Yield, for each full mention of the gold, whether it is offered as the answer."""
    stems = [word.stem for word in gold]
    places = [
        index
        for index, word in enumerate(answer_words)
        if word.stem not in _STOP_WORDS or word.stem in stems
    ]
    content_stems = [answer_words[index].stem for index in places]
    for index in range(len(content_stems) - len(stems) + 1):
        if content_stems[index : index + len(stems)] != stems:
            continue
        start, end = places[index], places[index + len(stems) - 1] + 1
        before = [
            word.stem
            for word in _clause_before(answer_words, start)
            if word.stem not in ("the", "a", "an", "in", "by", "of", "be")
        ]
        after = (
            []
            if end == len(answer_words) or answer_words[end].opens
            else [word.stem for word in answer_words[end : end + 3]]
        )
        last = before[-1] if before else ""
        negated = last in _NEGATIONS and not (last == "than" and stems[0][0].isdigit())
        negated |= after[:2] in (
            ["is", "not"],
            ["was", "not"],
            ["is", "wrong"],
            ["is", "incorrect"],
        )
        changes_meaning = (
            last in _QUALIFIERS_BEFORE
            and last == answer_words[start - 1].stem
            and last not in question_stems
        ) or bool(after and after[0] in _QUALIFIERS_AFTER)
        beside = {last, *after[:1], *(word.stem for word in answer_words[end : end + 1])}
        hedged = "or" in beside and (
            len(answer_words) < len(stems) + _MAX_EXTRA_WORDS
            or not {"either", "maybe", "perhaps"}.isdisjoint(word.stem for word in answer_words)
        )
        yield not (negated or changes_meaning or hedged)


def _clause_before(answer_words: Sequence[Word], start: int) -> Sequence[Word]:
    first = start
    while first > max(0, start - 4) and not answer_words[first].opens:
        first -= 1
    return answer_words[first:start]


def _overlap(
    answer_words: Sequence[Word],
    gold: Sequence[Word],
    question_stems: set[str],
    new_stems: set[str],
) -> float:
    """Return the fraction of the gold's words in the answer, ignoring the question's words."""
    matched = _best_window_matches(answer_words, gold, new_stems)
    informative = [
        index for index, word in enumerate(gold) if word.stem not in question_stems
    ] or list(range(len(gold)))
    if not any(matched[index] for index in informative):
        return 0.0
    share = sum(matched[index] for index in informative) / len(informative)
    missing = [gold[index] for index in informative if not matched[index]]
    has_other_number = any(stem[-1].isdigit() for stem in new_stems - {word.stem for word in gold})
    if any(
        word.stem[-1].isdigit() and (has_other_number or len(word.stem) > 2) for word in missing
    ) or _swaps_a_name(answer_words, gold, matched):
        return min(share, _MIN_OVERLAP / 2)
    if any(word.stem in _QUALIFIERS_BEFORE | _QUALIFIERS_AFTER for word in missing):
        return share / 2
    # A surname may stand for a full name, and the end of a phrase for the whole phrase.
    is_name = all(word.capital for word in gold) and len(gold) <= 3
    surname = is_name and any(word.capital and word.stem == gold[-1].stem for word in answer_words)
    shortened = new_stems <= {word.stem for word in gold} and (
        matched[-1] or (gold[0].capital and matched[0])
    )
    return (
        max(share, _MIN_OVERLAP)
        if (surname and gold[-1].stem not in question_stems) or shortened
        else share
    )


def _best_window_matches(
    answer_words: Sequence[Word], gold: Sequence[Word], new_stems: set[str]
) -> list[bool]:
    """Return which gold words occur in the window of the answer that has the most of them."""
    variants = [
        {word.stem, *(_misspellings(word.stem, new_stems) if len(gold) > 1 else ())}
        for word in gold
    ]
    wanted = set().union(*variants)
    stems = [word.stem for word in answer_words]
    windows = (
        set(stems[index : index + 2 * len(gold) + _MAX_EXTRA_WORDS])
        for index, stem in enumerate(stems)
        if stem in wanted
    )
    return max(
        ([bool(spellings & window) for spellings in variants] for window in windows),
        key=sum,
        default=[False] * len(gold),
    )


def _swaps_a_name(
    answer_words: Sequence[Word], gold: Sequence[Word], matched: Sequence[bool]
) -> bool:
    """Return whether part of the gold's name is replaced, as with a different first name."""
    stems = {word.stem for word in gold}
    for index in range(len(gold) - 1):
        if matched[index] == matched[index + 1] or not (
            gold[index].capital and gold[index + 1].capital
        ):
            continue
        kept, lost, offset = (
            (gold[index], gold[index + 1], 1)
            if matched[index]
            else (gold[index + 1], gold[index], -1)
        )
        for place, word in enumerate(answer_words):
            if word.stem == kept.stem and 0 <= place + offset < len(answer_words):
                other = answer_words[place + offset]
                if (
                    other.capital
                    and not answer_words[max(place, place + offset)].opens
                    and other.stem not in stems | _STOP_WORDS
                    and other.stem[:2] != lost.stem[:2]
                ):
                    return True
    return False


def _misspellings(stem: str, others: set[str]) -> list[str]:
    long = len(stem) > 4 and stem.isalpha()
    return [other for other in others if one_slip_apart(stem, other)] if long else []
