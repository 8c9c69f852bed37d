"""Training the locator on flawed traces that the vote goes against."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from random import Random

import attrs
import numpy as np
import torch
from safetensors.numpy import save_file
from torch import Tensor, nn

from reasonlab.core import InputError, Trace, derive_rng
from reasonlab.plugins.consensus.features import Alignment
from reasonlab.plugins.consensus.locator import LAYERS, Array, squashed
from reasonlab.plugins.consensus.solutions import vote_on
from reasonlab.plugins.toolkit.answers import split_sentences
from reasonlab.plugins.toolkit.rules import apply_rules

_MEMBERS, _BATCH, _LONGEST, _FEWEST = 5, 128, 24, 50
_PREPARING = 0.8


def _regrouped(trace: Trace, rng: Random) -> Trace:
    """The same solution in longer steps, perhaps after an introduction, as chat models write."""
    steps: list[str] = []
    if rng.random() < 0.5:
        given = split_sentences(trace.question)[:-1] if rng.random() < 0.5 else []
        steps.append(
            " ".join(["To solve this problem, let us go through it step by step.", *given])
        )
    first = 0
    for at, step in enumerate(trace.steps):
        if steps and rng.random() < 0.25:
            steps[-1] += f" {step}"
        else:
            steps.append(step)
        first = len(steps) - 1 if at == trace.labels["first_error"] else first
    return attrs.evolve(trace, steps=steps, channels=(), labels={"first_error": first})


def _examples(trace: Trace, seed: int) -> Iterator[tuple[Array, int]]:
    if trace.labels["first_error"] is None or not 0 < len(trace.steps) < _LONGEST:
        return
    if (vote := vote_on(trace.question, trace.steps, trace.samples)) and not vote.agrees:
        for one in (trace, _regrouped(trace, derive_rng(seed, *trace.steps))):
            yield squashed(Alignment(apply_rules(one), vote).rows()), one.labels["first_error"]


def train(
    sources: Mapping[str, Sequence[Trace]],
    file: Path,
    steps: int,
    seed: int,
    progress: Callable[[float], None],
) -> dict[str, int]:
    """Write the weights, and return how many traces of each source taught them."""
    total, done = sum(map(len, sources.values())), 0
    examples: list[tuple[Array, int]] = []
    weights: list[float] = []
    counts = {}
    for name, traces in sources.items():
        before = len(examples)
        # Samples are parsed once for all the traces of a question, if those come together.
        for trace in sorted(traces, key=lambda one: one.question):
            examples += _examples(trace, seed)
            progress(_PREPARING * (done := done + 1) / total)
        counts[name] = (len(examples) - before) // 2
        # By the root of its size, so that a large source does not drown a small one.
        weights += [1 / math.sqrt(counts[name] or 1)] * (len(examples) - before)
    if len(examples) < 2 * _FEWEST:
        raise InputError(
            f"Only {len(examples) // 2} flawed traces have `samples` that outvote them. "
            f"'consensus' needs at least {_FEWEST} to learn from."
        )
    rows = np.vstack([one for one, _ in examples])
    mean, scale = rows.mean(0), rows.std(0) + 0.05
    inputs = [torch.from_numpy((one - mean) / scale) for one, _ in examples]
    firsts = torch.tensor([first for _, first in examples])
    members = []
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        for number in range(1, _MEMBERS + 1):
            members.append(_member(inputs, firsts, torch.tensor(weights), steps))
            progress(_PREPARING + (1 - _PREPARING) * number / _MEMBERS)
    stored = {"mean": mean, "scale": scale}
    for layer in range(LAYERS):
        linear = [member[layer] for member in members]
        stored[f"weight{layer}"] = np.stack([one.weight.detach().numpy().T for one in linear]).copy(
            order="C"
        )
        stored[f"bias{layer}"] = np.stack([one.bias.detach().numpy()[None] for one in linear])
    save_file(stored, file)
    return counts


def _member(
    inputs: Sequence[Tensor], firsts: Tensor, weights: Tensor, steps: int
) -> list[nn.Linear]:
    layers = [nn.Linear(inputs[0].shape[1], 96), nn.Linear(96, 48), nn.Linear(48, 1)]
    network = nn.Sequential(
        nn.Dropout(0.1), layers[0], nn.ReLU(), nn.Dropout(0.2), layers[1], nn.ReLU(), layers[2]
    )
    optimizer = torch.optim.AdamW(network.parameters(), 3e-3, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=steps)
    for _ in range(steps):
        chosen = torch.multinomial(weights, _BATCH, replacement=True)
        batch = [inputs[at] for at in chosen.tolist()]
        odds = network(torch.cat(batch))[:, 0].split([len(one) for one in batch])
        logits = nn.utils.rnn.pad_sequence(list(odds), batch_first=True, padding_value=-1e4)
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits, firsts[chosen]).backward()
        optimizer.step()
        schedule.step()
    return layers
