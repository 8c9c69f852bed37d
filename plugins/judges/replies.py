"""Reading the marks in a judge's reply."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import attrs

from reasonlab.core import spoken
from reasonlab.plugins.judges.rubric import CORRECTED, ERROR_TYPES, Mark
from reasonlab.plugins.toolkit.judging import VerdictReader, finds_fault, is_plain_remark

_SCORE = re.compile(r"(?:1(?:\.0+)?|0?\.50*|0(?:\.0+)?)(?![\d/%]|[.,]\d)")
_ERROR_NAME = re.compile(
    r"\s*(?:calculation|hallucination|logical[ _]leap|other|none|corrected|context[ _]misuse)\b",
    re.IGNORECASE,
)
_SCORE_LABEL = re.compile(r"\b(?:score|grade)(?:[\"']?[ \t]*[:=]\s*| is )", re.IGNORECASE)
_SCORES_LABEL = re.compile(r"[\"'](?:steps|scores)[\"']\s*:", re.IGNORECASE)
_STEP_LINE = re.compile(
    r"^[ \t#|-]*step ?(\d{1,4}) *[:=|-] *(?:score[ :=]*)?(?=[\d.])(.*)",
    re.IGNORECASE | re.MULTILINE,
)
_OTHER_SCALE = re.compile(
    r"\bscale (?:of|from) \d+ ?(?:to|-) ?(?!1\b)\d|\b\d ?(?:to|-) ?(?:5|10|100) scale",
    re.IGNORECASE,
)
_MAX_REASONS_LENGTH = 500
_MISUSE = re.compile(r"(?<!no )context[ _]misuse(?!\W*(?:false|no)\b)", re.IGNORECASE)


def read_mark(reply: str, graded: str = "", instructions: str = "") -> Mark | None:
    """Return the mark in a reply about one step, or None if it states no single final one."""
    if _OTHER_SCALE.search(spoken(reply)) and not _OTHER_SCALE.search(graded):
        return None
    reader = VerdictReader(
        keys=("score",),
        from_json=_from_entry,
        label=_SCORE_LABEL,
        from_line=_from_line,
        unlabelled=_from_bare_score,
        contradicts=_contradicts_mark,
    )
    return reader.read(reply, graded, instructions)


def read_marks(
    reply: str,
    steps: Sequence[str],
    indices: Sequence[int] | None = None,
    graded: str = "",
    instructions: str = "",
) -> list[Mark] | None:
    """Return a mark for each of `indices` (by default, each step), or None if any is lacking."""
    wanted = range(len(steps)) if indices is None else indices
    graded = graded or "\n".join(steps)

    def select(entries: list[tuple[Any, Mark | None]]) -> list[Mark] | None:
        """Return the wanted marks, given each mark with the number of its step."""
        by_number = {str(number): mark for number, mark in entries}
        known = {str(index + 1) for index in range(len(steps))}
        if len(by_number) < len(entries) or not by_number.keys() <= known:
            return None
        marks = [mark for index in wanted if (mark := by_number.get(str(index + 1)))]
        return marks if len(marks) == len(wanted) else None

    def from_lines(text: str) -> list[Mark] | None:
        lines = list(_STEP_LINE.finditer(text))
        if all(line[0].strip() in graded for line in lines):
            return None
        return select([(int(line[1]), _from_line(line[2])) for line in lines])

    reader = VerdictReader(
        keys=("scores", "steps"),
        from_json=lambda value: select(_numbered_marks(value, len(steps))),
        label=_SCORES_LABEL,
        from_line=lambda _: None,
        unlabelled=from_lines,
        contradicts=partial(_contradicts_marks, wanted),
    )
    return reader.read(reply, graded, instructions)


def _mark(score: float, remark: object, misuse: bool) -> Mark:
    words = str(remark).lower()
    if score == 1:
        return Mark(score, None, misuse, corrected=words.strip(" ,;:(-").startswith(CORRECTED))
    mentions = [(position, kind) for kind in ERROR_TYPES if (position := words.find(kind[:7])) >= 0]
    return Mark(score, min(mentions, default=(0, "other"))[1], misuse)


def _from_entry(entry: Any) -> Mark | None:
    if not isinstance(entry, dict) or not _SCORE.fullmatch(score := str(entry.get("score"))):
        return None
    if any(str(entry.get(key, 1)) not in ("1", "1.0") for key in ("out_of", "max_score", "max")):
        return None
    misuse = str(entry.get("context_misuse")).lower() in ("true", "yes")
    mark = _mark(float(score), entry.get("error", entry.get("error_type")), misuse)
    return attrs.evolve(mark, reasons=str(entry.get("reasons") or "")[:_MAX_REASONS_LENGTH])


def _numbered_marks(value: Any, count: int) -> list[tuple[Any, Mark | None]]:
    """Return each mark in a JSON verdict, with the number of its step."""
    fields = value if isinstance(value, dict) else {"steps": value}
    scores, errors = fields.get("scores", fields.get("steps")), fields.get("errors")
    if isinstance(scores, dict):
        numbered = [(key.removeprefix("step").strip(" _"), entry) for key, entry in scores.items()]
    elif not isinstance(scores, list):
        return []
    elif all(isinstance(entry, dict) and "step" in entry for entry in scores):
        numbered = [(str(entry["step"]), entry) for entry in scores]
    elif len(scores) == count and not any(
        isinstance(entry, dict) and "step" in entry for entry in scores
    ):
        numbered = [(str(number), entry) for number, entry in enumerate(scores, 1)]
    else:
        return []
    notes = {
        str(note.get("step")): note
        for note in (errors if isinstance(errors, list) else ())
        if isinstance(note, dict)
    }
    marks: list[tuple[Any, Mark | None]] = []
    for number, entry in numbered:
        note = {"reasons": fields.get("reasons")} | notes.get(number, {})
        mark = _from_entry(note | (entry if isinstance(entry, dict) else {"score": entry}))
        # A step with full marks that is also listed as faulty has two verdicts.
        is_conflict = mark and mark.score == 1 and note.get("error") in ERROR_TYPES
        marks.append((number, None if is_conflict else mark))
    return marks


def _from_line(line: str) -> Mark | None:
    """Return the mark in a line that is a score, with at most a remark that does not alter it."""
    if not (score := _SCORE.match(line := line.strip())):
        return None
    remark = line[score.end() :]
    name = _ERROR_NAME.match(remark)
    if not is_plain_remark(f",{remark}" if name else remark):
        return None
    if float(score[0]) == 1 and finds_fault(remark):
        return None
    return _mark(float(score[0]), remark, bool(_MISUSE.search(remark)))


def _from_bare_score(text: str) -> Mark | None:
    """Return the mark of a reply that opens with its score, unless that numbers a list."""
    first_line = text.partition("\n")[0]
    if not (score := _SCORE.match(first_line)):
        return None
    remark = first_line[score.end() :]
    if re.match(r"\.\s+\S", remark) and not _ERROR_NAME.match(remark[1:]):
        return None
    if re.search(r"^\W*\d+(?:\.\d+)?\s*(?:[.):-]\s|[.)]?$)", text[len(first_line) :], re.MULTILINE):
        return None
    return _from_line(first_line)


def _contradicts_mark(mark: Mark, after: str) -> bool:
    """Return whether the text after a mark names another score or scale, or doubts a pass."""
    if re.search(r"\bout of (?!1\b)\d|\bscale\b", after, re.IGNORECASE):
        return True
    if mark.score == 1 and finds_fault(after):
        return True
    stated = re.findall(
        r"\b(?:scor|grad|giv|deserv|mak|chang)\w*(?: [a-z]+){0,3} (\d(?:\.\d+)?)\b", after, re.I
    )
    return any(float(score) != mark.score for score in stated)


def _contradicts_marks(indices: Sequence[int], marks: list[Mark], after: str) -> bool:
    if all(mark.score == 1 for mark in marks) and finds_fault(after):
        return True
    scores = {index + 1: mark.score for index, mark in zip(indices, marks, strict=True)}
    return any(
        (mark := _from_line(line[2])) and mark.score != scores.get(int(line[1]), mark.score)
        for line in _STEP_LINE.finditer(after)
    )
