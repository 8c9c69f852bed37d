"""Writes the labelled files again with `samples`, for fitting and measuring `consensus`.

Usage: with_samples.py DATA OUT. Questions of GSM8K's test set get the replies of seven models.
Those of its training set get five right solutions and one wrong one, since the right and the wrong
ones in that file are balanced, and so its own vote shares are not natural.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from harness import question_key, read_lines

data, out = map(Path, sys.argv[1:])
out.mkdir(parents=True, exist_ok=True)


samples, graded = defaultdict(list), defaultdict(lambda: {True: [], False: []})
for name in ("gsm8k/seven-models.jsonl.gz", "maths/level5-replies.jsonl.gz"):
    for row in read_lines(data / name):
        samples[question_key(row)].append(row["response"])
for row in read_lines(data / "gsm8k/genrm-samples.jsonl.gz"):
    graded[question_key(row)][row["correct"]].append(row["response"])
for question, replies in graded.items():
    samples.setdefault(question, replies[True][:5] + replies[False][:1])
for name in "mr-gsm8k stepverify genrm processbench-gsm8k-dev processbench-math-dev".split():
    (file,) = (data / "steps").glob(f"{name}.jsonl*")
    rows = [
        row | {"samples": samples[question_key(row)]}
        for row in read_lines(file)
        if samples[question_key(row)]
    ]
    (out / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    print(name, len(rows))
