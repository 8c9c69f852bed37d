"""Picking the option that a response chooses."""

import re
from collections.abc import Mapping, Sequence
from functools import partial

from reasonlab.plugins.toolkit.answers.cues import Statement, statements
from reasonlab.plugins.toolkit.text.numbers import tidy
from reasonlab.plugins.toolkit.text.sentences import split_sentences

_LISTED = re.compile(
    r"(?:^|(?<=\s)(?=\(|[A-Z]\)))[ \t]{0,20}\(?([A-Za-z]|\d{1,2})[.):][ \t]++(?=\S)", re.MULTILINE
)
_OPTION_NOUN = r"(?:option|choice|letter|answer)"
_BEFORE_REJECTED = re.compile(
    r"(?:\bnot|n't|\bnor|\bneither|\bnever|instead of|rather than|rule[sd]? out|ruling out|unlike"
    rf"|eliminat\w+|exclud\w+|reject\w*)(?: be| choose| pick)?(?: {_OPTION_NOUN}s?)?"
    r"(?: \(?\w\)?(?:,| or| and|, or|, and)){0,9} ?[(\[]?$",
    re.IGNORECASE,
)
_AFTER_REJECTED = re.compile(
    r"[)\]]?(?:(?:,| and| or|, and) \(?\w\)?){0,9}(?: \([^()]{0,200}\))?[:,]?"
    r"(?: (?:is|are|would be|seems|can be|must be))? "
    r"(?:wrong|incorrect|false|not\b|isn't|aren't|cannot|can't|does not|doesn't|do not|don't"
    r"|ruled out|eliminated|tempting)",
    re.IGNORECASE,
)
_ORDINARY_WORD_FOLLOWS = re.compile(
    r" (?!(?:is|because|since|and|or|but|as|seems|would|must|was)\b)[a-z]"
)
_HEDGE = re.compile(r"[)\]]?,? ?(?:or|and|/|,) ?(?:maybe |perhaps |option )?[(\[]?", re.IGNORECASE)
_REASONS = re.compile(r"\b(?:because|since|while|whereas|but|as)\b")
# A label may touch Chinese or Japanese text, which has no spaces.
_LETTERS = r"[^\W\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]"
_LABEL = rf"(?<!{_LETTERS})(?<!['’°.-])(?:[A-Za-z]|\d{{1,2}})(?!{_LETTERS}|['’#+-]|\.\w|,\d)"
_TAIL_LENGTH = 4000


def listed_choices(question: str) -> dict[str, str]:
    """Return the options that a question lists as A, B, C or as 1, 2, 3, if any."""
    runs: list[list[re.Match[str]]] = []
    for mark in _LISTED.finditer(question):
        if mark[1] in "Aa1":
            runs.append([mark])
        elif runs and mark[1] == _next_label(runs[-1][-1][1]):
            runs[-1].append(mark)
    marks = next((run for run in reversed(runs) if len(run) > 1), [])
    if not marks:
        return {}
    ends = [mark.start() for mark in marks[1:]] + [len(question)]
    texts = (
        question[mark.end() : end].split("\n")[0] for mark, end in zip(marks, ends, strict=True)
    )
    return {mark[1].upper(): text.strip() for mark, text in zip(marks, texts, strict=True)}


def _next_label(label: str) -> str:
    return str(int(label) + 1) if label.isdigit() else chr(ord(label) + 1)


def extract_choice(text: str, choices: Mapping[str, str]) -> tuple[str | None, Statement | None]:
    """Return the label of the last stated choice, or else of the option the reply favours."""
    for statement in statements(text):
        sentence = split_sentences(_without_markup(statement.text))[0]
        if picks := _picks_by_label(sentence, choices, stated=True) or _picks_by_text(
            sentence, choices
        ):
            return _first_unless_hedged(picks, sentence), statement
    return _implied_choice(text, choices), None


def extract_choices(text: str, choices: Mapping[str, str]) -> tuple[list[str], Statement | None]:
    """Return the chosen labels, for a question that may have several right options."""
    lines = [line for line in text[-_TAIL_LENGTH:].splitlines() if line.strip()]
    candidates: list[tuple[str, Statement | None]] = [
        (statement.text, statement) for statement in statements(text)
    ]
    candidates += [(line, None) for line in reversed(lines)]
    for candidate, statement in candidates:
        sentence = _REASONS.split(split_sentences(_without_markup(candidate))[0])[0]
        run = sentence.strip("()[]. ")
        if labels := labels_in(run, choices):
            return labels, statement
        if statement and statement.more and (listed := _listed_after(text, statement, choices)):
            return listed, statement
        picks = _picks_by_label(sentence, choices, stated=bool(statement)) or _picks_by_text(
            sentence, choices
        )
        if picks:
            return sorted({label for label, *_ in picks}), statement
    return [], None


def labels_in(text: str, choices: Mapping[str, str]) -> list[str]:
    """Return the labels of a text that holds only labels, such as "A, C and D" or "ACD"."""
    parts = [part for part in re.split(r"\band\b|[\s,;&/|、()]", text) if part]
    if len(parts) == 1 and parts[0].isupper():
        parts = list(parts[0])
    labels = sorted({part.upper() for part in parts})
    return labels if len(labels) == len(parts) and set(labels) <= choices.keys() else []


def _listed_after(text: str, statement: Statement, choices: Mapping[str, str]) -> list[str]:
    """Return the labels that start the lines right after a cue."""
    labels = []
    for line in filter(str.strip, text[statement.start :][:_TAIL_LENGTH].splitlines()[1:]):
        head = re.match(r"[-• ]{0,4}\(?(\w)[.):]", _without_markup(line))
        if not head or head[1] not in choices:
            break
        labels.append(head[1])
    return (
        sorted(set(labels))
        if _without_markup(statement.text).lstrip("-• (")[:1] in labels[:1]
        else []
    )


def _implied_choice(text: str, choices: Mapping[str, str]) -> str | None:
    """Return the option that a reply favours without using a cue such as "the answer is"."""
    lines = [_without_markup(line) for line in text[-_TAIL_LENGTH:].splitlines() if line.strip()]
    opening = re.compile(rf"\(?({'|'.join(map(re.escape, choices))})(?:[.):](?!\d)|$)")
    # Several lines that start with different labels review the options without choosing.
    headed = [match for line in lines if (match := opening.match(line))]
    if len({match[1] for match in headed}) > 1:
        lines = [
            line
            for line in lines
            if not opening.match(line) or re.search(r"(?i)(?<!not )\bcorrect", line)
        ]
    elif lines and headed and opening.match(lines[0]):
        later_label = any(
            _picks_by_label(sentence, choices, stated=False)
            for line in lines[1:]
            for sentence in split_sentences(line)
        )
        if not later_label and not _AFTER_REJECTED.match(lines[0], headed[0].end(1)):
            lines = [lines[0][: headed[0].end()]]
    if len(lines) == 1 and (bare := lines[0].strip("()[]. ").upper()) in choices:
        return bare
    sentences = [sentence for line in lines for sentence in split_sentences(line)]
    for find in (partial(_picks_by_label, stated=False), _picks_by_text):
        for sentence in reversed(sentences):
            if picks := find(sentence, choices):
                return picks[0][0] if len({label for label, *_ in picks}) == 1 else None
    return None


def extract_word(text: str, words: Sequence[str]) -> str | None:
    """Return which of `words` a reply gives, matching them like the text of options."""
    options = {word: word for word in words}
    stated = [split_sentences(_without_markup(statement.text))[0] for statement in statements(text)]
    for sentence in stated:
        if picks := _picks_by_text(sentence, options):
            return _first_unless_hedged(picks, sentence)
    # A stated answer outside `words` counts as wrong, not as missing.
    if other := next(filter(None, (sentence.strip(" .") for sentence in stated)), None):
        return other
    for line in reversed(text[-_TAIL_LENGTH:].splitlines()):
        for sentence in reversed(split_sentences(_without_markup(line))):
            if picks := _picks_by_text(sentence, options):
                return picks[0][0] if len({word for word, *_ in picks}) == 1 else None
    return None


def _without_markup(text: str) -> str:
    return re.sub(r"""[*_$"“”{}]|\\boxed""", "", tidy(text)).strip()


_Pick = tuple[str, int, int]
"""A label, and the start and end of its mention."""


def _first_unless_hedged(picks: list[_Pick], sentence: str) -> str | None:
    """Return the first label, or None if it is offered together with another."""
    (label, _, end), *others = picks
    hedged = others and others[0][0] != label and _HEDGE.fullmatch(sentence[end : others[0][1]])
    return None if hedged else label


def _is_rejected(sentence: str, start: int, end: int) -> bool:
    before = sentence[max(0, start - 60) : start]
    return bool(_BEFORE_REJECTED.search(before) or _AFTER_REJECTED.match(sentence, end))


def _picks_by_label(sentence: str, choices: Mapping[str, str], stated: bool) -> list[_Pick]:
    """Find labels that name an option, skipping articles, quantities and rejected options."""
    picks = []
    for word in re.finditer(_LABEL, sentence):
        label, (start, end) = word[0].upper(), word.span()
        before, after = sentence[max(0, start - 30) : start], sentence[end:]
        if label not in choices or _is_rejected(sentence, start, end):
            continue
        marked = bool(re.search(rf"(?i){_OPTION_NOUN} [(\[]?$", before)) or after[:1] in (")", "]")
        is_first = stated and not before.strip(" :")
        if label.isdigit():
            is_quantity = bool(
                _ORDINARY_WORD_FOLLOWS.match(after)
            ) and not after.lower().startswith(f" {choices[label].lower()}")
            is_choice = (
                marked or (is_first and not is_quantity) or (start == 0 and after[:1] in (".", ""))
            )
        elif word[0].islower():
            is_choice = (marked and not _ORDINARY_WORD_FOLLOWS.match(after)) or (
                is_first and not after[:2].strip(" .,:").isalnum()
            )
        else:
            text_follows = bool(choices[label]) and after.lower().startswith(
                f" {choices[label].lower()}"
            )
            article = label in "AI" and _ORDINARY_WORD_FOLLOWS.match(after) and not text_follows
            # "I would say" is a pronoun, where "I is right" is a label.
            article = article or (
                label == "I"
                and bool(re.match(r" (?:would|must|was)\b", after))
                and not text_follows
                and not is_first
            )
            # "Vitamin C" names a thing.
            part_of_name = re.search(
                r"(?i)\b(?:vitamin|type|point|plan|group|figure|object|substance) $", before
            )
            is_choice = marked or not (article or part_of_name)
        if is_choice:
            picks.append((label, start, end))
    return picks


def _picks_by_text(sentence: str, choices: Mapping[str, str]) -> list[_Pick]:
    """Find mentions of an option's text, except those inside the text of a longer option."""
    mentions = []
    for label, text in choices.items():
        wording = re.sub(r"(?i)^(?:an?|the) (?=\w)", "", _without_markup(text).rstrip("."))
        pattern = rf"(?<![\w.])(?:(?:an?|the) )?{re.escape(wording)}(?!\w|\.\d)"
        for match in re.finditer(pattern, sentence, re.IGNORECASE) if wording else ():
            mentions.append((label, *match.span()))
    picks = [
        (label, start, end)
        for label, start, end in mentions
        if not _is_rejected(sentence, start, end)
        and not any(
            other_start <= start and end <= other_end and other_end - other_start > end - start
            for _, other_start, other_end in mentions
        )
    ]
    return sorted(picks, key=lambda pick: pick[1])
