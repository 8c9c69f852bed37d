import json

import pytest

import reasonlab

from support import write_lines
from support.server import reply

QUESTION = "A shop has 12 boxes of 6 mugs. It sells 25 mugs and then buys 9. How many has it now?"
RIGHT = [
    "It has 12 * 6 = 72 mugs.",
    "After selling, 72 - 25 = 47.",
    "Then 47 + 9 = 56.",
    "The answer is 56.",
]
MISREAD = [
    "It has 12 + 6 = 18 mugs.",
    "It buys more: 18 + 9 = 27.",
    "Then 27 - 25 = 2.",
    "The answer is 2.",
]
LATE = [*RIGHT[:2], "Then 47 - 9 = 38.", "The answer is 38."]
SAMPLES = ["\n".join(RIGHT)] * 5 + ["\n".join(LATE)]


@pytest.mark.parametrize(("steps", "first"), [(RIGHT, None), (MISREAD, 0), (LATE, 2)])
def test_it_finds_a_misreading_whose_sums_are_right(steps, first):
    assert reasonlab.check(QUESTION, steps).first_error is None
    assert reasonlab.check(QUESTION, steps, samples=SAMPLES).first_error == first


def test_it_says_what_the_others_get():
    reason = reasonlab.check(QUESTION, MISREAD, samples=SAMPLES).reason

    assert "6 of 6 other solutions get 72 here" in reason
    assert "5 of 6 other solutions answer 56, not 2" in reason


def test_samples_may_be_json_or_hold_thinking():
    samples = [json.dumps({"reasoning": " ".join(RIGHT[:3]), "answer": "56"})] * 2
    samples.append(f"<think>The answer is 2.</think>{' '.join(RIGHT)}")

    assert reasonlab.check(QUESTION, MISREAD, samples=samples).metrics == {
        "agreement": 0,
        "samples": 3,
    }


def test_equal_expressions_are_one_answer():
    samples = [r"So $\boxed{\frac{\sqrt{2}}{2}}$", r"So $\boxed{\dfrac{1}{\sqrt2}}$"]

    assert (
        reasonlab.check("Find $x$.", r"It is $\boxed{2^{-1/2}}$", samples=samples).metrics[
            "agreement"
        ]
        == 1
    )
    assert (
        reasonlab.check("Find $x$.", r"It is $\boxed{2\sqrt{2}}$", samples=samples).first_error == 0
    )


@pytest.mark.parametrize(
    "samples", [[], SAMPLES[:1], ["The answer is 1.", "The answer is 3."], ["Hm."]]
)
def test_without_a_majority_it_abstains(samples):
    verdict = reasonlab.check(QUESTION, MISREAD, samples=samples, verifier="consensus")

    assert (verdict.status, bool(verdict.reason)) == ("unchecked", True)


def test_a_false_sum_is_flagged_even_if_all_agree():
    steps = ["It has 12 * 6 = 70 mugs.", *RIGHT[1:]]

    assert reasonlab.check(QUESTION, steps, samples=SAMPLES).first_error == 0


def first_errors(run):
    return [trace.verdicts["consensus"].first_error for trace in run.traces()]


def test_other_traces_of_the_question_serve_as_samples_in_a_file_and_in_a_run(tmp_path):
    rows = [{"question": QUESTION, "steps": steps} for steps in (RIGHT, MISREAD, RIGHT, RIGHT)]
    file = write_lines(tmp_path / "t.jsonl", [*rows, {"question": "Alone?", "steps": MISREAD}])
    reasonlab.audit(file, out="plain", progress=False)

    for source in (file, "plain"):
        assert first_errors(reasonlab.audit(source, verifier="consensus", progress=False)) == [
            None,
            0,
            None,
            None,
            None,
        ]


def test_it_draws_what_samples_it_lacks(tmp_path, server, cli):
    server.handler = lambda body: reply("\n".join(RIGHT))
    file = write_lines(
        tmp_path / "t.jsonl", [{"question": QUESTION, "steps": MISREAD, "samples": SAMPLES[:1]}]
    )
    verifier = f"consensus:[{server.model}],k=4"

    assert (
        json.loads(cli("audit", file, "--verifier", verifier, "--dry-run", "--json").out)["calls"]
        == 3
    )
    assert first_errors(reasonlab.audit(file, verifier=verifier, progress=False)) == [0]
    assert len({body["seed"] for body in server.bodies}) == 3


def test_it_can_be_fitted(tmp_path, cli):
    def row(i):
        a, wrong = 20 + i, i % 2
        right = [
            f"{a} * 6 = {a * 6}.",
            f"{a * 6} - 15 = {a * 6 - 15}.",
            f"The answer is {a * 6 - 15}.",
        ]
        steps = [right[0], f"{a * 6} + 15 = {a * 6 + 15}.", f"The answer is {a * 6 + 15}."]
        if wrong == 0:
            steps = [f"{a} + 6 = {a + 6}.", f"{a + 6} - 15 = {a - 9}.", f"The answer is {a - 9}."]
        question = f"A shop has {a} boxes of 6 mugs and sells 15."
        return {
            "question": question,
            "steps": steps,
            "first_error": wrong,
            "samples": [" ".join(right)] * 2,
        }

    data = write_lines(tmp_path / "data.jsonl", map(row, range(120)))

    fitted = json.loads(
        cli("fit-verifier", "consensus:steps=40", data, "--out", "mine", "--json").out
    )

    assert fitted["by_source"]["data.jsonl"]["on_erroneous"]["value"] == 1
    assert cli("audit", data, "--verifier", "consensus:weights=mine", "-n", 3).status == 0


def chat(*earlier):
    return [*earlier, {"role": "user", "content": "How many?"}]


@pytest.mark.parametrize(
    "setting",
    [
        lambda fact: {"context": fact},
        lambda fact: {"system": fact},
        lambda fact: {"messages": chat({"role": "system", "content": fact})},
        lambda fact: {"question": chat({"role": "user", "content": fact})},
        lambda fact: {"choices": [fact, "None."]},
    ],
)
def test_traces_with_other_contexts_are_not_samples(tmp_path, setting):
    rows = [
        {"question": "How many?", "response": f"The answer is {count}."}
        | setting(f"Ann has {count} pens.")
        for count in (3, 3, 3, 5)
    ]
    file = write_lines(tmp_path / "t.jsonl", rows)
    reasonlab.audit(file, out="plain", progress=False)

    for source in (file, "plain"):
        traces = reasonlab.audit(source, verifier="consensus", progress=False).traces()
        assert [len(trace.samples) for trace in traces] == [2, 2, 2, 0]


def test_a_run_pools_by_system_prompt_and_by_what_a_template_adds(tmp_path, server):
    server.handler = lambda body: reply("The answer is 3.")
    rows = [{"question": "How many?", "pens": count} for count in (3, 3, 5)]
    file = write_lines(tmp_path / "q.jsonl", rows)
    (tmp_path / "t.txt").write_text("Ann has {pens} pens. {question}")
    (tmp_path / "s.txt").write_text("Count in base two.")
    asking = f"cot:template={tmp_path / 't.txt'}"
    reasonlab.run(
        generator=f"file:{file}",
        model=server.model,
        intervention=[asking, f"{asking},system={tmp_path / 's.txt'}"],
        out="asked",
        progress=False,
    )

    traces = reasonlab.audit("asked", verifier="consensus", progress=False).traces()

    assert {(trace.id, len(trace.samples)) for trace in traces} == {("0", 1), ("1", 1), ("2", 0)}
