"""How well `graph` audits agents, on tau-bench's airline runs.

Usage: agents.py FILE {development,held-out} [--show]. FILE is tau-bench's list of runs, as gzipped
JSON. `--show` prints each flag on a successful run, and each planted value that was missed.

Values are planted one at a time, at random places in the successful runs, and are found here by
patterns that share no code with the rules. One counts as found if its own step is newly flagged.
"""

import gzip
import json
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

import attrs

import reasonlab
from reasonlab.plugins.toolkit.data import timeline
from reasonlab.plugins.toolkit.rules import RULES, apply_rules

AGENT_RULES = {"misquoted_result", "unsupported_argument", "false_success", "rejected_call"}
OTHER_RULES = frozenset(rule.name for rule in RULES) - AGENT_RULES
IDENTIFIER = r"\b(?:HAT\d{3}|(?=[A-Z]*\d)(?=\d*[A-Z])[A-Z\d]{6}|[a-z]+_[a-z_]*\d{4,})\b"
DATE = r"(?:(?<=\d{4}-\d\d-)|(?<=May ))\d\d?(?!\d)"
AMOUNT = r"(?<=\$)\d+(?:,\d{3})*"
PLACES = {
    ("reply", "amount"): AMOUNT,
    ("reply", "date"): DATE,
    ("reply", "identifier"): IDENTIFIER,
    ("tool_call", "amount"): r'(?:(?<="amount":)|(?<="amount": )|(?<=[-+*] )|(?<=n":"))\d{2,}',
    ("tool_call", "date"): DATE,
    ("tool_call", "identifier"): IDENTIFIER,
    ("reply", "random amount"): AMOUNT,
}


def mistype(text, rng):
    """Change one digit, or swap two that are adjacent."""
    at = rng.choice([at for at, char in enumerate(text) if char.isdigit()])
    if text[at + 1 : at + 2].isdigit() and rng.random() < 0.5:
        return text[:at] + text[at + 1] + text[at] + text[at + 2 :]
    return text[:at] + rng.choice("123456789") + text[at + 1 :]


def change(kind, text, rng):
    if kind == "identifier":
        return mistype(text, rng)
    value = int(text.replace(",", ""))
    if kind == "date":
        return f"{(value - 1 + rng.choice([-7, -3, -2, -1, 1, 2, 3, 7])) % 28 + 1:0{len(text)}}"
    if kind == "random amount":
        return str(rng.randint(11, 1000))
    shifted = value + rng.choice([-1, 1]) * rng.randint(1, 50)
    scaled = round(value * rng.uniform(0.7, 1.3))
    return str(abs(rng.choice([int(mistype(str(value), rng)), shifted, scaled])))


def plant(trace, step, match, new):
    """Return the trace with a value changed in one step, and in the turn that holds it."""
    old = trace.steps[step]
    text = old[: match.start()] + new + old[match.end() :]
    turns = json.loads(json.dumps(trace.turns))
    turn = next(turns[at] for at, (_, steps) in enumerate(timeline(trace)) if step in steps)
    if trace.channels[step] == "tool_call":
        [call] = turn["tool_calls"]
        call["arguments"] = text[len(call["name"]) + 1 : -1]
    else:
        turn["content"] = turn["content"].replace(old, text, 1)
    steps = (*trace.steps[:step], text, *trace.steps[step + 1 :])
    return attrs.evolve(trace, steps=steps, turns=turns)


def read_traces(runs):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "runs.jsonl")
        rows = ({"id": str(at), "messages": run["traj"]} for at, run in enumerate(runs))
        path.write_text("\n".join(map(json.dumps, rows)))
        traces = reasonlab.audit(path, out=Path(folder, "run"), progress=False).traces()
        return sorted(traces, key=lambda trace: int(trace.id))


def main(path, half, show):
    with gzip.open(path) as file:
        runs = json.load(file)
    held_out = half == "held-out"
    runs = [run for run in runs if (run["task_id"] % 4 == 0 and run["task_id"] > 0) == held_out]
    counts, rng = Counter(), Random(0)

    def count(name, hits, total=1):
        counts[name, "hits"] += hits
        counts[name, "total"] += total

    for run, trace in zip(runs, read_traces(runs), strict=True):
        checked = apply_rules(trace, OTHER_RULES)
        flagged = {fault.step for fault in checked.faults}
        outcome = "successful" if run["reward"] else "failed"
        count(f"{outcome} runs flagged by the agent rules", bool(flagged))
        is_flagged = trace.verdicts["graph"].first_error is not None
        count(f"{outcome} runs flagged by any rule", is_flagged)
        own = sum(channel != "tool_result" for channel in trace.channels)
        count("model's steps checked", len(checked.passed | flagged), own)
        corrected = {fault.step for fault in checked.corrected}
        for step, text in enumerate(trace.steps):
            if trace.channels[step] == "tool_result" and text.startswith("Error"):
                count("rejected calls flagged", step - 1 in flagged)
                count("rejected calls listed as corrected", step - 1 in corrected - flagged)
        if not run["reward"]:
            continue
        for fault in checked.faults if show else ():
            text = trace.steps[fault.step]
            print(f"FLAG {trace.id}:{fault.step} {fault.rule}: {fault.reason}\n    {text[:300]!r}")
        for (channel, kind), pattern in PLACES.items():
            places = [
                (step, match)
                for step, text in enumerate(trace.steps)
                if trace.channels[step] == channel and step not in flagged
                if not text.startswith(("think(", "transfer_to_human"))
                for match in re.finditer(pattern, text)
            ]
            for step, match in rng.sample(places, min(5, len(places))):
                new = old = match[0].replace(",", "")
                while new == old:
                    new = change(kind, old, rng)
                planted = apply_rules(plant(trace, step, match, new), OTHER_RULES)
                found = any(fault.step == step for fault in planted.faults)
                count(f"planted: {kind} in a {channel}", found)
                if kind != "random amount":
                    count("planted: all but the random amounts", found)
                if show and not found:
                    context = match.string[max(0, match.start() - 40) : match.end()]
                    reasons = planted.sources.get(step, "").split(". ")
                    print(f"MISS {context!r} -> {new}", [r for r in reasons if new in r][:1])
    for name in sorted({name for name, _ in counts}):
        hits, total = counts[name, "hits"], counts[name, "total"]
        print(f"{name}: {hits} of {total} ({hits / total:.1%})")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], "--show" in sys.argv)
