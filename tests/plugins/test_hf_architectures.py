"""`hf` on thinking templates, long replies and model classes beyond the plain decoder."""

import json

import pytest
import torch
import transformers

import reasonlab
from reasonlab.core import InputError, Message, Request
from reasonlab.plugins.hf import batching, drafting, engine, loading, paging, prompts, threads
from reasonlab.plugins.hf.backend import HuggingFace

from support.tiny import GROUPED, PROMPTS, SMALL, WORDS, greedy, make, texts, word_tokenizer, x86

ENDLESS = {"eos_token_id": None, "max_position_embeddings": 512}


def test_a_long_reply_costs_its_neighbours_no_memory(tmp_path, monkeypatch):
    model, tokenizer = make(tmp_path, **ENDLESS)
    monkeypatch.setattr(loading, "end_tokens", lambda *_: [])
    used, forward = [], batching.ContinuousBatch.forward
    monkeypatch.setattr(
        batching.ContinuousBatch, "forward", lambda b: used.append(b.cache.used) or forward(b)
    )
    requests = [Request("A B", max_tokens=300), *(Request(p, max_tokens=50) for p in PROMPTS * 6)]

    replies = texts(HuggingFace(str(tmp_path), batch_size=8), requests)

    assert max(used) <= 7 + -(-303 // paging.PAGE_SIZE)
    assert replies[0].split("</s>")[0].strip() == greedy(model, tokenizer, "A B", 300)
    assert replies[1:8] == replies[-7:]


@pytest.mark.parametrize("temperature", [0.0, 0.3])
def test_drafts_save_steps_and_change_no_reply(tmp_path, monkeypatch, temperature):
    make(tmp_path, "mistral", initializer_range=0.15, **ENDLESS)
    monkeypatch.setattr(loading, "end_tokens", lambda *_: [])
    backend = HuggingFace(str(tmp_path), max_tokens=150, temperature=temperature)
    requests = [Request(prompt, seed=3, logprobs=True) for prompt in PROMPTS[:3]]
    steps, forward = [], batching.ContinuousBatch.forward
    engine.load(backend)
    monkeypatch.setattr(
        batching.ContinuousBatch, "forward", lambda b: steps.append(1) or forward(b)
    )

    drafted, count = backend.complete(requests), len(steps)
    monkeypatch.setattr(drafting, "_MAX_DRAFT", 0)
    plain = backend.complete(requests)

    assert [reply.text for reply in drafted] == [reply.text for reply in plain]
    assert [token.logprob for token in drafted[0].logprobs] == pytest.approx(
        [token.logprob for token in plain[0].logprobs], abs=1e-3
    )
    assert count < 150 or temperature


def test_samples_of_one_prompt_prefill_it_once(tmp_path):
    make(tmp_path)
    backend, widths = HuggingFace(str(tmp_path), max_tokens=1, temperature=1.0), []
    embedding = engine.load(backend).runnable.model.get_input_embeddings()
    embedding.register_forward_pre_hook(lambda _, args: widths.append(args[0].numel()))

    backend.complete([Request("A B C " * 30, seed=seed) for seed in range(8)])

    assert sum(widths) == 91 + 7


@pytest.mark.parametrize("paged", [True, False])
def test_a_long_row_does_not_change_its_neighbours_under_longrope(tmp_path, monkeypatch, paged):
    rope = {
        "rope_type": "longrope",
        "rope_theta": 10000.0,
        "short_factor": [1.0] * 4,
        "long_factor": [9.0] * 4,
        "original_max_position_embeddings": 16,
        "factor": 8.0,
    }
    model, tokenizer = make(tmp_path, rope_parameters=rope)
    if not paged:
        monkeypatch.setattr(engine, "enable_paging", lambda *_: False)
    asked = [("A B C " * 12, 8), ("Q", 9), ("A B C D E F G H I J K", 20), ("M N O P", 7)]

    replies = texts(HuggingFace(str(tmp_path)), [Request(p, max_tokens=n) for p, n in asked])

    assert replies == [greedy(model, tokenizer, p, n) for p, n in asked]


def test_an_encoder_decoder_gives_the_replies_of_generate(tmp_path):
    torch.manual_seed(0)
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4}
    config = transformers.T5Config(
        vocab_size=len(WORDS), decoder_start_token_id=0, initializer_factor=3.0, **sizes
    )
    model, tokenizer = transformers.T5ForConditionalGeneration(config).eval(), word_tokenizer()
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    backend, expected = HuggingFace(str(tmp_path)), []
    for limit, prompt in enumerate(PROMPTS, 2):
        written = model.generate(torch.tensor([tokenizer(prompt).input_ids]), max_new_tokens=limit)
        expected.append(tokenizer.decode([t for t in written[0, 1:].tolist() if t != 1]))

    assert texts(backend, [Request(p, max_tokens=n) for n, p in enumerate(PROMPTS, 2)]) == expected
    assert len(set(expected)) > 2
    begun = Request([Message("user", "A"), Message("assistant", "B")])
    assert "cannot continue" in backend.complete([begun])[0].error


def test_a_decoder_that_also_takes_images_answers_text(tmp_path):
    torch.manual_seed(0)
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    config = transformers.Mistral3Config(
        text_config=GROUPED | {"model_type": "mistral"},
        vision_config=vision | {"model_type": "pixtral", "num_attention_heads": 2},
        image_token_index=SMALL["pad_token_id"],
    )
    model = transformers.Mistral3ForConditionalGeneration(config).eval()
    model.save_pretrained(tmp_path)
    word_tokenizer().save_pretrained(tmp_path)

    replies = texts(HuggingFace(str(tmp_path), max_tokens=8), list(map(Request, PROMPTS)))

    assert replies == [greedy(model, word_tokenizer(), prompt, 8) for prompt in PROMPTS]


def test_a_quantised_model_names_the_library_that_it_lacks(tmp_path):
    make(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "bitsandbytes", "load_in_4bit": True}
    (tmp_path / "config.json").write_text(json.dumps(config))

    with pytest.raises(InputError, match=r"not installed.*bitsandbytes"):
        HuggingFace(str(tmp_path)).complete([Request("A")])


def test_only_a_model_too_large_for_one_gpu_is_spread(tmp_path, monkeypatch):
    model, _ = make(tmp_path)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)

    def spread(free, device="cuda"):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, free))
        auto, backend = transformers.AutoModelForCausalLM, HuggingFace(str(tmp_path))
        return loading._needs_every_gpu(
            backend, auto, model.config, torch.device(device), "float32"
        )

    size = 4 * model.num_parameters()
    assert (spread(size), spread(2 * size), spread(size, "cuda:1")) == (True, False, False)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_layers_on_two_devices_give_the_same_replies(tmp_path, monkeypatch):
    import accelerate

    model, tokenizer = make(tmp_path)
    load = loading.load_base

    def split(*args):
        whole, words = load(*args)
        places = dict.fromkeys(["model.embed_tokens", "model.rotary_emb", "model.layers.0"], 0)
        places |= dict.fromkeys(["model.layers.1", "model.norm", "lm_head"], "cpu")
        return accelerate.dispatch_model(whole, places, main_device="cpu"), words

    monkeypatch.setattr(loading, "load_base", split)
    backend = HuggingFace(str(tmp_path), max_tokens=70, batch_size=3)

    replies = texts(backend, list(map(Request, PROMPTS)))

    assert replies == [greedy(model, tokenizer, prompt, 70) for prompt in PROMPTS]
    assert engine.load(backend).batch is batching.ContinuousBatch


class Spelled:
    """A tokenizer that leaves the text as it is."""

    def __init__(self, template):
        self.chat_template = template
        self.get_chat_template = lambda *_: template
        self.apply_chat_template = word_tokenizer(template).apply_chat_template

    def __call__(self, text, **_):
        return transformers.BatchEncoding({"input_ids": text})


def test_channel_tokens_never_come_back_in_a_turn(tmp_path):
    make(tmp_path)
    harmony = Spelled(
        "{% for m in messages %}{% if '<|channel|>' in m.content %}{{ raise_exception('no') }}"
        "{% endif %}<|start|>{{ m.role }}<|message|>{{ m.content }}<|end|>{% endfor %}"
        "<|start|>assistant"
    )
    content = (
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>4"
    )
    turns = [
        Message("user", "2+2?"),
        Message("assistant", content),
        Message("user", f"See: {content}"),
    ]

    text, _ = prompts.encode(
        HuggingFace(str(tmp_path)), harmony, [*turns, Message("assistant", "", reasoning="So")]
    )

    assert "assistant<|message|>4<|end|><|start|>user<|message|>See:" in text
    assert text.endswith("<|start|>assistant<|channel|>analysis<|message|>So")


def test_fine_tuning_teaches_a_thinking_model_to_close_its_tag(tmp_path):
    template = "<s> {% for m in messages %}{{ m.content }} {% endfor %}<think>\n"
    vocabulary = [*WORDS, "</think>"]
    make(
        tmp_path / "model",
        template=template,
        vocabulary=vocabulary,
        vocab_size=len(vocabulary),
        initializer_range=0.1,
    )

    run = reasonlab.run(
        {
            "generator": "alchemy:f2,length=2,atoms=[letters:4],holdout=0",
            "model": "hf:model,learning_rate=0.01,max_tokens=8",
            "train": {"stages": [{"steps": 150}]},
        },
        progress=False,
    )

    metrics = run.summary["cells"][0]["metrics"]
    assert min(metrics["accuracy"]["value"], metrics["exact_match"]["value"]) > 0.8


def test_threads_are_given_up_while_the_cores_are_busy_and_taken_back_later(monkeypatch):
    clock, seen, cores = {"wall": 0.0, "cpu": 0.0}, [], [1.0]
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    monkeypatch.setattr(threads, "monotonic", lambda: clock["wall"])
    monkeypatch.setattr(threads, "process_time", lambda: clock["cpu"])

    class Model(torch.nn.Module):
        def forward(self):
            seen.append(torch.get_num_threads())
            clock["wall"] += 0.4
            clock["cpu"] += 0.4 * min(cores[0], seen[-1])

    model, before = Model(), torch.get_num_threads()
    threads.ThreadGovernor().watch(model)
    torch.set_num_threads(2)
    try:
        for step in range(9):
            cores[0] = 1.0 if step < 4 else 2.0
            model()
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)

    assert seen == [2, 1, 1, 2, 1, 1, 1, 2, 2]


def save_tiny(folder, family, dtype="float32", **settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **GROUPED | settings)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()
    model.save_pretrained(folder)
    word_tokenizer().save_pretrained(folder)
    loader = transformers.AutoModelForCausalLM
    return loader.from_pretrained(folder, dtype="float32", attn_implementation="eager")


@x86
@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("qwen3_moe", {"num_experts": 4, "moe_intermediate_size": 32}),
        ("gpt_oss", {"num_local_experts": 4}),
    ],
)
def test_experts_are_packed_like_other_weights(tmp_path, family, settings):
    model = save_tiny(tmp_path, family, "bfloat16", num_experts_per_tok=2, **settings)

    def backend(dtype):
        return HuggingFace(str(tmp_path), dtype=dtype, device="cpu", max_tokens=6)

    replies = texts(backend("float16"), list(map(Request, PROMPTS)))

    assert replies == [greedy(model, word_tokenizer(), prompt, 6) for prompt in PROMPTS]
    for dtype in ("float16", "int8"):
        loaded = engine.load(backend(dtype)).runnable.model
        assert max(weight.ndim for weight in loaded.parameters()) == 2
        assert not any(type(module) is torch.nn.Linear for module in loaded.modules())


YARN = {"rope_type": "yarn", "rope_theta": 1e4, "factor": 16.0}


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("gemma2", {"attn_logit_softcapping": 0.05, "query_pre_attn_scalar": 1}),
        (
            "ministral3",
            {
                "rope_parameters": YARN
                | {"original_max_position_embeddings": 8, "llama_4_scaling_beta": 3.0}
            },
        ),
        (
            "llama4_text",
            {
                "floor_scale": 8,
                "attn_scale": 3.0,
                "no_rope_layer_interval": 1,
                "num_local_experts": 2,
                "intermediate_size_mlp": 32,
            },
        ),
    ],
)
def test_attention_that_is_capped_or_scaled_by_position_is_exact(tmp_path, family, settings):
    model = save_tiny(tmp_path, family, **settings)

    replies = texts(HuggingFace(str(tmp_path), max_tokens=12), list(map(Request, PROMPTS)))

    assert replies == [greedy(model, word_tokenizer(), prompt, 12) for prompt in PROMPTS]
