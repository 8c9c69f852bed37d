"""The torch side of the backend: making, saving, loading and running a model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import attrs
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from reasonlab.core import Completion, InputError, Lesson, Request
from reasonlab.plugins.scratch.batches import lines
from reasonlab.plugins.scratch.decoding import decode
from reasonlab.plugins.scratch.network import Transformer
from reasonlab.plugins.scratch.options import ScratchOptions
from reasonlab.plugins.scratch.shape import WEIGHTS_FILE, read_config, write_config
from reasonlab.plugins.scratch.trainer import Trainer
from reasonlab.plugins.scratch.vocabulary import END, Vocabulary
from reasonlab.plugins.toolkit.devices import pick_device

# How many examples are read to build the vocabulary of a generator that declares none.
_WORD_SAMPLE = 5000
# Maps the names in scratch.safetensors to the network's module names.
_MODULE_NAMES = {"tokens": "tok_emb", "places": "pos_emb", "mix": "out_proj"}
_MODULE_NAMES |= {"up": "up_proj", "down": "down_proj"}
_STORED_NAMES = {module: stored for stored, module in _MODULE_NAMES.items()}


def _renamed(weights: dict[str, torch.Tensor], names: dict[str, str]) -> dict[str, torch.Tensor]:
    return {
        ".".join(names.get(part, part) for part in key.split(".")): weight
        for key, weight in weights.items()
    }


@contextmanager
def _compute_device(options: ScratchOptions) -> Iterator[torch.device]:
    """Yield the device. A small model uses one thread, so the worker count cannot affect it."""
    if not options.single_core:
        yield pick_device(options.device)
        return
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield torch.device("cpu")
    finally:
        torch.set_num_threads(threads)


def load(folder: Path) -> tuple[Transformer, Vocabulary]:
    shape, vocabulary = read_config(folder)
    with torch.random.fork_rng(devices=[]):
        network = Transformer(shape, len(vocabulary.words))
    try:
        network.load_state_dict(_renamed(load_file(folder / WEIGHTS_FILE), _MODULE_NAMES))
    except (SafetensorError, RuntimeError) as error:
        raise InputError(
            f"{folder / WEIGHTS_FILE} is damaged ({str(error).splitlines()[0]}). If it is in the "
            "cache, delete its folder and the model will be trained again."
        ) from error
    return network.eval(), vocabulary


def train(options: ScratchOptions, lesson: Lesson, folder: Path) -> dict[str, Any]:
    settings, shape = options.settings, options.shape
    start = lesson.start or options.checkpoint
    previous_network, vocabulary = load(start) if start else (None, Vocabulary())
    declared = lesson.vocabulary
    sample = islice(lesson.examples(), 64 if declared else _WORD_SAMPLE)
    texts = (text for example in sample for text in attrs.astuple(example))
    vocabulary = vocabulary.extended(declared, texts)
    with _compute_device(options) as device, torch.random.fork_rng():
        torch.manual_seed(lesson.seed)
        network = Transformer(shape, len(vocabulary.words), settings.dropout)
        network.initialise(settings.init_std, gpt2=options.preset == "paper")
        if previous_network:
            # Words that are new in this stage keep their fresh rows at the end of the embedding.
            for new, old in zip(network.parameters(), previous_network.parameters(), strict=True):
                new.data[: len(old)] = old.data
        source = lines(lesson.examples(), vocabulary, shape.context)
        record = Trainer(network.to(device), settings, source).fit(lesson)
    save_file(_renamed(network.cpu().state_dict(), _STORED_NAMES), folder / WEIGHTS_FILE)
    write_config(folder, shape, vocabulary)
    return record


@lru_cache(maxsize=2)
def _load_cached(
    folder: Path, _modified: int, device: torch.device
) -> tuple[Transformer, Vocabulary]:
    network, vocabulary = load(folder)
    return network.to(device), vocabulary


def complete(options: ScratchOptions, requests: Sequence[Request]) -> list[Completion]:
    if (folder := options.checkpoint) is None:
        raise InputError("An untrained 'scratch' model cannot answer. Give it checkpoint=FOLDER.")
    with _compute_device(options) as device:
        network, vocabulary = _load_cached(
            folder, (folder / WEIGHTS_FILE).stat().st_mtime_ns, device
        )
        # Noise can delete a whole prompt, and a model needs one token to start from.
        prompts = [
            vocabulary.encode(" ".join([message.content for message in request.messages])) or [END]
            for request in requests
        ]
        groups: dict[tuple[int, int, float], list[int]] = {}
        for index, (request, prompt) in enumerate(zip(requests, prompts, strict=True)):
            limit = min(
                request.max_tokens or options.max_tokens, network.shape.context - len(prompt)
            )
            temperature = (
                options.temperature if request.temperature is None else request.temperature
            )
            groups.setdefault((len(prompt), limit, temperature), []).append(index)
        replies: dict[int, list[int]] = {}
        for (_, limit, temperature), indices in groups.items():
            seeds = [requests[index].seed for index in indices]
            decoded = decode(
                network, [prompts[index] for index in indices], limit, temperature, seeds
            )
            replies.update(zip(indices, decoded, strict=True))
    completions = []
    for index, prompt in enumerate(prompts):
        reply = replies[index]
        ended = reply[-1:] == [END]
        text = vocabulary.decode(reply[:-1] if ended else reply)
        completions.append(Completion(text, "", not ended, len(prompt), len(reply)))
    return completions
