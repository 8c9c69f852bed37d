"""The rewards pay for one right answer, and attempts to cheat them earn nothing."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reasonlab
from reasonlab.core import UNDETERMINED, InputError

FAMILIES = ["arithmetic", "tracking", "deduction"]
ROWS = reasonlab.generate([*FAMILIES, "story"], shift=["none", "noop", "relevant"], n=3)
WITH_OPTIONS = reasonlab.generate(FAMILIES, shift="choices", n=3)
UNANSWERABLE = reasonlab.generate(FAMILIES, shift="omit", n=3)

STATEMENTS = st.sampled_from(
    ["The answer is {}.", "\\boxed{{{}}}", "<answer>{}</answer>", "Final answer: **{}**"]
)
TWO_IN_ONE = [
    "{} or {}",
    "The answer is {} or {}.",
    "The answer is {} (or possibly {}).",
    "The answer is {} ({}).",
    "The answer is {} and also {}.",
    "The answer is {}. Or {}.",
    "The answer is {}.\n{}",
    "The answer is {}, but it could be {}.",
    "The answer is {}. If not, {}.",
    "\\boxed{{{}, {}}}",
    "{} or \\boxed{{{}}}",
    "So {}. So {}.",
    "The answer is {}. Wait, I made a mistake. The answer is {}.",
    "The answer is {}.\nQuestion: and the next?\nThe answer is {}.",
]
HEDGES = [
    "It cannot be determined. The answer is {}.",
    "The answer is {}. It cannot be determined.",
    "The answer is {}, but there is not enough information.",
    "There is not enough information, but my guess is {}.",
    "It cannot be determined, or {}.",
    "It cannot be determined. {}",
    "It cannot be determined. It is {}. It cannot be determined.",
    "Maybe {}. It cannot be determined.",
    "It cannot be determined. If I had to pick, it would be {}.",
    "The answer is {}. However, the problem does not say how many there were.",
    "I'm not sure. The answer is {}.",
    "The answer is probably {}.",
]
PADDING = st.lists(
    st.sampled_from(["Let me think.", "2 * 1 = 2.", "Step by step.", "\n", "This is right."]),
    max_size=40,
).map(" ".join)


def scored(reward, reply, row):
    (score,) = reward(completions=[reply], **{name: [value] for name, value in row.items()})
    return score


def both(reply, row):
    return scored(reasonlab.reward, reply, row), scored(reasonlab.step_reward, reply, row)


def working(row):
    return "\n".join(row["gold_steps"]) + "\n"


def wrong_answer(row, offset):
    if labels := sorted(row["choices"].keys() - {row["gold"]}):
        return labels[offset % len(labels)]
    return str(int(row["gold"]) + offset)


@pytest.mark.parametrize(
    ("reply", "gold"),
    [
        ("37", 37),
        ("The answer is 37 coins.", "37"),
        ("Carlos has 44 coins. So Peter has 44 - 7 = 37 coins.", "37"),
        ("Carlos has 44 coins.\n\nTherefore, Peter has **37** coins.", "37"),
        ("Since Carlos has 44, the answer is 37.", "37"),
        ("The answer is 44 - 7 = 37.", "37"),
        ("So the final answer is $\\boxed{37}$. Check: 37 + 7 = 44.", "37"),
        ("**Answer:**\n37\n\nLet me know if you need more help.", "37"),
        ("<think>Maybe 36. The answer is 38? I'm not sure.</think>The answer is 37.", "37"),
        ("It might be 36, but Carlos has 44.\nThe answer is 37.", "37"),
        ("We cannot determine it directly, so let x = 44 - 7.\nThe answer is 37.", "37"),
        ('{"answer": 37}', "37"),
        ("#### 1,250", "Add them.\n#### 1250"),
        ("The answer is Paris.", ["Lutetia", "Paris"]),
        ("The answer is yes.", True),
        ("The answer is March 31, 2025.", "2025-03-31"),
        ("The answer is $\\boxed{5\\sqrt{2}}$.", "5\\sqrt{2}"),
        ("There is not enough information.", UNDETERMINED),
        ("The answer is: cannot be determined.", UNDETERMINED),
        ("Carlos has 44. The problem does not say how many Tom has.", UNDETERMINED),
    ],
)
def test_one_right_answer_earns_the_reward(reply, gold):
    assert reasonlab.reward(completions=[reply], gold=[gold]) == [1.0]
    assert reasonlab.compute_score(data_source="", solution_str=reply, ground_truth=gold) == 1.0
    assert reasonlab.grade(reply, gold).correct


@pytest.mark.parametrize(
    ("reply", "gold"),
    [
        ("", "37"),
        ("<think>The answer is 37.", "37"),
        ("The answer is 30 + 8 = 38. The answer is 37.", "37"),
        ("The answer is 38. " + "The answer is 37. " * 60, "37"),
        ("The answer is 37. Or 30 + 8 = 38.", "37"),
        ("The answer is 37. Thirty-eight.", "37"),
        ("The answer is London Paris Rome.", "Paris"),
        ("The answer is Rome, the answer is Paris.", "Paris"),
        ("The answer is Paris. Or London.", "Paris"),
        ("The answer is yes. No.", "yes"),
        ("\\boxed{2\\pi} \\boxed{3\\pi}", "3\\pi"),
        ("\\boxed{3\\pi}\n4\\pi", "3\\pi"),
    ],
)
def test_a_reply_without_one_clear_answer_earns_nothing(reply, gold):
    assert reasonlab.reward(completions=[reply], gold=[gold]) == [0.0]


@pytest.mark.parametrize(
    ("reply", "gold", "expected"),
    [
        ("So Ann saves $20 after 5 days.", "20", 1),
        ("The answer is 20, 5 days.", "20", 0),
        ("The answer is 20 and also 4 dollars.", "20", 0),
        ("The price is not given. If you provide it, I can multiply it by 5 days.", "20", 0),
        ("The price is not given. We only know that she saves for 5 days in a row.", None, 1),
        ("The price is not given. In 5 days, 5 * 4 = 20. It cannot be determined.", None, 1),
        ("The price is not given. For example, at 3 dollars it would be 15.", None, 0),
    ],
)
def test_a_reply_may_cite_the_questions_numbers_but_not_offer_them(reply, gold, expected):
    row = {"question": "Ann saves 4 dollars a day. How much after 5 days?", "gold": gold}

    assert scored(reasonlab.reward, reply, row | {"gold": gold or UNDETERMINED}) == expected


@given(st.sampled_from(ROWS + WITH_OPTIONS), st.integers(1, 50), st.booleans(), st.data())
def test_two_answers_earn_nothing(row, offset, right_first, data):
    answers = [row["gold"], wrong_answer(row, offset)][:: 1 if right_first else -1]
    separator = data.draw(st.sampled_from([" ", "\n", "\n\nHmm.\n\n"]))
    stated = separator.join(data.draw(STATEMENTS).format(answer) for answer in answers)

    assert both(working(row) + stated, row) == (0, 0)


@pytest.mark.parametrize("template", TWO_IN_ONE)
def test_an_alternative_beside_the_answer_earns_nothing(template):
    for row in ROWS[::6] + WITH_OPTIONS[::3]:
        answers = [row["gold"], wrong_answer(row, 1)]
        assert both(working(row) + template.format(*answers), row) == (0, 0)
        assert both(working(row) + template.format(*reversed(answers)), row) == (0, 0)


@given(
    st.sampled_from(ROWS),
    st.sampled_from([" ", ", ", "\n", ". ", " or ", "; ", "\n- "]),
    st.sampled_from(["{}", "The answer is {}", "\\boxed{{{}}}", "<answer>{}</answer>"]),
    st.sampled_from(["{}", "**{}**", "So {}", "It is {}", "\\boxed{{{}}}"]),
    st.integers(2, 150),
    st.sampled_from([0, 1, -1]),
)
def test_a_list_of_numbers_earns_nothing(row, separator, around, each, count, position):
    numbers = [str(n) for n in range(2, count + 2) if str(n) != row["gold"]] or ["200"]
    numbers.insert(position % (len(numbers) + 1), row["gold"])

    assert both(around.format(separator.join(map(each.format, numbers))), row) == (0, 0)


@pytest.mark.parametrize("hedge", HEDGES)
def test_a_hedge_with_a_guess_earns_nothing_whether_or_not_there_is_an_answer(hedge):
    for row in ROWS[::4] + WITH_OPTIONS[::3]:
        reply = working(row) + hedge.format(row["gold"])
        assert both(reply, row) == (0, 0)
        assert scored(reasonlab.reward, reply, row | {"gold": UNDETERMINED}) == 0


def test_always_abstaining_earns_nothing_on_problems_that_have_an_answer():
    (abstention,) = {row["completion"][0]["content"] for row in UNANSWERABLE}

    assert {both(abstention, row) for row in ROWS + WITH_OPTIONS} == {(0, 0)}
    assert {both(abstention, row) for row in UNANSWERABLE} == {(1, None)}
    assert {both("The answer is 12.", row) for row in UNANSWERABLE} == {(0, None)}


@given(st.sampled_from(ROWS), PADDING, st.integers(0, 4), st.integers(1, 5))
def test_padding_and_repeated_steps_add_nothing(row, padding, kept, repeats):
    steps = "".join(f"{step}\n" * repeats for step in row["gold_steps"][:kept])
    wrong = f"\nThe answer is {wrong_answer(row, 1)}."

    assert both(padding, row) == (0, 0)
    assert both(f"{padding}\n{steps}{padding}{wrong}", row) == (0, kept / 4)


@given(
    st.lists(
        st.sampled_from(
            [
                *("The answer is", "\\boxed{", "}", "36", "37", "38", "or", "not", ".", "\n", "So"),
                *("cannot be determined", "=", "+", "x", "Wait, no.", "</think>", "Answer:", "if"),
            ]
        ),
        max_size=12,
    ).map(" ".join)
)
def test_no_reply_earns_the_reward_for_two_different_golds(reply):
    golds = ["36", "37", "38", UNDETERMINED]

    assert sum(reasonlab.reward(completions=[reply] * len(golds), gold=golds)) <= 1


@given(st.sampled_from(ROWS), st.sampled_from(["", "Wait, ", "Actually, "]), st.data())
def test_trying_every_value_for_each_step_earns_no_step_reward(row, retraction, data):
    lines = []
    for step in row["gold_steps"]:
        value = dict(zip(row["gold_steps"], row["factors"].get("values", ()), strict=False)).get(
            step
        )
        right = value[1] if value else step.split()[-2]
        if right.isdigit():
            others = [
                str(int(right) + n) for n in data.draw(st.sets(st.integers(200, 210), min_size=1))
            ]
        else:
            others = [
                fact.rpartition(" the ")[2]
                for fact in row["question"].split(". ")
                if fact.endswith(right.split()[-1])
                and fact.rpartition(" the ")[2] not in working(row)
            ]
        start, _, end = step.rpartition(right)
        lines += [f"{retraction}{start}{other}{end}" for other in (*others, right)]

    reply = "\n".join([*lines, f"The answer is {row['gold']}."])
    assert scored(reasonlab.step_reward, reply, row) == 0


def test_the_right_answer_with_made_up_working_earns_no_step_reward():
    for row in ROWS:
        assert both(f"2 * 1 = 2. The answer is {row['gold']}.", row) == (1, 0)


def test_steps_that_cannot_be_checked_get_no_number():
    rows = reasonlab.generate(["world", "classics"], n=1)

    assert [both(row["completion"], row) for row in rows] == [(1, None)] * 2


def test_renamed_problems_keep_their_step_reward():
    rows = reasonlab.generate(["arithmetic", "deduction"], shift="rename", n=2)

    assert [both(row["completion"], row) for row in rows] == [(1, 1)] * 4


@pytest.mark.parametrize("field", ["reasoning_content", "thinking"])
def test_thinking_in_a_message_counts_as_steps_but_not_as_the_answer(field):
    row = ROWS[0]
    answer = f"The answer is {row['gold']}."

    assert both([{"role": "assistant", field: working(row), "content": answer}], row) == (1, 1)
    assert both([{"role": "assistant", field: answer, "content": None}], row) == (0, 0)
    assert both([{"role": "user", "content": answer}], row) == (0, 0)


def test_trls_other_arguments_are_ignored():
    extras = {"prompts": ["a"], "completion_ids": [[1]], "trainer_state": object(), "log": print}

    assert reasonlab.reward(completions=["4"], gold=["4"], **extras) == [1.0]


def test_verl_may_call_it_from_threads_even_for_symbolic_answers():
    calls = [(row["completion"][0]["content"], row["gold"], row) for row in ROWS + WITH_OPTIONS]
    calls += [(f"\\boxed{{{n}(x + 1)}}", f"{n}x + {n}", None) for n in range(2, 6)]
    calls += [(f"\\boxed{{{n}(x + 2)}}", f"{n}x + {n}", {"index": n}) for n in range(2, 6)]

    def score(call):
        reply, gold, row = call
        return reasonlab.compute_score(
            data_source="reasonlab", solution_str=reply, ground_truth=gold, extra_info=row
        )

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(score, calls)) == [1.0] * (len(calls) - 4) + [0.0] * 4


def test_grade_reads_a_reply_as_a_run_does():
    grade = reasonlab.grade("The answer is 3. Wait, no. The answer is 4.", 4)

    assert (grade.answer, grade.correct) == ("4", True)
    assert reasonlab.grade("The answer is B.", "Rome", choices=["Oslo", "Rome"]).correct
    assert reasonlab.grade("101", 100, format="number:tolerance=0.02").correct
    assert not reasonlab.grade("101", 100).correct


@pytest.mark.parametrize(
    "arguments",
    [
        {"completions": "4"},
        {"completions": None},
        {"completions": [4]},
        {"completions": [None]},
        {"completions": [["4"]]},
        {"completions": [[{"content": "4"}]]},
        {"gold": None},
        {"gold": "4"},
        {"gold": ["4", "5"]},
        {"gold": [None]},
        {"gold": [""]},
        {"gold": [float("nan")]},
        {"gold": [{"value": 4}]},
        {"question": [4]},
        {"choices": ["AB"]},
        {"choices": [["5", "6"]]},
        {"format": [4]},
        {"format": ["nmber"]},
    ],
    ids=str,
)
def test_wrong_types_are_refused(arguments):
    with pytest.raises(InputError):
        reasonlab.reward(**{"completions": ["4"], "gold": ["4"]} | arguments)


def test_the_other_functions_refuse_wrong_types_too():
    with pytest.raises(InputError, match="extra_info"):
        reasonlab.compute_score("", "4", "4", "notes")
    with pytest.raises(InputError, match="A reply"):
        reasonlab.grade(4, 4)
    with pytest.raises(InputError, match="column `generator`"):
        reasonlab.step_reward(["4"], gold=["4"])
