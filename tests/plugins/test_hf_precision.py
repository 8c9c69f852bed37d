"""`hf` in each number type, and the record of which one ran."""

import json

import pytest
import torch
import transformers

import reasonlab
from reasonlab.core import InputError, Request, RunStopped
from reasonlab.plugins.hf import engine, options, packing, precision
from reasonlab.plugins.hf.backend import HuggingFace

from support.tiny import PROMPTS, make, x86

WIDE = {"hidden_size": 128, "intermediate_size": 256, "head_dim": 32, "initializer_range": 0.05}


def first_logits(backend, tokens):
    model = engine.load(backend).runnable.model
    batch = engine.load(backend).batch(engine.load(backend).runnable)
    batch.rows.append(engine.Row(None, list(tokens), len(tokens), 1))
    with torch.inference_mode():
        return batch.forward()[0][0].float().cpu(), model


@pytest.mark.parametrize(
    ("dtype", "tolerance"),
    [
        ("float32", 1e-5),
        pytest.param("float16", 1e-3, marks=x86),
        ("bfloat16", 3e-2),
        pytest.param("int8", 6e-2, marks=x86),
    ],
)
def test_each_type_stays_near_float32_even_with_an_outlier(tmp_path, dtype, tolerance):
    model, _ = make(tmp_path, dtype="bfloat16", attention_bias=True, **WIDE)
    model.model.embed_tokens.weight.data[:, 7] = 1.5
    model.save_pretrained(tmp_path)
    tokens = [0, 9, 12, 8, 20]
    reference = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype="float32")
    expected = reference(torch.tensor([tokens])).logits[0, -1]

    logits, _ = first_logits(HuggingFace(str(tmp_path), dtype=dtype, device="cpu"), tokens)

    assert (logits - expected).norm() / expected.norm() < tolerance


@pytest.mark.skipif(not torch.cpu._is_vnni_supported(), reason="needs a CPU with VNNI")
def test_int8_gives_the_same_products_with_and_without_vnni():
    linear, x = torch.nn.Linear(256, 64), torch.randn(1, 5, 256)
    with_vnni, without = packing._LastInput(), packing._LastInput()
    without.uses_onednn = False

    first, second = (packing._Int8Linear(linear, shared)(x) for shared in (with_vnni, without))

    assert torch.allclose(first, second, atol=5e-3)


@x86
def test_an_int8_row_is_rounded_alike_whatever_its_neighbours(tmp_path):
    make(tmp_path, dtype="bfloat16", **WIDE)
    backend = HuggingFace(str(tmp_path), dtype="int8", device="cpu")
    layer = engine.load(backend).runnable.model.lm_head
    x = torch.randn(3, 128) * torch.tensor([[1.0], [1000.0], [0.0]])

    assert torch.allclose(layer(x)[0], layer(x[:1])[0], atol=1e-5)
    assert layer(x)[2].abs().max() < 1e-10


@x86
@pytest.mark.parametrize("family", ["llama", "gpt2", "bloom", "gemma2"])
def test_half_size_weights_give_the_replies_of_float32(tmp_path, family):
    make(tmp_path, family, dtype="bfloat16")
    requests = [Request(prompt, max_tokens=6) for prompt in PROMPTS]

    def replies(dtype):
        backend = HuggingFace(str(tmp_path), dtype=dtype, device="cpu")
        return [reply.text for reply in backend.complete(requests)]

    assert replies("float16") == replies("float32")


@x86
@pytest.mark.parametrize("temperature", [0.0, 1.0])
def test_numbers_that_overflow_stop_the_run_and_name_the_type_that_holds_them(
    tmp_path, temperature
):
    model, _ = make(tmp_path, dtype="bfloat16")
    model.model.layers[0].input_layernorm.weight.data *= 1e6
    model.save_pretrained(tmp_path)

    def reply(dtype):
        backend = HuggingFace(str(tmp_path), dtype=dtype, device="cpu", temperature=temperature)
        return backend.complete([Request("A B", max_tokens=6)])[0]

    with pytest.raises(RunStopped, match="dtype=float32"):
        reply("float16")
    assert reply("float32").completion_tokens


def test_auto_never_rounds_a_float32_checkpoint_and_takes_bfloat16_where_it_is_fast(monkeypatch):
    def best(stored, *fast):
        monkeypatch.setattr(precision, "can_pack", lambda name: name in fast)
        return precision.best_type(stored, "cpu")

    assert best("float32", "bfloat16", "float16") == "float32"
    assert best("bfloat16", "bfloat16", "float16") == "bfloat16"
    assert best("bfloat16", "float16") == best("float16", "bfloat16", "float16") == "float16"
    assert best("bfloat16") == "float32"


def test_int8_is_refused_where_it_cannot_run(tmp_path, monkeypatch):
    make(tmp_path)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "DEFAULT")

    with pytest.raises(InputError, match="only on an x86 CPU"):
        HuggingFace(str(tmp_path), dtype="int8").check()


@pytest.fixture
def types_run(tmp_path, monkeypatch):
    """Runs four problems on a machine whose best type is given, and tells which types loaded."""
    make(tmp_path / "model", dtype="bfloat16")
    load = engine.load

    def run(best, out, **flags):
        used = []
        monkeypatch.setattr(options, "best_type", lambda *_: best)
        monkeypatch.setattr(
            engine, "load", lambda backend: used.append(backend.precision) or load(backend)
        )
        model = "hf:model,max_tokens=4,device=cpu"
        reasonlab.run(generator="alchemy", model=model, n=4, out=out, progress=False, **flags)
        return set(used)

    return run


def test_the_type_is_recorded_and_keys_the_cache(types_run, tmp_path):
    assert types_run("bfloat16", "a") == {"bfloat16"}
    assert types_run("bfloat16", "b") == set()
    assert types_run("float32", "c") == {"float32"}
    settled = json.loads((tmp_path / "a/spec.json").read_text())["settled"]
    assert list(settled.values()) == [{"dtype": {"cpu": "bfloat16"}}]


@pytest.mark.parametrize(("recorded", "expected"), [(True, "bfloat16"), (False, "float32")])
def test_a_run_resumes_in_the_type_that_it_began_in(types_run, tmp_path, recorded, expected):
    types_run("bfloat16", "a")
    (tmp_path / "a/traces.jsonl").write_text("")
    if not recorded:
        spec = json.loads((tmp_path / "a/spec.json").read_text())
        del spec["settled"]
        (tmp_path / "a/spec.json").write_text(json.dumps(spec | {"format": 1}))

    assert types_run("float16", "a", cache=False) == {expected}


def test_the_first_releases_replies_are_found_only_for_the_type_that_made_them(tmp_path):
    make(tmp_path, dtype="bfloat16")
    backend = HuggingFace(str(tmp_path), device="cpu")

    def key(dtype):
        backend.settle({"dtype": {"cpu": dtype}})
        return backend.format_1_key(Request("A"))[1][3]

    assert (key("float32"), key("bfloat16")) == ("auto", "bfloat16")


@x86
def test_int8_runs_on_a_torch_without_quantized_tensors(tmp_path, monkeypatch):
    make(tmp_path, dtype="bfloat16", **WIDE)
    monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: False)
    monkeypatch.delattr(torch, "_make_per_channel_quantized_tensor")

    def logits(dtype):
        return first_logits(HuggingFace(str(tmp_path), dtype=dtype, device="cpu"), [0, 9, 12])[0]

    assert (logits("int8") - logits("float32")).norm() / logits("float32").norm() < 6e-2
