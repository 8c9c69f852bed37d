"""The same premises in another order."""

import re
from itertools import groupby
from random import Random

import attrs

from reasonlab.core import Problem
from reasonlab.plugins.edits.people import has_one_person, proper_words
from reasonlab.plugins.edits.prose import is_plain, question_text, sentence_spans, with_question
from reasonlab.plugins.toolkit.structures import Shufflable


def _any_of(words: str) -> re.Pattern[str]:
    """Return a pattern for any of these words. A tilde stands for a space within a phrase."""
    return re.compile(rf"\b(?:{'|'.join(words.split())})\b".replace("~", " "), re.IGNORECASE)


_PERSONAL_PRONOUN = _any_of("he she him his her hers himself herself")
_REFERS_BACK = _any_of(
    "it its they them their theirs this these those that such former latter ones"
)
_NEEDS_CONTEXT = _any_of(
    "then also too after afterwards? before later earlier next finally lastly now still already "
    "again another others? else rest remaining remainder left leftover additional addition extra "
    "same but so however therefore thus instead meanwhile both either neither respectively first "
    "second third fourth fifth last previous following initially originally when once until since "
    "because if as~well even plus unfortunately new inside "
    "started starts which here final different "
    "^and ^or ^some ^each~one ^one ^half ^of ^out"
)
# These tie a sentence to the one just before it, and not to all that came earlier.
_CONTINUING = _any_of(
    "then also too after afterwards? later next again another others? rest remaining remainder "
    "same but so however therefore thus instead both respectively additional extra ^and ^or ^of "
    "^out ^each~one ^one ^half ^some"
)
_STATE_VERB = _any_of(
    "is are has have costs? weighs? holds? contains? owns? measures? earns? charges? takes? needs? "
    "requires? uses? likes? lives? can was were had wants? lasts? produces? travels?"
)
_CHANGE_VERB = _any_of(
    "g[ai]ves? given gets? got los[et]s? buys? bought sells? sold spen[dt]s? eats? ate eaten "
    "add(?:s|ed)? remove[sd]? puts? took taken away out off back moves? receives? finds? found "
    "doubles? doubled triples? tripled halve[sd] increase[sd]? decrease[sd]? swap(?:s|ped)? "
    "trades? pass(?:es|ed)? drops? arrives? leaves? joins? turns?"
)
# Actions that only add to a total, and so can be stated in any order.
_TALLY_VERB = _any_of(
    "bought buys sold sells picked picks collected collects scored scores made makes baked bakes "
    "reads? ran runs ate eats caught catches planted plants earned raised raises wrote writes "
    "drinks drank works worked saved saves counted found spent spends pays paid"
)
_PARTICIPLE = re.compile(r"\b(?:is|are|was|were|has|have|had) (?:[a-z]+ed|been)\b|^\S+ [a-z]+ed\b")
_ABOUT_ORDER = _any_of("order sequence listed mentioned statements? sentences? steps? turns?")
# "It takes an hour" and "this week" point to no earlier sentence.
_DUMMY_IT = re.compile(
    r"\bit (?=takes?\b)|\bthis (?=week|month|year|morning)"
    r"|(?<=s )that (?=are|were|cost|have|weigh)",
    re.IGNORECASE,
)
_MAX_TRIES = 20


@attrs.frozen
class Reorder:
    """Put a question's independent premises in another order.

    Only adjacent sentences that state self-contained facts are moved. Events keep their order, and
    whatever a phrase such as "it" or "the rest" refers to stays before that phrase.
    """

    name = "reorder"
    axis = "order"
    needs = ("question",)

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        if isinstance(problem.structure, Shufflable):
            edited = problem.structure.shuffled(rng).rewrite(problem)
            return None if edited.question == problem.question else edited
        text = question_text(problem)
        if not text or not is_plain(text) or _ABOUT_ORDER.search(text):
            return None
        spans = sentence_spans(text)
        sentences = [text[start:end] for start, end in spans]
        order = list(range(len(sentences)))
        for run in _permutable_runs(sentences, has_one_person(text)):
            for _ in range(_MAX_TRIES):
                permuted = rng.sample(run, len(run))
                if permuted != run and _keeps_introductions(sentences, permuted):
                    order[run[0] : run[-1] + 1] = permuted
                    break
        edited_text = text
        for (start, end), source in reversed(list(zip(spans, order, strict=True))):
            edited_text = edited_text[:start] + sentences[source] + edited_text[end:]
        return None if edited_text == text else with_question(problem, edited_text)


def _permutable_runs(sentences: list[str], one_person: bool) -> list[list[int]]:
    """Return the indices of each run of adjacent premises that can be permuted."""
    first_named = next(
        (index for index, sentence in enumerate(sentences) if proper_words(sentence)), 0
    )
    kinds: list[str | None] = []
    for index, sentence in enumerate(sentences[:-1]):
        following = sentences[index + 1]
        is_referred_to = (
            _REFERS_BACK.search(_without_order_free_pronouns(following, sentences))
            or _is_elliptical(following)
            or (_CONTINUING.search(following) and index + 2 < len(sentences))
            or (_PERSONAL_PRONOUN.search(following) and not one_person)
            or (
                one_person
                and index == first_named
                and _PERSONAL_PRONOUN.search(" ".join(sentences[index + 1 :]))
            )
        )
        refers_back = _PERSONAL_PRONOUN.search(sentence) and not (
            one_person and index > first_named
        )
        kinds.append(None if is_referred_to or refers_back else _premise_kind(sentence))
    groups = groupby(range(len(kinds)), kinds.__getitem__)
    return [run for kind, indices in groups if kind and len(run := list(indices)) > 1]


def _without_order_free_pronouns(sentence: str, sentences: list[str]) -> str:
    """Remove pronouns that do not depend on order, as in "How many do they have in all?"."""
    sentence = _DUMMY_IT.sub("", sentence)
    asks_total = re.search(r"\b(?:all|total|together|altogether|combined)\b", sentence)
    if asks_total and sentence == sentences[-1] and len(proper_words(" ".join(sentences))) > 1:
        return re.sub(r"\b(?:they|them|their)\b", "", sentence)
    return sentence


def _premise_kind(sentence: str) -> str | None:
    """Return "state", the verb of an action that adds to a total, or None if it cannot move."""
    if not sentence.endswith(".") or re.search(r'[:"“]', sentence) or _is_elliptical(sentence):
        return None
    if _REFERS_BACK.search(_DUMMY_IT.sub("", sentence)) or _NEEDS_CONTEXT.search(sentence):
        return None
    if (action := _TALLY_VERB.search(sentence)) and not _CHANGE_VERB.search(
        _TALLY_VERB.sub("", sentence)
    ):
        return None if re.search(r"(?:%|half|third|quarter|/\d+) of", sentence) else action[0]
    static = _STATE_VERB.search(sentence) and not _CHANGE_VERB.search(sentence)
    return "state" if static and not _PARTICIPLE.search(sentence) else None


def _is_elliptical(sentence: str) -> bool:
    """Return whether a sentence, like "Bob has 5.", omits words that the previous one has."""
    if sentence.endswith("?"):
        return False
    compares = re.search(r"\b(?:more|less|fewer|older|younger|longer|shorter|taller)\b", sentence)
    return bool(
        (compares and " than " not in sentence)
        or re.search(r"\b(?:twice|times|half) as (?!.*\bas\b)", sentence)
        or re.search(
            r"(?<!is)(?<!are) \d+(?:[.,](?!\d)| (?:and|are|is|were|have|on|in|of)\b)", sentence
        )
        or re.match(r"\d[\d/%]* (?:are|were|is|have)\b|(?:\S+|\d+ percent) of\b|Among", sentence)
    )


def _keeps_introductions(sentences: list[str], order: list[int]) -> bool:
    """Return whether "the box" or "each box" still follows the sentence that introduces it."""
    for position, index in enumerate(order):
        for phrase in re.findall(r"(?i)\b(?:the|each|every) (?=(\w+(?: \w+)?))", sentences[index]):
            for word in (word for word in phrase.split() if len(word) > 2):
                stem = re.escape(re.sub(r"(?:ies|es|s|y)$", "", word.lower()))
                mention = re.compile(rf"\b{stem}", re.IGNORECASE)
                first = next(
                    (i for i, sentence in enumerate(sentences) if mention.search(sentence)), index
                )
                definite = re.search(rf"(?i)\b(?:the|each|every) (?:\w+ )?{stem}", sentences[first])
                if first in order[position + 1 :] and not definite:
                    return False
    # "The walls" may belong to a box that the opening sentence introduces.
    for index in order[: order.index(0)] if 0 in order else ():
        words = re.findall(r"\b[Tt]he (?!number|amount|price|cost)([a-z]+)", sentences[index])
        if any(word not in sentences[0] for word in words):
            return False
    # An opening sentence with no quantity or comparison only sets the scene, and stays first.
    scene = not re.search(r"\d|\b(?:than|as|twice|half|[Aa]ll|[Nn]o|[Ee]very)\b", sentences[0])
    return not (scene and 0 in order[1:] and re.search(r"\d", " ".join(sentences)))
