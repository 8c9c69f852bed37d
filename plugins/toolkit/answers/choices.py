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
_NAMED = r"(?:option|choice|letter|answer)"
_BEFORE_REJECTED = re.compile(
    r"(?:\bnot|n't|\bnor|\bneither|\bnever|instead of|rather than|rule[sd]? out|ruling out|unlike"
    rf"|eliminat\w+|exclud\w+|reject\w*)(?: be| choose| pick)?(?: {_NAMED}s?)?"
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
_AS_A_WORD = re.compile(r" (?!(?:is|because|since|and|or|but|as|seems|would|must|was)\b)[a-z]")
_HEDGE = re.compile(r"[)\]]?,? ?(?:or|and|/|,) ?(?:maybe |perhaps |option )?[(\[]?", re.IGNORECASE)
_REASONS = re.compile(r"\b(?:because|since|while|whereas|but|as)\b")
# A label may touch Chinese or Japanese text, which has no spaces.
_LETTERS = r"[^\W\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]"
_LABEL = rf"(?<!{_LETTERS})(?<!['’°.-])(?:[A-Za-z]|\d{{1,2}})(?!{_LETTERS}|['’#+-]|\.\w|,\d)"
_TAIL = 4000


def listed_choices(question: str) -> dict[str, str]:
    """The options that a question lists as A, B, C or as 1, 2, 3; empty if it lists none."""
    runs: list[list[re.Match[str]]] = []
    for mark in _LISTED.finditer(question):
        if mark[1] in "Aa1":
            runs.append([mark])
        elif runs and mark[1] == _successor(runs[-1][-1][1]):
            runs[-1].append(mark)
    marks = next((run for run in reversed(runs) if len(run) > 1), [])
    ends = [mark.start() for mark in marks[1:]] + [len(question)] * bool(marks)
    texts = (
        question[mark.end() : end].split("\n")[0] for mark, end in zip(marks, ends, strict=True)
    )
    return {mark[1].upper(): text.strip() for mark, text in zip(marks, texts, strict=True)}


def _successor(label: str) -> str:
    return str(int(label) + 1) if label.isdigit() else chr(ord(label) + 1)


def extract_choice(text: str, choices: Mapping[str, str]) -> tuple[str | None, Statement | None]:
    """The label of the last stated choice; without one, of the option that the response backs."""
    for statement in statements(text):
        sentence = split_sentences(_plain(statement.text))[0]
        if picks := _labels(sentence, choices, stated=True) or _by_text(sentence, choices):
            return _first(picks, sentence), statement
    return _backed(text, choices), None


def extract_choices(text: str, choices: Mapping[str, str]) -> tuple[list[str], Statement | None]:
    """The labels of a response that may choose several options."""
    lines = [line for line in text[-_TAIL:].splitlines() if line.strip()]
    stated: list[tuple[str, Statement | None]] = [(one.text, one) for one in statements(text)]
    for said, statement in [*stated, *((line, None) for line in reversed(lines))]:
        sentence = _REASONS.split(split_sentences(_plain(said))[0])[0]
        run = sentence.strip("()[]. ")
        if labels := labels_in(run, choices):
            return labels, statement
        if statement and statement.more and (listed := _listed_after(text, statement, choices)):
            return listed, statement
        if picks := _labels(sentence, choices, stated=bool(statement)) or _by_text(
            sentence, choices
        ):
            return sorted({label for label, *_ in picks}), statement
    return [], None


def labels_in(text: str, choices: Mapping[str, str]) -> list[str]:
    """The labels of a text that is nothing else, as in "A, C and D" or "ACD"."""
    parts = [part for part in re.split(r"\band\b|[\s,;&/|、()]", text) if part]
    if len(parts) == 1 and parts[0].isupper():
        parts = list(parts[0])
    labels = sorted({part.upper() for part in parts})
    return labels if len(labels) == len(parts) and set(labels) <= choices.keys() else []


def _listed_after(text: str, statement: Statement, choices: Mapping[str, str]) -> list[str]:
    """The labels that head the lines right after a cue."""
    labels = []
    for line in filter(str.strip, text[statement.start :][:_TAIL].splitlines()[1:]):
        if (
            not (head := re.match(r"[-• ]{0,4}\(?(\w)[.):]", _plain(line)))
            or head[1] not in choices
        ):
            break
        labels.append(head[1])
    return sorted(set(labels)) if _plain(statement.text).lstrip("-• (")[:1] in labels[:1] else []


def _backed(text: str, choices: Mapping[str, str]) -> str | None:
    lines = [_plain(line) for line in text[-_TAIL:].splitlines() if line.strip()]
    opening = re.compile(rf"\(?({'|'.join(map(re.escape, choices))})(?:[.):](?!\d)|$)")
    # Lines that each start with a label go through the options, and pick none.
    headed = [match for line in lines if (match := opening.match(line))]
    if len({match[1] for match in headed}) > 1:
        lines = [
            line
            for line in lines
            if not opening.match(line) or re.search(r"(?i)(?<!not )\bcorrect", line)
        ]
    elif lines and headed and opening.match(lines[0]):
        first = lines[0]
        if not any(
            _labels(s, choices, stated=False) for line in lines[1:] for s in split_sentences(line)
        ):
            lines = (
                [first[: headed[0].end()]]
                if not _AFTER_REJECTED.match(first, headed[0].end(1))
                else lines
            )
    if len(lines) == 1 and (bare := lines[0].strip("()[]. ").upper()) in choices:
        return bare
    sentences = [sentence for line in lines for sentence in split_sentences(line)]
    for find in (partial(_labels, stated=False), _by_text):
        for sentence in reversed(sentences):
            if picks := find(sentence, choices):
                return picks[0][0] if len({label for label, *_ in picks}) == 1 else None
    return None


def extract_word(text: str, words: Sequence[str]) -> str | None:
    """Which of a few possible answers a response gives, by the rules for a spelled-out option."""
    options = {word: word for word in words}
    stated = [split_sentences(_plain(statement.text))[0] for statement in statements(text)]
    for sentence in stated:
        if picks := _by_text(sentence, options):
            return _first(picks, sentence)
    # An answer that is none of them is wrong, not missing.
    if other := next(filter(None, (sentence.strip(" .") for sentence in stated)), None):
        return other
    for line in reversed(text[-_TAIL:].splitlines()):
        for sentence in reversed(split_sentences(_plain(line))):
            if picks := _by_text(sentence, options):
                return picks[0][0] if len({word for word, *_ in picks}) == 1 else None
    return None


def _plain(text: str) -> str:
    return re.sub(r"""[*_$"“”{}]|\\boxed""", "", tidy(text)).strip()


_Pick = tuple[str, int, int]


def _first(picks: list[_Pick], sentence: str) -> str | None:
    """The first pick, unless it is offered together with another."""
    (label, _, end), *others = picks
    hedged = others and others[0][0] != label and _HEDGE.fullmatch(sentence[end : others[0][1]])
    return None if hedged else label


def _rejected(sentence: str, start: int, end: int) -> bool:
    before = sentence[max(0, start - 60) : start]
    return bool(_BEFORE_REJECTED.search(before) or _AFTER_REJECTED.match(sentence, end))


def _labels(sentence: str, choices: Mapping[str, str], stated: bool) -> list[_Pick]:
    """Where a label stands for an option, and is not an article, a quantity or a rejected one."""
    picks = []
    for word in re.finditer(_LABEL, sentence):
        label, (start, end) = word[0].upper(), word.span()
        before, after = sentence[max(0, start - 30) : start], sentence[end:]
        if label not in choices or _rejected(sentence, start, end):
            continue
        marked = bool(re.search(rf"(?i){_NAMED} [(\[]?$", before)) or after[:1] in (")", "]")
        leads = stated and not before.strip(" :")
        if label.isdigit():
            counted = bool(_AS_A_WORD.match(after)) and not after.lower().startswith(
                f" {choices[label].lower()}"
            )
            stands = marked or (leads and not counted) or (start == 0 and after[:1] in (".", ""))
        elif word[0].islower():
            stands = (marked and not _AS_A_WORD.match(after)) or (
                leads and not after[:2].strip(" .,:").isalnum()
            )
        else:
            own = bool(choices[label]) and after.lower().startswith(f" {choices[label].lower()}")
            article = label in "AI" and _AS_A_WORD.match(after) and not own
            # "I would say" is a pronoun, where "I is right" is a label.
            article = article or (
                label == "I"
                and bool(re.match(r" (?:would|must|was)\b", after))
                and not own
                and not leads
            )
            # "Vitamin C" names a thing.
            named = re.search(
                r"(?i)\b(?:vitamin|type|point|plan|group|figure|object|substance) $", before
            )
            stands = marked or not (article or named)
        if stands:
            picks.append((label, start, end))
    return picks


def _by_text(sentence: str, choices: Mapping[str, str]) -> list[_Pick]:
    """Where an option is spelled out. One that is part of a longer option does not count."""
    found = []
    for label, text in choices.items():
        wording = re.sub(r"(?i)^(?:an?|the) (?=\w)", "", _plain(text).rstrip("."))
        pattern = rf"(?<![\w.])(?:(?:an?|the) )?{re.escape(wording)}(?!\w|\.\d)"
        for match in re.finditer(pattern, sentence, re.IGNORECASE) if wording else ():
            found.append((label, *match.span()))
    picks = [
        (label, start, end)
        for label, start, end in found
        if not _rejected(sentence, start, end)
        and not any(s <= start and end <= e and e - s > end - start for _, s, e in found)
    ]
    return sorted(picks, key=lambda pick: pick[1])
