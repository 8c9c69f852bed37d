"""`hf` on published chat templates, which TRL ships, and on templates with known faults."""

import json
import time
from importlib.util import find_spec
from pathlib import Path

import pytest

import reasonlab
from reasonlab.core import Completion, InputError, Message, Request, closing_tag, split_thinking
from reasonlab.plugins.hf import loading, prompts
from reasonlab.plugins.hf.backend import HuggingFace
from reasonlab.plugins.openai.dialect import used_up_by_thinking

from support.tiny import make, word_tokenizer

PLAIN = "{% for m in messages %}{{ m.content }} Z {% endfor %}"
TYPED = (
    "{% for m in messages %}{% for part in m.content %}{{ part.text }}{% endfor %} Z{% endfor %}"
)


def published(name):
    folder = Path(find_spec("trl").origin).with_name("chat_templates")
    return (folder / f"{name}.jinja").read_text()


def prompt_of(backend, *messages):
    tokenizer, _ = loading.load_tokenizer(backend)
    return tokenizer.decode(prompts.encode(backend, tokenizer, messages)[0])


@pytest.mark.parametrize(
    "name", ["smolvlm", "idefics2", "idefics3", "llava_next", "qwen3", "gemma4"]
)
def test_the_question_reaches_the_prompt(tmp_path, name):
    make(tmp_path, template=published(name))

    assert "C D" in prompt_of(HuggingFace(str(tmp_path)), Message("user", "B C D E"))


def test_a_template_that_drops_a_message_is_refused(tmp_path):
    make(tmp_path, template="{{ messages[-1].content }}")

    with pytest.raises(InputError, match="leaves a message out"):
        HuggingFace(str(tmp_path), system="A").complete([Request("B")])


def test_a_processors_template_is_used(tmp_path):
    make(tmp_path)
    (tmp_path / "chat_template.json").write_text(json.dumps({"chat_template": PLAIN}))
    backend = HuggingFace(str(tmp_path))

    assert prompt_of(backend, Message("user", "A")) == "A Z"
    assert backend.cache_key(Request("A"))[4:] == ["processor's template"]


@pytest.mark.parametrize(("template", "additions"), [(PLAIN, []), (TYPED, ["typed parts"])])
def test_only_replies_to_prompts_that_were_wrong_leave_the_cache(tmp_path, template, additions):
    make(tmp_path, template=template)

    assert HuggingFace(str(tmp_path)).cache_key(Request("A"))[4:] == additions


def test_the_date_in_a_prompt_does_not_follow_the_clock(tmp_path):
    today = time.strftime("%F")
    make(tmp_path, template=f"{{{{ 'X' if strftime_now('%F') == '{today}' else 'Y' }}}} {PLAIN}")
    backend = HuggingFace(str(tmp_path))

    assert prompt_of(backend, Message("user", "A")) == "Y A Z"
    assert backend.cache_key(Request("A"))[4:] == ["2026-01-01"]


def test_a_variable_that_the_template_never_reads_is_named(tmp_path, caplog):
    make(tmp_path, template="{{ thinking }}" + PLAIN)
    variables = {"enable_thinking": False, "thinking": ""}

    HuggingFace(str(tmp_path), template=variables, max_tokens=1).complete([Request("A")])

    assert [
        "'enable_thinking'" in message for message in caplog.messages if "reads" in message
    ] == [True]


def reply_as_written_by(name):
    """Return the text that a template writes for a reply, after its generation prompt."""
    if name == "gemini":
        return "<thought>Maybe \\boxed{5}.</thought>It is 7."
    render = word_tokenizer(published(name)).apply_chat_template
    thought = dict.fromkeys(("reasoning_content", "reasoning", "thinking"), "Maybe \\boxed{5}.")
    turns = [
        {"role": "user", "content": "?"},
        {"role": "assistant", "content": "It is 7."} | thought,
    ]
    prompt = render(turns[:1], tokenize=False, add_generation_prompt=True, enable_thinking=True)
    return render(turns, tokenize=False, enable_thinking=True).removeprefix(prompt)


@pytest.mark.parametrize("name", ["diffusion_gemma", "muse_glimmer", "inkling", "gptoss", "gemini"])
def test_a_guess_in_the_thinking_is_not_the_answer(name):
    whole = reply_as_written_by(name)
    cut = whole[: whole.index("}.") + 2]

    parts = [(thinking, text.strip()) for thinking, text in split_thinking(whole)]

    assert parts == [(True, "Maybe \\boxed{5}."), (False, "It is 7.")]
    assert reasonlab.grade(whole, 7).correct
    assert used_up_by_thinking(Completion(cut, truncated=True))
    assert split_thinking(cut + closing_tag(cut) + "It is 7.")[-1] == (False, "It is 7.")
