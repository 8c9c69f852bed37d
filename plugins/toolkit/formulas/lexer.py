"""Splitting a text into the symbols of its formulas, and the words between them."""

import re
from typing import NamedTuple

from reasonlab.plugins.toolkit.text.grammar import DIGITS, LATEX_SEPARATOR, grouped_integer

NUMBER, NAME, FUNCTION, SIGN, RELATION, WORD, EDGE, UNKNOWN = range(8)
"""An `EDGE` opens or closes a formula or a line. An `UNKNOWN` symbol makes its side unreadable."""

FUNCTIONS = frozenset(
    "sqrt sin cos tan cot sec csc arcsin arccos arctan log ln exp gcd lcm max min abs floor".split()
)
_GREEK = frozenset(
    "alpha beta gamma delta theta phi lambda mu omega sigma rho pi Delta ell".split()
)
_CANONICAL = {
    **dict.fromkeys(("\\times", "\\cdot", "×", "·", "⋅", "∗", "\\ast"), "*"),
    **dict.fromkeys(("\\div", "÷"), "÷"),
    **dict.fromkeys(("−", "–"), "-"),
    **dict.fromkeys(("\\le", "\\leq", "\\leqslant", "<=", "≤"), "≤"),
    **dict.fromkeys(("\\ge", "\\geq", "\\geqslant", ">=", "≥"), "≥"),
    **dict.fromkeys(("\\ne", "\\neq", "≠"), "≠"),
    **dict.fromkeys(("\\frac", "\\dfrac", "\\tfrac", "\\cfrac"), "\\frac"),
    **dict.fromkeys(("\\binom", "\\dbinom", "\\tbinom"), "\\binom"),
    **dict.fromkeys(("\\pmod", "\\mod", "\\bmod", "mod", "modulo"), "mod"),
    **dict.fromkeys(("\\lvert", "\\rvert", "\\vert"), "|"),
    **dict.fromkeys(("\\implies", "\\Rightarrow", "\\Longrightarrow", "\\iff", "⇒", "=>"), "⇒"),
    "\\lt": "<",
    "\\gt": ">",
    "\\approx": "≈",
    "\\equiv": "≡",
    "\\pm": "±",
    "**": "^",
    "\\lfloor": "⌊",
    "\\rfloor": "⌋",
    "\\lceil": "⌈",
    "\\rceil": "⌉",
    "\\circ": "°",
    "√": "\\sqrt",
    "π": "\\pi",
    "θ": "\\theta",
    "\\quad": ";",
    "\\qquad": ";",
}
_SIGNS = frozenset(
    "+ - * / ÷ ^ _ ! ± ( ) [ ] { } | ⌊ ⌋ ⌈ ⌉ ° , \\frac \\binom \\choose mod".split()
)
_RELATIONS = frozenset("=≈≡<>≤≥≠")
_IGNORED = frozenset(
    r"\left \right \big \Big \bigg \Bigg \bigl \bigr \displaystyle \boxed \, \; \! \: & ~".split()
) | {"\\ "}
_OPENS, _CLOSES = ("\\(", "\\["), ("\\)", "\\]")
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")
_GROUPED_INTEGER = grouped_integer(rf"(?:{LATEX_SEPARATOR}|,)")
_SYMBOL = re.compile(
    rf"""
    \\(?:text[a-z]{{0,2}}|math(?:rm|bf)|mbox|operatorname)\ ?\{{[^{{}}]{{0,200}}\}}
  | \\(?:begin|end)\{{[a-z*]{{1,20}}\}}
  | \\[A-Za-z]+ | \\. | \$\$ | <= | >= | => | \*\* | \.\.\.
  # In a formula, commas that do not group the whole run of digits separate a list.
  | (?<![\d,]){_GROUPED_INTEGER}(?!,\d)(?:\.\d+)? | \d+(?=,) | {DIGITS}
  | [A-Za-z]+(?:['’][a-z]+)? | [⁰¹²³⁴⁵⁶⁷⁸⁹]+ | \n | \S
    """,
    re.VERBOSE | re.DOTALL,
)
_INLINE = re.compile(r"(?:[^$\n\\]|\\.){1,400}\$")
_PROSE = re.compile(r"(?<![\\A-Za-z{])[A-Za-z]{3,}[ ,]|^\d[\d,.]* ?(?:[-+*/x×=] ?)$| [a-z]{2,} $")
_SHORT_WORDS = frozenset("is to by of at in as be or if so".split())
_MAX_DIGITS = 60


class Symbol(NamedTuple):
    kind: int
    text: str
    start: int
    end: int


def symbols_of(text: str) -> list[Symbol]:
    symbols: list[Symbol] = []
    in_formula = False
    for match in _SYMBOL.finditer(text):
        piece, (start, end) = match[0], match.span()
        if piece in _IGNORED:
            continue
        if piece in ("$", "$$", *_OPENS, *_CLOSES) or piece.startswith(("\\begin", "\\end")):
            kind, in_formula = _edge(piece, in_formula, text, end)
            symbols.append(Symbol(kind, piece, start, end))
        elif piece == "\n" or piece == "\\\\":
            if piece != "\n" or not in_formula:
                symbols.append(Symbol(EDGE, "\n", start, end))
        elif piece[0] in "⁰¹²³⁴⁵⁶⁷⁸⁹":
            digits = piece.translate(_SUPERSCRIPTS)
            symbols += [Symbol(SIGN, "^", start, start), Symbol(NUMBER, digits, start, end)]
        elif piece[-1].isascii() and piece[-1].isdigit() and piece[0] != "\\":
            digits = re.sub(r"[^\d.]", "", piece)
            symbols.append(
                Symbol(NUMBER if len(digits) < _MAX_DIGITS else UNKNOWN, digits, start, end)
            )
        elif piece == "**" and not (
            text[start - 1 : start].isalnum() and text[end : end + 1].isdigit()
        ):
            symbols.append(Symbol(EDGE, piece, start, end))
        else:
            symbols += _classify(_CANONICAL.get(piece, piece), start, end, in_formula, text)
    return symbols


def _edge(piece: str, in_formula: bool, text: str, end: int) -> tuple[int, bool]:
    """Return a delimiter's kind, and whether the text after it is inside a formula."""
    if piece.startswith(("\\begin", "\\end")):
        if not re.search("align|equation|gather|eqnarray|split", piece):
            # Matrices and cases are not parsed, so everything up to their end is unreadable.
            return UNKNOWN, in_formula
        still_displayed = text[end : end + 8].lstrip().startswith(("\\]", "$$"))
        return EDGE, piece.startswith("\\begin") or still_displayed
    if piece == "$" and not in_formula:
        closed = _INLINE.match(text, end)
        if not closed or _PROSE.search(closed[0][:-1]):
            return WORD, False
    return EDGE, piece in _OPENS or (piece[0] == "$" and not in_formula)


def _classify(piece: str, start: int, end: int, in_formula: bool, text: str) -> list[Symbol]:
    """Return the symbols for a word, command or sign, judged by its surroundings."""
    bare = piece.removeprefix("\\")
    if piece.endswith("}") and "{" in piece:
        bare = piece[piece.index("{") + 1 : -1].strip()
        if bare in FUNCTIONS:
            return [Symbol(FUNCTION, bare, start, end)]
        return [Symbol(SIGN if bare == "mod" else WORD, bare, start, end)]
    if piece in _SIGNS or piece in _RELATIONS:
        return [Symbol(SIGN if piece in _SIGNS else RELATION, piece, start, end)]
    if bare in FUNCTIONS and (in_formula or piece != bare or text[end : end + 1] in "(_^"):
        return [Symbol(FUNCTION, bare, start, end)]
    if bare in _GREEK and (piece != bare or bare in ("pi", "theta")):
        return [Symbol(NAME, bare, start, end)]
    if not (piece.isascii() and piece[0].isalpha()):
        return [Symbol(WORD if piece in '.:;?⇒"“”#' else UNKNOWN, piece, start, end)]
    before, after = text[start - 1 : start], text[end : end + 1]
    if in_formula:
        # "AB" is a length, and "ab" a product.
        if piece.isupper() or len(piece) > 4:
            return [Symbol(NAME if piece.isupper() else UNKNOWN, piece, start, end)]
        return [Symbol(NAME, letter, start + at, start + at + 1) for at, letter in enumerate(piece)]
    if after.isdigit():
        return [
            Symbol(
                UNKNOWN if len(piece) < 3 and piece not in _SHORT_WORDS else WORD, piece, start, end
            )
        ]
    if len(piece) == 1:
        # A single letter may be the word "a" or "I", or the multiplication sign of "3 x 4".
        if piece in "aAI" and re.match(r" [A-Za-z]{2}|'", text[end : end + 3]):
            return [Symbol(WORD, piece, start, end)]
        times = piece in "xX" and re.match(r" [\d($]", text[end : end + 2])
        return [Symbol(UNKNOWN if times else NAME, piece, start, end)]
    touches_formula = (
        before.isdigit() or (before and before in "^)_") or (after and after in "^(_²³")
    )
    return [Symbol(UNKNOWN if touches_formula else WORD, piece, start, end)]
