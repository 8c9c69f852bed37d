"""The values of English number words and of fraction characters."""

_BELOW_TWENTY = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)

WORD_VALUES = {word: value for value, word in enumerate(_BELOW_TWENTY.split())}
WORD_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}

SCALE_WORDS = {
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}

ORDINAL_WORDS = {word: value for value, word in enumerate(_ORDINALS.split(), 1)}

_DENOMINATORS = {"quarter": 4, "twelfth": 12}
_DENOMINATORS |= {word: value for word, value in ORDINAL_WORDS.items() if 3 <= value <= 10}
FRACTION_WORDS = {"half": 2, "halves": 2} | _DENOMINATORS
"""The denominator that each word names, in the singular and the plural."""
FRACTION_WORDS |= {f"{word}s": value for word, value in _DENOMINATORS.items()}

MULTIPLIER_WORDS = {
    **dict.fromkeys(("twice", "double", "doubled", "doubles", "doubling"), 2),
    **dict.fromkeys(("thrice", "triple", "tripled", "triples"), 3),
    **dict.fromkeys(("quadruple", "quadrupled", "quadruples"), 4),
    "dozen": 12,
}

VULGAR_FRACTIONS = {"½": "1/2", "⅓": "1/3", "⅔": "2/3", "¼": "1/4", "¾": "3/4", "⅕": "1/5"}
VULGAR_FRACTIONS |= {"⅖": "2/5", "⅗": "3/5", "⅘": "4/5", "⅙": "1/6", "⅚": "5/6", "⅛": "1/8"}
VULGAR_FRACTIONS |= {"⅜": "3/8", "⅝": "5/8", "⅞": "7/8"}
