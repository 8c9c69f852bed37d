"""How many replies the rewards score in a second of CPU time, on one core.

python tests/benchmarks/reward.py
"""

import time

import reasonlab

FAMILIES = ["arithmetic", "tracking", "deduction"]
SHIFTS = ["none", "noop", "relevant", "choices", "omit"]


def rate(reward, replies, rows):
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    reward(replies[:1], **{name: values[:1] for name, values in columns.items()})
    began = time.process_time()
    reward(replies, **columns)
    return len(replies) / (time.process_time() - began)


if __name__ == "__main__":
    rows = reasonlab.generate(FAMILIES, shift=SHIFTS, n=70)
    messages = [row["completion"] for row in rows]
    worked = [completion[0]["content"] for completion in messages]
    cases = {
        "reward, the answer alone": (reasonlab.reward, [text.splitlines()[-1] for text in worked]),
        "reward, four steps": (reasonlab.reward, worked),
        "reward, four steps as messages": (reasonlab.reward, messages),
        "step_reward, four steps": (reasonlab.step_reward, worked),
    }
    for name, (reward, replies) in cases.items():
        print(f"{name}: {rate(reward, replies, rows):,.0f} replies a second ({len(rows)} scored)")
