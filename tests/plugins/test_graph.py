import pytest
from hypothesis import given
from hypothesis import strategies as st

import reasonlab
from reasonlab.plugins.toolkit.arithmetic import calculate

from support import fixture, read_lines, shared, work_done

QUESTION = "A shop has 17 boxes of 6 mugs and sells 25 mugs. How many are left?"
CONTEXT = [
    "Marta Ilves: Marta Ilves is a painter who was born in Tartu in 1931.",
    "Tartu: Tartu is the second largest city of Estonia.",
]


def kinds(verdict):
    return {finding["kind"] for finding in verdict.details["findings"]}


@pytest.mark.parametrize(
    "row", read_lines(fixture("step-traps.jsonl")), ids=lambda row: row["fault"]
)
def test_each_kind_of_trap(row):
    verdict = reasonlab.check(row["question"], row["steps"])

    assert verdict.first_error == (None if row["first_error"] == -1 else row["first_error"])
    assert verdict.first_error is None or verdict.details["reason"]


@pytest.mark.parametrize(
    ("steps", "kind", "first"),
    [
        (["17 * 6 = 112 mugs.", "112 - 25 = 87."], "arithmetic", 0),
        (["17 * 6 = 102 mugs.", "120 - 25 = 95."], "wrong_carry", 1),
        (["17 * 6 = 102 mugs.", "102 - 25 = 77.", "77 - 39 = 38."], "invented", 2),
        (["17 * 6 = 102 mugs.", "102 - 25 = 77.", "The answer is 71."], "final_answer", 2),
        (["Let x = 17 * 6.", "Then x = 100."], "contradiction", 1),
        (
            ["Suppose 77 are left.", "Then it had 77 + 25 = 102.", "So 102 - 25 = 77 are left."],
            "circular",
            0,
        ),
        (["17 * 6 = 102 mugs.", "The answer is 102."], "unused_fact", None),
        (["17 + 25 = 42.", "17 * 6 = 102 mugs.", "102 - 25 = 77."], "dead_end", None),
    ],
)
def test_it_names_the_kind_of_fault(steps, kind, first):
    verdict = reasonlab.check(QUESTION, steps)

    assert kind in kinds(verdict)
    assert verdict.first_error == first


def test_the_first_error_is_told_from_steps_that_inherit_it_and_from_unchecked_ones():
    verdict = reasonlab.check(
        QUESTION, "Let us begin.\n17 * 6 = 112 mugs.\n112 - 25 = 87 are left."
    )

    assert verdict.scores == (None, 0, 0.5)
    assert verdict.details["reason"] == "17 * 6 is 102, not 112."
    assert reasonlab.check(QUESTION, "I am quite sure of this.").status == "unchecked"


@pytest.mark.parametrize(
    ("step", "score"),
    [
        ("Marta Ilves was born in Tartu.", 1),
        ("Tartu is the second largest city of Estonia.", 1),
        ("The painter Marta Ilves was born in Riga.", 0),
        ("Marta Ilves is a painter born in 1947.", 0),
        ("Marta Ilves was not born in Tartu.", 0),
        ("We need to find where she was born.", None),
    ],
)
def test_claims_are_linked_to_the_context(step, score):
    assert reasonlab.check(
        "In which country was Marta Ilves born?", [step], context=CONTEXT
    ).scores == (score,)


def test_the_graph_quotes_the_quantities_of_the_question():
    verdict = reasonlab.check("Al buys three and a half kg at $.50 each.", ["3.5 * 0.5 = 1.75."])

    assert [node.text for node in verdict.graph if node.step < 0] == ["3 1/2", "$.50"]


sums = st.recursive(
    st.integers(1, 99).map(lambda n: (str(n), n)),
    lambda inner: st.tuples(inner, st.sampled_from("+-*"), inner).map(
        lambda t: (
            f"({t[0][0]} {t[1]} {t[2][0]})",
            {"+": t[0][1] + t[2][1], "-": t[0][1] - t[2][1], "*": t[0][1] * t[2][1]}[t[1]],
        )
    ),
    max_leaves=4,
)


@given(sums, sums, st.sampled_from(["*", "×", "\\times", "\\cdot"]))
def test_a_true_sum_passes_and_a_false_one_does_not(left, right, times):
    text, value = f"{left[0]} + {right[0]}".replace("*", times), left[1] + right[1]

    assert calculate(text) == value
    assert reasonlab.check("Work it out, please.", [f"So {text} = {value}."]).first_error is None
    assert reasonlab.check("Work it out, please.", [f"So {text} = {value + 3}."]).first_error == 0


PIECES = [
    *"0 1 7 3.5 1,200 25% x y a = ≈ + - * / ^ ( ) [ ] { } $ . , :".split(),
    *"of is and half let hours cents million".split(),
    *"\\frac{ }{ \\sqrt \\boxed{ << >> 3:30 1/0 ½ ² ٣ 1e999 answer than".split(),
    "\n",
    " ",
]
texts = st.lists(st.sampled_from(PIECES), max_size=25).flatmap(
    lambda some: st.sampled_from([" ".join(some), "".join(some)])
) | st.text(max_size=60)


@given(texts, st.lists(texts, max_size=5), st.lists(texts, max_size=2))
def test_no_text_crashes_it(question, steps, context):
    assert len(reasonlab.check(question, steps, context=context).scores) == len(steps)


@pytest.mark.slow
@pytest.mark.parametrize(
    "piece",
    [
        "9**9**9 = 1 ",
        "9^9^9^9 = 2 ",
        "(",
        "9",
        "1+",
        "\\frac{",
        "1 = ",
        "x + {} = y. ",
        "Then {} + 1 = 7. ",
        "{} ",
        "a ",
    ],
)
def test_the_cost_of_a_step_grows_no_faster_than_its_length(piece):
    def cost(count):
        text = "".join(piece.replace("{}", str(7 * at)) for at in range(count)) + " 1 = 2"
        return work_done(reasonlab.check, text, [text, text])

    cost(1)

    assert cost(2800) < 5 * cost(700) + 1000


def test_text_is_never_run_as_code(tmp_path):
    reasonlab.check("Q", [f"__import__('os').mkdir({str(tmp_path / 'made')!r}) = 1"])

    assert not (tmp_path / "made").exists()


def agreement(name, verifier="graph"):
    run = reasonlab.audit(shared(name), verifier=verifier, progress=False)
    return run.summary["analyses"]["agreement"]["scorers"][verifier]


@pytest.mark.slow
def test_on_real_labels_alarms_are_rare_and_arithmetic_errors_are_found():
    assert agreement("steps/mr-gsm8k.jsonl")["on_clean"]["value"] >= 0.95
    assert agreement("steps/bbm-arithmetic.jsonl")["on_erroneous"]["value"] >= 0.95


@pytest.mark.slow
def test_the_shipped_graph_network_keeps_its_published_figures():
    figures = agreement("steps/processbench-gsm8k-dev.jsonl", "gnn")

    assert figures["first_error_f1"]["value"] >= 0.47
    assert figures["on_clean"]["value"] >= 0.8


@pytest.mark.slow
def test_graph_keeps_its_published_figures_on_mathematics():
    figures = agreement("steps/processbench-math-dev.jsonl")

    assert figures["first_error_f1"]["value"] >= 0.27
    assert figures["on_clean"]["value"] >= 0.96
