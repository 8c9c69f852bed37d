"""Splitting a response into steps."""

import re
from collections.abc import Iterable

from reasonlab.core import Channel, Completion, Message
from reasonlab.plugins.toolkit.answers.envelopes import unwrapped
from reasonlab.plugins.toolkit.text.sentences import OTHER_SCRIPTS, split_sentences_in_any_script

_COUNT = r"(?:\d{1,4}|[一二三四五六七八九十]{1,3})"
# "Step 1" in Russian, Hindi, Japanese and Chinese.
_OTHER_STEP_TITLE = (
    rf"(?:(?:Шаг|Действие|चरण|कदम|स्टेप|ステップ|手順|步[骤驟])\s*{_COUNT}|第\s*{_COUNT}\s*步)"
)
_NUMBERED = re.compile(
    rf"(?:#{{1,6}}\s*)?(?:\*\*|__)?(?:(?P<title>step\s*\d{{1,4}}\b|{_OTHER_STEP_TITLE})"
    rf"|\(?\d{{1,4}}[.)](?:\*\*|__)?(?=[\s{OTHER_SCRIPTS}])"
    rf"|{_COUNT}[、．](?!\d)|（?{_COUNT}）|[①-⑳](?=\s*[{OTHER_SCRIPTS}]))",
    re.IGNORECASE,
)
_INLINE_STEP = re.compile(
    r"(?<=[.!?]) +(?=(?:\*\*)?Step \d{1,4}\s*[:.])"
    rf"|(?<=[.!?。！？；।]) *(?=(?:\*\*)?{_OTHER_STEP_TITLE}\s*[:.：，、])"
    # Math-Shepherd's data ends each step with this tag.
    r"|(?<= ки) +(?=Step \d)"
)
_HEADING = re.compile(r"#{1,6}\s+\D.*|(?:\*\*|__)[^\d=]*(?:\*\*|__):?")
_RULE = re.compile(r"[-*_=]{3,}")
_BULLET = re.compile(r"[-*•+]\s")
_DISPLAY = re.compile(r"\\\[|\$\$|\\begin\{|```")
_CONCLUSION = re.compile(
    r"(?:\*\*)?(?:####\s*[-$\d]|(?:the )?(?:final )?answer\b"
    r"|(?:最终|最終)?答[案え：:]|(?:अंतिम )?उत्तर[ :]|(?:итоговый )?ответ\b)",
    re.IGNORECASE,
)
_OPENERS = re.compile(r"(?<!\\)\\\[|\\begin\{")
_CLOSERS = re.compile(r"\\\]|\\end\{")


def split_steps(response: str) -> tuple[str, ...]:
    """Split at the largest unit that the text has: numbered items, paragraphs, lines or sentences.

    Displayed mathematics stays whole and with the words that lead into it, as do headings.
    Thinking is split like the rest, and its tags are dropped.
    """
    return steps_of_reply(Completion(response))[0]


Steps = tuple[tuple[str, ...], tuple[Channel, ...]]
"""Steps, and the channel of each."""


def steps_of_reply(reply: Completion) -> Steps:
    """Return the steps of a reply's thinking, text and tool calls, with their channels."""
    labelled = [
        (step, channel)
        for channel, text in reply.parts
        for step in _split(unwrapped(text) if channel == "reply" else text)
    ]
    labelled += [(str(call), "tool_call") for call in reply.tool_calls]
    return tuple(step for step, _ in labelled), tuple(channel for _, channel in labelled)


def steps_of_turns(turns: Iterable[Message]) -> Steps:
    """Return the steps of the assistant's turns, with each tool result as a step between them."""
    steps: list[str] = []
    channels: list[Channel] = []
    for turn in turns:
        if turn.role == "tool":
            steps.append(turn.content)
            channels.append("tool_result")
        elif turn.role == "assistant":
            reply = Completion(turn.content, turn.reasoning, tool_calls=turn.tool_calls)
            turn_steps, turn_channels = steps_of_reply(reply)
            steps += turn_steps
            channels += turn_channels
    return tuple(steps), tuple(channels)


def _split(text: str) -> list[str]:
    lines = _lines(_INLINE_STEP.sub("\n", text.strip()))
    if len(lines) == 1 and "\n" not in lines[0][1]:
        return split_sentences_in_any_script(lines[0][1].strip())
    if len(lines) == 2 and _is_prose_then_answer(lines[0][1].strip(), lines[1][1].strip()):
        return [*split_sentences_in_any_script(lines[0][1].strip()), lines[1][1].strip()]
    indent = min((_indent(line) for _, line in lines if _NUMBERED.match(line.lstrip())), default=0)
    items = [
        _NUMBERED.match(line.lstrip()) if _indent(line) <= indent + 1 else None for _, line in lines
    ]
    if any(item and item["title"] for item in items):
        # Under "Step 1" headings, a numbered list belongs to its step.
        items = [item if item and item["title"] else None for item in items]
    starts = [index for index, item in enumerate(items) if item]
    # A blank line before the final answer does not turn the lines above it into one paragraph.
    paragraphs = any(after_blank for after_blank, _ in lines[2:-1])
    steps: list[str] = []
    for index, (after_blank, line) in enumerate(lines):
        bare = line.strip()
        if not steps:
            begins = True
        elif items[index]:
            begins = not _introduces_next_line(steps[-1]) or bool(_NUMBERED.match(steps[-1]))
        elif _introduces_next_line(steps[-1]) or _DISPLAY.match(bare):
            begins = False
        elif _CONCLUSION.match(bare):
            begins = True
        elif len(starts) > 1 and index > starts[0]:
            begins = (
                index > starts[-1] and after_blank and not _indent(line) and not _BULLET.match(bare)
            )
        else:
            begins = after_blank or not paragraphs
        if begins:
            steps.append(bare)
        else:
            steps[-1] += "\n" + line.rstrip()
    return steps


def _is_prose_then_answer(first: str, second: str) -> bool:
    is_prose = "\n" not in first and not _introduces_next_line(first)
    return is_prose and bool(_CONCLUSION.match(second)) and not second.startswith("#")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _introduces_next_line(step: str) -> bool:
    last = step[step.rfind("\n") + 1 :].strip()
    return last.rstrip("*_").endswith((":", "：")) or bool(_HEADING.fullmatch(last))


def _lines(text: str) -> list[tuple[bool, str]]:
    """Return (follows a blank line, text) for each line. A displayed block counts as one line."""
    lines: list[tuple[bool, str]] = []
    block: list[str] = []
    after_blank, depth, fences = False, 0, 0
    for line in text.splitlines():
        if not block and (not line.strip() or _RULE.fullmatch(line.strip())):
            after_blank = True
            continue
        block.append(line)
        depth += len(_OPENERS.findall(line)) - len(_CLOSERS.findall(line))
        fences += line.count("$$") + line.count("```")
        if depth <= 0 and fences % 2 == 0:
            lines.append((after_blank, "\n".join(block)))
            block, after_blank, depth = [], False, 0
    # An unclosed block is treated as ordinary lines.
    return lines + [(after_blank, line) for line in block if line.strip()]
