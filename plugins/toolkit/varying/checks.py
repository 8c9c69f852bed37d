"""The checks of an edit's text, which need no model."""

import re
import unicodedata
from collections import Counter
from difflib import SequenceMatcher

from reasonlab.core import Problem
from reasonlab.plugins.toolkit.answers import as_number, truth_of
from reasonlab.plugins.toolkit.text import MULTIPLIER_WORDS, find_numbers, tidy
from reasonlab.plugins.toolkit.varying.edits import Edit
from reasonlab.plugins.toolkit.varying.questions import Question
from reasonlab.plugins.toolkit.varying.reasons import Dropped, Reason

_MIN_SHARE_KEPT = 0.5
# Scripts that put no spaces between words are compared a character at a time.
_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u4e00-\u9fff"
_TOKEN = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+|[^\s.,;:!?。，？！\"'“”]")
# The requests are in English, so that is the language that an editor slips into. These words are
# common in English and rare in other languages.
_ENGLISH = frozenset(
    "the and that with what which how many much does each from this there they their were "
    "have are it its if you than".split()
)
_SHARED_WITH_OTHER_LANGUAGES = frozenset("a an is of in on to for at has was by".split())
_STATES_ANSWER = re.compile(r"\banswer(?: is\b|:)|\\boxed", re.IGNORECASE)
_ANNOUNCES = re.compile(
    r"\b(?:irrelevant|unrelated|not relevant|no (?:effect|bearing|impact)|(?:be|safely) ignored?"
    r"|(?:not|n't) (?:affect|matter|change the (?:answer|result))|unknown|unspecified"
    r"|not (?:given|specified|stated|known|provided)|cannot be determined)\b|n't (?:affect|matter)",
    re.IGNORECASE,
)


def tokens(text: str) -> tuple[str, ...]:
    """Return the words and symbols of a text, ignoring case, spacing and punctuation."""
    return tuple(_TOKEN.findall(unicodedata.normalize("NFKC", text).casefold()))


def check_text(
    edit: Edit, problem: Problem, old: Question, new: Question, written: str, gold: str
) -> None:
    """Raise `Dropped` if the new text is unfit. `written` is the part that the editor wrote."""
    before, after = old.editable, new.editable
    if tokens(before) == tokens(after) or (
        edit.changes == "remark" and _occurrences(written, before)
    ):
        raise Dropped(Reason.UNCHANGED_TEXT)
    if _switches_language(before, written):
        raise Dropped(Reason.CHANGED_LANGUAGE)
    answer = str(problem.gold) if edit.gold == "undetermined" else gold
    answer = problem.choices.get(answer, answer)
    # A new condition may have to name one of the options to make that the answer.
    may_name_answer = edit.gold == "new" and problem.choices and not as_number(answer)
    names_answer = _mentions(answer, after) > _mentions(answer, before)
    if _gains(_STATES_ANSWER, before, after) or (names_answer and not may_name_answer):
        raise Dropped(Reason.LEAKED_ANSWER)
    if edit.changes != "wording" and edit.gold != "new" and _gains(_ANNOUNCES, before, after):
        raise Dropped(Reason.ANNOUNCED)
    added, lost = _quantities(after) - _quantities(before), _quantities(before) - _quantities(after)
    if (edit.changes == "wording" and (added or lost)) or (edit.gold == "undetermined" and added):
        changes = [f"added {value}" for value in added] + [f"lost {value}" for value in lost]
        raise Dropped(Reason.CHANGED_QUANTITY, ", ".join(changes))
    if edit.changes == "fact" and _share_kept(before, after) < _MIN_SHARE_KEPT:
        raise Dropped(Reason.CHANGED_TOO_MUCH)
    if edit.changes == "remark" and _share_kept(written, old.stem) > 0.9:
        raise Dropped(Reason.UNREADABLE, "The remark repeats the question.")


def _gains(pattern: re.Pattern[str], before: str, after: str) -> bool:
    return len(pattern.findall(after)) > len(pattern.findall(before))


def _share_kept(before: str, after: str) -> float:
    """Return the share of the tokens of `after` that come from `before`, in the same order."""
    matcher = SequenceMatcher(None, tokens(before), tokens(after))
    return sum(block.size for block in matcher.get_matching_blocks()) / max(len(tokens(after)), 1)


def _occurrences(phrase: str, text: str) -> int:
    return f" {' '.join(tokens(text))} ".count(f" {' '.join(tokens(phrase))} ")


def _mentions(answer: str, text: str) -> int:
    """Count the places where a text holds an answer. A yes or no cannot be found this way."""
    if (number := as_number(answer)) and (values := list(_quantities(number))):
        return _quantities(text)[values[0]]
    return 0 if truth_of(answer) is not None else _occurrences(answer, text)


def _quantities(text: str) -> Counter[str]:
    """Count each number, in the digits of any script. The word "one" is often a pronoun."""
    text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)
    numbers = find_numbers(tidy(text))
    counts = Counter(str(number) for number in numbers if number.value != 1 or not number.in_words)
    counts.update(str(MULTIPLIER_WORDS[word]) for word in tokens(text) if word in MULTIPLIER_WORDS)
    return counts


def _scripts(text: str) -> Counter[str]:
    letters = filter(str.isalpha, unicodedata.normalize("NFKC", text))
    return Counter(unicodedata.name(letter, "").partition(" ")[0] for letter in letters)


def _switches_language(original: str, written: str) -> bool:
    """Detect a change of script, or a change to or from English."""
    old_scripts, new_scripts = _scripts(original), _scripts(written)
    if old_scripts.total() < 10 or new_scripts.total() < 10:
        return False
    if new_scripts.most_common(1)[0][0] not in old_scripts:
        return True
    # Formulas and units put Latin letters into text of any script.
    if old_scripts["LATIN"] < 0.7 * old_scripts.total():
        return new_scripts["LATIN"] == new_scripts.total()
    old_words, new_words = (
        [token for token in tokens(text) if token.isalpha()] for text in (original, written)
    )
    if _ENGLISH.isdisjoint(old_words):
        may_be_english = len(_SHARED_WITH_OTHER_LANGUAGES.intersection(old_words)) > 1
        return len(old_words) >= 8 and not may_be_english and not _ENGLISH.isdisjoint(new_words)
    unseen = set(new_words) - set(old_words)
    return len(unseen) >= 6 and (_ENGLISH | _SHARED_WITH_OTHER_LANGUAGES).isdisjoint(new_words)
