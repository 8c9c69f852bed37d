"""The readers and parsers that we wrote, each with the inputs that its mutations start from."""

import json
from contextlib import suppress
from itertools import islice
from pathlib import Path

import reasonlab
from reasonlab.core import InputError, Problem, Segment, derive_rng
from reasonlab.plugins.answers import NumberFormat
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import installed
from reasonlab.registry.resolving import resolve

QUESTION = "Ann has 12 pears. Bob has 5 more pears than Ann. Each costs $1.50. How many has Bob?"
REPLIES = [
    "<think>12 + 5 = 17. Wait, 12 * 5 = 60?</think>\nSo Bob has 17. The answer is 17.",
    r"We get $x^2 - 1 = (x-1)(x+1)$, so \[ \frac{34}{2} = \boxed{17} \] and 17 \equiv 2 \pmod 5.",
    '{"answer": "B", "why": "It ends at 3:25 PM on March 31, 2025"}\n| a | 1 |\n| Total | 1 |',
]
CHAT = [{"role": "user", "content": "2+2?"}, {"role": "assistant", "content": "4"}]
ROW = {"question": "2+2?", "steps": ["2+2=4"], "gold": [4], "choices": ["3", "4"], "first_error": 0}
TEMPLATE = """[[problem]]
question = "{name} buys {n} pens at ${cents / 100:.2f}. What do they cost?"
answer = "round(n * cents / 100, 2) if n > 2 else factorial(n) ** 2"
variables = { name = ["Ann", "Bo"], n = "2..9", cents = "105..395 by 10" }
constraints = ["n * cents < 3000"]
original = { name = "Ann", n = 3, cents = 115 }
"""
SPEC = """seed = [0, 1]
generator = "alchemy:f1f1"
shift = { name = "noise", p = [0.1, 0.2] }
train.stages = [{}, { steps = 80, mix = [{ shift = "task:f2f2", limit = [4, 16] }] }]
"""


def build(kind, given):
    return Builder(installed()).build(kind, given, Path.cwd())


def problem(text):
    return Problem(id="0", segments=(Segment("question", text),), format=NumberFormat(), gold="17")


def saved(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def drawn(generator, name):
    def read(text):
        (built,) = build("generator", f"{generator}:{saved(name, text)}")
        list(islice(built.generate(0, "test"), 3))

    return read


def grade(text):
    for name in ("number", "choice", "date", "text"):
        build("format", name)[0].grade(problem(QUESTION), text, True)


def shift(text):
    for name in ("rename", "noop", "omit", "reorder", "layout", "options"):
        build("shift", name)[0].apply(problem(text), derive_rng(0))


TARGETS = {
    "shorthand": (
        lambda text: build("judge", text),
        ['llm:model=[openai:m,extra={"a":[1]},temperature=0.5,temperature=1],per=step'],
    ),
    "spec": (
        lambda text: resolve(saved("spec.toml", text), {}, installed(), {"intervention": "cot"}),
        [SPEC],
    ),
    "jsonl": (drawn("file", "rows.jsonl"), [json.dumps(ROW), json.dumps({"messages": CHAT})]),
    "csv": (
        drawn("file", "rows.csv"),
        ['question;gold;A;B\n"2+2?";4;3;4\nCost?;1.250,5;;\nWhen?;2025-03-31;;\n'],
    ),
    "template": (drawn("template", "mine.toml"), [TEMPLATE]),
    "grade": (grade, REPLIES),
    "graph": (lambda text: reasonlab.check(QUESTION, text), REPLIES),
    "shift": (shift, [QUESTION]),
}


def attempt(name, text):
    """Only a clear refusal may come out."""
    with suppress(InputError):
        TARGETS[name][0](text)
