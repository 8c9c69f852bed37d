"""How grades agree with people, with math-verify, and with MMLU-Pro's own script.

Usage: grading.py DATA [development|held-out]. Three questions in ten are held out. Each format is
chosen from the gold. math-verify cannot read JSON, so it is given the `answer` of such a reply.
"""

import json
import logging
import sys
import tempfile
from pathlib import Path

from harness import is_held_out, read_lines
from math_verify import parse, verify

from reasonlab.plugins.datasets.file import File
from reasonlab.plugins.toolkit.answers.envelopes import open_envelope

data, held_out = Path(sys.argv[1]), sys.argv[2:] != ["development"]
logging.disable()


def graded(name, field="response"):
    rows = [row for row in read_lines(data / name) if is_held_out(row["question"]) == held_out]
    asked = [{key: row.get(key) for key in ("question", "gold", "choices")} for row in rows]
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "questions.json")).write_text(json.dumps(asked))
        problems = list(File(file).generate(0, "test"))
    return [
        (row, p.format.grade(p, row[field], True)) for row, p in zip(rows, problems, strict=True)
    ]


def share(what, outcomes):
    outcomes = list(outcomes)
    print(f"{what}: {sum(outcomes):,} of {len(outcomes):,}, {sum(outcomes) / len(outcomes):.2%}")


def by_math_verify(row):
    envelope = open_envelope(row["response"])
    said = f"${envelope.answer.strip('$')}$" if envelope and envelope.answer else row["response"]
    return verify(parse(f"${row['gold']}$"), parse(said))


found = graded("answers/open.jsonl.gz")
share("Free text, agreeing with people", (bool(g.correct) == r["correct"] for r, g in found))
share("  wrong answers passed", (bool(g.correct) for r, g in found if not r["correct"]))
share("  guesses", (g.guess for _, g in found))
share(
    "  agreeing, where it is no guess",
    (bool(g.correct) == r["correct"] for r, g in found if not g.guess),
)
share(
    "MATH-500's own solutions",
    (bool(g.correct) for _, g in graded("maths/math500-half.jsonl", "solution")),
)
found = [
    (r, g, bool(g.correct) == by_math_verify(r)) for r, g in graded("maths/level5-replies.jsonl.gz")
]
share("MATH level 5, agreeing with math-verify", (same for *_, same in found))
for row, grade, _ in (one for one in found if not one[2]):
    print(f"  gold {row['gold']}, ours {grade.correct}: {row['response'][-120:]!r}")
share(
    "MMLU-Pro, the same option",
    (g.answer == r["published_answer"] for r, g in graded("answers/mmlu-pro.jsonl.gz")),
)
