"""Whether a trace corrects its own mistake."""

import re

from reasonlab.plugins.toolkit.arithmetic import NUMBER, tokenise
from reasonlab.plugins.toolkit.rules.parsing import Parsed
from reasonlab.plugins.toolkit.rules.rule import Fault
from reasonlab.plugins.toolkit.text import DIGITS

# Words by which a writer says that something was wrong.
_RETRACTION = re.compile(
    r"\b(?:wait[,.!]? (?:wait, )?(?:no\b|hold on|that's not|that can't)|no[,.!] wait|oops|sorry"
    r"|correction|I mean[t,]?|scratch that|my (?:mistake|bad|error)|messed up|should have been"
    r"|I (?:made|had) an? (?:\w+ )?(?:mistake|error)|mis(?:calculat|count|read|comput|add)\w+"
    r"|(?:that|this|which|it)(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct)|a mistake)"
    rf"|(?:is|be) \$?-?{DIGITS}\.?(?: \w+)?,? not \$?-?\d)",
    re.IGNORECASE,
)
_UNSURE = re.compile(
    r"\b(?:if|whether|maybe|perhaps|sure|didn't|haven't|don't think|unless)\b[^.]{0,25}$",
    re.IGNORECASE,
)
# The next sentence stops to reconsider.
_PAUSE = re.compile(
    r"[^.?\n]{0,25}[.?,\n]\s*(?:but )?(?:wait|actually|no,|hold on|hmm|or rather)[,.]?"
    r"((?:[^.?\n]|\.\d){0,80})",
    re.IGNORECASE,
)
# Distances after the mistake, in characters.
_AT_ONCE, _SOON, _LATER = 40, 300, 60_000


def is_corrected(parsed: Parsed, fault: Fault) -> bool:
    """Return whether the trace says that the step was wrong, and stops relying on it.

    A value that is merely replaced by the right one later on is not corrected: the step is still
    false, and the trace never noticed.
    """
    text = parsed.steps[fault.step]
    following = [text[len(text) if fault.offset is None else fault.offset :]]
    size = 0
    for step in parsed.steps[fault.step + 1 :]:
        following.append(step)
        if (size := size + len(step)) > _LATER:
            break
    rest = "\n".join(following)
    retractions = [
        match.start()
        for match in _RETRACTION.finditer(rest)
        if not _UNSURE.search(rest, max(0, match.start() - 40), match.start())
    ]
    if fault.right is None or fault.wrong is None:
        return any(start < _SOON for start in retractions)
    ending = following[-1][-300:] if len(following) > 2 else ""
    if _mentions(ending, fault.wrong) and not _mentions(ending, fault.right):
        # The answer still has the wrong value, so only an immediate retraction counts.
        return any(start < _AT_ONCE for start in retractions)
    if (pause := _PAUSE.match(rest)) and _mentions(pause[1], fault.right):
        return True
    for start in retractions:
        around = rest[max(0, start - _SOON // 2) : start + _SOON]
        concerns_fault = start < _SOON // 2 or _mentions(around, fault.wrong)
        if start < _AT_ONCE or (concerns_fault and _mentions(around, fault.right)):
            return True
    return False


def _mentions(text: str, value: float) -> bool:
    return any(
        abs(abs(value) - token.value) <= (token.grain if token.grain < 1 else 0) + 1e-9
        for token in tokenise(text)
        if token.kind == NUMBER
    )
