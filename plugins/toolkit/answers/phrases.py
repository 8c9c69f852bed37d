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
_SAME = {word: str(value) for word, value in (WORD_VALUES | ORDINAL_WORDS).items()}
_SAME |= {"ii": "2", "iii": "3", "iv": "4", "st": "saint", "mt": "mount"}
_MONTHS = "january february march april may june july august september october november december"
_SAME |= {month[:3]: month for month in _MONTHS.split()}
_FILLERS = frozenset(
    "the a an of in on at to by for from with and or as is was are were be it its his her their "
    "that this which who s sir dr mr mrs ms disambiguation about around approximately".split()
)
_TURNS_AWAY = frozenset("not never neither nor than unlike isnt wasnt except instead".split())
# "New York" is not York, and "carbon monoxide" is not carbon.
_MAKES_ANOTHER = frozenset("new north south east west northern southern non anti vice".split())
_MAKES_ANOTHER_AFTER = frozenset("monoxide dioxide oxide chloride jr".split())
_LONGEST = 3000
_SHORT = 6
_ENOUGH = 0.6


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
        c for c in unicodedata.normalize("NFKD", text[:_LONGEST]) if not "\u0300" <= c <= "\u036f"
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
    if word in _SAME or word in _FILLERS or word in _TURNS_AWAY or len(word) < 4:
        return _SAME.get(word, word)
    return re.sub(r"(?:ies|(?<!s)s|y)$", "", word).removesuffix("e") or word


def _content(words: Sequence[Word]) -> list[Word]:
    """Without the small words, unless one may be a name, as in "vitamin A"."""
    kept = [
        w
        for at, w in enumerate(words)
        if w.stem not in _FILLERS or (w.stem == "a" and at and at == len(words) - 1)
    ]
    return kept or list(words)


def match_text(answer: str, golds: Sequence[str], question: str) -> Match:
    """How an answer, which may be a whole reply, stands to the accepted ones."""
    said = words_of(answer)
    asked = {word.stem for word in words_of(question[-_LONGEST:])}
    wanted = [
        (gold, _content(words))
        for gold in golds
        if (words := words_of(re.sub(r" \([^()]*\)$", "", gold)))
    ]
    own = [word.stem for word in _content(said)]
    if any(answer.strip() == gold.strip() for gold in golds) or any(
        "".join(own) == "".join(word.stem for word in words)
        and (len(own) == len(words) or "".join(own).isalpha())
        for _, words in wanted
    ):
        return Match(True, "same words")
    new = {stem for stem in own if stem not in asked}
    backed = [(words, verdict) for _, words in wanted for verdict in _mentions(said, words, asked)]
    if full := [words for words, verdict in backed if verdict]:
        extra = min(len(new - {word.stem for word in words}) for words in full)
        echo = all(word.stem in asked for words in full for word in words)
        return Match(True, "has the gold", guess=extra > _SHORT or (echo and extra > 0))
    if backed:
        return Match(False, "names the gold without backing it", guess=True)
    share = max((_overlap(said, words, asked, new) for _, words in wanted), default=0.0)
    if share >= _ENOUGH:
        return Match(True, "has most of the gold", guess=True)
    # Other words may mean the same, which only a judge can tell.
    return Match(
        False,
        "has part of the gold" if share else "other words",
        guess=bool(share) or len(new) > 3 or all(len(words) > 3 for _, words in wanted),
    )


def _mentions(said: Sequence[Word], gold: Sequence[Word], asked: set[str]) -> Iterator[bool]:
    """For each place where the gold stands whole, whether it is offered there as the answer."""
    stems = [word.stem for word in gold]
    places = [at for at, word in enumerate(said) if word.stem not in _FILLERS or word.stem in stems]
    found = [said[at].stem for at in places]
    for at in range(len(found) - len(stems) + 1):
        if found[at : at + len(stems)] != stems:
            continue
        start, end = places[at], places[at + len(stems) - 1] + 1
        before = [
            word.stem
            for word in _clause_before(said, start)
            if word.stem not in ("the", "a", "an", "in", "by", "of", "be")
        ]
        after = (
            []
            if end == len(said) or said[end].opens
            else [word.stem for word in said[end : end + 3]]
        )
        last = before[-1] if before else ""
        turned = last in _TURNS_AWAY and not (last == "than" and stems[0][0].isdigit())
        turned |= after[:2] in (["is", "not"], ["was", "not"], ["is", "wrong"], ["is", "incorrect"])
        another = (
            last in _MAKES_ANOTHER and last == said[start - 1].stem and last not in asked
        ) or bool(after and after[0] in _MAKES_ANOTHER_AFTER)
        beside = {last, *after[:1], *(word.stem for word in said[end : end + 1])}
        hedged = "or" in beside and (
            len(said) < len(stems) + _SHORT
            or not {"either", "maybe", "perhaps"}.isdisjoint(w.stem for w in said)
        )
        yield not (turned or another or hedged)


def _clause_before(said: Sequence[Word], start: int) -> Sequence[Word]:
    first = start
    while first > max(0, start - 4) and not said[first].opens:
        first -= 1
    return said[first:start]


def _overlap(said: Sequence[Word], gold: Sequence[Word], asked: set[str], new: set[str]) -> float:
    """The share of the gold's words that the answer has. Those of the question count for little."""
    has = _found_together(said, gold, new)
    telling = [at for at, word in enumerate(gold) if word.stem not in asked] or list(
        range(len(gold))
    )
    if not any(has[at] for at in telling):
        return 0.0
    share = sum(has[at] for at in telling) / len(telling)
    missing = [gold[at] for at in telling if not has[at]]
    numbers = any(stem[-1].isdigit() for stem in new - {word.stem for word in gold})
    if any(
        word.stem[-1].isdigit() and (numbers or len(word.stem) > 2) for word in missing
    ) or _swaps_a_name(said, gold, has):
        return min(share, _ENOUGH / 2)
    if any(word.stem in _MAKES_ANOTHER | _MAKES_ANOTHER_AFTER for word in missing):
        return share / 2
    # A surname stands for a name, and the last words of a phrase for the whole of it.
    named = all(word.capital for word in gold) and len(gold) <= 3
    surname = named and any(word.capital and word.stem == gold[-1].stem for word in said)
    shortened = new <= {word.stem for word in gold} and (has[-1] or (gold[0].capital and has[0]))
    return max(share, _ENOUGH) if (surname and gold[-1].stem not in asked) or shortened else share


def _found_together(said: Sequence[Word], gold: Sequence[Word], new: set[str]) -> list[bool]:
    """Which of the gold's words are in the stretch of the answer that has the most of them."""
    alike = [
        {word.stem, *(_misspellings(word.stem, new) if len(gold) > 1 else ())} for word in gold
    ]
    wanted = set().union(*alike)
    stems = [word.stem for word in said]
    stretches = (
        set(stems[at : at + 2 * len(gold) + _SHORT])
        for at, stem in enumerate(stems)
        if stem in wanted
    )
    return max(
        ([bool(one & near) for one in alike] for near in stretches),
        key=sum,
        default=[False] * len(gold),
    )


def _swaps_a_name(said: Sequence[Word], gold: Sequence[Word], has: Sequence[bool]) -> bool:
    """Whether it has another word in the place of one of the gold's, as in another first name."""
    stems = {word.stem for word in gold}
    for at in range(len(gold) - 1):
        if has[at] == has[at + 1] or not (gold[at].capital and gold[at + 1].capital):
            continue
        kept, lost, side = (gold[at], gold[at + 1], 1) if has[at] else (gold[at + 1], gold[at], -1)
        for place, word in enumerate(said):
            if word.stem == kept.stem and 0 <= place + side < len(said):
                other = said[place + side]
                if (
                    other.capital
                    and not said[max(place, place + side)].opens
                    and other.stem not in stems | _FILLERS
                    and other.stem[:2] != lost.stem[:2]
                ):
                    return True
    return False


def _misspellings(stem: str, others: set[str]) -> list[str]:
    long = len(stem) > 4 and stem.isalpha()
    return [other for other in others if one_slip_apart(stem, other)] if long else []
