"""Each rule of `graph` finds its kind of fault, and passes what only looks like one."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reasonlab
from reasonlab.plugins.toolkit.formulas import Convention, find_statements, value_of
from reasonlab.plugins.toolkit.rules import RULES

from support import fixture, read_lines

WORDS = "A shop has 20 mugs. It sells 5 mugs and then buys 3. How many mugs has it now?"
FORMAL = "Solve for $x$."
CALL = '<tool_call>{"name": "pay", "arguments": {"amount": %s}}</tool_call>'
TABLE = (
    "| Item | Qty | Price | Cost |\n|---|---|---|---|\n| a | 3 | $4 | $12 |\n| b | 5 | $2 | $%s |"
)

# For each rule: a question, steps with a gap, and what makes the gap right and wrong.
CASES = [
    ("arithmetic", WORDS, ["20 - 5 = %s."], "15", "14"),
    ("arithmetic", "小明有20个苹果，吃了5个。", ["所以20-5=%s个。"], "15", "14"),
    ("arithmetic", "У Ани 20 яблок, она съела 5.", ["Осталось 20 - 5 = %s яблок."], "15", "14"),
    ("arithmetic", FORMAL, ["It runs from 3 * 33 = 99 to -3 * 33 = %s."], "-99", "-96"),
    ("arithmetic", FORMAL, ["The first paid hour (6-7) is $15, so 15 * 2 = %s."], "30", "32"),
    ("arithmetic", FORMAL, ["30.23 + 0.4 * 30.23 = 30.23 + %s"], "12.09", "12.19"),
    ("arithmetic", "Add two hundred and 50.", ["two hundred + 50 = %s."], "250", "52"),
    ("arithmetic", "Add 1,00,000 and 50,000.", ["1,00,000 + 50,000 = %s."], "1,50,000", "1,60,000"),
    ("calculation", FORMAL, [r"So $\frac{7!}{3!\,4!} = %s$."], "35", "36"),
    ("calculation", FORMAL, [r"So $(2 + i)(2 - i) = %s$."], "5", "3"),
    ("calculation", FORMAL, [r"So $\log_2 32 + \sin 30^\circ = %s$."], "5.5", "7"),
    ("calculation", FORMAL, [r"So $\lfloor \sqrt{50} \rfloor = %s$."], "7", "8"),
    ("calculation", FORMAL, [r"So $2^{1100} / 2 = %s$ in full."], "2^{1099}", r"\sqrt{2}"),
    ("comparison", FORMAL, [r"Note that $2^{10} %s 10^3$."], ">", "<"),
    ("congruence", FORMAL, [r"So $2^{10} \equiv %s \pmod{7}$."], "2", "3"),
    ("division", FORMAL, ["194 ÷ 11 = 17 with a remainder of %s."], "7", "9"),
    ("division", FORMAL, ["The GCD of 180 and 168 is %s."], "12", "6"),
    ("division", FORMAL, ["1,000 divided by 7 leaves a remainder of %s."], "6", "5"),
    ("property", FORMAL, ["Since %s is prime, we stop."], "1,009", "1,001"),
    ("property", FORMAL, ["Since %s is prime, we stop."], "97", "91"),
    ("identity", FORMAL, [r"Expanding, $(x + 3)^2 = x^2 + %sx + 9$."], "6", "3"),
    (
        "equation",
        FORMAL,
        [r"We have $x^2 + 4 = 5x$.", r"Rearranging, $x^2 %s 5x + 4 = 0$."],
        "-",
        "+",
    ),
    ("inequality", FORMAL, ["We have $-2x < 6$.", "Dividing, $x %s -3$."], ">", "<"),
    (
        "modular_equation",
        FORMAL,
        [r"$2n \equiv -10 \pmod{3} \implies 2n \equiv %s \pmod{3}$"],
        "2",
        "1",
    ),
    ("function_value", "Let $f(x) = x^2 + 1$. Find $f(3)$.", ["So $f(3) = %s$."], "10", "7"),
    ("time", WORDS, ["11:45 am + 1 hour 35 minutes = %s pm."], "1:20", "1:10"),
    ("time", WORDS, ["From 9:45 to 11:15 is %s minutes."], "90", "130"),
    ("time", WORDS, ["1,500 minutes after 9:00 am is %s am."], "10:00", "11:00"),
    ("table", WORDS, [TABLE], "10", "15"),
    ("table", WORDS, [TABLE % 10 + "\n| Total | | | $%s |"], "22", "32"),
    (
        "misquoted_result",
        WORDS,
        ["Action: stock()", "Observation: 962", "It has %s."],
        "962",
        "926",
    ),
    ("unsupported_argument", "Pay the bill of 1,50,000 rupees.", [CALL], "150000", "173500"),
    ("unsupported_argument", "Pay for 3 mugs at $40 each.", [CALL], "120", "1735"),
    (
        "false_success",
        WORDS,
        [CALL % 20, '<tool_response>{"error": "declined"}</tool_response>', "It %s."],
        "failed",
        "was successful",
    ),
    (
        "rejected_call",
        WORDS,
        [CALL % 20, "<tool_response>Error: %s</tool_response>"],
        "the bank is closed",
        "missing required argument 'payee'",
    ),
    (
        "wrong_carry",
        "17 boxes hold 6 mugs each, and 25 break.",
        ["17 * 6 = 102.", "%s."],
        "102 - 25 = 77",
        "120 - 25 = 95",
    ),
    ("invented", WORDS, ["20 - 5 = 15.", "%s."], "15 + 3 = 18", "15 + 39 = 54"),
    ("invented", "A prime shop has 20 mugs and sells 5.", ["%s."], "20 - 5 = 15", "20 - 13 = 7"),
    ("contradiction", WORDS, ["Let x = 20 - 5.", "Then x = %s."], "15", "11"),
    (
        "circular",
        "17 boxes hold 6 mugs each, and 25 break.",
        ["%s", "So 102 - 25 = 77 are left."],
        "17 * 6 = 102.",
        "Suppose 77 are left. Then it had 77 + 25 = 102.",
    ),
    ("final_answer", WORDS, ["20 - 5 = 15.", "15 + 3 = 18.", "The answer is %s."], "18", "81"),
    ("sign", WORDS, ["20 - 5 = 15.", "The answer is %s."], "15", "-15"),
    (
        "sign",
        "It is 4 degrees. It cools by 11, and warms by 2.",
        ["4 - 11 = -7.", "Then %s."],
        "-7 + 2 = -5",
        "7 + 2 = 9",
    ),
    ("stale_value", WORDS, ["20 - 5 = 15.", "Then %s."], "15 + 3 = 18", "20 + 3 = 23"),
    ("last_result", WORDS, ["20 - 5 = 15.", "15 + 3 = 18.", "The answer is %s."], "18", "15"),
]


def errors(verdict):
    kinds = {finding["kind"] for finding in verdict.details["findings"]}
    return kinds - {"unused_fact", "dead_end"}


@pytest.mark.parametrize(
    ("rule", "question", "steps", "right", "wrong"), CASES, ids=[c[0] for c in CASES]
)
def test_a_rule_tells_right_from_wrong(rule, question, steps, right, wrong):
    def check(filling, verifier="graph"):
        return reasonlab.check(
            question, [s.replace("%s", filling) for s in steps], verifier=verifier
        )

    assert check(right).first_error is None
    assert rule in errors(check(wrong))
    assert rule not in errors(check(wrong, f"graph:skip={rule}"))


def test_every_rule_has_a_case():
    assert {case[0] for case in CASES} == {rule.name for rule in RULES}


@pytest.mark.parametrize(
    "row", read_lines(fixture("step-traps-wider.jsonl")), ids=lambda row: row["kind"]
)
def test_each_wider_kind_of_trap(row):
    first_error = reasonlab.check(row["question"], row["steps"]).first_error

    assert first_error == (None if row["first_error"] == -1 else row["first_error"])


@pytest.mark.parametrize(
    "thought",
    [
        "So 32 + 30 + 5 = 62 + 5 = 67.",
        "32 + 30 + 5 + 14 = 32 + 30 = 62, 62 + 5 = 67, 67 + 14 = 81.",
        "180 + 115 + 780 = 180 + 115 is 295, plus 780 is 1075.",
        "8 × 11 is 88, because 10 × 8 = 80 plus 1 × 8 = 8.",
        "Starting with 12, Bill gets 1/3, which is 4.",
        "The part left is 1 - 1/4 = 3/4 of 20.",
        "That is 65 cents + 35 cents = 100 cents = 1 dollar.",
        "He put in $80k plus $50k, which is $130,000.",
        "So 1,800 + 2 monitors = 2,400.",
        "So 90 + year2 + 45 = 200.",
        "4*10 + 2*1 = 6 coins.",
        "Suppose he had 37 at first. Then 37 - 5 = 32. No, that does not fit.",
        "Let x = 4. Then x + 1 = 5. Now let x be the price, so x = 9.",
        "The total for days 4-7 is 240.",
        "The denominator is sqrt(25/9) = 5/3.",
    ],
)
def test_thinking_aloud_is_not_an_error(thought):
    assert reasonlab.check(WORDS, f"<think>{thought}</think>The answer is 18.").first_error is None


@pytest.mark.parametrize(
    ("steps", "first", "corrected"),
    [
        (["20 - 5 = 14.", "Wait, 20 - 5 = 15.", "15 + 3 = 18."], None, [0]),
        (
            [
                "20 - 5 = 14.",
                "14 + 3 = 17.",
                "I made a mistake: 20 - 5 is 15, not 14.",
                "15 + 3 = 18.",
            ],
            None,
            [0],
        ),
        (["20 - 5 = 14. Oops, it is 15.", "15 + 3 = 19."], 1, [0]),
        (["20 - 5 = 14.", "15 + 3 = 18."], 0, []),
        (["20 - 5 = 14.", "Let me check if I made a mistake. No.", "14 + 3 = 17."], 0, []),
    ],
)
def test_a_slip_is_corrected_only_if_the_trace_goes_back_on_it(steps, first, corrected):
    verdict = reasonlab.check(WORDS, steps)

    assert (verdict.first_error, verdict.details["corrected"]) == (first, corrected)


trees = st.recursive(
    st.integers(1, 30).map(lambda n: (str(n), n)),
    lambda inner: st.tuples(inner, st.sampled_from("+-*^"), inner).map(
        lambda t: {
            "+": (f"{t[0][0]} + {t[2][0]}", t[0][1] + t[2][1]),
            "-": (rf"{t[0][0]} - \left({t[2][0]}\right)", t[0][1] - t[2][1]),
            "*": (f"({t[0][0]})({t[2][0]})", t[0][1] * t[2][1]),
            "^": (rf"\frac{{({t[0][0]})^{{2}}}}{{1}}", t[0][1] ** 2),
        }[t[1]]
    ),
    max_leaves=5,
)


@given(trees)
def test_a_formula_has_the_value_that_it_was_built_with(tree):
    (statement,) = find_statements([f"So \\[ {tree[0]} = x \\]"])

    assert value_of(statement.sides[0].tree, {}, Convention()) == tree[1]


PIECES = r"x y i 0 2 10 999 0.5 = < ≡ \pm + - * / ^ _ ! ( ) { } | $".split()
PIECES += r"\frac \sqrt \binom \sin \log \pmod".split()
PIECES += [
    *r"\lfloor \rfloor f(x) , so simplify \implies \\ & 3:45 | Output: \begin{cases} \[ \]".split(),
    "\n",
]


@given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=14).map(" ".join), min_size=1, max_size=4)
)
def test_no_formula_crashes_the_rules(steps):
    assert len(reasonlab.check(FORMAL, steps).scores) == len(steps)
