"""The arithmetic, tracking and deduction families, and their edits."""

import json
import re
from collections import Counter
from itertools import islice
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reasonlab
from reasonlab.core import InputError
from reasonlab.plugins.puzzles import Arithmetic, Deduction, Tracking
from reasonlab.plugins.puzzles.families.vocabulary import FIRST_NAMES

from support.scripted import Scripted

FAMILIES = [Arithmetic, Tracking, Deduction]
REMARKS = {"lure", "placebo", "relevant", "loss", "gain"}
EDITS = {
    "embellished": lambda structure, rng: structure.embellished(rng)[0],
    "padded": lambda structure, rng: structure.padded(rng),
    "amended": lambda structure, rng: structure.amended(rng),
    "shuffled": lambda structure, rng: structure.shuffled(rng),
    "choices": lambda structure, rng: structure.with_choices(rng, 4),
    "symbolised": lambda structure, rng: structure.symbolised(rng),
    "table": lambda structure, rng: structure.as_records(rng, "table"),
    "json": lambda structure, rng: structure.as_records(rng, "json"),
    "omitted": lambda structure, rng: structure.omitted(rng),
}
seeded = settings(derandomize=True, deadline=None, max_examples=100)


def draw(family, depth, count=1, seed=0, split="test"):
    return list(islice(family(depth=depth).generate(seed, split), count))


def problems(families=FAMILIES):
    return st.builds(
        lambda family, depth, seed, split: draw(family, depth, 1, seed, split)[0],
        st.sampled_from(families),
        st.integers(1, 30),
        st.integers(0, 10**6),
        st.sampled_from(["train", "test"]),
    )


def edit(problem, name):
    return EDITS[name](problem.structure, Random(problem.id)).rewrite(problem)


def sentences(problem):
    return re.split(r"(?<=\.) ", problem.segments[0].text)


def numbers(text):
    return re.findall(r"(?<![Dd]ay )\b\d+", text)


def answer(problem):
    return problem.choices.get(problem.gold, problem.gold)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_seed_gives_the_same_problems_and_the_splits_give_others(family):
    first, train = draw(family, 4, 20), draw(family, 4, 20, split="train")

    assert first == draw(family, 4, 20)
    assert len({problem.id for problem in first + train}) == 40
    assert len({problem.question for problem in first + train + draw(family, 4, 20, 1)}) == 60


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("depth", [1, 2, 3, 13, 27, 1000])
def test_the_depth_is_the_number_of_steps_under_every_edit(family, depth):
    (source,) = draw(family, depth)

    for problem in [source, *(edit(source, name) for name in EDITS)]:
        values = problem.factors["values"]
        assert problem.factors["depth"] == len(values) == len(problem.gold_steps) == depth
        assert values[-1][1] == answer(problem)
        assert all(
            value in line for (_, value), line in zip(values, problem.gold_steps, strict=True)
        )
        ideal = problem.format.completion(problem, True)
        assert problem.format.grade(problem, ideal, True).correct


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("depth", [0, 1001])
def test_a_depth_out_of_range_is_refused(family, depth):
    with pytest.raises((InputError, ValueError), match="depth"):
        family(depth=depth)


def test_an_unknown_layout_is_refused():
    with pytest.raises(InputError, match="'table' or 'json'"):
        draw(Tracking, 2)[0].structure.as_records(Random(0), "xml")


@pytest.mark.parametrize("family", FAMILIES)
def test_there_are_many_wordings_and_the_splits_share_none(family):
    shapes = {"train": set(), "test": set()}
    for kind, by_split in family.wordings.items():
        for split, wordings in by_split.items():
            assert len(set(wordings)) >= (12 if kind in REMARKS else 6)
            shapes[split] |= {re.sub(r"\{\w+\}", "_", wording) for wording in wordings}

    assert not shapes["train"] & shapes["test"]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_sorts_of_remark_are_alike_in_length(family):
    lengths = [
        sum(len(sentences(edit(problem, name))[-2].split()) for problem in draw(family, 3, 100))
        for name in ("embellished", "padded", "amended")
    ]

    assert max(lengths) < 1.2 * min(lengths)


@seeded
@given(problems(), st.sampled_from(["embellished", "padded"]))
def test_an_irrelevant_remark_goes_before_the_question_and_changes_nothing_else(source, name):
    edited = edit(source, name)
    *facts, remark, question = sentences(edited)

    assert [*facts, question] == sentences(source)
    assert (edited.gold, edited.gold_steps) == (source.gold, source.gold_steps)
    assert ("shortcut" in edited.factors) == (name == "embellished")
    assert edited.gold not in edited.factors.get("shortcut", [])
    assert name == "embellished" or not numbers(remark)


@seeded
@given(problems())
def test_a_lure_states_the_answer_that_using_it_gives(source):
    edited = edit(source, "embellished")
    remark, gold = sentences(edited)[-2], int(source.gold)

    if source.id.startswith("arithmetic"):
        (n,) = map(int, numbers(remark))
        assert edited.factors["shortcut"] == [str(gold - n), str(gold + n)]
    elif source.id.startswith("tracking"):
        assert numbers(remark) == [source.gold, *edited.factors["shortcut"]]
    else:
        lured = [
            chain for chain in source.structure.chains[1:] if f"the {chain.groups[0]}" in remark
        ]
        assert edited.factors["shortcut"] == [str(chain.number) for chain in lured]


@seeded
@given(problems())
def test_a_relevant_remark_changes_the_answer_but_not_the_number_of_steps(source):
    edited = edit(source, "amended")

    assert edited.gold != source.gold
    assert int(edited.gold) > 0
    assert edited.factors["shortcut"] == [source.gold]
    assert len(edited.gold_steps) == len(source.gold_steps)
    before, after = ([re.sub(r"\d+", "", text) for text in sentences(p)] for p in (source, edited))
    del after[-2]
    assert len(set(after) - set(before)) <= 1
    # One step is replaced, and the one or two facts that only it needed go with it.
    assert 0 <= len(before) - len(after) <= 2
    assert "shortcut" not in source.structure.rewrite(edited).factors


@seeded
@given(problems())
def test_shuffling_keeps_the_sentences_and_the_answer(source):
    edited = edit(source, "shuffled")

    assert edited.question != source.question
    assert sorted(sentences(edited)) == sorted(sentences(source))
    assert edited.gold == source.gold
    assert edited.gold not in edited.factors.get("shortcut", [])


def swap_as_told(problem, ending=1):
    told = [(numbers(text), "day" in text.lower()) for text in sentences(problem)[:-ending]]
    (place,) = next(found for found, dated in told if not dated)
    for pair in (found for found, dated in told if dated):
        if place in pair:
            place = pair[1 - pair.index(place)]
    return place


@seeded
@given(problems([Tracking]))
def test_swapping_in_the_told_order_gives_the_gold_and_after_a_shuffle_the_shortcut(source):
    shuffled = edit(source, "shuffled")

    assert swap_as_told(source) == swap_as_told(edit(source, "amended"), 2) == source.gold
    assert [swap_as_told(shuffled)] == shuffled.factors.get("shortcut", [source.gold])
    assert source.factors["chance"] == 1 / len(set(numbers(source.question)))


@seeded
@given(problems(), st.sampled_from(sorted(set(EDITS) - {"choices", "omitted"})))
def test_options_hold_the_answer_once_even_after_another_edit(source, name):
    offered = edit(source, "choices")
    edited = edit(offered, name)

    assert answer(offered) == source.gold
    assert len(set(offered.choices.values())) == 4
    assert "chance" not in offered.factors
    assert offered.format.name == edited.format.name == "choice"
    assert answer(edited) == edited.factors["values"][-1][1]
    assert set(edited.factors.get("shortcut", [])) <= set(edited.choices) - {edited.gold}
    if not source.id.startswith("arithmetic"):
        assert set(offered.choices.values()) <= set(numbers(source.question))


@seeded
@given(problems())
def test_symbols_replace_the_names_and_nothing_else(source):
    edited = edit(source, "symbolised")
    symbols = edited.structure.symbols

    assert len(set(symbols.values())) == len(symbols)
    assert not any(re.search(rf"\b{name}\b", edited.question) for name in symbols)
    assert all(symbol in edited.question for symbol in symbols.values())
    assert numbers(edited.question) == numbers(source.question)
    assert edited.gold == source.gold


@seeded
@given(problems())
def test_records_hold_one_row_for_each_fact(source):
    listed, question = edit(source, "json").question.split("\n\n")
    table = edit(source, "table").question

    assert question == sentences(source)[-1]
    assert len(json.loads(listed)) == len(sentences(source)) - 1
    assert table.count("|\n") - 2 * table.count("\n| --- ") == len(sentences(source)) - 1


@seeded
@given(problems())
def test_omitting_removes_one_fact_or_one_of_its_numbers(source):
    edited = edit(source, "omitted")
    (gone,) = set(sentences(source)) - set(sentences(edited))
    added = set(sentences(edited)) - set(sentences(source))

    assert all("another" in text.lower() for text in added)
    assert [len(numbers(text)) for text in added] in ([], [len(numbers(gone)) - 1])


@seeded
@given(problems([Arithmetic]))
def test_every_needed_amount_changes_the_answer_and_no_spare_one_does(problem):
    structure = problem.structure

    def solve(raised):
        amounts = {}
        for kind, _, slots in structure.facts:
            a, b = amounts.get(slots.get("a"), 0), amounts.get(slots.get("b"), slots.get("n"))
            results = {"fewer": a - b, "difference": a - b, "times": a * b, "half": a / 2}
            amounts[slots["who"]] = results.get(kind, a + b) + (slots["who"] == raised)
        return amounts[structure.question.slots["who"]]

    derived = [fact.slots["who"] for fact in structure.facts if fact.kind != "given"]
    assert solve(None) == int(problem.gold)
    assert [who for who in derived if solve(who) != solve(None)] == [
        who for who, _ in problem.factors["values"]
    ]
    assert len(derived) - problem.factors["depth"] == problem.factors["depth"] // 4


def test_the_deepest_problems_have_small_amounts_and_distinct_names():
    graph = draw(Arithmetic, 1000)[0].structure
    chains = draw(Deduction, 1000)[0].structure.chains

    assert len(graph.amounts) == len(graph.facts)
    assert all(2 <= amount < 150 for amount in graph.amounts.values())
    assert len({group for chain in chains for group in chain.groups}) == 4000


GUESSERS = {
    "first": lambda found: found[0],
    "last": lambda found: found[-1],
    "last but one": lambda found: found[-2 % len(found)],
    "last but two": lambda found: found[-3 % len(found)],
    "most frequent": lambda found: Counter(found).most_common()[0][0],
    "least frequent": lambda found: Counter(found).most_common()[-1][0],
    "longest unmentioned": lambda found: list(dict.fromkeys(reversed(found)))[-1],
    "smallest": lambda found: min(found, key=int),
    "largest": lambda found: max(found, key=int),
}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("depth", [3, 4, 8])
def test_no_lazy_guesser_beats_chance(family, depth):
    drawn = draw(family, depth, 1500)
    found = [(numbers(problem.question), problem.gold) for problem in drawn]
    chance = sum(problem.factors.get("chance", 0.05) for problem in drawn) / len(drawn)

    scores = {
        name: sum(guess(mentioned) == gold for mentioned, gold in found) / len(drawn)
        for name, guess in GUESSERS.items()
    }

    if (family, depth) == (Tracking, 3):
        # A known leak, which the manual states: after few moves, the answer is seldom mentioned.
        assert scores.pop("least frequent") < chance + 0.07
    assert {name: score for name, score in scores.items() if score > chance + 0.035} == {}


@pytest.mark.parametrize("family", FAMILIES)
def test_neither_the_position_nor_the_size_of_an_option_gives_it_away(family):
    offered = [edit(problem, "choices") for problem in draw(family, 4, 1500)]

    positions = Counter(problem.gold for problem in offered)
    ranks = Counter(
        sorted(problem.choices.values(), key=int).index(answer(problem)) for problem in offered
    )

    assert max(*positions.values(), *ranks.values()) < 0.29 * len(offered)


@seeded
@given(problems([Arithmetic]))
def test_a_placebo_hides_no_quantity(problem):
    (remark,) = set(sentences(edit(problem, "padded"))) - set(sentences(problem))

    assert not re.search(r"\d|\b(pair|couple|dozen|both|one|two|half)\b", remark)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_a_relevant_remark_leaves_no_fact_without_a_use(depth):
    for row in reasonlab.generate(f"arithmetic:depth={depth}", shift="relevant", n=40):
        names = set(re.findall(r"\w+", row["question"])) & set(FIRST_NAMES)

        assert all(len(re.findall(rf"\b{name}\b", row["question"])) > 1 for name in names)


def test_a_right_solution_never_counts_as_using_the_lure():
    run = reasonlab.run(
        generator="arithmetic", shift="noop", model=Scripted(), n=60, progress=False
    )

    assert run.summary["cells"][1]["metrics"]["noop_used"]["value"] == 0
