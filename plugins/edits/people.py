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
_VERB_AFTER = (
    r" (?:had|bought|went|got|can|will|made|took|gave|ate|sold|spent|ran|[a-z]+(?:s|ed))\b"
)


def people(text: str) -> dict[str, tuple[str, ...]]:
    """Return the words that clearly name a person, each with replacements of the same gender."""
    words = [
        word
        for word in dict.fromkeys(CAPITALISED.findall(text))
        if word.lower() not in _FUNCTION_WORDS and not _DATES.fullmatch(word)
    ]
    pronouns = [pool for pool, pattern in ((SHE, _FEMALE), (HE, _MALE)) if pattern.search(text)]
    # If nobody else is mentioned, the pronouns must refer to this person.
    single_person = len(words) == len(pronouns) == 1 and not re.search(
        rf"(?i)\b(?:{_ROLES})s?\b", text
    )
    pools = {}
    for word in words:
        listed = word in _POOLS and word not in UNISEX
        subject = re.match(rf"{word}{_VERB_AFTER}", text) and not word.endswith("s")
        if (listed or (single_person and (subject or word in UNISEX))) and _is_person(word, text):
            pools[word] = pronouns[0] if single_person else _POOLS[word]
    return pools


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
        re.search(rf"(?<!to )(?<!from )(?<!of )\b{name}{_VERB_AFTER}", text)
        and (_POOLS.get(name) is HE or _FEMALE.search(text))
    )


def has_variant(name: str, text: str) -> bool:
    """Return whether the text may also have this name misspelt, shortened or in the plural."""
    others = {word for word in CAPITALISED.findall(text) if word.lower() not in _FUNCTION_WORDS} - {
        name
    }
    return any(
        other[:3] == name[:3] or SequenceMatcher(None, name, other).ratio() >= 0.66
        for other in others
    )


def proper_words(text: str) -> set[str]:
    """Return the capitalised words that may name somebody."""
    words = set(CAPITALISED.findall(text))
    return {
        word for word in words if word.lower() not in _FUNCTION_WORDS and not _DATES.fullmatch(word)
    }


def has_one_person(text: str) -> bool:
    """Return whether every "he" or "she" in a text must refer to the same person."""
    return len(proper_words(text)) == 1 and not re.search(rf"(?i)\b(?:{_ROLES}|friend)\b", text)
