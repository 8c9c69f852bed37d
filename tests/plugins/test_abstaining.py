"""`graph` says no more than it checked, and is not talked out of what it did check."""

import json

import pytest

import reasonlab
from reasonlab.cli.terminal import print_trace
from reasonlab.plugins.analyses.integrity import Integrity
from reasonlab.plugins.analyses.worst import Worst
from reasonlab.plugins.toolkit.answers import split_steps

BAKER = "A baker fills 13 trays with 8 rolls each and sells 20. How many rolls are left?"
CIPHER = 'Each letter was shifted 3 places forward in the alphabet. Decode "kdw".'
KEEPS_THE_SLIP = "\nThen 114 - 20 = 94 are left.\nThe answer is 94."
PADDED = "Let us think.\nTrays hold rolls.\n1 + 1 = 2.\nSome were sold.\nSo a few are left."


@pytest.mark.parametrize(
    ("question", "response"),
    [
        (
            CIPHER,
            "k is letter 11, and 11 - 3 = 8 is h.\nw is 23, and 23 - 3 = 20 is t.\nIt is hat.",
        ),
        (CIPHER, "k = 11\nk = 11 - 3 = 8\nw = 23\nw = 20\nThe word is hat."),
        (CIPHER, "b is 2, and 2 - 3 = 25 (wrapping around), which is y.\nThe word is yes."),
        (CIPHER, "b: 2 - 3 = -1 + 26 = 25 (y)\nThe word is yes."),
        (CIPHER, "| 1 | (1 - 3) mod 26 = 24 | 24 |\n| 9 | (9 - 3) mod 26 = 6 | 6 |"),
        (
            "A patient weighs 154 pounds. The dose is 5 mg per kg. How many mg are needed?",
            "154 / 2.2 = 70 kg.\n70 * 5 = 350 mg.\nThe answer is 350.",
        ),
        ("What is the pH at pOH 3?", "14 - 3 = 11.\nThe pH is 11."),
        ("What is 11 pounds in kilograms?", "11 / 2.2 = 5.\nThe answer is 5."),
        ("What does a 5 kg mass weigh?", "The weight is 5 * 9.8 = 49 N.\nThe answer is 49."),
        ("Thunder comes 5 seconds late. How far is it?", "343 * 5 = 1715 m.\nIt is 1715 m away."),
        ("How many moles are in 88 g of CO2?", "12 + 32 = 44 g/mol.\n88 / 44 = 2 mol."),
        ("A gas is at 27 °C. What is that in kelvin?", "27 + 273 = 300.\nThe answer is 300."),
        ("How long does money take to double at 8%?", "By the rule of 72, 72 / 8 = 9 years."),
        (
            "What is $500 worth after 10 years at 5%?",
            "The growth factor is 1.6289.\n500 * 1.6289 = 814.45.\nThe answer is $814.45.",
        ),
        (
            "How many players are in 6 football teams?",
            "A football team has 11 players.\n6 * 11 = 66.\nThe answer is 66.",
        ),
    ],
)
def test_a_number_from_outside_knowledge_is_not_called_invented(question, response):
    assert reasonlab.check(question, response).first_error is None


@pytest.mark.parametrize(
    ("question", "response", "first"),
    [
        (BAKER, "13 * 8 = 104.\n104 - 37 = 67.\nI hope that this helps!", 1),
        (BAKER, "13 * 8 = 104.\n104 * 37 = 3848.\nThe answer is 3848.", 1),
        ("A 90 kg sack loses 18 kg. What is left?", "90 - 18 = 72 kg.\n72 - 31 = 41 kg.", 1),
        (CIPHER, "k is letter 11, and 11 - 3 = 9 is i.\nThe word is it.", 0),
        ("How many minutes are 3 hours?", "An hour has 100 minutes, so 3 * 100 = 300.", 0),
        ("What is 154 pounds in kilograms?", "154 / 2.2 = 77 kg.", 0),
        ("What do 3 masses of 5 kg weigh?", "5 * 9.8 = 49 N.\n49 * 3 = 147 N.\nIt is 174 N.", 2),
    ],
)
def test_abstaining_does_not_hide_what_can_be_checked(question, response, first):
    assert reasonlab.check(question, response).first_error == first


@pytest.mark.parametrize(
    "slip",
    [
        "Output: 13 * 8 = 114",
        "Action: multiply\nObservation: 13 * 8 = 114",
        "Action: calculator(13 * 8)\nObservation: 114",
        "```python\nprint(13 * 8)\n```\nOutput: 114",
        "```text\n13 * 8 = 114\n```",
        "```output\n13 * 8 = 114\n```",
        "13 * 8 = 114.\nI made a mistake.",
        "13 * 8 = 114. Oops, sorry. 1 + 1 = 2.",
        "13 * 8 = 114. That is wrong. 13 + 8 = 21.",
        "13 * 8 = 114. Oops, it is 104.",
    ],
)
def test_a_false_sum_is_not_excused_by_its_wrapping(slip):
    verdict = reasonlab.check(BAKER, slip + KEEPS_THE_SLIP)

    assert verdict.reason == "13 * 8 is 104, not 114."


@pytest.mark.parametrize(
    ("question", "response", "first"),
    [
        (BAKER, "13 * 8 = 114.\nI made a mistake.", 0),
        (BAKER, "13 * 8 = 114.\nI made a mistake: it is 104.\n104 - 20 = 84.", None),
        (BAKER, "13 + 8 = 22.\nOops, I should multiply: 13 * 8 = 104.\n104 - 20 = 84.", None),
        ("Solve $2x + 4 = 10$.", "$2x + 4 = 10$.\nSubtracting, $2x = 8$.\nOops.\nSo $x = 4$.", 1),
        ("Solve $2x + 4 = 10$.", "$2x + 4 = 10$.\nSubtracting, $2x = 8$.\nOops, $2x = 6$.", None),
    ],
)
def test_a_slip_is_corrected_only_by_a_fix(question, response, first):
    assert reasonlab.check(question, response).first_error == first


@pytest.mark.parametrize(
    "response",
    [
        "一共有 13 * 8 = 104 个面包。卖出后剩下 104 - 20 = 74 个。答案是 74。",
        "第一步：13×8=104。第二步：卖出20个。还剩104-20=74个。第三步：答案是74。",
        "1、先算总数。\n13×8=104\n2、再减，104，104-20=74\n3、答案是74。",
        "全部で１３×８＝１０４個です。残りは１０４－２０＝７４個です。答えは７４個です。",
        "ステップ1：\n13×8=104\nステップ2：\n104ー20=74\n答え：74",
        "कुल 13 * 8 = 104 रोटियाँ हैं। बचीं 104 - 20 = 74 रोटियाँ। उत्तर 74 है।",
        "चरण १: कुल १३ × ८ = १०४ हैं।\nयह कुल है।\nचरण २: १०४ - २० = ७४ बचीं।\nउत्तर: ७४",
        "У А. С. Иванова 13 х 8 = 104 шт. Осталось, т. е. 104 - 20 = 74 шт. Ответ: 74.",
        "Шаг 1. Всего 13 * 8 = 104. Шаг 2. Осталось 104 - 20 = 74. Шаг 3. Ответ: 74.",
        "Step 1: 13 * 8 = 104. ки Step 2: 104 - 20 = 74. ки Step 3: The answer is 74. ки",
        "#1. It is 13 * 8 = 104.\n#2. (by #1) So 104 - 20 = 74.\n#3. (by #2) The answer is 74.",
    ],
)
def test_steps_are_split_and_checked_in_other_scripts(response):
    assert len(split_steps(response)) == 3
    assert reasonlab.check("13, 8, 20?", response).first_error == 1
    right = response.replace("74", "84").replace("７４", "８４").replace("७४", "८४")
    assert reasonlab.check("13, 8, 20?", right).first_error is None


@pytest.mark.parametrize(
    ("texts", "first"),
    [
        (
            [
                "I have 14 seats at $35.",
                "That is $490.",
                "How much for 7 months?",
                "490 * 7 = 3430.",
            ],
            None,
        ),
        (["I have 14 seats at $35.", "Noted.", "How much for 7 months?", "19 * 35 * 7 = 4655."], 1),
        (["What is 15 + 6?", "x = 15 + 6 = 21.", "What is 9 * 7?", "x = 9 * 7 = 63."], None),
    ],
)
def test_every_message_of_the_user_gives_facts(texts, first):
    roles = ["user", "assistant"] * 2
    messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]

    assert reasonlab.check(messages).first_error == first


@pytest.mark.parametrize("observation", ["114", "13 * 8 = 114"])
def test_an_observation_in_react_text_may_be_made_up(observation, tmp_path):
    response = (
        f"Thought: Multiply.\nAction: calculator(13 * 8)\nObservation: {observation}\n"
        "Final Answer: 114 - 20 = 94"
    )
    (file := tmp_path / "a.jsonl").write_text(json.dumps({"question": BAKER, "response": response}))

    (trace,) = reasonlab.audit(file, out=tmp_path / "out", progress=False).traces()

    assert trace.verdicts["graph"].reason == "13 * 8 is 104, not 114."


def test_a_verdict_says_how_much_it_checked():
    verdict = reasonlab.check(BAKER, PADDED)

    assert verdict.first_error is None
    assert verdict.details["checked"] == "1 of 5 steps (20%)"


def test_an_audit_says_how_many_traces_steps_and_calls_it_checked(tmp_path, capsys):
    call = {"id": "c", "type": "function", "function": {"name": "ping", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Ping it."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "pong"},
        {"role": "assistant", "content": "It says pong."},
    ]
    rows = [{"question": BAKER, "response": PADDED}, {"messages": messages}]
    (file := tmp_path / "traces.jsonl").write_text("\n".join(map(json.dumps, rows)))

    run = reasonlab.audit(file, out=tmp_path / "out", progress=False)
    print_trace("", next(run.traces()))

    checked = "1 of 2 traces (50%), 1 of 7 steps (14%) and 0 of 1 tool call (0%)"
    for analysis in (Integrity(), Worst()):
        assert checked in analysis.analyse(run).finding
    assert "checked only 1 of 5 steps (20%), and found no error there" in capsys.readouterr().out


def test_a_paragraph_before_a_line_with_the_answer_is_split_into_sentences():
    response = "They hold 13 * 8 = 104 rolls. Then 104 - 20 = 74 are left.\nThe answer is 74."

    assert len(split_steps(response)) == 3
