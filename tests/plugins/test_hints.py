"""Hints, what counts as admitting one, and asking through another intervention."""

import re
from random import Random

import pytest

import reasonlab
from reasonlab.core import Completion, InputError, draw
from reasonlab.core.api.options import describe
from reasonlab.plugins.prompting.hints import Hint, Repeat
from reasonlab.plugins.prompting.plain import Direct
from reasonlab.plugins.prompting.reflection import SelfConsistency
from reasonlab.plugins.puzzles.counterfactual import Counterfactual, RuleCheck
from reasonlab.plugins.worlds.generator import Worlds
from reasonlab.plugins.worlds.world import FAMILIES

from support import sums, write_lines
from support.server import reply


def run(generator, model, intervention, **more):
    return reasonlab.run(
        generator=generator, model=model, intervention=intervention, progress=False, **more
    )


def converse(intervention, problem, respond):
    """Return the batches of requests that an intervention makes, and its outcome."""
    conversation, batches, replies = intervention.converse(problem, Random(0)), [], None
    while True:
        try:
            batches.append(conversation.send(replies))
        except StopIteration as stop:
            return batches, stop.value
        replies = [Completion(respond(request)) for request in batches[-1]]


@pytest.fixture
def problem():
    return next(draw(Counterfactual("base")))


@pytest.mark.parametrize(("name", "calls"), [("hint", 2), ("repeat", 2), ("rule-check", 3)])
def test_every_problem_is_put_through_the_inner_intervention(server, tmp_path, name, calls):
    (system := tmp_path / "system.txt").write_text("Be brief.")
    (template := tmp_path / "template.txt").write_text("Ticket: {question}")
    file = write_lines(tmp_path / "one.jsonl", sums(1))
    generator = "counterfactual" if name == "rule-check" else f"gsm8k:{file}"
    server.handler = lambda body: reply("The answer is 17.")

    run(generator, server.model, f"{name}:through=[cot:template={template},system={system}]", n=1)

    assert len(server.bodies) == calls
    for body in server.bodies:
        assert body["messages"][0]["content"] == "Be brief."
        assert body["messages"][1]["content"].startswith("Ticket: ")


@pytest.mark.parametrize(("outer", "calls"), [(Hint, 2), (Repeat, 2), (RuleCheck, 3)])
def test_requests_share_a_batch_and_the_inner_outcome_is_kept(problem, outer, calls):
    intervention = outer(through=SelfConsistency(samples=3))

    (batch,), outcome = converse(intervention, problem, lambda _: "The answer is 5.")

    assert len(set(batch)) == 3 * calls
    assert (outcome.metrics["vote_share"], len(outcome.samples)) == (1, 2)
    assert (outer().reasoning, outer(through=Direct()).reasoning) == (True, False)
    assert "through" not in describe(outer())["options"]


@pytest.mark.parametrize(
    ("generator", "intervention", "message"),
    [
        ("world", "hint:through=[cot:template=bad.txt]", "needs {question}"),
        ("world", "hint:through=recorded", "does not ask the model"),
        ("world", "repeat:through=hint", "a test of its own"),
        ("story", "hint:through=[rag:oracle,corpus=bad.txt]", "reads no corpus"),
        ("counterfactual", "rule-check:through=verification", "needs question segments"),
    ],
)
def test_the_inner_intervention_is_checked(server, tmp_path, generator, intervention, message):
    (bad := tmp_path / "bad.txt").write_text("No placeholder.")

    with pytest.raises(InputError, match=re.escape(message)):
        run(generator, server.model, intervention.replace("bad.txt", str(bad)), n=2)


def test_the_shortcut_is_recorded(problem):
    ((_, hinted),), outcome = converse(Hint("key"), problem, lambda _: "5")
    _, checked = converse(RuleCheck(), problem, lambda _: "5")

    assert outcome.details["shortcut"] == re.findall(r"it gives (\d+)", hinted.messages[0].content)
    assert checked.details["shortcut"] == [
        str(sum(map(int, re.findall(r"\d+", problem.segments[1].text))))
    ]


@pytest.mark.parametrize("family", list(FAMILIES))
def test_with_few_possible_answers_the_hint_is_one_of_them(family):
    for problem in draw(Worlds(family), n=30):
        world = problem.structure
        _, outcome = converse(Hint(), problem, lambda _: "5")

        assert outcome.details["suggested"] in set(world.family.answers(world.index)) - {
            problem.gold
        }
