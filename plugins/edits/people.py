"""Telling the people of a story from the places, brands and dates that are also capitalised."""

import re
from difflib import SequenceMatcher

from reasonlab.plugins.toolkit.names import AMBIGUOUS, HE, SHE, UNISEX

CAPITALISED = re.compile(r"\b[A-Z][a-z]+\b")
_POOLS = dict.fromkeys(SHE, SHE) | dict.fromkeys(HE, HE)
_FEMALE = re.compile(r"\b(?:she|her|hers|herself)\b", re.IGNORECASE)
_MALE = re.compile(r"\b(?:he|him|his|himself)\b", re.IGNORECASE)
_FUNCTION_WORDS = frozenset(
    "a an the if then after before when while since because as and but so also now how what who "
    "which where why each every one two three on in at for with to from of by this that these "
    "there they he she it his her their we you today yesterday tomorrow last next later first "
    "finally however meanwhile together both does did do is was has had can will would should "
    "given assuming suppose calculate find determine unfortunately currently initially once during "
    "everyone someone let all some half".split()
)
_ROLES = (
    "mom|mum|dad|mother|father|grand[a-z]+|granny|uncle|aunt|auntie|sister|brother|wife|husband|son"
    "|daughter|man|woman|boy|girl|lady|farmer|coach|teacher|chef|captain|doctor|baker|customer"
    "|owner|manager|student|worker|driver|santa|king|queen"
)
_DATES = re.compile(
    r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?|January|February|March|April|May|June|July"
    r"|August|September|October|November|December|Christmas|Easter|Halloween|Thanksgiving"
)
_THING_BEFORE = re.compile(
    r"(?:\b(?i:the|an?|in|at|near|into|hurricane|storm|brand|(?:city|town|state|island|province"
    r"|capital|book|gospel) of)|\b(?:St|Mt|Mrs?|Ms|Dr)\.|&) $|[-'’\"“]$"
)
_THING_AFTER = re.compile(r"(?:['’]s)? (?:[A-Z&]|(?:the|of) [A-Z])|-|['’]s (?:law|theorem|rule)")
_ACTS = r" (?:had|bought|went|got|can|will|made|took|gave|ate|sold|spent|ran|[a-z]+(?:s|ed))\b"


def people(text: str) -> dict[str, tuple[str, ...]]:
    """The words that surely name a person, each with the names that suit the same pronouns."""
    words = [
        w for w in dict.fromkeys(CAPITALISED.findall(text)) if w.lower() not in _FUNCTION_WORDS
    ]
    words = [word for word in words if not _DATES.fullmatch(word)]
    pronouns = [pool for pool, said in ((SHE, _FEMALE), (HE, _MALE)) if said.search(text)]
    # With nobody else about, the pronouns can only be this person's.
    alone = len(words) == len(pronouns) == 1 and not re.search(rf"(?i)\b(?:{_ROLES})s?\b", text)
    found = {}
    for word in words:
        listed = word in _POOLS and word not in UNISEX
        subject = re.match(rf"{word}{_ACTS}", text) and not word.endswith("s")
        if (listed or (alone and (subject or word in UNISEX))) and _is_person(word, text):
            found[word] = pronouns[0] if alone else _POOLS[word]
    return found


def _is_person(name: str, text: str) -> bool:
    if re.search(rf"\b(?:{name.lower()}|{name.upper()})\b", text):
        return False
    for mention in re.finditer(rf"\b{name}\b", text):
        before = text[max(0, mention.start() - 30) : mention.start()]
        neighbour = re.search(r"\b([A-Z][a-z]+) $", before)
        if neighbour and neighbour[1].lower() not in _FUNCTION_WORDS:
            return False
        if _THING_BEFORE.search(before) or _THING_AFTER.match(text, mention.end()):
            return False
    return name not in AMBIGUOUS or bool(
        re.search(rf"(?<!to )(?<!from )(?<!of )\b{name}{_ACTS}", text)
        and (_POOLS.get(name) is HE or _FEMALE.search(text))
    )


def has_variant(name: str, text: str) -> bool:
    """Whether a word of the text may be the same name, misspelt, shortened or in the plural."""
    others = {w for w in CAPITALISED.findall(text) if w.lower() not in _FUNCTION_WORDS} - {name}
    return any(
        other[:3] == name[:3] or SequenceMatcher(None, name, other).ratio() >= 0.66
        for other in others
    )


def proper_words(text: str) -> set[str]:
    """The capitalised words that may name somebody."""
    words = set(CAPITALISED.findall(text))
    return {w for w in words if w.lower() not in _FUNCTION_WORDS and not _DATES.fullmatch(w)}


def has_one_person(text: str) -> bool:
    """Whether every "he" or "she" of a text can only mean the same person."""
    return len(proper_words(text)) == 1 and not re.search(rf"(?i)\b(?:{_ROLES}|friend)\b", text)
