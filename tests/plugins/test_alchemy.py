import codecs
from itertools import islice
from random import Random

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk import edit_distance as nltk_edit_distance
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
from rapidfuzz.distance import Levenshtein

from reasonlab.core import draw
from reasonlab.plugins.alchemy.generator import Alchemy
from reasonlab.plugins.alchemy.permutation import Permutation
from reasonlab.plugins.alchemy.shifts import Depth, ElementShift, Length, Task
from reasonlab.plugins.alchemy.similarity import bleu, edit_distance
from reasonlab.plugins.alchemy.symbols import Digits, Letters, Reverse, Rot
from reasonlab.plugins.edits.noise import Noise

CHAINS = st.lists(st.sampled_from(["f1", "f2", "f3"]), min_size=1, max_size=5).map("".join)
SEEDS = st.integers(0, 2**32)


def solve(question):
    """Return the answer, worked out from the prompt alone."""
    words = question.split()
    text = "".join(word for word in words if len(word) == 1)
    for word in words:
        if word == "[F1]":
            text = codecs.encode(text, "rot13")
        text = {"[F2]": text[1:] + text[0], "[F3]": text[::-1]}.get(word, text)
    return " ".join(text)


def abcd(chain):
    task = Alchemy(chain)
    return task.problem(tuple("ABCD"), task.chains[0])


def elements(task, split, seed=0):
    return [problem.factors["element"] for problem in task.generate(seed, split)]


@pytest.mark.parametrize(
    ("chain", "reasoning", "line"),
    [
        ("f1f2", True, "A B C D [F1] [F2] <think> | N O P Q [F2] <answer> O P Q N"),
        ("rot.cycle", False, "A B C D [F1] [F2] <answer> | O P Q N"),
        ("f3", True, "A B C D [F3] <answer> | D C B A"),
        (
            "f2f3f1",
            True,
            "A B C D [F2] [F3] [F1] <think> | "
            "B C D A [F3] [F1] <think> A D C B [F1] <answer> N Q P O",
        ),
    ],
)
def test_lines_have_the_papers_format(chain, reasoning, line):
    problem = abcd(chain)

    form = problem.format
    assert f"{form.prompt(problem, reasoning)} | {form.completion(problem, reasoning)}" == line


@given(CHAINS, st.integers(1, 40), SEEDS)
def test_the_gold_follows_from_the_prompt_and_earns_full_marks(chain, length, seed):
    for problem in islice(Alchemy(chain, length).generate(seed, "test"), 3):
        grade = problem.format.grade(problem, problem.format.completion(problem, True), True)

        assert solve(problem.question) == problem.gold == grade.answer
        assert (grade.steps, grade.metrics["exact_match"]) == (problem.gold_steps, 1)


@given(st.integers(1, 700), SEEDS)
def test_a_permutation_reaches_every_index_once(size, key):
    assert sorted(map(Permutation(size, key), range(size))) == list(range(size))


@given(CHAINS, CHAINS, SEEDS, SEEDS)
def test_no_test_element_is_trained_on_under_any_chain_or_seed(first, second, seed, other):
    small = {"length": 2, "atoms": Letters(8)}

    trained = elements(Alchemy(first, **small), "train", seed)
    tested = elements(Alchemy(second, **small), "test", other)

    assert (len(trained), len(tested), len({*trained, *tested})) == (48, 16, 64)


@pytest.mark.parametrize("length", [4, 60])
def test_test_elements_use_every_atom_evenly_at_every_position(length):
    rows = [
        p.factors["element"].split()
        for p in islice(Alchemy(length=length).generate(0, "test"), 2600)
    ]

    for column in zip(*rows, strict=True):
        assert all(55 < column.count(atom) < 150 for atom in Letters().symbols)


def test_atoms_and_transformations_are_injected():
    task = Alchemy("f2f1", 3, atoms=Digits(), transformations=(Rot(5), Reverse()))

    assert task.problem(tuple("129"), task.chains[0]).gold_steps == ("9 2 1 [F1]", "4 7 6")


@pytest.mark.parametrize(
    ("symbols", "fault"), [((), "empty"), ("AA", "repeated"), (("A B",), "space")]
)
def test_a_bad_alphabet_is_refused(symbols, fault):
    atoms = attrs.make_class("Own", [], class_body={"name": "own", "symbols": symbols})()

    with pytest.raises(ValueError, match=fault):
        Alchemy(atoms=atoms)


def test_task_length_and_depth_change_what_they_name_and_stack():
    plain, other = (list(draw(Alchemy("f1f2"), shifts, n=50)) for shifts in ((), [Task(("f3f3",))]))
    stacked = list(draw(Alchemy("f1f2"), [Length(6), Depth(3)], n=200))

    assert [p.factors["element"] for p in plain] == [p.factors["element"] for p in other]
    assert {p.factors["chain"] for p in other} == {"f3f3"}
    assert {(p.factors["length"], p.factors["depth"]) for p in stacked} == {(6, 3)}
    assert len({p.factors["chain"] for p in stacked}) == 8
    assert all(solve(p.question) == p.gold for p in other + stacked)


@pytest.mark.parametrize("mode", ["cmp", "ood"])
@pytest.mark.parametrize("distance", [1, 2, 3, 4])
def test_element_shift_lies_at_its_edit_distance_from_training(mode, distance):
    task = Alchemy(pool="split")
    trained = [element.split() for element in elements(task, "train")]
    known = {atom for element in trained for atom in element}

    for problem in draw(task, [ElementShift(mode, distance)], n=20):
        element = problem.factors["element"].split()
        unseen = sum(atom not in known for atom in element)
        assert min(Levenshtein.distance(element, other) for other in trained) >= distance
        assert unseen == (distance if mode == "ood" else 0)


@pytest.mark.parametrize(
    ("response", "answer", "matches"),
    [
        ("N O P Q [F2]  <answer> O P Q N\n", "O P Q N", (1, 1, 1)),
        ("B C D A [F1] <answer> O P Q N", "O P Q N", (0, 1, 0)),
        ("N O P Q [F2] <answer> A <answer> B", "B", (0, 0, 0)),
        ("N O P Q [F2] <answer>", None, (1, 0, 0)),
        ("O P Q N", None, (0, 0, 0)),
    ],
)
def test_reasoning_and_answer_are_graded_apart(response, answer, matches):
    problem = abcd("f1f2")

    grade = problem.format.grade(problem, response, True)

    assert grade.answer == answer
    assert tuple(grade.metrics[f"{p}exact_match"] for p in ("reasoning_", "answer_", "")) == matches


TEXTS = st.lists(st.sampled_from(["A", "B", "C", "[F1]"]), max_size=12).map(" ".join)


@given(TEXTS, TEXTS.filter(bool), st.booleans())
def test_bleu_and_edit_distance_equal_nltks(output, reference, perfect):
    output = reference if perfect else output
    smoothing = SmoothingFunction().method1

    expected = sentence_bleu([reference.split()], output.split(), smoothing_function=smoothing)

    assert bleu(output, reference) == pytest.approx(expected, abs=1e-12)
    longer = max(len(output), len(reference))
    assert edit_distance(output, reference) == pytest.approx(
        nltk_edit_distance(output, reference) / longer
    )


@pytest.mark.parametrize(
    ("mode", "region", "question", "follows"),
    [
        ("insert", "transformation", "A B C D <unk> [F1] <unk> [F2] <think>", True),
        ("delete", "element", "[F1] [F2] <think>", False),
        ("modify", "instruction", "A B C D [F1] [F2] <unk>", False),
        ("delete", "all", "", False),
    ],
)
def test_noise_hits_its_region_and_leaves_the_gold(mode, region, question, follows):
    noisy = Noise(mode, 1, region).apply(abcd("f1f2"), Random(0))

    assert (noisy.question, noisy.gold, noisy.gold_follows) == (question, "O P Q N", follows)


@given(SEEDS, st.floats(0, 1))
def test_inserted_noise_leaves_the_problem_solvable_and_grows_with_p(seed, p):
    source = abcd("f2f3")

    light, heavy = (Noise("insert", level).apply(source, Random(seed)) for level in (p / 2, p))

    assert heavy.question.replace("<unk> ", "") == source.question
    assert (
        light.factors["noise_hits"] <= heavy.factors["noise_hits"] == heavy.question.count("<unk>")
    )


def test_noise_hits_words_at_its_rate():
    hits = [problem.factors["noise_hits"] for problem in draw(Alchemy(), [Noise(p=0.2)], n=2000)]

    assert sum(hits) / (7 * 2000) == pytest.approx(0.2, abs=0.015)
