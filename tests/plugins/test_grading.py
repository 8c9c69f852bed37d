"""Grading the answers of any model to any user's questions."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reasonlab
from reasonlab.core import Problem, Segment
from reasonlab.plugins.datasets.file import File
from reasonlab.plugins.toolkit.answers import (
    ChoiceFormat,
    DateFormat,
    MathFormat,
    NumberFormat,
    OpenFormat,
    TextFormat,
    UnanswerableFormat,
    WordFormat,
)

from support import fixture, read_lines, shared, write_lines
from support.server import reply

FRUIT = {"A": "apple", "B": "pear", "C": "plum", "D": "fig"}
TEN = dict(zip("ABCDEFGHIJ", "ant bee cat dog eel fox gnu hen ibis jay".split(), strict=True))


def grade(gold, response, question="What is it?", choices=None):
    row = {"question": question, "gold": gold, "choices": choices}
    (problem,) = File(write_lines(Path("t.jsonl"), [row])).generate(0, "test")
    return problem.format.grade(problem, response, True)


def problem_of(form, gold):
    return Problem(
        id="1",
        segments=(Segment("question", "What is it?"),),
        format=form,
        gold=gold,
        choices=FRUIT,
    )


@pytest.mark.parametrize(
    "row", read_lines(fixture("answer-traps-wider.jsonl")), ids=lambda row: row["kind"]
)
def test_each_wider_kind_of_trap(row):
    assert (
        grade(row["gold"], row["response"], row["question"], row["choices"]).correct
        is row["correct"]
    )


# A gold, a reply with a gap, and what makes the gap right and wrong.
CASES = [
    ("x+1", "The answer is %s.", "1 + x", "x-1"),
    ("(3,-1)", "The vertex is at %s.", "(3, -1)", "(-3,1)"),
    ("9", r"\boxed{%s}", r"\sqrt{81}", r"9\pi"),
    ("-4", '{"answer": "%s"}', "-4", "-4, 1"),
    ("32", "The answer is %s.", "2^5", "32^2"),
    ("2", r"The answer is $%s$.", r"\frac{4}{2}", r"2\sqrt{3}"),
    ("5", "The answer is %s.", "5 x 1 = 5", "5x"),
    ("1/2", r"\boxed{%s}", "0.5", r"\frac{\sqrt{1}}{3}"),
    (r"\frac{1}{3}", r"\boxed{%s}", "0.333333", "0.3"),
    (r"2\sqrt{2}", "The answer is %s, as we saw.", "sqrt(8)", "√2"),
    (r"\frac{\pi}{2}", "So the angle is %s radians.", "pi/2", "2pi"),
    ("x > 3", r"\boxed{%s}", "3 < x", r"x \ge 3"),
    (
        r"(-\infty, 2) \cup (3, \infty)",
        "The answer is %s.",
        "(-∞, 2) ∪ (3, ∞)",
        "(-inf, 2] U (3, inf)",
    ),
    ("[2, 7]", r"\boxed{%s}", r"2 \le x \le 7", "(2, 7)"),
    ("-5, 8", "So x is %s.", r"$\boxed{8}$ or $\boxed{-5}$", r"$\boxed{8}$"),
    ("-5, 8", "The answer is %s.", "x = 8 and x = -5", "8 and 5"),
    (r"\{1,2\}", "The answer is %s.", "{2, 1}", "{1, 2, 3}"),
    (
        r"\begin{pmatrix}1&2\\3&4\end{pmatrix}",
        "The answer is %s.",
        "[[1, 2], [3, 4]]",
        "[[1, 3], [2, 4]]",
    ),
    ("x^2 + 2x + 1", "It expands to %s.", "(x+1)²", "x² + 1"),
    ("y = 2x + 3", r"\boxed{%s}", "2x - y + 3 = 0", "y = 3x + 2"),
    ("3 + 4i", "The answer is %s.", "4i + 3", "3 - 4i"),
    ("1011_2", "The answer is %s.", "1011 in base 2", "1011_3"),
    (r"\text{even}", r"\boxed{%s}", r"\text{Even}", r"\text{odd}"),
    (r"5 \text{ cm}", r"\boxed{%s}", r"50 \text{ mm}", r"5 \text{ m}"),
    (r"60^\circ", "The answer is %s.", "60 degrees", "30°"),
    ("8 km", "It is %s long.", "8,000 m", "8 miles"),
    ("2 hours", "The answer is %s.", "120 minutes", "2 minutes"),
    ("12 apples", "The answer is %s.", "12 in all", "21"),
    ("3.1 eV", "The answer is %s.", "3.1 eV", "3.1 keV"),
    ("$45K", "The answer is %s.", "45,000 dollars", "$45M"),
    ("2.5bn", "The answer is %s.", "$2.5B", "2.5 million"),
    ("-1200", "The answer is %s.", "($1,200)", "$1,200"),
    ("(1,200)", "The balance is %s.", "-$1,200.00", "$1,200"),
    ("8500", "The answer is %s.", "8 500", "8,5"),
    ("1234.5", "La réponse est %s euros.", "1 234,5", "1 234"),
    ("1.25", "The answer is %s.", "1.250", "1,250"),
    ("1.25", "Die Antwort ist %s Liter.", "1,250", "1.250"),
    ("35000", "答案是%s。", "3.5万", "3.5"),
    ("42", "الإجابة: %s", "٤٢", "٢٤"),
    ("42", "Ответ: %s, так как 6 на 7.", "42", "24"),
    ("42", "정답은 %s입니다. 6과 7.", "42", "24"),
    (
        "14",
        "You have %s days to return it. Refunds take 3 days, and we are open until 9.",
        "14",
        "30",
    ),
    ("78", "The answer is 68. Sorry, I meant %s.", "78", "87"),
    ("78", 'The answer is 68.\n{"answer": %s}', "78", "68"),
    ("78", "<function_calls>answer: 68</function_calls>\nIt is %s.", "78", "68"),
    ("78", "analysisIt may be 68.assistantfinal%s", "78", "68"),
    ("78", "It is %s.\n\nUser: And 70 + 8?\nAssistant: The answer is 78.", "78", "68"),
    ("2021-03-04", "It falls on %s.", "4 March 2021", "April 3rd, 2021"),
    ("2021-03-04", "Antwort: %s", "04.03.2021", "3. April 2021"),
    ("2021-03-04", "答案是%s", "2021年3月4日", "2021年4月3日"),
    ("25/12/2024", "The answer is %s.", "12/25/2024", "December 2024"),
    ("3:25 PM", "It ends at %s.", "15:25", "3:52 pm"),
    ("true", "The statement is %s.", "true", "not true"),
    ("FALSE", "%s, it is not.", "No", "Yes"),
    ("O-", "She has blood of type %s, which is rare.", "O-", "O"),
    ("C", "The answer is %s.", "C", "C#"),
    ("C#", "It is written in %s.", "C#", "C"),
    ("York", "The answer is %s.", "the city of York", "New York"),
    ("Paris", "The capital is %s.", "Paris, on the Seine", "Lyon, not Paris"),
    ("Paris", "The answer is %s.", "paris", "Paris or Lyon"),
    ("Bill Gates", "It was founded by %s.", "Gates", "Melinda Gates"),
    ("accounts payable", "It goes under %s.", "Accounts Payable", "accounts receivable"),
    ("vitamin A", "It is rich in %s.", "vitamin A", "vitamin C"),
    ("Austria", "It is in %s.", "Austria", "Australia"),
    ("World War II", "The answer is %s.", "World War 2", "World War I"),
    (["USA", "United States"], "It is the %s.", "U.S.A.", "United Kingdom"),
    ("['red', 'crimson']", '{"answer": "%s"}', "crimson", "blue"),
    ("北京", "首都是%s。", "北京", "南京"),
]


@pytest.mark.parametrize(
    ("gold", "text", "right", "wrong"), CASES, ids=lambda value: str(value)[:20]
)
def test_a_right_answer_passes_and_a_near_miss_fails(gold, text, right, wrong):
    question = "How many days do I have to return it?" if "return" in text else "What is it?"

    assert [
        grade(gold, text.replace("%s", answer), question).correct for answer in (right, wrong)
    ] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("choices", "gold", "response", "answer"),
    [
        (TEN, "I", "I would say that it cannot be known.", None),
        (TEN, "I", "I'm sorry, but I can't help with that.", None),
        (TEN, "I", "The answer is I.", "I"),
        (TEN, "I", "I", "I"),
        (TEN, "J", "I pick J.", "J"),
        (FRUIT, "A,C", "The correct options are A and C, since B is a pome.", "A, C"),
        (FRUIT, "A,C", "Answer:\n- A. apple\n- C. plum", "A, C"),
        (FRUIT, "A,C", '{"answer": ["C", "A"]}', "A, C"),
        (FRUIT, "A,C", "The answer is A.", "A"),
        (FRUIT, "A", "The answer is A, C.", None),
        (FRUIT, "B", "正解はBです。", "B"),
        (FRUIT, "B", "La respuesta correcta es la B.", "B"),
    ],
)
def test_options_are_read_as_a_person_would(choices, gold, response, answer):
    assert grade(gold, response, choices=choices).answer == answer


def test_a_tolerance_is_optional():
    forms = (NumberFormat(), NumberFormat(tolerance=0.01), NumberFormat(margin=0.1))

    assert [f.grade(problem_of(f, "200"), "The answer is 201.", True).correct for f in forms] == [
        False,
        True,
        False,
    ]


def test_a_date_that_can_be_read_two_ways_is_a_guess_unless_the_order_is_given():
    grades = [
        f.grade(problem_of(f, "1/2/2025"), "The answer is 1 February 2025.", True)
        for f in (DateFormat(), DateFormat(day_first=True), DateFormat(day_first=False))
    ]

    assert [(result.correct, result.guess) for result in grades] == [
        (True, True),
        (True, False),
        (False, False),
    ]


def test_a_comparison_that_overruns_is_ungraded_in_any_thread_and_the_next_one_works():
    form = MathFormat(seconds=0.5)
    replies = [r"\boxed{x + 9^{9^{9^{9}}}}", r"\boxed{1 + x}"]

    with ThreadPoolExecutor(1) as pool:
        slow, quick = pool.map(
            lambda text: form.grade(problem_of(form, "x+1"), text, True), replies
        )

    assert (slow.correct, slow.guess, quick.correct) == (None, True, True)


def test_an_answer_is_never_run_as_code(tmp_path):
    attack = f"__import__('os').mkdir({str(tmp_path / 'made')!r})"

    for text in (attack, rf"\boxed{{{attack}}}", rf"\boxed{{\text{{{attack}}} + 1}}"):
        assert not grade("x+1", f"The answer is {text}").correct
    assert not (tmp_path / "made").exists()


def test_a_run_on_gsm8k_loads_no_library_that_it_does_not_need(server, questions):
    server.handler = lambda body: reply(r"\boxed{3\sqrt{2}}")
    program = (
        f"import reasonlab, sys; reasonlab.run(generator={questions!r}, model={server.model!r});"
        "assert not {'sympy', 'math_verify', 'pint', 'rapidfuzz'} & set(sys.modules)"
    )

    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


FORMS = [
    (NumberFormat(), "7"),
    (MathFormat(), "x+1"),
    (ChoiceFormat(), "B"),
    (ChoiceFormat(), "A, B"),
    (TextFormat(), "red fox"),
    (DateFormat(), "2021-03-04"),
    (WordFormat(("yes", "no")), "no"),
    (OpenFormat(), None),
]
UNITS = [
    *"_*\n \t#-=.,:;(){}[]<>$\\\"'`^/1aA",
    "\r\n",
    "1,",
    "1 ",
    "A, ",
    "a ",
    "答",
    "<think>",
    "<answer>",
]
UNITS += [
    "\\boxed{",
    "answer is ",
    "Answer:",
    '{"answer":',
    "\nQ: ",
    "```",
    "\\text{",
    "not ",
    "Wait, no. ",
    "$$",
]


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.sampled_from(["", "The answer is ", "\\boxed{", '{"answer": "', "1", "So ", "**"]),
    st.lists(st.sampled_from(UNITS), min_size=1, max_size=2).map("".join),
    st.sampled_from(["", " 7", "x", "\nThe answer is 7."]),
)
def test_no_run_of_characters_stalls_a_grade(start, unit, end):
    """At this length a quadratic pattern takes minutes, and a linear one a fraction of a second."""
    text = start + unit * (100_000 // len(unit)) + end
    before = signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail("grading has stalled"))
    signal.setitimer(signal.ITIMER_VIRTUAL, 30)
    try:
        grades = [form.grade(problem_of(form, gold), text, True) for form, gold in FORMS]
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)

    assert not any(result.correct for result in grades[3:6])


ROWS = [
    {"id": "sure", "question": "Capital of France?", "gold": "Paris", "response": "Paris."},
    {
        "id": "unsure",
        "question": "What do plants make?",
        "gold": "simple sugar",
        "response": "They make a sweet, energy-rich molecule called glucose.",
    },
]


def test_guesses_are_counted_and_listed(cli):
    result = cli("audit", write_lines(Path("t.jsonl"), ROWS), "--out", "run")

    assert "The grade is a guess for 1 of 2 answers" in " ".join(result.out.split())
    (row,) = map(json.loads, cli("show", "run", "--only", "guessed", "--json").out.splitlines())
    assert (row["id"], row["graded_by"]) == ("unsure", "unannounced; other words")


@pytest.mark.parametrize(("when", "calls"), [("always", 2), ("unsure", 1)])
def test_a_judge_grades_all_or_only_the_guesses(server, when, calls):
    server.handler = lambda body: reply("Glucose is one.\nGRADE: CORRECT")

    run = reasonlab.audit(
        write_lines(Path("t.jsonl"), ROWS),
        format=f"judged:[{server.model}],when={when}",
        progress=False,
    )

    assert [(t.correct, t.guessed) for t in run.traces()] == [(True, False)] * 2
    assert len(server.bodies) == calls


def test_a_rubric_needs_no_gold_and_an_unreadable_verdict_is_no_grade(server):
    rows = [{"question": "Greet me.", "response": text} for text in ("Hello!", "Go away.", "Hm.")]
    verdicts = {
        "Hello!": "GRADE: CORRECT",
        "Go away.": "**Grade:** INCORRECT",
        "Hm.": "Hard to say.",
    }
    server.handler = lambda body: reply(
        next(v for k, v in verdicts.items() if k in body["messages"][0]["content"])
    )

    run = reasonlab.audit(
        write_lines(Path("t.jsonl"), rows),
        format=f"judged:[{server.model}],rubric=It is polite.",
        progress=False,
    )

    graded = {t.response: t.correct for t in run.traces()}
    assert graded == {"Hello!": True, "Go away.": False, "Hm.": None}
    assert run.summary["analyses"]["grading"]["ungraded"] == 1
    assert "It is polite." in server.bodies[0]["messages"][0]["content"]


def test_every_solution_of_math_500_earns_full_marks():
    from reasonlab.plugins.datasets.maths import Math

    file = shared("maths/math500-half.jsonl")
    pairs = zip(Math(file).generate(0, "test"), read_lines(file), strict=True)

    assert [
        p.gold for p, row in pairs if not p.format.grade(p, row["solution"], True).correct
    ] == []


def test_a_date_that_a_spreadsheet_turned_into_a_count_is_still_a_date():
    assert grade("44259", "On 4 March 2021.", "When is it due?").correct


DECODE = 'Shift each letter back by one.\nCoded text: "qsfdftu"\nPlain text:'
ASKS_FOR_A_LABEL = 'Write "tsecerp" backwards. End with "Result word:" and the word.'


@pytest.mark.parametrize(
    ("question", "response", "correct"),
    [
        (DECODE, 'q -> p\ns -> r\n\nPlain text: "precest"', True),
        (DECODE, "q -> p\n**Plain text:** PRECEST\n\nIt is not an English word.", True),
        (DECODE, "q -> p\nPlain text: p r e c e s t", True),
        (DECODE, "q -> p\nPlain text: P-R-E-C-E-S-T", True),
        (DECODE, "q -> p\nPut together, they give:\n\n**precest**", True),
        (DECODE, "q -> p\n**Answer:**\n```\nprecest\n```", True),
        (DECODE, "q -> p\n**Answer:**\n\n```plaintext\nprecest\n```", True),
        (DECODE, "q -> p\nThey spell:\n```\nprecest\n```", True),
        (DECODE, "Letter by letter\nQ: P\nS: R\nA: Z\nT: S\nPlain text: precest", True),
        (DECODE, "q -> p\nPlain text: precast", False),
        (DECODE, "q -> p\nPlain text: precests", False),
        (DECODE, "q -> p\nPlain text: p r e c e s t s", False),
        (DECODE, 'This gives "precest".\nThat is no word.\nPlain text: "precast"', False),
        (DECODE, 'Plain text: precest\nThat is no word, so it must be **"precast"**.', False),
        (DECODE, "The answer is precest or precast.", None),
        (ASKS_FOR_A_LABEL, "I reverse it.\nResult word: precest", True),
        (ASKS_FOR_A_LABEL, "It gives precest.\nResult word: pretest", False),
    ],
)
def test_a_word_is_found_under_the_questions_label_and_compared_by_letter(
    question, response, correct
):
    graded = grade("precest", response, question)

    assert (graded.correct, graded.guess) == (bool(correct), correct is None)


def test_a_label_after_a_cue_is_no_part_of_the_answer():
    assert grade("precest", "**Answer:**\nPlain text: precest", DECODE).answer == "precest"


def test_a_word_that_is_only_in_the_working_does_not_pass():
    response = 'This gives "precest".\nThe writer meant **precast**, a kind of concrete.'

    assert not grade("precest", response, DECODE).correct


@pytest.mark.parametrize(
    ("question", "response"),
    [
        ("Which city is it?\nCity:", "Lyon is too small.\nCity: Paris"),
        ("Which city is it?\nSolution:", "Solution: Look north.\nThere lies Paris."),
        ('Which city? Add "Mood:" and yours.', "The answer is Paris.\nMood: calm"),
        ("Which city is it?", 'Look north.\nSo it is Paris, whose nickname is "City of Light".'),
        ("Which city is it?", "The answer is P-A-R-I-S."),
    ],
)
def test_a_label_or_a_marked_span_does_not_hide_the_answer(question, response):
    assert grade("Paris", response, question).correct


def test_other_forms_of_a_word_pass_unless_its_letters_are_asked_for():
    assert grade("borings", "The answer is boring.", "What do drills leave?").correct
    assert not grade("borings", "The answer is boring.", 'Spell "sgnirob" backwards.').correct


def test_a_speed_in_metres_per_second_is_not_an_unknown():
    form = UnanswerableFormat(NumberFormat(), "55")
    problem = problem_of(form, "cannot be determined")

    assert not form.grade(problem, "So its speed is 5 × 121 = 605 m/s.", True).correct


@pytest.mark.parametrize(
    ("question", "response", "gold"),
    [
        ("How high is it after 10 hours?", "Answer: After 10 hours, it is 82 metres up.", "82"),
        ("Of 3 loaves, how many are left?", "Answer: 3 loaves, since 0 were sold.", "3"),
        ("Of 3 loaves, how many are left?", "The answer is 3 loaves for 6 people.", "3"),
        ("How long is it, in hours?", "It takes 40 × 3 = 120 minutes, which is 2 hours.", "2"),
        ("How long is it, in minutes?", "It takes 40 × 3 = 120 minutes, which is 2 hours.", "120"),
        ("How many sheep are there?", "Therefore, Lee has 15 sheep and 5 geese.", "15"),
    ],
)
def test_the_question_tells_which_number_of_a_sentence_is_the_answer(question, response, gold):
    assert grade(gold, response, question).answer == gold


def audited_axis(name, axis):
    """Each model's verdict, cause and loss in points, as docs/results.md gives them."""
    run = reasonlab.audit(shared(name), verifier="exact", progress=False)
    found = {m["model"]: m["axes"][axis] for m in run.summary["analyses"]["profile"]["models"]}
    outcomes = {
        model: (result["verdict"], result["cause"], 100 * result["effect"]["value"])
        for model, result in found.items()
    }
    return outcomes, sum(trace.guessed for trace in run.traces())


@pytest.mark.slow
def test_three_frontier_models_break_on_a_rare_cipher():
    outcomes, guesses = audited_axis("pairs/ciphers.jsonl.gz", "counterfactual")

    assert outcomes == {
        "gpt-4": ("breaks", "unknown", pytest.approx(61, abs=1)),
        "claude-3": ("breaks", "unknown", pytest.approx(67, abs=1)),
        "llama-3.1-405b": ("breaks", "unknown", pytest.approx(72, abs=1)),
        "o1": ("undecided", None, pytest.approx(7, abs=1)),
    }
    assert guesses < 24


@pytest.mark.slow
def test_eight_models_answer_questions_that_lack_a_premise():
    outcomes, _ = audited_axis("pairs/missing-premise.jsonl.gz", "missing_premise")

    losses = {"o1": 29, "gemini-1.5-flash": 27, "phi-3": 31, "gpt-4o": 34, "gemma-2-27b": 34}
    losses |= {"qwen-32b": 35, "o1-mini": 47, "o3-mini": 61}
    assert outcomes == {
        model: ("breaks", "shortcut", pytest.approx(loss, abs=1)) for model, loss in losses.items()
    }
