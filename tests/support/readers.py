"""Reads the statements of a generated problem from its text alone.

The patterns are compiled from the generators' tables of wordings, and nothing else is shared with
them. Every sentence must be understood, and in only one way.
"""

import json
import re
from collections import Counter
from functools import cache
from string import Formatter
from typing import NamedTuple

from reasonlab.plugins.puzzles import story
from reasonlab.plugins.puzzles.families import (
    arithmetic_wordings,
    deduction_wordings,
    tracking_wordings,
)
from reasonlab.plugins.puzzles.families.vocabulary import GROUPS

PERSON = r"[A-Z]\w+(?: [A-Z]\w+)?"
CONTAINER = r"\w+ \d+|[Aa]nother \w+"
GROUP = rf"(?:\w+ ){{1,2}}(?:{'|'.join(GROUPS)})"
SLOTS = {"who": PERSON, "n": r"\d+", "day": r"\d+", "site": r"[a-z ]+", "old": r"[\w ]+"}
FAMILIES = {
    "arithmetic": (arithmetic_wordings, PERSON),
    "tracking": (tracking_wordings, CONTAINER),
    "deduction": (deduction_wordings, GROUP),
}
"""Each family's tables, and the pattern of its slots `a` and `b`."""

# `story` is read as arithmetic, which has the wordings of its premises.
STORY_COMPARISONS = {
    "more": "{who} has {n} more {things} than {a}",
    "fewer": "{who} has {n} fewer {things} than {a}",
    "times": "{who} has {n} times as many {things} as {a}",
}
STORY_WORDINGS = {
    "question": ["How many {things} does {who} have?"],
    "lure": story._REMARKS,
    "placebo": story._PLACEBOS,
    **{
        f"corrected {kind}": [wording.replace("{fact}", fact) for wording in story._CORRECTIONS]
        for kind, fact in STORY_COMPARISONS.items()
    },
}
STORY_RECORDS = {
    "given": {"person": "{who}", "has": "{n} {things}"},
    "more": {"person": "{who}", "has": "{n} more {things}", "compared with": "{a}"},
    "fewer": {"person": "{who}", "has": "{n} fewer {things}", "compared with": "{a}"},
    "times": {"person": "{who}", "has": "{n} times as many {things}", "compared with": "{a}"},
}


class Statement(NamedTuple):
    """`rank` is its wording's place among those of its kind and split, or None for a record."""

    family: str
    kind: str
    slots: dict
    rank: int | None

    def __getitem__(self, slot):
        return self.slots[slot]


class Reading(NamedTuple):
    """`statements` are in the order of the text. `rest` is whatever follows the question."""

    statements: list
    question: Statement
    rest: str

    @property
    def options(self):
        return dict(re.findall(r"(?m)^([A-Z])\. (\d+)$", self.rest))


def read(text):
    statements, sentences = [], _sentences(text)
    for sentence, end in sentences:
        statement = _understand(sentence)
        if statement.kind == "question":
            _check_scene([*statements, statement])
            return Reading(statements, statement, text[end:])
        statements.append(statement)
    raise AssertionError("there is no question")


def _sentences(text):
    """Yield each record and sentence with the offset of its end."""
    start = 0
    if text.startswith("["):
        records, start = json.JSONDecoder().raw_decode(text)
        yield from ((_as_sentence(record), start) for record in records)
    for table in re.finditer(r"(?m)^\| (.*) \|\n\| ---.*((?:\n\|.*)+)", text):
        columns, start = table[1].split(" | "), table.end()
        for row in table[2].strip().split("\n"):
            yield _as_sentence(dict(zip(columns, row[2:-2].split(" | "), strict=True))), start
    for sentence in re.compile(r"\S[^.?]*[.?]").finditer(text, start):
        yield sentence[0], sentence.end()


def _as_sentence(record):
    return "; ".join(f"{column} = {value}" for column, value in record.items() if value != "")


def _understand(sentence):
    index = _index()
    meanings = [
        Statement(family, kind, match.groupdict(), rank)
        for word in index.keys() & sentence.split()
        for pattern, family, kind, rank in index[word]
        if (match := pattern.fullmatch(sentence))
    ]
    assert len(meanings) == 1, f"{sentence!r} has {len(meanings)} meanings"
    return meanings[0]


def _check_scene(statements):
    """All statements are of one family, and about the same things."""
    assert len({statement.family for statement in statements}) == 1
    for slot in ("things", "item", "box", "place"):
        assert len({s[slot].lower() for s in statements if slot in s.slots}) <= 1, slot


def _templates():
    """Yield every template, with its family, kind and rank."""
    for family, (tables, _) in FAMILIES.items():
        for kind, splits in tables.WORDINGS.items():
            for wordings in splits.values():
                for rank, wording in enumerate(wordings):
                    yield wording[0].upper() + wording[1:], family, kind, rank
        for kind, record in tables.RECORDS.items():
            yield _as_sentence(record), family, kind, None
    for kind, wordings in STORY_WORDINGS.items():
        yield from ((wording, "arithmetic", kind, 0) for wording in wordings)
    for kind, record in STORY_RECORDS.items():
        yield _as_sentence(record), "arithmetic", kind, None


@cache
def _index():
    """File each pattern under its rarest word, so that a sentence is tried against only a few."""
    templates = list(_templates())
    counts = Counter(word for template, *_ in templates for word in set(template.split()))
    index = {}
    for template, family, kind, rank in templates:
        key = min((word for word in template.split() if "{" not in word), key=counts.get)
        index.setdefault(key, []).append((_compile(template, family), family, kind, rank))
    return index


def _compile(template, family):
    patterns, parts, seen = SLOTS | dict.fromkeys("ab", FAMILIES[family][1]), [], set()
    for literal, slot, _, _ in Formatter().parse(template):
        parts.append(re.escape(literal))
        if slot in seen:
            parts.append(f"(?i:(?P={slot}))")
        elif slot:
            parts.append(f"(?P<{slot}>{patterns.get(slot, '[A-Za-z]+')})")
            seen.add(slot)
    return re.compile("".join(parts))
