"""Examples as batches of tensors, under each packing."""

from collections.abc import Iterator
from itertools import islice

import attrs
import numpy as np
import torch
from torch import Tensor

from reasonlab.core import Example, InputError
from reasonlab.plugins.scratch.vocabulary import END, PAD, Vocabulary

IGNORED = -100
Line = tuple[list[int], list[int]]
"""A sequence's tokens, and its labels: the same tokens, with IGNORED where no loss applies."""


@attrs.frozen
class Batch:
    """`targets` (B, T - skip) follow `inputs` (B, T). `answers` marks completion tokens."""

    inputs: Tensor
    targets: Tensor
    answers: Tensor
    skip: int


def lines(examples: Iterator[Example], vocabulary: Vocabulary, context: int) -> Iterator[Line]:
    for example in examples:
        prompt = vocabulary.encode(example.prompt)
        completion = [*vocabulary.encode(example.completion), END]
        if len(prompt) + len(completion) > context:
            raise InputError(
                f"A training example takes {len(prompt) + len(completion)} positions, and the "
                f"model has {context}. Raise the option `context` of scratch."
            )
        yield prompt + completion, [IGNORED] * len(prompt) + completion


def pack(source: Iterator[Line], packing: str, context: int) -> Iterator[Line]:
    """Yield packed lines: `pad` pads each to the context, and `group` joins and cuts them."""
    if packing == "none":
        yield from source
    elif packing == "pad":
        for tokens, labels in source:
            padding = [PAD] * (context - len(tokens))
            yield tokens + padding, labels + padding
    else:
        tokens, labels = [], []
        for more_tokens, more_labels in source:
            tokens += more_tokens
            labels += more_labels
            if len(tokens) >= context:
                yield tokens[:context], labels[:context]
                # The remainder has lost its prompt, so its completion cannot be predicted.
                tokens = tokens[context:]
                labels = [IGNORED] * len(tokens)


def take_batch(source: Iterator[Line], size: int, whole_line: bool, device: torch.device) -> Batch:
    rows = list(islice(source, size))
    longest = max(len(tokens) for tokens, _ in rows)
    tokens = np.array([row + [PAD] * (longest - len(row)) for row, _ in rows], np.int64)
    labels = np.array([row + [IGNORED] * (longest - len(row)) for _, row in rows], np.int64)[:, 1:]
    answers = (labels != IGNORED) & (labels != PAD)
    if whole_line:
        lengths = np.array([len(row) for row, _ in rows])
        labels = np.where(np.arange(1, longest) < lengths[:, None], tokens[:, 1:], IGNORED)
    skip = int((labels != IGNORED).any(0).argmax())
    arrays = (tokens[:, :-1], labels[:, skip:], answers[:, skip:])
    inputs, targets, answer_mask = (torch.from_numpy(array.copy()).to(device) for array in arrays)
    return Batch(inputs, targets, answer_mask, skip)
