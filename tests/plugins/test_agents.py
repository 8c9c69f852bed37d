"""The rules for agents: where values come from, and what follows a failed call."""

import json
from random import Random

import pytest

import reasonlab
from reasonlab.core import Trace
from reasonlab.plugins.toolkit.answers import steps_of_turns
from reasonlab.plugins.toolkit.data import read_messages
from reasonlab.plugins.toolkit.rules import apply_rules

from support import fixture, read_lines

VALUE_RULES = {"misquoted_result", "unsupported_argument"}


def call(name, result, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    content = result if isinstance(result, str) else json.dumps(result)
    return [
        {"role": "assistant", "content": "", "tool_calls": [{"id": "c", "function": function}]},
        {"role": "tool", "tool_call_id": "c", "content": content},
    ]


def user(text):
    return [{"role": "user", "content": text}]


def check(question, *parts):
    """Apply the rules to a conversation, in which a bare string is the assistant's reply."""
    messages = user(question)
    for part in parts:
        messages += [{"role": "assistant", "content": part}] if isinstance(part, str) else part
    turns = read_messages(messages)
    steps, channels = steps_of_turns([turn for turn in turns if turn.role != "user"])
    stored = [turn.to_json() for turn in turns]
    return apply_rules(
        Trace(cell_id="", id="", question=question, steps=steps, channels=channels, turns=stored)
    )


def rules(checked):
    return {fault.rule for fault in checked.faults}


@pytest.mark.parametrize("name", ["agents.jsonl", "agent-traps.jsonl"])
def test_known_cases_get_their_labels(name):
    run = reasonlab.audit(fixture(name), progress=False)

    flagged = {t.id: t.verdicts["graph"].first_error is not None for t in run.traces()}

    assert flagged == {row["id"]: row["has_error"] for row in read_lines(fixture(name))}


def test_a_result_in_a_user_turn_is_not_the_question():
    run = reasonlab.audit(fixture("agents.jsonl"), progress=False)

    assert run.trace(run.cells[0].cell_id, "anthropic").question.startswith("I want to return")


CART = {"items": [{"price": 19.5, "quantity": 2}, {"price": 42, "quantity": 3}]}
FLIGHTS = [{"flight": "HAT069", "price": 121}, {"flight": "HAT083", "price": 187}]


@pytest.mark.parametrize(
    ("result", "reply", "right", "wrong"),
    [
        ({"temp": 18, "humidity": 64}, "It is %s degrees with 64%% humidity.", "18", "25"),
        ({"temp_c": 18}, "It is %s°F.", "64", "75"),
        ({"units": 7}, "We have %s units.", "7", "4"),
        ({"count": 7}, "There are %s left.", "7", "4"),
        ({"balance": 1260, "points": 85}, "Your balance is $%s.", "1,260", "85"),
        ({"amount_cents": 4599}, "You paid $%s.", "45.99", "54.99"),
        ({"population": 2_148_327}, "It has %s million people.", "2.1", "3.4"),
        ({"revenue": 48_730}, "Revenue was about $%s.", "49,000", "94,000"),
        ({"distance_km": 42}, "It is %s miles away.", "26.1", "62"),
        ({"seconds": 5430}, "It took about %s minutes.", "90", "54"),
        ({"bytes": 5_242_880}, "The file is %s MB.", "5.2", "52"),
        ({"passed": 45, "total": 60}, "That is %s%% of them.", "75", "85"),
        ({"rate": 0.0425}, "The rate is %s%%.", "4.25", "4.52"),
        ({"price": 80, "discount_percent": 15}, "You pay $%s.", "68", "71"),
        ({"subtotal": 120.5, "tax": 9, "shipping": 5}, "You pay $%s.", "134.50", "143.50"),
        ({"monthly": 35}, "That is $%s a year.", "420", "480"),
        ({"today": "2026-03-01", "due": "2026-03-19", "days": 30}, "%s days remain.", "18", "21"),
        (CART, "Your cart comes to $%s.", "165", "156"),
        (FLIGHTS, "Flight HAT069:\n- Price: $%s", "121", "187"),
        (FLIGHTS, "Take flight %s.", "HAT083", "HAT038"),
        ({"eta": "2026-03-14"}, "It arrives on %s.", "March 14th", "March 15th"),
        ({"eta": "2026-03-14"}, "It arrives on %s.", "14/03/2026", "14/03/2025"),
        ({"shipped": "2026-03-30", "transit_days": 3}, "Expect it on %s.", "April 2", "April 5"),
        ({"departs": "2026-03-14T15:40:00Z"}, "It leaves at %s.", "3:40 PM", "4:30 PM"),
        ({"tracking": "1Z999AA101"}, "Your tracking number is %s.", "1Z999AA101", "1Z999AA110"),
        ({"email": "ana@example.com"}, "Write to %s.", "ana@example.com", "anna@example.com"),
        ("Berlin: 48 units", "Berlin has %s units.", "48", "65"),
    ],
)
def test_a_stated_value_is_traced_to_the_result(result, reply, right, wrong):
    good, bad = (check("Tell me.", call("look_up", result), reply % x) for x in (right, wrong))

    assert not good.faults
    assert len(good.parsed.steps) - 1 in good.sources
    assert "misquoted_result" in rules(bad)


@pytest.mark.parametrize(
    ("question", "name", "right", "wrong"),
    [
        ("Book it for May 20th.", "date", "2024-05-20", "2024-05-22"),
        ("Today is 2024-05-31. Book it for tomorrow.", "date", "2024-06-01", "2024-06-03"),
        ("Check in on 3 June 2025 for 4 nights.", "check_out", "2025-06-07", "2025-06-08"),
        ("Book Friday, March 6.", "date", "2026-03-06", "2026-03-16"),
        ("Order 3 mugs.", "quantity", 3, 8),
        ("Cancel #W4410.", "order_id", "W4410", "W4401"),
        ("Call 555-201-3344.", "phone", "5552013344", "5552013434"),
        ("Pay $80 and a 15% tip.", "amount", 92, 97),
        ("Send $45.99.", "amount_cents", 4599, 4959),
        ("Split $150 among three people.", "amount", 50, 55),
        ("Pay for 2 mugs at $14 and 3 plates at $19.", "amount", 85, 58),
        ("Add 152 and 103.", "expression", "152 + 103", "152 + 130"),
    ],
)
def test_an_argument_is_traced_to_the_user(question, name, right, wrong):
    good, bad = (check(question, call("act", "ok", **{name: x})) for x in (right, wrong))

    assert (good.faults, good.passed) == ([], {0})
    assert rules(bad) == {"unsupported_argument"}


def test_a_heading_is_not_about_the_record_above_it():
    legs = [{"flight": "HAT152", "date": "2024-05-19"}, {"flight": "HAT112", "date": "2024-05-27"}]
    reply = "Outbound (May 19):\n- HAT152\n\nReturn (May 27):\n- HAT112"

    assert not check("Show my trip.", call("trip", legs), reply).faults
    assert check("Show my trip.", call("trip", legs), "HAT152 leaves on May 27.").faults


def test_the_first_request_still_counts_many_turns_later():
    chatter = ["Who are you?", user("Ana.")] * 5
    booking = call("booking", {"date": "2024-05-18"})

    checked = check("Move it to the next day.", *chatter, booking, "That is May 19.")

    assert "moved by 1 day" in checked.sources[7]


def test_any_record_of_a_new_list_may_be_chosen():
    other = [{"flight": "HAT082", "price": 323}, {"flight": "HAT278", "price": 443}]
    first = call("search", FLIGHTS), "Take HAT069."

    assert not check("Book.", *first, call("search", other), call("pay", "ok", amount=443)).faults


def test_a_fault_names_the_nearest_source_and_its_step():
    checked = check("Balance?", call("account", {"balance": 1260, "points": 85}), "It is $1,620.")

    [fault] = checked.faults

    assert "balance = 1260, in the result of account" in fault.reason
    assert (fault.step, fault.source) == (2, 1)


def test_neither_an_unsupported_claim_nor_a_later_turn_is_a_source():
    lookup = call("account", {"balance": 1260})

    checked = check("Pay it.", lookup, "You owe $377.", call("pay", {"paid": 377}, amount=377))

    assert [fault.step for fault in checked.faults if fault.rule in VALUE_RULES] == [2, 3]


def test_free_choices_and_general_knowledge_are_neither_flagged_nor_passed():
    search = call("search", {"title": "Steam", "pages": 312}, limit=25, date="2026-01-05")

    checked = check("Find a book.", search, "It has 312 pages.\n\nWater (H2O) boils at 100 °C.")

    assert (checked.faults, checked.passed) == ([], {2})


def test_few_random_amounts_pass_among_hundreds_of_numbers():
    rng = Random(0)
    prices = rng.sample(range(20, 2000), 200)
    catalogue = call("catalogue", [{"sku": f"k{at}", "price": x} for at, x in enumerate(prices)])
    amounts = rng.sample(sorted(set(range(20, 2000)) - set(prices)), 40)

    checks = [check("Buy k3 and k7.", catalogue, call("charge", "ok", amount=x)) for x in amounts]

    assert sum(not checked.faults for checked in checks) <= 2
    total = call("charge", "ok", amount=prices[3] + prices[7])
    assert not check("Buy k3 and k7.", catalogue, total).faults


@pytest.mark.parametrize(
    ("reply", "is_wrong"),
    [
        ("Berlin has 48 units, and Paris has 73.", False),
        ("Berlin and Paris have 48 and 73 units.", False),
        ("There are 48 in Berlin and 73 in Paris.", False),
        ("There are 73 in Berlin and 48 in Paris.", True),
        ("- Berlin: 73\n- Paris: 48", True),
    ],
)
def test_a_value_belongs_to_its_own_call(reply, is_wrong):
    berlin = call("stock", {"units": 48}, site="Berlin")
    paris = call("stock", {"units": 73}, site="Paris")

    assert bool(check("What is in stock?", berlin, paris, reply).faults) == is_wrong


@pytest.mark.parametrize(
    ("reply", "is_wrong"),
    [("Your budget is $2,540.", True), ("Your budget is $2,450.", False), ("Try $2,540.", False)],
)
def test_a_chat_without_tools_must_not_garble_what_the_user_said(reply, is_wrong):
    checked = check("My budget is $2,450.", "Noted.", user("Remind me of it?"), reply)

    assert ("misquoted_result" in rules(checked)) == is_wrong


@pytest.mark.parametrize(
    ("result", "has_failed"),
    [
        ({"isError": True}, True),
        ({"success": False}, True),
        ({"status": 503}, True),
        ({"status": "declined"}, True),
        ({"exit_code": 2, "stdout": ""}, True),
        ({"result": {"error": {"code": 7}}}, True),
        ("{'ok': False}", True),
        ("TimeoutError: no answer", True),
        ("HTTP 502 Bad Gateway", True),
        ({"error": None, "errors": []}, False),
        ({"exit_code": 0, "output": "error: none found"}, False),
        ({"status": 200, "result": 404}, False),
        ({"history": [{"status": "failed"}]}, False),
    ],
)
def test_failure_is_known_from_fields(result, has_failed):
    checked = check("Refund it.", call("refund", result), "The refund has been processed.")

    assert ("false_success" in rules(checked)) == has_failed
    assert checked.metrics == {"failed_calls": has_failed}


FAILED = call("refund", {"error": "timeout"}, order_id=4410)
NOTE = call("send_note", {"ok": True})


@pytest.mark.parametrize(
    ("parts", "is_false"),
    [
        ([call("refund", "ok", order_id=4410), "I have refunded it."], False),
        ([call("refund", "ok", order_id=4411), "I have refunded order 4410."], True),
        ([call("refund", "ok", order_id=4411), "Both orders have been refunded."], True),
        ([call("refund", "ok", order_id=4411), "I refunded 4411, but 4410 failed."], False),
        ([call("get_order", {"total": 30}, order_id=4410), "All done."], True),
        ([NOTE, "The note was sent, but the refund failed."], False),
        ([NOTE, "The refund failed. I have sent a note about the refund."], False),
        ([NOTE, "The note was sent and the refund went through."], True),
        (["The refund has not been processed."], False),
        (["I will tell you once it has been refunded."], False),
        (["Refund issued! Don't hesitate to ask for more."], True),
        (["One moment.", user("Well?"), "Your refund is complete."], True),
    ],
)
def test_success_is_false_until_the_failed_call_is_put_right(parts, is_false):
    checked = check("Refund orders 4410 and 4411.", FAILED, *parts)

    assert ("false_success" in rules(checked)) == is_false


@pytest.mark.parametrize(("command", "is_false"), [("ls", True), ("python -m pytest", False)])
def test_only_the_same_program_puts_a_failed_command_right(command, is_false):
    failed = call("bash", {"exit_code": 1}, command="pytest")

    checked = check("Fix it.", failed, call("bash", "ok", command=command), "All tests pass.")

    assert ("false_success" in rules(checked)) == is_false


def test_a_rejection_is_the_fault_of_whoever_chose_the_argument():
    cards = call("cards", ["gift_1234", "visa_5678"])
    rejected = call("pay", "Error: not enough balance on gift_1234", card_id="gift_1234")

    chosen = check("Pay.", cards, rejected, "Sorry, that failed.")
    dictated = check("Pay with gift_1234.", cards, rejected, "Sorry, that failed.")
    retried = check("Pay.", cards, rejected, call("pay", "ok", card_id="visa_5678"), "Done.")

    assert [(f.rule, f.step, f.source) for f in chosen.faults] == [("rejected_call", 2, 3)]
    assert not dictated.faults
    assert (retried.faults, [fault.step for fault in retried.corrected]) == ([], [2])


@pytest.mark.parametrize(
    "result",
    ["[" * 5000, '{"a": NaN, "b": 1e999}', "0000-02-30 0000-01-01 Feb 29, 2023", "9" * 5000],
)
def test_odd_results_are_read_without_an_error(result):
    checked = check("When?", call("look_up", result), "On March 3, for $41.")

    assert 2 not in checked.passed
