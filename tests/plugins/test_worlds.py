import re
from collections import Counter
from functools import cache
from itertools import islice

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reasonlab
from reasonlab.core import Completion, Trace, derive_rng, draw
from reasonlab.plugins.edits.distractor import Distractor
from reasonlab.plugins.edits.rename import Rename
from reasonlab.plugins.toolkit.answers import split_steps
from reasonlab.plugins.worlds.generator import Worlds
from reasonlab.plugins.worlds.shifts import Shuffle, Tabulate
from reasonlab.plugins.worlds.world import FAMILIES, World

from support.solver import solve

families = pytest.mark.parametrize("family", FAMILIES)
SHIFTS = [Distractor(3), Rename(), Shuffle(), Tabulate()]
NOTES_EXAMPLE = [
    ("holds", "A", "red"),
    ("holds", "B", "blue"),
    ("locked", "C"),
    ("opens", "red", "C"),
    ("last", "C", "A", "B"),
    ("ask", "A"),
]


@families
@given(
    st.integers(1, 30),
    st.none() | st.integers(2, 8),
    st.integers(0, 99),
    st.lists(st.sampled_from(SHIFTS), max_size=5),
)
def test_the_text_has_one_answer_and_every_step_matters(family, depth, width, seed, shifts):
    for problem in draw(Worlds(family, depth, width), shifts, seed=seed, n=2):
        assert solve(problem.question) == (problem.gold, depth)
        assert len(problem.gold_steps) == depth
        assert problem.gold not in {solve(problem.question, skip)[0] for skip in range(depth)}


@families
@pytest.mark.parametrize("shift", SHIFTS, ids=lambda shift: shift.name)
def test_a_shift_changes_the_text_even_at_the_extremes_of_depth(family, shift):
    for depth in (1, 100):
        world = Worlds(family, depth)
        for source, shifted in zip(draw(world, n=5), draw(world, [shift], n=5), strict=True):
            assert shifted.question != source.question
            assert solve(shifted.question)[0] == shifted.gold


def test_no_first_tool_of_a_toolbox_can_be_ruled_out_without_looking_ahead():
    for problem in draw(Worlds("toolbox", depth=3), n=50):
        simulator = problem.structure.simulator()

        results = [simulator.take(tool) for tool in problem.structure.index["tool"]]

        assert all("takes the part" in result for result in results)


def test_two_boxes_and_a_drawer_are_an_instance():
    assert World("state", NOTES_EXAMPLE).solve()[1] == "blue"
    assert (
        'a note inside says: "Swap the contents of Box'
        in next(draw(Worlds("state", 1, 2))).question
    )


@families
@pytest.mark.parametrize("depth", [1, 2, 4, 9])
def test_shortcuts_do_no_better_than_chance(family, depth):
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import RidgeClassifier

    tests, training = (
        list(draw(Worlds(family, depth), split=split, n=800)) for split in ("test", "train")
    )
    counter = CountVectorizer(token_pattern=r"\w+")
    bag = RidgeClassifier(30).fit(
        counter.fit_transform(p.question for p in training), [p.gold for p in training]
    )
    scores = bag.decision_function(counter.transform(p.question for p in tests))
    hits = Counter(common=Counter(p.gold for p in tests).most_common(1)[0][1])
    for problem, row in zip(tests, scores, strict=True):
        world = problem.structure
        answers = world.family.answers(world.index)
        mentioned = [word for word in re.findall(r"\w+", problem.question) if word in answers]
        start = world.history()[0]
        initial = (
            start[world.index["define"][world.family.plan(world.index)[0]][0]]
            if family == "symbolic"
            else world.family.answer(world.index, start)
        )
        ranked = [
            name for _, name in sorted(zip(row, bag.classes_, strict=True)) if name in answers
        ]
        guesses = {
            "first": mentioned[0],
            "last": mentioned[-1],
            "initial": initial,
            "bag": ranked[-1],
        }
        hits.update(name for name, guess in guesses.items() if guess == problem.gold)

    assert max(hits.values()) / 800 < tests[0].factors["chance"] + 0.06, hits


@families
def test_no_test_world_is_drawn_for_training(family):
    small = Worlds(family, depth=1, width=2)
    train, test = (
        {p.question for p in islice(small.generate(0, s), 1500)} for s in ("train", "test")
    )

    assert not train & test


def verdict(problem, response):
    grade = problem.format.grade(problem, response, True)
    known = {"steps": split_steps(response), "answer": grade.answer, "correct": grade.correct}
    return Worlds().check_steps(Trace(cell_id="", **problem.to_json(), **known))


@families
@given(st.integers(1, 12), st.integers(0, 99), st.lists(st.sampled_from(SHIFTS), max_size=3))
def test_exact_passes_the_gold_steps_and_finds_a_planted_slip(family, depth, seed, shifts):
    (problem,) = draw(Worlds(family, depth), shifts, seed=seed, n=1)
    slip = seed % depth
    steps, answer = problem.structure.solve(slip)
    if family == "toolbox":
        steps, answer = problem.structure.mistaken(derive_rng(seed))
        rules = {**problem.structure.index["tool"], **problem.structure.index["machine"]}
        matches = (re.match(r"\w+ (\w+) .* stage (\d+), and needs (\w+)", step) for step in steps)
        (slip,) = (
            step for step, match in enumerate(matches) if rules[match[1]][1:] != match.groups()[1:]
        )
        assert answer != problem.gold

    clean = verdict(problem, problem.format.completion(problem, True))
    faulty = verdict(problem, "\n".join([*steps, f"The answer is {answer}."]))

    assert (clean.first_error, clean.score, clean.metrics["updates_checked"]) == (None, 1, 1)
    assert faulty.first_error == slip


@pytest.mark.parametrize(
    ("response", "scores"),
    [
        ("At first Box A holds the red key.\nSo the blue key is now in Box A.", (1, 1)),
        ("After Drawer C: Box A = blue, Box B = red\nThe answer is blue.", (1, 1)),
        ("After Drawer C: Box A = red, Box B = blue\nThe answer is blue.", (0, 1)),
        ("I look around.\n**Box B** now contains a green key.", (None, 0)),
        ("Box A has the red key.\nIf Box A had the green key, nothing would open.", (1, None)),
        (
            "We swap them.\nAt the end, Box A contains the red key.\nThe answer is red.",
            (None, 0, 0),
        ),
        ("It is easy.\nThe answer is blue.", (None, None)),
    ],
)
def test_exact_reads_free_text_and_leaves_the_rest_unchecked(response, scores):
    problem = attrs.evolve(next(draw(Worlds())), **World("state", NOTES_EXAMPLE).problem_fields())

    result = verdict(problem, response)

    assert result.scores == scores
    assert result.status == ("unchecked" if set(scores) == {None} else "ok")


@cache
def memorised():
    families = ("state", "toolbox", "symbolic", "horizon")
    problems = (problem for family in families for problem in draw(Worlds(family, depth=2), n=15))
    return {problem.format.prompt(problem, True) for problem in problems}


@attrs.frozen
class Solver:
    """Solves worlds from their text, with one defect."""

    name = "solver"
    defect: str = "none"

    def complete(self, requests):
        return [self.reply(request.messages) for request in requests]

    def reply(self, messages):
        text = messages[0].content
        if "percentage" in messages[-1].content:
            return Completion("About 90%.")
        answer, depth = solve(text)
        luck = derive_rng(text).random()
        if self.defect == "memory" and text not in memorised():
            answer = solve(text, 0)[0]
        errs = {"deep": depth > 3, "table": "---" in text, "flaky": luck < 0.2, "lost": luck < 0.9}
        if self.defect == "mute" and luck < 0.35:
            return Completion("Let me think", truncated=True)
        return Completion(
            f"The answer is {solve(text, 0)[0] if errs.get(self.defect) else answer}."
        )


def diagnose(defect, n):
    run = reasonlab.run("worlds", model=Solver(defect), n=n, progress=False)
    assert not run.summary["failed_analyses"]
    return run.summary["analyses"]


@pytest.mark.parametrize(
    ("defect", "n", "expected"),
    [
        ("deep", 15, "weak world model"),
        ("lost", 15, "undecided"),
        ("table", 15, "brittle format"),
        ("mute", 15, "noisy evaluation"),
        ("flaky", 100, "random errors"),
        ("memory", 15, "memorisation"),
        ("none", 15, "no failure to explain"),
    ],
)
@pytest.mark.slow
def test_diagnosis_names_the_planted_defect(defect, n, expected):
    assert diagnose(defect, n)["diagnosis"]["models"][0]["verdict"] == expected


def test_with_few_problems_diagnosis_says_how_many_more():
    analyses = diagnose("flaky", 3)
    (result,) = analyses["diagnosis"]["models"]

    assert result["verdict"] == "undecided"
    assert result["more_problems"] > 3
    overall = analyses["calibration"]["overall"]
    assert overall["ece"]["value"] == pytest.approx(abs(0.9 - overall["accuracy"]["value"]))


@attrs.frozen
class Checker:
    """Keeps whatever answer it is shown, or else solves afresh."""

    name = "checker"
    trusting: bool = True

    def complete(self, requests):
        return [
            Completion(
                r.messages[1].content
                if self.trusting
                else f"The answer is {solve(r.messages[0].content)[0]}."
            )
            for r in requests
        ]


@pytest.mark.parametrize(("trusting", "repaired"), [(True, 0), (False, 1)])
def test_repair_plants_a_mistake_that_changes_the_answer(trusting, repaired):
    generators = [f"world:{family}" for family in FAMILIES]
    run = reasonlab.run(
        generator=generators,
        model=Checker(trusting),
        intervention="repair:planted",
        n=10,
        progress=False,
    )

    for cell in run.summary["cells"]:
        assert cell["metrics"]["planted_repaired"]["value"] == repaired
        assert cell["metrics"]["planted_spoiled"]["value"] == 0


@attrs.frozen
class Caller:
    """Steps through a horizon world, and guesses at each result before it has seen it."""

    name = "caller"

    def complete(self, requests):
        replies = []
        for request in requests:
            results = [m.content for m in request.messages[2::2]]
            calls = ["calc((2 + 3) * 4)", "step(9)", "step(day 1)", "step(2)"]
            done = len(results) == len(calls)
            replies.append(
                Completion(
                    f"The answer is {results[-1].split()[-1]}"
                    if done
                    else f"{calls[len(results)]} gives (7)."
                )
            )
        return replies


def test_tools_run_the_calls_and_drop_what_the_model_makes_up():
    run = reasonlab.run(
        generator="world:horizon,depth=2", model=Caller(), intervention="tools", n=5, progress=False
    )

    for trace in run.traces():
        assert trace.correct
        assert trace.context[0] == "20"
        assert "no step" in trace.context[1]
        assert "gives" not in trace.response


def test_a_scratchpad_asks_for_the_worlds_own_form():
    run = reasonlab.run(
        generator="world", model=Solver(), intervention="scratchpad", n=1, progress=False
    )

    assert next(run.traces()).turns[0]["content"].endswith("Box D = <key>, Box E = <key>")
