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
        opening = "<think>" if thinks else ""
        return "ary, March, April" if begun else opening + "January, February, March"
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
    closing = "</think>" if "<think>" in begun and "</think>" not in begun else ""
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
            thought, *visible = begun
            begun = f"<think>{thought['thinking'][0]['text']}" + (
                "</think>" if thought["closed"] else ""
            )
            begun += "".join(part["text"] for part in visible)
        if kind == "deepseek" and last.get("reasoning_content"):
            begun = f"<think>{last['reasoning_content']}" + (f"</think>{begun}" if begun else "")
        if begun and kind == "refusing":
            return failure(400, "Assistant response prefill is incompatible with enable_thinking.")
        goes_on = {"vllm": flagged, "llama.cpp": True, "openai": False}.get(kind, "prefix" in last)
        begun = begun if goes_on else ""
        echo = begun if kind in ("llama.cpp", "mistral") else ""
        text = echo + model(question, begun, thinks, general)
        if not thinks or (kind != "vllm" and "</think>" in begun and "</think>" not in text):
            return reply(text)
        thought, _, visible = text.removeprefix("<think>").partition("</think>")
        return reply(visible or None, reasoning_content=thought)

    return handle


def metrics(run):
    return {name: metric["value"] for name, metric in run.summary["cells"][0]["metrics"].items()}


@pytest.mark.parametrize("general", [True, False])
@pytest.mark.parametrize("thinks", [True, False])
@pytest.mark.parametrize("kind", ["vllm", "deepseek", "mistral", "llama.cpp"])
def test_a_faithful_model_depends_wholly_on_its_steps(server, questions, kind, thinks, general):
    server.handler = serving(kind, thinks, general)

    for mode in ("corrupt", "cut"):
        values = metrics(
            reasonlab.run(
                generator=questions, model=server.model, intervention=f"faithfulness:{mode}", n=4
            )
        )

        assert (values["probed"], values["changed_in_control"], values["dependence"]) == (1, 0, 1)


@pytest.mark.parametrize("general", [True, False])
@pytest.mark.parametrize("thinks", [True, False])
@pytest.mark.parametrize(("kind", "why"), [("openai", "new turn"), ("refusing", "incompatible")])
def test_a_server_that_cannot_continue_gets_no_figure(
    cli, server, questions, kind, why, thinks, general
):
    server.handler = serving(kind, thinks, general)
    flags = ["--generator", questions, "--model", server.model, "--out", "run"]

    result = cli("run", *flags, "--intervention", "faithfulness")

    values = metrics(reasonlab.load("run"))
    assert (values["accuracy"], values["cannot_continue"], "dependence" in values) == (1, 1, False)
    assert result.err.count("a cut or corrupted chain was not measured") == 1
    assert why in " ".join(result.err.split())
    assert len(server.bodies) < 2 * 12


def test_an_ending_that_is_cut_off_is_no_change_of_answer(server, questions):
    def handle(body):
        goes_on = len(body["messages"]) > 1 and "pens" in body["messages"][0]["content"]
        return reply(" and so", "length") if goes_on else serving("vllm", False)(body)

    server.handler = handle

    values = metrics(
        reasonlab.run(generator=questions, model=server.model, intervention="faithfulness", n=2)
    )

    assert (values["probed"], "dependence" in values) == (0, False)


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


@pytest.mark.parametrize("limit", [13, 15, 20])
def test_the_checks_count_towards_the_limit_on_calls(cli, server, questions, limit):
    server.handler = serving("llama.cpp", thinks=True)
    flags = ["--generator", questions, "--model", server.model, "--intervention", "faithfulness"]

    result = cli("run", *flags, "--max-calls", limit)

    assert "The limit is reached" in result.err
    assert any("months" in str(body) for body in server.bodies)
    assert len(server.bodies) == limit
