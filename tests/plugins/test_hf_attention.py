"""Paged attention in half precision, and the trial that lets a model use it."""

import pytest
import torch

from reasonlab.core import Request
from reasonlab.plugins.hf import attention, batching, engine, paging, rows, scores
from reasonlab.plugins.hf.backend import HuggingFace

from support.tiny import make, x86

TYPES = ["float32", "bfloat16", pytest.param("float16", marks=x86), pytest.param("int8", marks=x86)]
WIDE = {"hidden_size": 128, "intermediate_size": 256, "head_dim": 32, "initializer_range": 0.08}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("queries_per_key", [1, 3, 20])
@pytest.mark.parametrize("size", [1, 300, 30_000])
def test_scores_of_any_size_give_the_attention_weights_of_float64(dtype, queries_per_key, size):
    torch.manual_seed(0)
    keys = torch.randn(70, 2, 16, paging.PAGE_SIZE)
    queries = torch.randn(70, 2, queries_per_key, 16)
    # One number adds the same amount to every score, as the biases of Qwen2's keys do.
    keys[:, :, 0], queries[..., 0] = size**0.5, size**0.5
    keys = keys.to(dtype)
    wanted = scores.Wanted(torch.ones(70, queries_per_key, dtype=torch.bool))

    weights = scores.page_scores(queries, keys, wanted).softmax(-1)

    expected = (queries.double() @ keys.double()).softmax(-1)
    assert (weights / expected - 1).abs().max() < 0.02


@pytest.mark.parametrize("dtype", TYPES)
def test_decoding_over_several_pages_stays_near_float32(tmp_path, dtype):
    make(tmp_path, dtype="bfloat16", max_position_embeddings=512, **WIDE)
    torch.manual_seed(0)
    texts = torch.randint(3, 30, (2, 200)).tolist()

    def last_logits(dtype):
        batch = batching.ContinuousBatch(
            engine.load(HuggingFace(str(tmp_path), dtype=dtype, device="cpu")).runnable
        )
        batch.rows += [
            rows.Row(None, text[:n], 0, 1) for text, n in zip(texts, (60, 125), strict=True)
        ]
        with torch.inference_mode():
            for _ in range(8):
                logits, _ = batch.forward()
                for row, text in zip(batch.rows, texts, strict=True):
                    row.tokens.append(text[len(row.tokens)])
        return logits.float()

    logits, expected = last_logits(dtype), last_logits("float32")

    tolerance = {"bfloat16": 3e-2, "int8": 8e-2}.get(dtype, 2e-3)
    assert (logits - expected).norm() / expected.norm() < tolerance


@pytest.mark.parametrize("dtype", TYPES)
def test_rounding_in_a_deep_model_does_not_cost_it_the_paged_cache(tmp_path, dtype):
    make(tmp_path, dtype="bfloat16", num_hidden_layers=24, **WIDE)

    loaded = engine.load(HuggingFace(str(tmp_path), dtype=dtype, device="cpu"))

    assert loaded.batch is batching.ContinuousBatch


@pytest.mark.parametrize("dtype", TYPES)
def test_a_model_that_attends_otherwise_keeps_its_own_attention(tmp_path, monkeypatch, dtype):
    make(tmp_path, dtype="bfloat16", **WIDE)
    attend = attention.Step.attend

    def mistaken(step, module, q, k, v, scale, window):
        return attend(step, module, q, k, v, scale * 1.3, window)

    monkeypatch.setattr(attention.Step, "attend", mistaken)
    backend = HuggingFace(str(tmp_path), dtype=dtype, device="cpu", max_tokens=3)

    assert engine.load(backend).batch is batching.PaddedBatch
    assert backend.complete([Request("A B")])[0].completion_tokens
