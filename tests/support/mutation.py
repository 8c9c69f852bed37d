"""Seeded damage to files and texts."""

import json
from random import Random

WRONG = [None, [], {}, "x", [[]], {"x": None}]
PIECES = [*"[]{}()\"'\\,:=+-^$%#|<>\n\r\t\0 ", "1e999", "9" * 5000, "nan", "\\frac", "\ufeff", "é"]


def damaged(data, seed):
    """A file that is lost (None), cut or overwritten, or has a key or a value's type wrong."""
    rng = Random(seed)
    at, way = rng.randrange(len(data)), rng.randrange(10)
    if way < 4:
        return [None, b"", data[:at], data[:at] + b"\0" * 40 + data[at + 40 :]][way]
    try:
        values = [json.loads(data)]
    except ValueError:
        try:
            values = list(map(json.loads, data.splitlines()))
        except ValueError:
            return data[:at]
    holder, key = rng.choice(list(_places(rng.choice(values), rng.randint(1, 5))))
    if way < 7 and isinstance(holder, dict):
        del holder[key]
    else:
        holder[key] = rng.choice([wrong for wrong in WRONG if type(wrong) is not type(holder[key])])
    return "".join(json.dumps(value) + "\n" for value in values).encode()


def _places(value, depth):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys if depth else ():
        yield value, key
        yield from _places(value[key], depth - 1)


def mutated(text, rng):
    """A text with a few pieces put in, dropped, or repeated up to thousands of times."""
    for _ in range(rng.randint(1, 4)):
        start = rng.randint(0, len(text))
        end = min(len(text), start + rng.randint(0, 8))
        middle = rng.choice([rng.choice(PIECES), "", text[start:end]])
        text = (
            text[:start]
            + middle * rng.choice([1, 1, 1, 2, 50, 3000 // (1 + len(middle) // 20)])
            + text[end:]
        )
    return text
