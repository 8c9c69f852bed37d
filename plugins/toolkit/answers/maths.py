"""Finding a mathematical answer in a reply, and writing it as LaTeX that can be compared."""

import re
from itertools import pairwise

from reasonlab.plugins.toolkit.answers.cues import Statement, statements
from reasonlab.plugins.toolkit.text.sentences import split_sentences
from reasonlab.plugins.toolkit.text.units import UNITS

_FUNCTIONS = (
    "sqrt|arcsin|arccos|arctan|sinh|cosh|tanh|sin|cos|tan|cot|sec|csc|log|ln|exp|pi|infty|theta"
)
_SPAN = re.compile(
    r"\$\$(.{1,500}?)\$\$|(?<!\\)\$((?:\\.|[^$\\]){1,500}+)\$|\\\((.{1,500}?)\\\)|\\\[(.{1,500}?)\\\]",
    re.DOTALL,
)
_TEXT = re.compile(r"\\(?:text(?:bf|rm|it)?|mbox|mathrm|mathbf|operatorname) ?\{([^{}]{0,200})\}")
# A word of prose, as opposed to a command, a function or a short product of variables.
_PROSE = re.compile(
    rf"(?<![\\A-Za-z{{])(?!(?:{_FUNCTIONS}|and|inf|infinity|mod)(?![A-Za-z]))"
    r"(?:[A-Za-z]{4,}|(?<![\d^(+*/=-])(?<![-+*/=] )(?:[A-Za-z]{3}|is|of|to|in|so|be|as|by|at|we|it"
    r"|So|It|We|cm|mm|km|kg|ft)(?![\w^(]| ?[+*=]))"
)
_SIGNS = str.maketrans(
    {"−": "-", "–": "-", "×": r"\times ", "·": r"\cdot ", "÷": "/", "π": r"\pi ", "∞": r"\infty "}
    | {
        "≤": r"\le ",
        "≥": r"\ge ",
        "≠": r"\ne ",
        "∪": r"\cup ",
        "∈": r"\in ",
        "±": r"\pm ",
        "θ": r"\theta ",
    }
    | {
        "°": r"^\circ ",
        "∅": r"\emptyset ",
        "⟨": "(",
        "⟩": ")",
        "ℝ": r"\mathbb{R}",
        "½": r"\frac{1}{2}",
    }
    | {"¼": r"\frac{1}{4}", "¾": r"\frac{3}{4}", "⅓": r"\frac{1}{3}", "⅔": r"\frac{2}{3}"}
)
_SUPERSCRIPTS, _SUBSCRIPTS = (
    str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-"),
    str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789"),
)
_BRACKETED = r"\(((?:[^()]|\([^()]*+\))*+)\)"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (
            r"\\(?:left|right|displaystyle|[bB]igg?[lr]?)(?![a-z])|\\!\s?|\\?\$|\\[()\[\]](?<!\\\\.)|`",
            "",
        ),
        (r"\\[dt]frac", r"\\frac"),
        (r"(?<=[\w)])\*\*(?=[\w(-])", "^"),
        (r"\*\*", ""),
        (r"(?<=\d)(?:\{,\}|\\,)(?=\d{3})", ""),
        (r"<=", r"\\le "),
        (r">=", r"\\ge "),
        (r"(?<![\\a-z])inf(?:inity)?\b", r"\\infty "),
        (r"(?<=[)\]]) ?U ?(?=[(\[])", r"\\cup "),
        (r"√", "sqrt"),
        (rf"(?<![\\A-Za-z])({_FUNCTIONS})(?![A-Za-z]{{2}})", r"\\\1 "),
        (rf"\\sqrt *{_BRACKETED}", r"\\sqrt{\1}"),
        (rf"\\sqrt *{_BRACKETED}", r"\\sqrt{\1}"),
        (r"\\sqrt +(\d+(?:\.\d+)?|[a-z])", r"\\sqrt{\1}"),
        (rf"\^ ?{_BRACKETED}", r"^{\1}"),
        (r"\^ ?(-\d+|\d\d+)", r"^{\1}"),
        (r"\\langle", "("),
        (r"\\rangle", ")"),
        (r"^\{(?=[^{}]*,)(.*)\}$", r"\\{\1\\}"),
    )
]
_BASE = re.compile(r"(-?[\dA-Fa-f.]+)(?:_\{?(\d{1,2})\}?| ?\(?(?:in )?base (\d{1,2})\)?)")
_LOOKS_LIKE_MATHS = re.compile(
    r"\\[A-Za-z{]|[\w)]\^[\w({-]|[√π∞≤≥±∪²³]|\b(?:sqrt|sin|cos|tan|log|ln)\(|^[(\[{⟨]-?[\w./]{1,9}"
    r"(?: ?, ?-?[\w./]{1,9})+[)\]}⟩]$"
    r"|^-?[\d./]+(?:, ?-?[\d./]+)+$|^[\dA-F]+_\d\d?$|^\[\[[-\d]"
)
_ALGEBRA = re.compile(
    r"(?:[\d .()+*/=<>-]|(?<![A-Za-z])(?:[a-z]{1,2}|[A-Z](?= ?[=(]))(?![A-Za-z]))+"
)
_LAST_WORDS = re.compile(
    r"(?:\\(?:text(?:bf|rm|it|normal)?|mbox|mathrm) ?\{(?P<text>[^{}\d]*)\}"
    r"|(?<![A-Za-z\\])(?P<bare>[A-Za-z]+)(?:/(?:s|h|hr|min))?)(?:\^\{?\d\}?)?$"
)
_MATH_SIGN = re.compile(r"[\d\\π∞√^+=]")
_MAX_LENGTH = 500


def looks_like_maths(gold: str) -> bool:
    """Return whether a non-numeric gold is an expression, as opposed to a name like "B-52"."""
    if len(gold) > _MAX_LENGTH:
        return False
    if _LOOKS_LIKE_MATHS.search(gold):
        return len(_PROSE.findall(_TEXT.sub("", gold))) < 2 and not re.search(r"[A-Za-z]:\\", gold)
    has_operator = re.search(
        r"[\w)] ?(?:[+*/=<>]=?| - ) ?-?[\w(]|\b[a-z]-(?:\d|[a-z]\b)|\d[a-z]-|\d-\d*[a-z]\b|^-?\d+"
        r"(?:[a-df-jn-ru-z]|pi)$|\)\(",
        gold,
    )
    return bool(has_operator and _ALGEBRA.fullmatch(gold) and re.search(r"[a-z+*=]", gold))


def words_in(gold: str) -> str | None:
    """Return the words of a gold that holds only words, such as LaTeX text, or None."""
    plain = _TEXT.sub(r"\1", gold).strip(" $")
    is_words = re.fullmatch(r"[A-Za-z]{3,}(?:[ -][A-Za-z]+)*", plain) and not re.fullmatch(
        f"{_FUNCTIONS}|[a-d]+|[w-z]+", plain
    )
    return plain if is_words else None


def as_latex(text: str) -> str:
    """Convert an expression in LaTeX or plain text to normalised LaTeX."""
    text = re.sub(
        "[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+",
        lambda match: f"^{{{match[0].translate(_SUPERSCRIPTS)}}}",
        text[:_MAX_LENGTH],
    )
    text = (
        re.sub("[₀-₉]+", lambda match: f"_{{{match[0].translate(_SUBSCRIPTS)}}}", text)
        .translate(_SIGNS)
        .strip()
    )
    if rows := re.fullmatch(r"\[ ?\[(.*)\] ?\]", text):
        body = r" \\ ".join(row.replace(",", " & ") for row in re.split(r"\] ?, ?\[", rows[1]))
        text = rf"\begin{{pmatrix}}{body}\end{{pmatrix}}"
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.strip().removesuffix(".").strip()


def without_unit(latex: str, variables: set[str]) -> str:
    """Remove the unit that an expression ends with. Its `variables` are never units."""
    while last := _LAST_WORDS.search(latex):
        rest = re.sub(r"(?:\\[,;: ]|[ ~])+$", "", latex[: last.start()])
        word = last["bare"] or last["text"].strip(" ~")
        if last["bare"] and len(word) == 1:
            has_variables = re.search(r"[A-Za-z]", re.sub(r"\\[A-Za-z]+", "", rest))
            is_spaced = len(rest) < last.start()
            is_unit = word in UNITS and word not in variables and is_spaced and not has_variables
        elif last["bare"]:
            is_word = len(word) > 3 and word not in ("squared", "cubed", "factorial")
            is_unit = is_word or word in UNITS or word in ("sq", "deg", "rad", "mph")
        else:
            is_unit = word not in ("i", "e") and not re.search(r"\b(?:or|not)\b", word)
        # A unit follows a value, and not an operator or a function.
        follows_value = re.search(r"(?:[\d})\]]|(?<![\\a-z])[a-z]+|\\(?:pi|circ))/?$", rest)
        if not (is_unit and follows_value):
            break
        latex = rest.removesuffix("/")
    return latex


def in_a_base(latex: str) -> tuple[str, str | None] | None:
    """Return the digits of a numeral such as 123_5, and its base if it has one."""
    plain = _TEXT.sub(r"\1", latex).strip()
    if numeral := _BASE.fullmatch(plain):
        return numeral[1].upper(), numeral[2] or numeral[3]
    return (plain.upper(), None) if re.fullmatch(r"-?[\dA-Fa-f.]+", plain) else None


def locate_expression(text: str, several: bool) -> tuple[str, Statement | None] | None:
    """Return the last stated expression, or else the last expression in the reply.

    If the answer has `several` parts, each may be in a separate box.
    """
    stated = statements(text)
    for index, statement in enumerate(stated):
        inner = statements(statement.text) if statement.whole else []
        if inner:
            statement = inner[0]
        if statement.whole and text.startswith("\\", statement.start) and not inner:
            boxes = [statement]
            for earlier in stated[index + 1 :] if several else ():
                gap = text[earlier.start + len(earlier.text) : boxes[-1].start]
                if not (earlier.whole and len(gap) < 40 and re.search(r",|and|or", gap)):
                    break
                boxes.append(earlier)
            return ", ".join(box.text for box in reversed(boxes)), statement
        stated_text = statement.text if statement.whole else split_sentences(statement.text)[0]
        if expression := expression_in(stated_text, first=True, several=several):
            return expression, statement
    sentences = [
        sentence
        for line in text[-2000:].replace("\\[\n", "\\[").replace("\n\\]", "\\]").splitlines()
        for sentence in split_sentences(line)
    ]
    expressions = (
        expression_in(sentence, first=False, several=several) for sentence in reversed(sentences)
    )
    return next(((expression, None) for expression in expressions if expression), None)


def expression_in(sentence: str, first: bool, several: bool) -> str | None:
    """Return the first or last mathematical expression in a sentence."""
    spans = list(_SPAN.finditer(sentence))
    formulas = [next(filter(None, span.groups())) for span in spans]
    starts_without_delimiters = first and spans and re.search(r"\d", sentence[: spans[0].start()])
    if (
        formulas
        and not starts_without_delimiters
        and not any(len(_PROSE.findall(_TEXT.sub("", formula))) > 1 for formula in formulas)
    ):
        joined = all(
            re.fullmatch(r" ?,? ?(?:and|or)? ?", sentence[a.end() : b.start()])
            for a, b in pairwise(spans)
        )
        if joined and (several or first):
            return ", ".join(formulas)
        leads = first and len(sentence[: spans[0].start()].split()) < 3
        return formulas[0 if leads else -1]
    masked = _TEXT.sub(lambda match: "_" * len(match[0]), sentence)
    masked = re.sub(
        r"\(?(?:in )?base \d+\)?|\\(?:begin|end)\{\w+\}", lambda match: "_" * len(match[0]), masked
    )
    edges = [
        0,
        *(position for word in _PROSE.finditer(masked) for position in word.span()),
        len(sentence),
    ]
    pieces = [
        _trim_expression(sentence[start:end])
        for start, end in zip(edges[::2], edges[1::2], strict=True)
    ]
    candidates = [
        piece for piece in pieces if _MATH_SIGN.search(piece) or (len(pieces) == 1 and piece)
    ]
    if not (first or any(map(_MATH_SIGN.search, candidates))):
        return None
    return candidates[0 if first else -1] if candidates else None


def _trim_expression(piece: str) -> str:
    piece = re.sub(
        r"^[\s,:;*]+|(?:\band|\bor|\b[aI])?[\s,.:;(*]*$", "", piece.strip()[:_MAX_LENGTH]
    ).strip(" ,")
    return (
        piece
        if piece.count(")") + piece.count("]") <= piece.count("(") + piece.count("[")
        else piece.rstrip(")")
    )
