"""Recognising a check of an answer, whose own results are not new answers."""

import re

_OPENING = re.compile(
    r"(?:^|(?<=[.!?$}\]>] )|(?<=\())[ \t#*>(-]{0,9}"
    r"(?:(?:let'?s|let|me|us|to|we|i|i'll|can|will|now|just|as|a|quick(?:ly)?|sanity|double|final"
    r"|step|\d{1,2}[.:])[ ,-]{1,2}){0,5}"
    r"(?:check(?:ing)?|verif(?:y|ying|ication)|confirm(?:ing|ation)?"
    r"|(?:plug|substitut)\w{0,4} [^.\n]{0,30}?back)\b",
    re.IGNORECASE | re.MULTILINE,
)
_FINDS_FAULT = re.compile(
    r"\b(?:not|no|but|however|wrong|incorrect|mistake|error|fails?|instead|again|actually|forgot"
    r"|missed|should|too|re(?:do|calc|comput)\w*|correct(?:ed|ing|ion))\b|n['’]t\b|≠|!=|\\neq?\b",
    re.IGNORECASE,
)
_CONCLUDES = re.compile(
    r"^\W{0,9}(?:so|thus|therefore|hence)\b|\b(?:final|correct|right|real)\W{0,3}$", re.IGNORECASE
)
_CONFIRMS = re.compile(
    r"\b(?:match(?:es|ing)|as (?:required|expected|given|stated)|checks out|agrees|consistent)\b"
    r"|[✓✔✅]|\\checkmark",
    re.IGNORECASE,
)
_APPROVAL = re.compile(
    r"\W{0,4}(?:indeed |therefore )?(?:correct|right|valid|consistent|reasonable|verified"
    r"|confirmed)(?:[:,]| (?:because|since|as|with|by)\b)",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_MAX_LENGTH = 600


def is_part_of_check(before: str, stated: str, after: str) -> bool:
    """Return whether what looks like a new answer only checks the one before it.

    `before` is the text between the two, `stated` is the would-be answer, and `after` is the text
    from its cue onwards. A check that finds a fault, or draws a conclusion, can change the answer.
    """
    before, line = before[-_MAX_LENGTH:], after[:_MAX_LENGTH].partition("\n")[0]
    opening = _OPENING.search(before)
    if _FINDS_FAULT.search(before[opening.start() if opening else 0 :] + line):
        return False
    if _APPROVAL.match(stated):
        return True
    if not opening:
        return False
    check = before[opening.end() :]
    # In "Check the final answer: ...", the answer is what is being checked.
    if re.fullmatch(r"(?: (?:that|of|the|this|my|our|final))* ", check):
        return "=" in stated or len(stated.split()) > 3
    sentences = _SENTENCE_END.split(check.lstrip(":*. \n"))
    if _CONCLUDES.search(sentences[-1]) or re.match(r"(?i)correct|final|####", line):
        return False
    is_calculation = "=" in stated or check.rstrip(" $\\(*").endswith("=")
    is_under_label = len(sentences) == 1 and check.lstrip("*").startswith(":")
    return is_calculation or is_under_label or bool(_CONFIRMS.search(line))
