"""The `hf` backend: tiny random models of several families, and a real one."""

import json

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import reasonlab
from reasonlab.core import InputError, Message, Request
from reasonlab.plugins.hf import batching, engine, prompts
from reasonlab.plugins.hf.backend import HuggingFace

from support.tiny import FAMILIES, PROMPTS, greedy, make, texts


@pytest.mark.parametrize("family", FAMILIES)
def test_batched_replies_equal_single_ones(tmp_path, family):
    model, tokenizer = make(tmp_path, family)
    limits = [70, 3, 12, 1, 30, 9, 20]
    backend = HuggingFace(str(tmp_path), batch_size=3)

    replies = texts(
        backend, [Request(p, max_tokens=n) for p, n in zip(PROMPTS, limits, strict=True)]
    )

    assert replies == [greedy(model, tokenizer, p, n) for p, n in zip(PROMPTS, limits, strict=True)]
    assert engine.load(backend).batch is FAMILIES[family][1]


@pytest.mark.parametrize("family", ["llama", "bloom"])
def test_sampling_follows_the_requests_seed_whatever_the_batch(tmp_path, family):
    make(tmp_path, family)
    requests = [Request("A B", seed=seed) for seed in (1, 2, 3, 1)]

    def sampled(**options):
        return texts(
            HuggingFace(str(tmp_path), **{"temperature": 2.0, "max_tokens": 12} | options), requests
        )

    assert sampled(batch_size=1) == sampled(batch_size=4)
    assert len(set(sampled())) == 3
    assert sampled(top_p=1e-6) == sampled(temperature=0.0)


def test_running_out_of_memory_halves_the_batch_and_changes_no_reply(tmp_path, monkeypatch, caplog):
    make(tmp_path)
    backend, requests = HuggingFace(str(tmp_path), max_tokens=10), list(map(Request, PROMPTS))
    expected = texts(backend, requests)
    forward = batching.ContinuousBatch.forward

    def tight(batch):
        if sum(len(row.tokens) for row in batch.rows) > 50:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return forward(batch)

    monkeypatch.setattr(batching.ContinuousBatch, "forward", tight)

    assert texts(backend, requests) == expected
    assert "Out of memory" in caplog.text


def test_a_prompt_beyond_the_context_fails_alone(tmp_path):
    make(tmp_path, "gpt2")

    long, tight, short = HuggingFace(str(tmp_path)).complete(
        [Request("A " * n) for n in (200, 125, 1)]
    )

    assert "does not fit" in long.error
    assert (tight.error, short.error) == (None, None)
    assert tight.prompt_tokens + tight.completion_tokens <= 128


def test_a_chat_template_is_applied_once_with_its_variables(tmp_path):
    template = (
        "<s> {% for m in messages %}{{ m.content }} Z {% endfor %}"
        "{% if add_generation_prompt %}Y{% if think %} <think>{% endif %}{% endif %}"
    )
    _, tokenizer = make(tmp_path, template=template)

    def prompt(**options):
        tokens, opening = prompts.encode(
            HuggingFace(str(tmp_path), **options), tokenizer, [Message("user", "A")]
        )
        return tokenizer.decode(tokens), opening

    assert prompt() == ("<s> A Z Y", "")
    assert prompt(system="S", template={"think": True}) == ("<s> S Z A Z Y <think>", "<think>")
    assert prompt(chat=False) == ("<s> A", "")


@pytest.fixture
def adapted(tmp_path):
    _, tokenizer = make(tmp_path / "base")
    base = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "base")
    config = peft.LoraConfig(
        r=4, target_modules=["q_proj", "v_proj"], init_lora_weights=False, lora_dropout=0.5
    )
    model = peft.get_peft_model(base, config).eval()
    model.save_pretrained(tmp_path / "adapter")
    return model, tokenizer


def test_an_adapter_gives_pefts_own_replies(adapted):
    requests = [Request(prompt, max_tokens=8) for prompt in PROMPTS]
    expected = [greedy(*adapted, prompt, 8) for prompt in PROMPTS]

    assert texts(HuggingFace("base", adapter="adapter"), requests) == expected
    assert texts(HuggingFace("adapter"), requests) == expected
    assert texts(HuggingFace("base"), requests) != expected


def test_an_adapter_with_missing_weights_is_refused(adapted):
    path = "adapter/adapter_model.safetensors"
    save_file({key: w for key, w in load_file(path).items() if "layers.1" not in key}, path)

    with pytest.raises(InputError, match="4 weights are missing"):
        HuggingFace("base", adapter="adapter").complete([Request("A")])


def test_new_weights_in_a_folder_are_not_answered_from_the_cache(tmp_path):
    def responses():
        run = reasonlab.run(generator="alchemy", model="hf:model,max_tokens=6", n=4, progress=False)
        return {trace.id: trace.response for trace in run.traces()}

    make(tmp_path / "model")
    first = responses()
    make(tmp_path / "model", "qwen3")

    assert responses() != first


def test_code_that_comes_with_a_model_is_not_run_unasked(tmp_path):
    make(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    remote = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    (tmp_path / "config.json").write_text(
        json.dumps(config | {"model_type": "own", "auto_map": remote})
    )
    (tmp_path / "own.py").write_text("open('ran', 'w')")

    with pytest.raises(InputError, match="custom code"):
        HuggingFace(str(tmp_path)).complete([Request("A")])

    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("tune", ["lora", "full"])
def test_fine_tuning_teaches_the_task_over_two_stages(tmp_path, tune):
    make(tmp_path / "model", initializer_range=0.1)
    spec = {
        "generator": "alchemy:f2,length=2,atoms=[letters:4],holdout=0",
        "model": f"hf:model,tune={tune},learning_rate=0.01,max_tokens=6",
        "train": {"stages": [{"steps": 150}, {"steps": 1}]},
    }

    run = reasonlab.run(spec, progress=False)

    assert run.summary["cells"][0]["metrics"]["exact_match"]["value"] > 0.8
    assert [stage["steps"] for stage in run.cells[0].training] == [150, 1]


def test_a_real_model_gives_the_text_of_generate(smol):
    questions = ["What is the capital of France?", "Count from one to twenty in words.", "Hi"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(smol)
    model = transformers.AutoModelForCausalLM.from_pretrained(smol, dtype="float32")

    backend = HuggingFace(str(smol), max_tokens=14, dtype="float32")
    replies = backend.complete(list(map(Request, questions)))

    for prompt, reply in zip(questions, replies, strict=True):
        turns = [{"role": "user", "content": prompt}]
        inputs = tokenizer.apply_chat_template(
            turns, add_generation_prompt=True, return_tensors="pt"
        )
        written = model.generate(**inputs, max_new_tokens=14, do_sample=False)[
            0, reply.prompt_tokens :
        ]
        assert reply.text == tokenizer.decode(written, skip_special_tokens=True)
    assert [reply.truncated for reply in replies[:2]] == [False, True]
