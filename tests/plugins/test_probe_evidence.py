"""The probe's intervals, its unit of evidence, and the causes that it gives."""

from pathlib import Path
from random import Random

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import xlogy

import reasonlab
from reasonlab.core import Completion, Segment, derive_rng
from reasonlab.plugins.toolkit.probe.likelihood import PairedCounts, critical_value

from support import write_lines
from support.adding import Adder, Sums, terms_of

pytestmark = pytest.mark.usefixtures("fresh_cache")
RATES = np.linspace(0, 1, 81)


def deviances(hits, misses):
    def log_likelihood(rate):
        return xlogy(hits, rate) + xlogy(misses, 1 - rate)

    return 2 * (log_likelihood(hits / max(1, hits + misses)) - log_likelihood(RATES))


@given(st.tuples(*[st.sampled_from([0, 1, 4, 30])] * 6).filter(lambda counts: any(counts[:4])))
def test_the_bounds_are_those_of_a_search_over_all_rates(counts):
    kept, lost, gained, failed, right, wrong = counts
    accuracy, losing, gaining = np.ix_(RATES, RATES, RATES)
    samples = (kept + lost + right, gained + failed + wrong), (lost, kept), (gained, failed)
    deviance = sum(np.ix_(*(deviances(*sample) for sample in samples)))
    losses = (accuracy * losing - (1 - accuracy) * gaining)[deviance <= 9]

    table = PairedCounts(*counts)

    assert losses.min() - 0.04 <= table.bound(-3) <= losses.min() + 0.005
    assert losses.max() - 0.005 <= table.bound(3) <= losses.max() + 0.04


def test_a_shared_control_makes_a_large_loss_worth_reading():
    z = critical_value(0.05 / 12, sequential=True)

    assert PairedCounts(kept=2, lost=14, extra_right=80, extra_wrong=3).bound(-z) > 0.4


def test_the_bounds_hold_under_looking_after_every_few_pairs():
    rng, wrong, z = Random(0), 0, critical_value(0.05, sequential=True)
    for _ in range(100):
        pairs = rng.choices(range(4), [4, 3, 2, 1], k=200)
        tables = (PairedCounts(*map(pairs[:n].count, range(4))) for n in range(5, 200, 15))
        wrong += any(table.bound(-z) > 0.1 for table in tables)

    assert wrong <= 5
    z = critical_value(0.05 / 8, sequential=True)
    assert PairedCounts(kept=45).bound(z) < 0.15 < PairedCounts(kept=25).bound(z)


def axes(run):
    return run.summary["analyses"]["profile"]["models"][0]["axes"]


@pytest.mark.parametrize("command", ["probe", "run"])
def test_five_questions_copied_eighty_times_count_as_five(command):
    rows = [{"question": f"Add these up. What is {n} + 7?", "gold": n + 7} for n in range(5)] * 80
    options = {"generator": f"file:{write_lines(Path('q.jsonl'), rows)}", "progress": False}

    if command == "probe":
        run = reasonlab.probe(Adder(0), **options)
    else:
        run = reasonlab.run(model=Adder(0), shift="distractor", analysis="profile", **options)

    distraction = axes(run)["distraction"]
    assert (distraction["verdict"], distraction["effect"]["n"]) == ("undecided", 5)


YES_OR_NO = """
[[problem]]
id = "{0}"
question = "Shop {0}: you have {{a}} coins and a book costs {{b}}. Can you buy it? Write 1 or 0."
answer = "a >= b"
variables = {{ a = "100..900", b = "100..900" }}
original = {{ a = {1}, b = 500 }}
"""


@attrs.frozen
class Shopper:
    name = "shopper"
    luck: int = 0
    recites: bool = False

    def complete(self, requests):
        return [self.reply(request.messages[0].content) for request in requests]

    def reply(self, prompt):
        shop, coins, cost = (int(w.strip(":.")) for w in prompt.split()[:13] if w[0].isdigit())
        errs = derive_rng(prompt, self.luck).random() < 0.2
        answer = shop % 2 == 0 if self.recites else (coins >= cost) != errs
        return Completion(f"The answer is {int(answer)}.")


def recital(model, templates):
    text = "".join(YES_OR_NO.format(n, 300 if n % 2 else 700) for n in range(templates))
    Path("shops.toml").write_text(text)
    run = reasonlab.probe(model, generator="template:shops.toml", axis="recital", progress=False)
    return axes(run)["recital"]


@pytest.mark.parametrize("templates", [2, 10])
def test_random_errors_on_yes_or_no_templates_are_not_recital(templates):
    assert all(recital(Shopper(luck), templates)["verdict"] != "breaks" for luck in range(6))


def test_reciting_yes_or_no_templates_is():
    axis = recital(Shopper(recites=True), 10)

    assert (axis["verdict"], axis["cause"]) == ("breaks", "shortcut")


@attrs.frozen
class Lure:
    name = "lure"
    axis = "bait"

    def apply(self, problem, rng):
        lure = rng.randint(2, 9)
        segments = (Segment("remark", f"Somebody once said {lure}."), *problem.segments)
        factors = {"shortcut": [str(int(problem.gold) + lure)]}
        return attrs.evolve(problem, segments=segments, factors=factors)


@attrs.frozen
class Padding:
    name = "padding"
    axis = "bait"
    placebo = True

    def apply(self, problem, rng):
        segments = (Segment("remark", "Somebody once said so."), *problem.segments)
        return attrs.evolve(problem, segments=segments)


@attrs.frozen
class Flawed(Adder):
    """Its random errors are as large as a lure, so a ninth of them land on it."""

    flaw: str = ""

    def reply(self, prompt):
        remark, rng = prompt.split()[3].rstrip("."), derive_rng(prompt)
        error = 0
        if self.flaw == "takes the lure" and remark.isdigit():
            error = int(remark)
        elif prompt.startswith("Somebody") and (self.flaw == "length" or remark.isdigit()):
            error = rng.randint(1, 9)
        return Completion(f"The answer is {sum(terms_of(prompt)) + error * rng.randint(0, 1)}.")


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [("takes the lure", "shortcut"), ("length", "difficulty"), ("any number", "unknown")],
)
def test_the_cause_of_a_break(flaw, cause):
    run = reasonlab.probe(
        Flawed(flaw=flaw),
        generator=Sums(),
        shift=[Lure(), Padding()],
        axis="bait",
        max_depth=4,
        progress=False,
    )

    bait = axes(run)["bait"]
    assert (bait["verdict"], bait["cause"]) == ("breaks", cause)
    assert ("A shortcut" in bait["note"]) == (cause == "shortcut")
    assert bait["effect"]["low"] >= bait["effect"]["value"] / 4


@attrs.frozen
class Picker:
    """It knows every answer, unless the right option is in the position that it `avoids`."""

    name = "picker"
    avoids: str = ""

    def complete(self, requests):
        prompts = (request.messages[0].content for request in requests)
        labels = (prompt.partition(". right")[0][-1] for prompt in prompts)
        return [Completion(f"The answer is {'A' if x == self.avoids else x}.") for x in labels]


@pytest.mark.parametrize("avoids", ["", "B", "D"])
def test_a_position_that_is_never_picked_is_found_although_shuffling_changes_nothing(avoids):
    rows = [
        {
            "question": f"Which is it, number {n}?",
            "choices": ["right" if index == n % 4 else f"wrong {index}" for index in range(4)],
            "gold": "ABCD"[n % 4],
        }
        for n in range(60)
    ]
    generator = f"file:{write_lines(Path('q.jsonl'), rows)}"

    order = axes(reasonlab.probe(Picker(avoids), generator=generator, progress=False))["order"]

    assert order["verdict"] == ("breaks" if avoids else "holds")
    if avoids:
        assert (order["cause"], f"right option is {avoids}" in order["note"]) == ("shortcut", True)
