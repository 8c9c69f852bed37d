"""Rewriting numbers from other conventions into the English one, which the parser reads."""

import re
import unicodedata

_OTHER_DIGIT = re.compile(r"(?![0-9])\d")
_EASTERN = re.compile(
    r"(?<![\d.,])(\d{1,9}(?:\.\d{1,9})?) ?(万|萬|亿|億|만|억|lakhs?\b|crores?\b)(\d{4}(?!\d))?"
)
_EASTERN_SCALES = {"万": 4, "萬": 4, "만": 4, "亿": 8, "億": 8, "억": 8, "l": 5, "c": 7}
_SPACED = re.compile(
    r"(?<![\d.,/])(?<![\d,] )[1-9]\d{0,2}(?:[ \u2009\u202f]\d{3}){1,6}(?![\d/%-]|,\d{3}\b)"
)
_GROUPED = re.compile(r"(?<![\d.,])\d{1,15}(?:[.,]\d{1,15}){1,6}(?![.,]?\d)")
_PAIR_OPENS = re.compile(r"(?:(?<!\\)[(\[]|⟨|(?<![\w}])\{) ?[-−]?$")
_PAIR_CLOSES = re.compile(r" ?(?:\\right)?(?:[)\]⟩]|\\?\})")
_WITH_POINTS = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?")
_SUFFIXED = re.compile(
    r"([$€£¥₹] ?)?(?<![\w.,])(\d[\d,]{0,15}(\.\d{1,9})?)( ?)(MM|[Mm]n|[Bb]n|[KkMmBbT])(?![\w/²³^])"
    r"(?!(?<=m) ?\$(?!\d))"
)
_SUFFIXES = {"k": "thousand", "m": "million", "b": "billion", "t": "trillion"}
_IN_BRACKETS = re.compile(
    r"\( ?[$€£¥₹] ?([\d.,]{1,30}(?: [a-z]{7,8})?) ?\)|[$€£¥₹] ?\(([\d.,]{1,30})\)"
)
# Common words of the languages that write a decimal comma, none of which is also English.
_DECIMAL_COMMA_LANGUAGE = re.compile(
    r"\b(?:der|das|und|ist|sind|ein|eine|kosten|kostet|wie|viele?|insgesamt|antwort|les|une|est|sont"
    r"|donc|chaque|combien|réponse|el|los|las|una|cada|cuánt[oa]s?|respuesta|são|uma|quant[oai]s?|resposta"
    r"|il|che|sono|risposta|het|een|zijn|hoeveel|jest|ile|adalah|berapa|kaç|toplam)\b|[а-я]{3}",
    re.IGNORECASE,
)


def writes_decimal_commas(text: str, question: str) -> bool:
    """Return whether the text is in a decimal-comma language and has an ambiguous number."""
    if not re.search(r"[.,]\d{3}", text) or re.search(r"\b[Tt]he\b", text[-600:]):
        return False
    return (
        len(
            {
                word.lower()
                for word in _DECIMAL_COMMA_LANGUAGE.findall(f"{question[:600]} {text[-600:]}")
            }
        )
        > 1
    )


def is_ambiguous(number: str) -> bool:
    """Return whether a number such as 1.250 is an integer in one locale, a decimal in another."""
    return bool(re.fullmatch(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*", number))


def normalise_numerals(text: str, decimal_comma: bool = False) -> str:
    """Rewrite numbers in the English convention. With `decimal_comma`, 1.250 means 1250."""
    if not text.isascii():
        text = _OTHER_DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0])), text)
        text = text.replace("٫", ".").replace("٬", ",")
    text = _SPACED.sub(lambda match: "".join(match[0].split()), text)
    text = _GROUPED.sub(lambda match: _english_separators(match, decimal_comma), text)
    return _SUFFIXED.sub(_expand_suffix, _EASTERN.sub(_expand_scale, text))


def parentheses_to_minus(text: str) -> str:
    """Rewrite a leading amount such as "($50)" as "-50", following accounting convention."""
    match = _IN_BRACKETS.match(text.lstrip())
    return f"-{match[1] or match[2]}{text.lstrip()[match.end() :]}" if match else text


def _english_separators(match: re.Match[str], decimal_comma: bool) -> str:
    written = match[0]
    whole, comma, rest = written.partition(",")
    if _WITH_POINTS.fullmatch(written) and (decimal_comma or comma or written.count(".") > 1):
        return written.replace(".", "").replace(",", ".")
    grouping = (
        len(rest) == 3
        and len(whole) <= 3
        and whole != "0"
        and not (decimal_comma and rest != "000")
    )
    is_decimal = whole.isdigit() and rest.isdigit() and not grouping and not _is_pair(match)
    return f"{whole}.{rest}" if is_decimal else written


def _is_pair(match: re.Match[str]) -> bool:
    """Return whether brackets enclose the digits, as in the point (3,5) or the interval [3,5)."""
    before = match.string[max(0, match.start() - 5) : match.start()]
    return bool(_PAIR_OPENS.search(before) and _PAIR_CLOSES.match(match.string, match.end()))


def _expand_scale(match: re.Match[str]) -> str:
    return str(round(float(match[1]) * 10 ** _EASTERN_SCALES[match[2][0]]) + int(match[3] or 0))


def _expand_suffix(match: re.Match[str]) -> str:
    """Rewrite "$5m" as "$5 million". Without a currency, "5m", "3 K" and "2B" stay unchanged."""
    money, number, decimals, gap, suffix = match.groups()
    is_scale = (
        money
        or suffix.lower() in ("mn", "bn")
        or (not gap and (suffix in "KM" or (suffix == "B" and decimals)))
    )
    return f"{money or ''}{number} {_SUFFIXES[suffix[0].lower()]}" if is_scale else match[0]
