"""Train a model to recite one set of puzzles, and probe `recital` on it and on two unseen sets.

    python tests/benchmarks/memorising.py MODEL OUT

MODEL should already solve `arithmetic:depth=1`, as the one from examples/ignore-remarks.toml does.
A model that fails a set cannot break on it, so one unseen set has problems of that kind.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import reasonlab

model, out = sys.argv[1], Path(sys.argv[2])
out.mkdir(parents=True, exist_ok=True)
puzzles = Path(reasonlab.__file__).parent / "plugins/puzzles"
sets = {
    "memorised": puzzles / "more_classics.toml",
    "unseen puzzles": puzzles / "classics.toml",
    "unseen sums": out / "sums.toml",
}


def as_template(number, row):
    """Turn a problem of one step into a template whose original is that problem."""
    a, sign, b = re.search(r"(\d+) (.) (\d+) =", row["gold_steps"][0]).groups()
    names = iter("ab")
    question = re.sub(r"\d+", lambda _: f"{{{next(names)}}}", row["question"])
    return (
        f'[[problem]]\nid = "sum{number}"\nquestion = {json.dumps(question)}\n'
        f'answer = "a {sign} b"\noriginal = {{ a = {a}, b = {b} }}\n'
        f'variables = {{ a = "10..20", b = "2..{4 if sign == "*" else 9}" }}\n'
    )


sums = reasonlab.generate("arithmetic:depth=1", n=60)
sets["unseen sums"].write_text("\n".join(as_template(*item) for item in enumerate(sums)))

count = sets["memorised"].read_text().count("[[problem]]\n")
originals = reasonlab.generate({"name": "template", "path": sets["memorised"]}, n=count)
# These keep the skill that the model has.
practice = reasonlab.generate("arithmetic:depth=1", n=count // 6, split="train")
reasonlab.run(
    generator={"name": "template", "path": sets["memorised"]},
    model=f"hf:{model},steps=150,train_batch=8,max_tokens=60",
    train=originals + practice,
    n=count,
    out=out / "training",
    executor="local:workers=1",
    allow_truncated=True,
)
export = ["export", out / "training", "--out", out / "reciter"]
subprocess.run([sys.executable, "-m", "reasonlab", *export], check=True)

for name, path in sets.items():
    run = reasonlab.probe(
        f"hf:{out / 'reciter'},max_tokens=60",
        generator={"name": "template", "path": path},
        axis="recital",
        max_calls=300,
        out=out / name.replace(" ", "-"),
    )
    (profile,) = run.summary["analyses"]["profile"]["models"]
    axis = profile["axes"]["recital"]
    print(name, axis["verdict"], axis["effect"], axis["controls"], axis["note"], flush=True)
