from itertools import product
from pathlib import Path
from typing import get_args

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import reasonlab
from reasonlab.core import InputError, Lesson, Request, Source, Stage
from reasonlab.plugins.alchemy.generator import Alchemy
from reasonlab.plugins.scratch import batches, optimizers
from reasonlab.plugins.scratch.backend import Scratch
from reasonlab.plugins.scratch.decoding import decode
from reasonlab.plugins.scratch.network import Transformer
from reasonlab.plugins.scratch.shape import SIZES, Positions
from reasonlab.plugins.scratch.vocabulary import END, Vocabulary

from support.toys import Sums

SHAPES = list(product(["gpt", "llama"], get_args(Positions)))


def network(words=12, **options):
    torch.manual_seed(0)
    built = Transformer(Scratch(**options).shape, words).eval()
    built.initialise(0.3, gpt2=True)
    return built


def by_label(run, metric):
    return {cell["label"]: cell["metrics"][metric]["value"] for cell in run.summary["cells"]}


@pytest.fixture(scope="module")
def mirage(tmp_path_factory):
    return reasonlab.run(seed=0, n=300, out=tmp_path_factory.mktemp("mirage"), progress=False)


def test_the_default_run_learns_its_tasks_and_survives_one_shift_of_four(mirage):
    scores = by_label(mirage, "exact_match")
    shifted = [score for label, score in scores.items() if "ID" not in label]

    assert [score >= 0.99 for label, score in scores.items() if "ID" in label] == [True] * 3
    assert [score <= 0.02 for score in shifted[:3]] == [True] * 3
    assert shifted[3] >= 0.9
    assert set(by_label(mirage, "seen_in_training").values()) == {0}
    assert mirage.summary["warnings"] == []


def test_a_second_run_reuses_the_models_and_needs_no_workers_to_agree(mirage, cli):
    result = cli("run", "--seed", 0, "-n", 300, "--executor", "local:1", "--out", "again")

    assert "Reusing 3 trained" in result.err
    assert "Training:" not in result.err
    assert reasonlab.load("again").summary == mirage.summary


def test_a_checkpoint_is_safetensors_and_runs_by_itself(mirage):
    folder = Path(mirage.cells[-3].training[-1]["checkpoint"])

    run = reasonlab.run(generator="alchemy:f1f1", model=f"scratch:checkpoint={folder}", n=50)

    assert {file.suffix for file in folder.iterdir()} == {".safetensors", ".json", ".bin"}
    assert list(by_label(run, "exact_match").values()) == [1]
    assert run.cells[0].training == []


def test_a_damaged_checkpoint_is_named(mirage, tmp_path):
    for file in Path(mirage.cells[-1].training[-1]["checkpoint"]).glob("scratch.*"):
        (tmp_path / file.name).write_bytes(file.read_bytes()[:5000])

    with pytest.raises(InputError, match=r"scratch\.safetensors is damaged"):
        Scratch(checkpoint=tmp_path).complete([Request("A")])


def test_training_depends_on_the_seed_alone(tmp_path):
    def weights(name, seed):
        (tmp_path / name).mkdir()
        Scratch(steps=3, dropout=0.1).train(
            Lesson(Stage((Source(Alchemy()),)), seed), tmp_path / name
        )
        return (tmp_path / name / "scratch.safetensors").read_bytes()

    assert weights("a", 1) == weights("b", 1) != weights("c", 2)


def test_it_learns_the_words_of_a_generator_that_declares_none():
    run = reasonlab.run(generator=Sums(depth=0), model="scratch:layers=1", n=5, progress=False)

    assert {trace.response for trace in run.traces()} == {"They make 0.\nThe answer is 0."}


@pytest.mark.parametrize(("arch", "positions"), SHAPES)
def test_cached_decoding_equals_decoding_one_prompt_afresh(arch, positions):
    model = network(words=5, arch=arch, positions=positions)
    prompts = torch.randint(0, 5, (12, 4)).tolist()

    def afresh(prompt):
        reply = []
        while len(reply) < 30 and reply[-1:] != [END]:
            reply.append(int(model(torch.tensor([prompt + reply]))[0, -1].argmax()))
        return reply

    assert decode(model, prompts, 30, 0, []) == list(map(afresh, prompts))


@pytest.mark.parametrize("positions", get_args(Positions))
def test_only_a_model_without_positions_is_blind_to_order(positions):
    model = network(layers=1, positions=positions)

    first, second = model(torch.tensor([[3, 4, 5, 6], [5, 3, 4, 6]]))[:, -1]

    assert torch.allclose(first, second, atol=1e-5) == (positions == "none")


def test_a_sample_does_not_depend_on_the_rest_of_its_batch():
    model, prompts = network(), [[3, 4]] * 6

    together = decode(model, prompts, 10, 2.0, list(range(6)))

    assert together == [decode(model, prompts[:1], 10, 2.0, [seed])[0] for seed in range(6)]
    assert len(set(map(tuple, together))) > 3


@pytest.mark.parametrize(("size", "arch"), list(product(SIZES, ["gpt", "llama"])))
def test_every_size_builds_with_the_stated_number_of_weights(size, arch):
    shape = Scratch(size, arch).shape

    with torch.device("meta"):
        built = Transformer(shape, 34)
        logits = built(torch.zeros(1, 5, dtype=torch.long))

    assert sum(weight.numel() for weight in built.parameters()) == shape.parameters(34)
    assert logits.shape == (1, 5, 34)


def test_adamw_equals_torchs():
    ours, theirs = (torch.ones(3, 4, requires_grad=True) for _ in range(2))
    optimizer = optimizers.AdamW([ours], 0.1, 0.01, (0.9, 0.999))
    reference = torch.optim.AdamW([theirs], 0.1, weight_decay=0.01)

    for _ in range(5):
        ours.grad = theirs.grad = torch.randn(3, 4)
        reference.step()
        with torch.no_grad():
            optimizer.step(1.0)

    assert torch.allclose(ours, theirs, atol=1e-6)


def test_packings_fill_the_context_in_their_own_ways():
    skip = batches.IGNORED
    lines = [([5, 6, END], [skip, 6, END])] * 4

    padded, grouped = (list(batches.pack(iter(lines), how, 4)) for how in ("pad", "group"))

    assert padded == [([5, 6, END, 0], [skip, 6, END, 0])] * 4
    assert [tokens for tokens, _ in grouped] == [[5, 6, END, 5], [6, END, 5, 6], [END, 5, 6, END]]
    assert grouped[1][1] == [skip, skip, skip, 6]


@given(st.lists(st.text("ab1.,\n[]<>é", min_size=1), min_size=1).map(" ".join))
def test_known_text_survives_the_vocabulary(text):
    vocabulary = Vocabulary().extended(["[F1]"], [text])

    assert vocabulary.decode(vocabulary.encode(text)) == text
