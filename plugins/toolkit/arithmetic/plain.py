"""Rewriting LaTeX, markdown and calculator notes as the plain signs that the tokens cover."""

import re

from reasonlab.plugins.toolkit.text.grammar import (
    BEFORE_GROUP,
    LATEX_SEPARATOR,
    NUMBER_WORDS,
    SCALE,
    words_value,
)
from reasonlab.plugins.toolkit.text.words import VULGAR_FRACTIONS

TIGHT = "⁄"
"""The slash of a written fraction, which binds more tightly than a division."""

_SIGNS = str.maketrans(
    dict.fromkeys("−–‑－", "-")
    | dict.fromkeys("×·∙⋅∗✕", "*")
    | dict.fromkeys("€£¥₹", "")
    | dict.fromkeys("✓✔✅✗✘❌⇒→\ufe0f", ";")
    | {"÷": " / ", "＝": "=", "％": "%", "’": "'", "²": "^2", "³": "^3", "\xa0": " ", "¢": " cents"}
    | {"\u202f": ",", "\u2009": ",", "√": "\\sqrt", "⁄": "/"}
    | {sign: f" {fraction}" for sign, fraction in VULGAR_FRACTIONS.items()}
)
_CALCULATOR_NOTE = re.compile(r"<<([^<>=\n]{0,200})=?[^<>\n]{0,50}>>")
_ENDS_IN_CALCULATION = re.compile(r"[\d%)][^=.;:]{0,40}[-+*/x][^=]{0,60}= ?$")
_COMMANDS = {"times": "*", "cdot": "*", "ast": "*", "div": " / ", "approx": "≈", "%": "%"}
_COMMANDS |= {"]": "\n", "[": "\n", "\\": "\n", "le": "≤", "leq": "≤", "ge": "≥", "geq": "≥"}
_COMMANDS |= dict.fromkeys(("implies", "Rightarrow", "rightarrow", "to", "quad", "qquad"), ";")
_COMMANDS |= dict.fromkeys(("left", "right", "big", "Big", "displaystyle", "!"), "")
_COMMANDS |= dict.fromkeys("(), ;:", " ")
_COMMAND = re.compile(r"\\([A-Za-z]+|.)", re.DOTALL)
_GROUP = r"\{([^{}]{0,300})\}"
_WRAPPED = re.compile(
    rf"\\(?:text[a-z]{{0,2}}|math[a-z]{{2}}|mbox|boxed|fbox|boldsymbol) ?{_GROUP}"
)
_FRACTION = re.compile(rf"\\[dt]?frac ?{_GROUP} ?{_GROUP}")
_SUBSCRIPT = re.compile(rf"_{_GROUP}")
_RAISED = re.compile(rf"(\^|\\sqrt){_GROUP}")
_ENVIRONMENT = re.compile(r"\\(?:begin|end)\{[a-z*]{1,20}\}")
_GROUPED_DIGITS = re.compile(rf"(?<=\d){LATEX_SEPARATOR}{BEFORE_GROUP}")
_SPACED_DIGITS = re.compile(r" (?<=\d )(?=0\d\d(?!\d))")
_MAX_NESTING = 6
# Bullets, headings and step numbers at the start of a line.
_MARKS = re.compile(
    r"[ \t]{0,20}(?:#{1,6} )?(?:[-*•] )?(?:(?i:step) ?\d{1,4}\b[:.)]?|\d{1,3}[.)](?= ))?"
)
_LATER_MARKS = re.compile(rf"\n{_MARKS.pattern}")
_LABEL_COLON = re.compile(r": (?<=\d: )")
_HYPHEN = re.compile(r"-(?<=[a-z]{3}-)(?=[a-z]{3})")
_POWER = re.compile(r"(?<=[\d)])( ?)\*\*\1(?=[\d(])")
_CONTINUED = re.compile(r"\n[\n \t]{0,40}(?=[=≈])")
_SLASH = re.compile(r"/(?<=\d/)(?=\d)")
_MIXED = re.compile(
    rf"(?<![\d.,{TIGHT}])(\d{{1,4}})(?: {{1,3}}| and )(\d{{1,2}}){TIGHT}(\d{{1,2}})(?![\d{TIGHT}])"
)
_AND_A_HALF = re.compile(rf"\b(?<![.,])(\d{{1,4}}|{NUMBER_WORDS}) and a half\b( {SCALE})?")
_JUXTAPOSED = re.compile(r"\((?<=[\d)]\()")


def plain(text: str) -> str:
    """Return the text with only the plain signs that `tokenise` understands."""
    if not text.isascii():
        text = text.translate(_SIGNS)
    text = text.replace("$$", "\n").replace("\\$", "").replace("$", "")
    if "sqrt" in text:
        text = re.sub(r"(?<![\\A-Za-z])sqrt(?= ?[(\d])", r"\\sqrt", text)
    if ": " in text:
        # In "n = 7: 7 * 8" the colon starts a new clause. A ratio has no space, or two.
        text = _LABEL_COLON.sub("; ", text)
    if "-" in text:
        text = _HYPHEN.sub(" ", text)
    if "<<" in text:
        text = _CALCULATOR_NOTE.sub(_rewrite_note, text)
    if "**" in text:
        text = _POWER.sub("^", text).replace("**", "")
    if "\\" in text or "{" in text:
        text = _rewrite_latex(text)
    if " 0" in text:
        text = _SPACED_DIGITS.sub(",", text)
    if "\n" in text:
        text = _CONTINUED.sub(" ", _LATER_MARKS.sub("\n", text))
    if mark := _MARKS.match(text):
        text = text[mark.end() :]
    if " and a half" in text:
        text = _AND_A_HALF.sub(_rewrite_and_a_half, text)
    if "/" in text:
        text = _SLASH.sub(TIGHT, text)
    if TIGHT in text:
        text = _MIXED.sub(_rewrite_mixed_number, text)
    return _JUXTAPOSED.sub("*(", text) if "(" in text else text


def _rewrite_note(note: re.Match[str]) -> str:
    """Drop GSM8K's `<<3*4=12>>` if it repeats the calculation before it, and else keep it."""
    before = note.string[max(0, note.start() - 100) : note.start()]
    return (
        ""
        if _ENDS_IN_CALCULATION.search(before) or not re.search(r"\d ?[-+*/]", note[1])
        else f";{note[1]}="
    )


def _rewrite_and_a_half(match: re.Match[str]) -> str:
    whole = match[1] if match[1].isdigit() else words_value(match[1])
    return f"{whole}.5{match[2]}" if match[2] else f"{whole} 1/2"


def _rewrite_mixed_number(match: re.Match[str]) -> str:
    proper = int(match[2]) < int(match[3])
    return f"({match[1]}+{match[2]}{TIGHT}{match[3]})" if proper else match[0]


def _rewrite_fraction(match: re.Match[str]) -> str:
    top, bottom = match[1].strip(), match[2].strip()
    gap = " " if match.string[match.end() : match.end() + 1].isdigit() else ""
    return (
        f" {top}{TIGHT}{bottom}{gap}"
        if top.isdigit() and bottom.isdigit()
        else f"(({top}) / ({bottom}))"
    )


def _rewrite_latex(text: str) -> str:
    text = _ENVIRONMENT.sub("\n", _GROUPED_DIGITS.sub(",", text)).replace("&", "")
    for _ in range(_MAX_NESTING):
        before = text
        text = _WRAPPED.sub(r" \1 ", text)
        text = _SUBSCRIPT.sub(lambda sub: "_" + re.sub(r"\W", "", sub[1]), text)
        text = _FRACTION.sub(_rewrite_fraction, _RAISED.sub(r"\1(\2)", text))
        if text == before or "{" not in text:
            break
    return _COMMAND.sub(lambda command: _COMMANDS.get(command[1], command[0]), text)
