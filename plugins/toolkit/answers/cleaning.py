"""Cutting a reply down to the words that stand as its answer to this question."""

import re

from reasonlab.plugins.toolkit.answers.cues import first_cue, statements
from reasonlab.plugins.toolkit.answers.envelopes import open_envelope

_TOOL_TAG = re.compile(
    r"<(/?)(?:tool_call|tool_response|tool_result|function_calls|function_results|tool_use|code|output"
    r"|interpreter)>"
)
_TOOL_LINE = re.compile(r"^(?:Action(?: Input)?|Observation): .*", re.MULTILINE)
_PROGRAM = re.compile(r"(?:python|py|output|tool_\w+|javascript|js|bash|sh|sql|stdout|console)\b")
_NEXT_QUESTION = re.compile(
    r"\n[ \t#*\[]{0,8}(?:Q|Question|Problem|Human|User|Frage|Pregunta|Вопрос|问题|题目|問題)"
    r"(?: ?\d{1,3})?[*\]]{0,2}(?:[:：]|(?<=\]))|<\|im_start\|>user|<\|start_header_id\|>user"
)
_MOST_WORDS = 16
"""A longer answer in JSON is read as a reply of its own."""
_PLAN = re.compile(r"(?:let|i'll|i will|first|we need|to (?:solve|answer|find))\b", re.IGNORECASE)
_RETRACTION = re.compile(
    r"\b(?:wait|actually|hmm+|oops|sorry|hold on)[,.!:…—– -]{1,5}"
    r"(?:no\b(?! [a-z])|(?:that|this|it)(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct))"
    r"|i (?:meant|mis\w{1,12}|forgot)|it(?:'s| is| should be)(?= [(*$]{0,3}(?-i:[A-Z]\b|\d)))"
    r"|\bi (?:changed? my mind|was wrong|made an? (?:mistake|error))"
    r"|\bscratch that|\bon second thought|\bcorrection:",
    re.IGNORECASE,
)


def own_part(text: str, question: str = "") -> str:
    """A response, less its calls to tools, any new question that it ran on into, and any answer
    that it took back. An answer in JSON is put between answer tags."""
    text = _before_the_next_question(_without_tools(text), question)
    if (envelope := open_envelope(text)) and envelope.answer is not None:
        answer = envelope.answer.strip()
        field = f"<answer>{answer}</answer>" if len(answer.split()) < _MOST_WORDS else answer
        text = field + text[envelope.end :]
    elif envelope and envelope.reasoning:
        text = envelope.reasoning
    if (retractions := list(_RETRACTION.finditer(text[-4000:]))) and (stated := statements(text)):
        start = max(0, len(text) - 4000) + retractions[-1].end()
        return text[start:] if stated[0].start < start else text
    return text


def _without_tools(text: str) -> str:
    """Code and what it printed stay only if they are all there is."""
    kept = text
    if "</" in kept or "<tool" in kept:
        pieces = _TOOL_TAG.split(kept)
        kept = pieces[0] + "".join(
            after for mark, after in zip(pieces[1::2], pieces[2::2], strict=True) if mark
        )
    if "Observation: " in kept:
        kept = _TOOL_LINE.sub("", kept)
    if "```" in kept:
        pieces = kept.split("```")
        prose = "\n".join(
            piece for at, piece in enumerate(pieces) if at % 2 == 0 or not _PROGRAM.match(piece)
        )
        printed = pieces[-2] if len(pieces) > 2 and not pieces[-1].strip() else ""
        kept = (
            f"{prose}\n{printed[6:]}"
            if printed.startswith("output")
            else prose
            if prose.strip()
            else kept
        )
    return kept


def _before_the_next_question(text: str, question: str) -> str:
    markers = list(_NEXT_QUESTION.finditer(text))[:20]
    # A reply that numbers its own parts from the start is not running on.
    if not markers or re.match(r"\W{0,9}(?:Question|Problem) 1\b", text):
        return text
    cue, asked = first_cue(text), set(re.findall(r"\w{4,}", question.lower()))
    for at, marker in enumerate(markers):
        before = text[: marker.start()].strip()
        new = set(
            re.findall(
                r"\w{4,}",
                text[marker.end() : marker.end() + 300].lower().strip().partition("\n")[0],
            )
        )
        # A reply may restate its question, or put questions to itself on the way.
        restated = 2 * len(new & asked) > len(new)
        answered = cue is not None and cue <= marker.start()
        finished = (
            at == 0
            and before
            and not before.endswith(":")
            and not _PLAN.match(before.rpartition("\n")[2])
        )
        if (
            (answered and not (asked and new >= asked))
            or (finished and not restated)
            or marker[0].startswith("<")
        ):
            return before
    return text
