"""Removing the parts of a reply that are not its answer to the question."""

import re

from reasonlab.plugins.toolkit.answers.cues import first_cue, is_lettered_item, statements
from reasonlab.plugins.toolkit.answers.envelopes import open_envelope

_TOOL_TAG = re.compile(
    r"<(/?)(?:tool_call|tool_response|tool_result|function_calls|function_results|tool_use|code|output"
    r"|interpreter)>"
)
_TOOL_LINE = re.compile(r"^(?:Action(?: Input)?|Observation): .*", re.MULTILINE)
_PROGRAM = re.compile(r"(?:python|py|output|tool_\w+|javascript|js|bash|sh|sql|stdout|console)\b")
_PLAIN_LANGUAGE = re.compile(r"^(?:plain(?:text)?|te?xt|markdown)(?=\n)")
_NEXT_QUESTION = re.compile(
    r"\n[ \t#*\[]{0,8}(?:Q|Question|Problem|Human|User|Frage|Pregunta|Вопрос|问题|题目|問題)"
    r"(?: ?\d{1,3})?[*\]]{0,2}(?:[:：]|(?<=\]))|<\|im_start\|>user|<\|start_header_id\|>user"
)
_MAX_ANSWER_WORDS = 16
"""A longer answer field in JSON is searched for an answer, like any other prose."""
_TAIL_LENGTH = 4000
_PLAN = re.compile(r"(?:let|i'll|i will|first|we need|to (?:solve|answer|find))\b", re.IGNORECASE)
_RETRACTION = re.compile(
    r"\b(?:wait|actually|hmm+|oops|sorry|hold on)[,.!:…—– -]{1,5}"
    r"(?:no\b(?! [a-z])|(?:that|this|it)(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct))"
    r"|i (?:meant|mis\w{1,12}|forgot)|it(?:'s| is| should be)(?= [(*$]{0,3}(?-i:[A-Z]\b|\d)))"
    r"|\bi (?:changed? my mind|was wrong|made an? (?:mistake|error))"
    r"|\bscratch that|\bon second thought|\bcorrection:",
    re.IGNORECASE,
)


def clean_reply(text: str, question: str = "") -> str:
    """Remove tool calls, retracted answers and any new question that the model went on to.

    An answer given in JSON is put between answer tags.
    """
    text = _before_the_next_question(_without_tools(text), question)
    if (envelope := open_envelope(text)) and envelope.answer is not None:
        answer = envelope.answer.strip()
        field = f"<answer>{answer}</answer>" if len(answer.split()) < _MAX_ANSWER_WORDS else answer
        text = field + text[envelope.end :]
    elif envelope and envelope.reasoning:
        text = envelope.reasoning
    if (retractions := list(_RETRACTION.finditer(text[-_TAIL_LENGTH:]))) and (
        stated := statements(text)
    ):
        start = max(0, len(text) - _TAIL_LENGTH) + retractions[-1].end()
        return text[start:] if stated[0].start < start else text
    return text


def _without_tools(text: str) -> str:
    """Remove tool calls and code blocks, unless the reply has nothing else."""
    kept = text
    if "</" in kept or "<tool" in kept:
        pieces = _TOOL_TAG.split(kept)
        kept = pieces[0] + "".join(
            after
            for closing_slash, after in zip(pieces[1::2], pieces[2::2], strict=True)
            if closing_slash
        )
    if "Observation: " in kept:
        kept = _TOOL_LINE.sub("", kept)
    if "```" in kept:
        pieces = kept.split("```")
        prose = "\n".join(
            _PLAIN_LANGUAGE.sub("", piece) if index % 2 else piece
            for index, piece in enumerate(pieces)
            if index % 2 == 0 or not _PROGRAM.match(piece)
        )
        printed = pieces[-2] if len(pieces) > 2 and not pieces[-1].strip() else ""
        if printed.startswith("output"):
            kept = f"{prose}\n{printed.removeprefix('output')}"
        elif prose.strip():
            kept = prose
    return kept


def _before_the_next_question(text: str, question: str) -> str:
    """Cut the reply where it starts a new question, as base models often do."""
    markers = [
        marker
        for marker in list(_NEXT_QUESTION.finditer(text))[:20]
        if not (marker[0].strip("\n\t #*:") == "Q" and is_lettered_item(text, marker.start() + 1))
    ]
    # A reply that starts with "Question 1" is numbering its own parts.
    if not markers or re.match(r"\W{0,9}(?:Question|Problem) 1\b", text):
        return text
    cue, question_words = first_cue(text), set(re.findall(r"\w{4,}", question.lower()))
    for index, marker in enumerate(markers):
        before = text[: marker.start()].strip()
        next_line = text[marker.end() : marker.end() + 300].strip().partition("\n")[0]
        marker_words = set(re.findall(r"\w{4,}", next_line.lower()))
        # A reply may restate its question, or ask itself questions as it reasons.
        restated = 2 * len(marker_words & question_words) > len(marker_words)
        answered = cue is not None and cue <= marker.start()
        finished = (
            index == 0
            and before
            and not before.endswith(":")
            and not _PLAN.match(before.rpartition("\n")[2])
        )
        if (
            (answered and not (question_words and marker_words >= question_words))
            or (finished and not restated)
            or marker[0].startswith("<")
        ):
            return before
    return text
