"""The one place that says what a number, a unit and a sentence are.

Use these names instead of writing another regular expression or table:

- `find_numbers(tidy(text))` yields every number with its exact value and span, whether it is in
  digits or words, a fraction or a percentage. `tidy` rewrites LaTeX and markdown, so leave it out
  if the spans must index the original text. `parse_number` reads a text that holds one number.
- `NUMERAL` matches only unsigned digits, such as 1,250.5 and 1,00,000, for code that edits or
  counts them in place. `numeral_value` converts a match. `DIGITS` is the same grammar as a string
  with no capturing group, to embed in a larger pattern.
- `WORD_VALUES`, `SCALE_WORDS`, `ORDINAL_WORDS`, `FRACTION_WORDS` and `MULTIPLIER_WORDS` map
  lower-case words to their values.
- `UNITS` holds the names of everyday units, and `conversion_factors` relates two of them.
- `split_sentences` splits prose, and `close` compares two numbers.
"""

from reasonlab.plugins.toolkit.text.grammar import DIGITS, NUMERAL, numeral_value
from reasonlab.plugins.toolkit.text.numbers import close, find_numbers, parse_number, tidy
from reasonlab.plugins.toolkit.text.sentences import split_sentences
from reasonlab.plugins.toolkit.text.trends import trend_labels
from reasonlab.plugins.toolkit.text.units import UNITS, conversion_factors
from reasonlab.plugins.toolkit.text.wording import listed, shortened
from reasonlab.plugins.toolkit.text.words import (
    FRACTION_WORDS,
    MULTIPLIER_WORDS,
    ORDINAL_WORDS,
    SCALE_WORDS,
    WORD_VALUES,
)

__all__ = [
    "DIGITS",
    "FRACTION_WORDS",
    "MULTIPLIER_WORDS",
    "NUMERAL",
    "ORDINAL_WORDS",
    "SCALE_WORDS",
    "UNITS",
    "WORD_VALUES",
    "close",
    "conversion_factors",
    "find_numbers",
    "listed",
    "numeral_value",
    "parse_number",
    "shortened",
    "split_sentences",
    "tidy",
    "trend_labels",
]
