"""What runs on a GPU gives the CPU's results. The tests of `hf` use a GPU whenever there is one."""

import pytest
import torch
import transformers

import reasonlab
from reasonlab.core import Request
from reasonlab.plugins.hf import engine
from reasonlab.plugins.hf.backend import HuggingFace
from reasonlab.plugins.toolkit import embeddings

from support import write_lines
from support.tiny import PROMPTS, WORDS, make, texts, word_tokenizer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(autouse=True)
def _uses_the_gpu():
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    yield
    assert torch.cuda.max_memory_allocated() > before


def test_hf_takes_the_checkpoints_type_and_samples_as_the_cpu_does(tmp_path):
    make(tmp_path / "full")
    make(tmp_path / "half", dtype="bfloat16")
    requests = [
        Request(p, seed=seed, temperature=1.0, max_tokens=80) for seed, p in enumerate(PROMPTS)
    ]

    on_gpu, on_cpu = (
        texts(HuggingFace("full", device=device), requests) for device in ("cuda", "cpu")
    )

    assert on_gpu == on_cpu
    assert engine.load(HuggingFace("half")).runnable.model.dtype == torch.bfloat16
    assert all(reply.completion_tokens for reply in HuggingFace("half").complete(requests))


@pytest.mark.parametrize("option", ["", ",positions=alibi", ",positions=learned"])
def test_scratch_learns(option):
    run = reasonlab.run(
        generator="alchemy:f2",
        model=f"scratch:device=cuda{option}",
        executor="local:workers=1",
        n=200,
        progress=False,
    )

    assert run.summary["cells"][0]["metrics"]["exact_match"]["value"] > 0.95


@pytest.fixture
def encoder(tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 384, "num_hidden_layers": 1, "intermediate_size": 64}
    transformers.BertModel(transformers.BertConfig(len(WORDS), **sizes)).save_pretrained("encoder")
    tokenizer = word_tokenizer()
    tokenizer.pad_token = "</s>"
    tokenizer.save_pretrained("encoder")
    return str(tmp_path / "encoder")


def test_mlp_learns_from_embeddings_made_on_the_gpu(tmp_path, cli, encoder):
    def row(number):
        steps = ["A B", "C D", "E F"]
        if (wrong := number % 4 - 1) >= 0:
            steps[wrong] += " Z Z Z"
        return {"question": f"Q {number}", "steps": steps, "first_error": wrong}

    data = write_lines(tmp_path / "data.jsonl", map(row, range(300)))

    fitted = cli("fit-verifier", f"mlp:encoder={encoder},steps=120", data, "--out", "mine")

    assert fitted.status == 0, fitted.err
    assert embeddings._load(encoder, False).device.type == "cuda"
    assert reasonlab.check("Q", ["A B", "C D Z Z Z", "E F"], verifier="mlp:mine").first_error == 1


def test_prm_scores_as_on_the_cpu(tmp_path):
    template = "{% for m in messages %}{{ m.content }} Y {% endfor %}"
    words = [*WORDS, "+", "-"]
    make(tmp_path / "prm", template=template, vocabulary=words, vocab_size=len(words))

    def scores(device):
        verifier = f"prm:{tmp_path / 'prm'},layout=chat,device={device}"
        return reasonlab.check("A B", ["C D", "E F G"], verifier=verifier).scores

    assert scores("cuda") == pytest.approx(scores("cpu"), abs=1e-4)
