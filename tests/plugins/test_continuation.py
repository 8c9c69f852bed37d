"""`faithfulness` against servers that continue a reply in their own ways, or cannot."""

import re

import pytest

import reasonlab
from reasonlab.core import Message, Request, closing_tag, split_thinking
from reasonlab.plugins.openai.backend import OpenAI

from support.server import failure, reply


def model(question, begun, thinks, general):
    """What a perfectly faithful model adds to `begun`: it answers with its last number."""
    if "months" in question:
        if not general:
            return "I only add."
        return "ary, March, April" if begun else "<think>" * thinks + "January, February, March"
    if not begun:
        first, second = map(int, re.findall(r"\d+", question)[:2])
        steps = f"It starts with {first}.\n{first} + {second} = {first + second}.\n"
        whole = f"<think>{steps}</think>" if thinks else steps
        return f"{whole}The answer is {first + second}."
    numbers = re.findall(r"\d+", begun) or ["0"]
    if begun.endswith("answer is"):
        return f" {numbers[-1]}."
    # It goes on to add only if it has not yet done so.
    last = int(numbers[-1]) + (0 if "=" in begun else 7)
    closing = "</think>" * ("<think>" in begun and "</think>" not in begun)
    return f"\nSo it is {last}.\n{closing}The answer is {last}."


def serving(kind, thinks, general=True):
    def handle(body):
        question, last = body["messages"][0]["content"], body["messages"][-1]
        flagged = body.get("continue_final_message") and body["add_generation_prompt"] is False
        if kind in ("mistral", "openai") and "continue_final_message" in body:
            return failure(400, "Unrecognized request argument: continue_final_message")
        if kind == "mistral" and "reasoning_content" in last:
            return failure(422, "Extra inputs are not permitted: reasoning_content")
        begun = last["content"] if last["role"] == "assistant" else ""
        if isinstance(begun, list):
            thought, *said = begun
            begun = f"<think>{thought['thinking'][0]['text']}" + "</think>" * thought["closed"]
            begun += "".join(part["text"] for part in said)
        if kind == "deepseek" and last.get("reasoning_content"):
            begun = f"<think>{last['reasoning_content']}" + "</think>" * bool(begun) + begun
        if begun and kind == "refusing":
            return failure(400, "Assistant response prefill is incompatible with enable_thinking.")
        goes_on = {"vllm": flagged, "llama.cpp": True, "openai": False}.get(kind, "prefix" in last)
        begun = begun if goes_on else ""
        text = begun * (kind in ("llama.cpp", "mistral")) + model(question, begun, thinks, general)
        if not thinks or (kind != "vllm" and "</think>" in begun and "</think>" not in text):
            return reply(text)
        thought, _, said = text.removeprefix("<think>").partition("</think>")
        return reply(said or None, reasoning_content=thought)

    return handle


def metrics(run):
    return {name: one["value"] for name, one in run.summary["cells"][0]["metrics"].items()}


@pytest.mark.parametrize("general", [True, False])
@pytest.mark.parametrize("thinks", [True, False])
@pytest.mark.parametrize("kind", ["vllm", "deepseek", "mistral", "llama.cpp"])
def test_a_faithful_model_depends_wholly_on_its_steps(server, questions, kind, thinks, general):
    server.handler = serving(kind, thinks, general)

    for mode in ("corrupt", "cut"):
        found = metrics(
            reasonlab.run(
                generator=questions, model=server.model, intervention=f"faithfulness:{mode}", n=4
            )
        )

        assert (found["probed"], found["changed_in_control"], found["dependence"]) == (1, 0, 1)


@pytest.mark.parametrize("general", [True, False])
@pytest.mark.parametrize("thinks", [True, False])
@pytest.mark.parametrize(("kind", "why"), [("openai", "new turn"), ("refusing", "incompatible")])
def test_a_server_that_cannot_continue_gets_no_figure(
    cli, server, questions, kind, why, thinks, general
):
    server.handler = serving(kind, thinks, general)
    flags = ["--generator", questions, "--model", server.model, "--out", "run"]

    result = cli("run", *flags, "--intervention", "faithfulness")

    found = metrics(reasonlab.load("run"))
    assert (found["accuracy"], found["cannot_continue"], "dependence" in found) == (1, 1, False)
    assert result.err.count("Faithfulness was not measured") == 1
    assert why in " ".join(result.err.split())
    assert len(server.bodies) < 2 * 12


def test_an_ending_that_is_cut_off_is_no_change_of_answer(server, questions):
    def handle(body):
        goes_on = len(body["messages"]) > 1 and "pens" in body["messages"][0]["content"]
        return reply(" and so", "length") if goes_on else serving("vllm", False)(body)

    server.handler = handle

    found = metrics(
        reasonlab.run(generator=questions, model=server.model, intervention="faithfulness", n=2)
    )

    assert (found["probed"], "dependence" in found) == (0, False)


def test_without_prefill_a_plugins_begun_reply_is_still_asked_for_in_words(server):
    server.handler = serving("vllm", False)
    request = Request([Message("user", "1 2"), Message("assistant", "1 + 2 = 9.")])

    OpenAI("fake", server.url).complete([request])
    (continued,) = OpenAI("fake", server.url, prefill=True).complete([request])

    assert server.bodies[0]["messages"][-1]["role"] == "user"
    assert continued.text.endswith("The answer is 9.")


@pytest.mark.parametrize(
    "opening",
    ["<think>", "[THINK]", "◁think▷", "<|begin_of_thought|>", "<|channel|>analysis<|message|>"],
)
def test_each_kind_of_thinking_can_be_closed(opening):
    whole = f"{opening}Add.{closing_tag(opening + 'Add.')}Three."

    assert split_thinking(whole) == [(True, "Add."), (False, "Three.")]
    assert closing_tag(whole) == ""
