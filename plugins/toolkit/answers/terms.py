"""Telling a number that stands alone, with or without a unit, from one inside an expression."""

import re
from string import ascii_lowercase

from reasonlab.plugins.toolkit.text.numbers import Number
from reasonlab.plugins.toolkit.text.units import UNITS, unit_at

# Any LaTeX command is mathematics, except those that only lay out text or name a unit.
_COMMAND = (
    r"\\(?!(?:text|math(?:rm|bf|it|sf|tt)|mbox|[bf]box|boxed|bf|rm|it|color|underline|displaystyle"
    r"|[bB]ig|[lL]arge|[hv]space|begin|end|check|circ|deg|euro|pounds|cent|yen|dollar|mu|Omega"
    r"|[rR]ightarrow|implies|to\b|therefore|sim\b|newline|n\b|n[A-Z]))[A-Za-z]{2,20}"
)
_FUNCTION = r"\b(?:sqrt|(?:arc)?(?:sin|cos|tan)|log|ln|exp)"
_LETTER = r"(?<![A-Za-z'’])[A-Za-z](?![A-Za-z'’])"
_OPERAND = (
    rf"[ ($\\{{]{{0,4}}(?:-?\.?\d|[π√]|pi\b|{_FUNCTION}|{_COMMAND}|{_LETTER}(?![ ][a-z]{{2}}))"
)
_CONTINUES = re.compile(
    rf"""
      [ ]?(?:[π√±∓]|pi\b|sqrt|\^|[ixy]\b(?![ ]?[\d$(]))
    | [²³⁰¹⁴-⁹₀-₉] | _[{{\d] | !(?=[^\s!*"”]) | \([\w\\] | \}}\{{ | :(?!00)\d | \.?[ ]?{_COMMAND}
    | [ ]?[<>≤≥≠]=?{_OPERAND}
    # An operator may come after a variable, a unit or a closing bracket.
    | (?:[ ]?[A-Za-z]{{1,3}})?[ )]{{0,3}}(?:[-+*/×÷·⋅±∓^]|x(?=[ ]?\d)|\+/?-)
      (?<!\d-(?=[A-Za-z]{{2}})) (?!(?<=/)[ ]?[ghlmsL]\b){_OPERAND}
    | [ ]?[a-z]{{1,2}}(?:[ ]?{_COMMAND}|[(!√π])
    | [ ][A-Za-z]{{4,20}}[ ]?[+×÷]{_OPERAND}
    | [ ](?:plus|minus|times|divided[ ]by)[ ]\$?\d | [ ](?:squared|cubed|factorial)\b
    """,
    re.VERBOSE,
)
_PRECEDES = re.compile(
    rf"""(?:
      {_COMMAND}(?:[\[{{_][^{{}}]*\}})? | {_FUNCTION} | [√π^±∓≠≤≥×÷] | \+/?- | [!<>]= | \d:(?![ ])
    | (?<![-=])[<>](?<!^>) | plus[ ]or[ ]minus | -(?=[({{]) | {_LETTER}(?=\()
    | (?:[\d)]|{_LETTER})[ ]?[-+*/·⋅] | \d[ ](?:plus|minus|times|divided[ ]by|x)
    )[ {{(/$]{{0,3}}$""",
    re.VERBOSE,
)
_TUPLE = re.compile(
    r"[(\[{⟨][-\w./ ]{1,30}(?:(?!(?<=\d),\d{3}\b)[,;][-\w./ ]{1,30}){1,20}\\?[)\]}⟩]"
)
_SUFFIX = re.compile(r"([a-z]{1,3})\b| ([a-z])(?![\w'’-]| \w|\.\w)")
_NOT_VARIABLES = UNITS | {"st", "nd", "rd", "th", "am", "pm", "in", "pcs", "pts", "ish", "mph"}
_VARIABLE = re.compile(
    r"(?<![\w'’\\/.({-])(?<!\d )(?<!\bin )([a-z])(?![\w'’]|\.\w)|\d([a-z])(?= ?[-+*=^] ?[\w(])"
)
_MARKUP_TAG = re.compile(r"</?\w{1,20}>")
_REMARK = re.compile(
    rf" \((?:[^()]*[A-Za-z]{{3}}[^()]*|(?:(?!{_LETTER})[^()]|(?<=\d )x(?= \d))*)\)"
)
_SYMBOL = re.compile(
    rf"\S ?\+|(?<![-=])[<>]|[≤≥≠±∓∞|α-κν-ω]|\\begin|{_COMMAND}|\d to \d"
    rf"|(?!\([A-E]\))[({{,] ?{_LETTER}(?![ .]\w)"
)
_MAX_CONTEXT = 200


def variables_in(question: str) -> set[str]:
    """Return the letters that a question uses as variables, as in "2g + g" but not "2 g"."""
    return {alone or joined for alone, joined in _VARIABLE.findall(question[-4000:])}


def letters_after(sentence: str, number: Number) -> str:
    """Return the letters of a term such as "3g" or "3 g", which may be a unit or variables."""
    suffix = _SUFFIX.match(sentence, number.end)
    return suffix[1] or suffix[2] if suffix else ""


def is_unit(letters: str) -> bool:
    """Return whether the letters after a number can be a unit or the ending of an ordinal."""
    # pint has a unit for most short names, even "ab".
    return letters in _NOT_VARIABLES or (letters not in ascii_lowercase and bool(unit_at(letters)))


def is_in_expression(sentence: str, number: Number) -> bool:
    """Return whether an operator, a function, an inequality or a tuple takes in the number."""
    offset = max(0, number.start - _MAX_CONTEXT)
    tuples = _TUPLE.finditer(sentence, offset, number.end + _MAX_CONTEXT)
    # In "x -5" and "3g -5", the sign is an operator.
    start = number.start + 1 if sentence[number.start] == "-" else number.start
    return bool(
        _CONTINUES.match(sentence, number.end)
        or any(_follows_operator(sentence, end) for end in {number.start, start})
        or any(
            found.start() < number.start < found.end() and not re.search(r"[A-Za-z]{3}", found[0])
            for found in tuples
        )
    )


def _follows_operator(text: str, position: int) -> bool:
    return bool(_PRECEDES.search(_MARKUP_TAG.sub("", text[max(0, position - 30) : position])))


def has_other_symbols(answer: str, number: Number) -> bool:
    """Return whether the number's side of a boxed answer holds any mathematics besides it."""
    side = answer[: number.start].rpartition("=")[2] + answer[number.start :].partition("=")[0]
    return bool(_SYMBOL.search(_REMARK.sub("", _MARKUP_TAG.sub("", side))))


def is_only_part_of(term: str, answer: str) -> bool:
    """Return whether a term such as "2t" or "n" occurs in the answer only beside an operator."""
    if not re.fullmatch(r"\d{1,9}[a-z]{1,2}|[a-z]{1,2}", term):
        return False
    spans = [found.span() for found in re.finditer(rf"\b{term}\b", answer[:4000])]
    return bool(spans) and all(
        re.match(rf" ?(?:[-+*/×÷±^]{_OPERAND}|{_COMMAND})|[!²³]", answer[end:])
        or _follows_operator(answer, start)
        or answer[:start].endswith("-")
        for start, end in spans
    )
