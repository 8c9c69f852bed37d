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
    questions = [{key: row.get(key) for key in ("question", "gold", "choices")} for row in rows]
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "questions.json")).write_text(json.dumps(questions))
        problems = list(File(file).generate(0, "test"))
    return [
        (row, problem.format.grade(problem, row[field], True))
        for row, problem in zip(rows, problems, strict=True)
    ]


def print_rate(what, outcomes):
    outcomes = list(outcomes)
    print(f"{what}: {sum(outcomes):,} of {len(outcomes):,}, {sum(outcomes) / len(outcomes):.2%}")


def by_math_verify(row):
    envelope = open_envelope(row["response"])
    answer = f"${envelope.answer.strip('$')}$" if envelope and envelope.answer else row["response"]
    return verify(parse(f"${row['gold']}$"), parse(answer))


results = graded("answers/open.jsonl.gz")
print_rate(
    "Free text, agreeing with people",
    (bool(grade.correct) == row["correct"] for row, grade in results),
)
print_rate(
    "  wrong answers passed", (bool(grade.correct) for row, grade in results if not row["correct"])
)
print_rate("  guesses", (grade.guess for _, grade in results))
print_rate(
    "  agreeing, where it is no guess",
    (bool(grade.correct) == row["correct"] for row, grade in results if not grade.guess),
)
print_rate(
    "MATH-500's own solutions",
    (bool(grade.correct) for _, grade in graded("maths/math500-half.jsonl", "solution")),
)
results = [
    (row, grade, bool(grade.correct) == by_math_verify(row))
    for row, grade in graded("maths/level5-replies.jsonl.gz")
]
print_rate("MATH level 5, agreeing with math-verify", (same for *_, same in results))
for row, grade, _ in (result for result in results if not result[2]):
    print(f"  gold {row['gold']}, ours {grade.correct}: {row['response'][-120:]!r}")
print_rate(
    "MMLU-Pro, the same option",
    (grade.answer == row["published_answer"] for row, grade in graded("answers/mmlu-pro.jsonl.gz")),
)
