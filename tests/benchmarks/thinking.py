"""How often a verifier flags right answers in long thinking, and how many planted sums it finds.

Usage: thinking.py DATA [VERIFIER] [development|held-out]. Three questions in ten are held out.
In each right trace that has one, a true sum of two whole numbers is made false. It counts as found
if it becomes the first error, among the traces that were not flagged before.
"""

import re
import sys
from collections import Counter
from pathlib import Path

from harness import is_held_out, read_lines

import reasonlab
from reasonlab.core import derive_rng, wilson
from reasonlab.plugins.toolkit.answers import extract_number, split_steps

SUM = re.compile(
    r"(?<![\d.,^/])(?<![-+*/×÷^x=] )(?<![-+*×÷x])"
    r"(\d+) ?([-+*×]) ?(\d+) ?(?:=|is|equals) ?(\d+)(?![.,]?\d| ?[-+*/×÷^!%(])"
)


def planted(row):
    """Return the steps with one calculation made false, and the index of that step."""
    rng, steps = derive_rng(row["question"], row["model"]), list(split_steps(row["response"]))
    true = [
        (at, match)
        for at, step in enumerate(steps)
        for match in SUM.finditer(step)
        for a, b in [(int(match[1]), int(match[3]))]
        if {"+": a + b, "-": a - b}.get(match[2], a * b) == int(match[4])
    ]
    if not true:
        return None
    at, match = rng.choice(true)
    wrong = int(match[4]) + rng.choice([1, 2, 3, 7, 10, 20])
    steps[at] = f"{steps[at][: match.start(4)]}{wrong}{steps[at][match.end(4) :]}"
    return steps, at


def is_right(row):
    if "correct" in row:
        return row["correct"]
    answer = extract_number(reasonlab.core.spoken(row["response"]), row["question"])
    return answer is not None and str(answer) == str(row["gold"]).replace(",", "")


def rate(hits, n):
    interval = wilson(hits, n)
    return (
        f"{hits} of {n}, {interval.value:.1%} [{interval.low:.1%}, {interval.high:.1%}]"
        if n
        else "none"
    )


data = Path(sys.argv[1])
verifier = sys.argv[2] if len(sys.argv) > 2 else "graph"
part = sys.argv[3] if len(sys.argv) > 3 else "held-out"
for name, models in (("gsm8k", ("deepseekR1", "QwQ", "s1.1")), ("aime", None)):
    counts = Counter()
    for row in read_lines(data / "thinking" / f"{name}.jsonl.gz"):
        if is_held_out(row["question"]) != (part == "held-out") or not is_right(row):
            continue
        if models and row["model"] not in models:
            continue
        verdict = reasonlab.check(row["question"], row["response"], verifier=verifier)
        counts.update(
            right=1, flagged=verdict.first_error is not None, unchecked=verdict.status != "ok"
        )
        if verdict.first_error is None and (plant := planted(row)):
            after = reasonlab.check(row["question"], plant[0], verifier=verifier)
            counts.update(planted=1, found=after.first_error == plant[1])
    print(
        f"{name}: flagged {rate(counts['flagged'], counts['right'])}; "
        f"unchecked {counts['unchecked']}; "
        f"planted sums found {rate(counts['found'], counts['planted'])}"
    )
