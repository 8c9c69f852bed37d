"""Training the locator on flawed traces that are outvoted by their samples."""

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
from reasonlab.plugins.consensus.locator import LAYERS, Array, log_scaled
from reasonlab.plugins.consensus.solutions import vote_on
from reasonlab.plugins.toolkit.rules import apply_rules
from reasonlab.plugins.toolkit.text import split_sentences

_MEMBERS, _BATCH_SIZE, _MAX_STEPS, _MIN_TRACES = 5, 128, 24, 50
_PREPARATION_SHARE = 0.8  # The share of the progress bar that computing the features takes.


def _regrouped(trace: Trace, rng: Random) -> Trace:
    """Return the solution with some steps merged and perhaps an introduction, as in chat."""
    steps: list[str] = []
    if rng.random() < 0.5:
        statements = split_sentences(trace.question)[:-1] if rng.random() < 0.5 else []
        steps.append(
            " ".join(["To solve this problem, let us go through it step by step.", *statements])
        )
    first = 0
    for index, step in enumerate(trace.steps):
        if steps and rng.random() < 0.25:
            steps[-1] += f" {step}"
        else:
            steps.append(step)
        if index == trace.labels["first_error"]:
            first = len(steps) - 1
    return attrs.evolve(trace, steps=steps, channels=(), labels={"first_error": first})


def _examples(trace: Trace, seed: int) -> Iterator[tuple[Array, int]]:
    if trace.labels["first_error"] is None or not 0 < len(trace.steps) < _MAX_STEPS:
        return
    if (vote := vote_on(trace.question, trace.steps, trace.samples)) and not vote.agrees:
        for variant in (trace, _regrouped(trace, derive_rng(seed, *trace.steps))):
            yield (
                log_scaled(Alignment(apply_rules(variant), vote).rows()),
                variant.labels["first_error"],
            )


def train(
    sources: Mapping[str, Sequence[Trace]],
    file: Path,
    steps: int,
    seed: int,
    progress: Callable[[float], None],
) -> dict[str, int]:
    """Train and save the weights, and return how many traces of each source were used."""
    total, done = sum(map(len, sources.values())), 0
    examples: list[tuple[Array, int]] = []
    weights: list[float] = []
    counts = {}
    for name, traces in sources.items():
        before = len(examples)
        # Sorting by question lets consecutive traces reuse the cached parse of their samples.
        for trace in sorted(traces, key=lambda trace: trace.question):
            examples += _examples(trace, seed)
            done += 1
            progress(_PREPARATION_SHARE * done / total)
        counts[name] = (len(examples) - before) // 2
        # Each source's total weight is the square root of its size, so large ones do not dominate.
        weights += [1 / math.sqrt(counts[name] or 1)] * (len(examples) - before)
    if len(examples) < 2 * _MIN_TRACES:
        raise InputError(
            f"Only {len(examples) // 2} flawed traces have `samples` that outvote them. "
            f"'consensus' needs at least {_MIN_TRACES} to learn from."
        )
    rows = np.vstack([features for features, _ in examples])
    mean, scale = rows.mean(0), rows.std(0) + 0.05
    inputs = [torch.from_numpy((features - mean) / scale) for features, _ in examples]
    first_errors = torch.tensor([first for _, first in examples])
    members = []
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        for number in range(1, _MEMBERS + 1):
            members.append(_train_member(inputs, first_errors, torch.tensor(weights), steps))
            progress(_PREPARATION_SHARE + (1 - _PREPARATION_SHARE) * number / _MEMBERS)
    stored = {"mean": mean, "scale": scale}
    for layer in range(LAYERS):
        linears = [member[layer] for member in members]
        matrices = [linear.weight.detach().numpy().T for linear in linears]
        biases = [linear.bias.detach().numpy()[None] for linear in linears]
        stored[f"weight{layer}"] = np.stack(matrices).copy(order="C")
        stored[f"bias{layer}"] = np.stack(biases)
    save_file(stored, file)
    return counts


def _train_member(
    inputs: Sequence[Tensor], first_errors: Tensor, weights: Tensor, steps: int
) -> list[nn.Linear]:
    layers = [nn.Linear(inputs[0].shape[1], 96), nn.Linear(96, 48), nn.Linear(48, 1)]
    network = nn.Sequential(
        nn.Dropout(0.1), layers[0], nn.ReLU(), nn.Dropout(0.2), layers[1], nn.ReLU(), layers[2]
    )
    optimizer = torch.optim.AdamW(network.parameters(), 3e-3, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=steps)
    for _ in range(steps):
        chosen = torch.multinomial(weights, _BATCH_SIZE, replacement=True)
        batch = [inputs[index] for index in chosen.tolist()]
        odds = network(torch.cat(batch))[:, 0].split([len(features) for features in batch])
        logits = nn.utils.rnn.pad_sequence(list(odds), batch_first=True, padding_value=-1e4)
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits, first_errors[chosen]).backward()
        optimizer.step()
        schedule.step()
    return layers
