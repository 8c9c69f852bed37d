"""Serving a stream of requests from a loaded model."""

import json
import logging
from collections import deque
from collections.abc import Iterator
from random import Random
from typing import Any

import attrs
import torch

from reasonlab.core import Completion, Feed, Logprob, Request, RunStopped
from reasonlab.plugins.hf import loading
from reasonlab.plugins.hf.batching import PaddedBatch, SlotBatch, enable_slots
from reasonlab.plugins.hf.options import HuggingFaceOptions
from reasonlab.plugins.hf.rows import Row
from reasonlab.plugins.toolkit.devices import out_of_memory

log = logging.getLogger("reasonlab")

# A model and its judge take turns, so two stay loaded. A sweep over models frees the older ones.
_KEPT = 2


@attrs.frozen
class Loaded:
    model: Any
    tokenizer: Any
    ends: list[int]
    batch: type[SlotBatch] | type[PaddedBatch]


_loaded: dict[str, Loaded] = {}


def load(options: HuggingFaceOptions) -> Loaded:
    key = json.dumps([options.base_key(), options.dtype, options.device, options.trust_remote_code])
    if key not in _loaded:
        while len(_loaded) >= _KEPT:
            del _loaded[next(iter(_loaded))]
        model, tokenizer = loading.load_base(options)
        if adapter := options.weights[1]:
            model = loading.with_adapter(model, adapter).merge_and_unload().eval()
        with torch.inference_mode():
            slots = enable_slots(model)
        if slots:
            loading.pack_linears(model)
        else:
            log.info("%s runs through transformers' `generate`, which is slower.", options.model)
        ends = loading.end_tokens(model, tokenizer)
        _loaded[key] = Loaded(model, tokenizer, ends, SlotBatch if slots else PaddedBatch)
    _loaded[key] = _loaded.pop(key)
    return _loaded[key]


def stream(options: HuggingFaceOptions, feed: Feed) -> Iterator[tuple[Any, Completion]]:
    loaded = load(options)
    batch, size = loaded.batch(loaded.model, loaded.ends), options.batch_size
    waiting: deque[Row] = deque()
    while True:
        fed = feed(max(0, size - len(batch.rows) - len(waiting)))
        for ticket, request in fed:
            row = _start(options, loaded, ticket, request)
            if row.limit > 0 and row.tokens:
                waiting.append(row)
            else:
                fault = "does not fit the model's context" if row.tokens else "is empty"
                yield ticket, Completion(error=f"a prompt of {len(row.tokens)} tokens {fault}")
        while waiting and len(batch.rows) < size:
            batch.rows.append(waiting.popleft())
        if not batch.rows:
            if fed:
                continue
            return
        try:
            with torch.inference_mode():
                finished = batch.advance()
        except RuntimeError as error:
            if not out_of_memory(error):
                raise
            if len(batch.rows) == 1:
                raise RunStopped(
                    f"{options.model} runs out of memory on a single prompt. Try dtype=bfloat16, "
                    "a lower max_tokens, or a smaller model."
                ) from error
            size = len(batch.rows) // 2
            log.warning("Out of memory: going on with a batch of %d.", size)
            # The rows keep their tokens, and their cache is built again from those.
            finished = [row for row in batch.rows if row.finished]
            waiting.extendleft(row for row in batch.rows if not row.finished)
            batch = loaded.batch(loaded.model, loaded.ends)
        for row in finished:
            yield row.ticket, _finish(loaded, row)


def _start(options: HuggingFaceOptions, loaded: Loaded, ticket: Any, request: Request) -> Row:
    tokens, opening = loading.encode(options, loaded.tokenizer, request.messages)
    limit, temperature = options.decoding(request)
    if context := getattr(loaded.model.config.get_text_config(), "max_position_embeddings", None):
        limit = min(limit, context - len(tokens))
    rng = Random(request.seed)
    row = Row(ticket, tokens, len(tokens), limit, temperature, options.top_p, rng, opening)
    row.logprobs = [] if request.logprobs else None
    return row


def _finish(loaded: Loaded, row: Row) -> Completion:
    reply = row.tokens[row.prompt_length :]
    # Special tokens stay, since some models mark their thinking with them.
    text = loaded.tokenizer.decode(
        reply[:-1] if row.ended else reply, clean_up_tokenization_spaces=False
    )
    return Completion(
        text=row.opening + text,
        truncated=not row.ended,
        prompt_tokens=row.prompt_length,
        completion_tokens=len(reply),
        logprobs=[
            Logprob(loaded.tokenizer.decode([token]), logprob)
            for token, logprob in zip(reply, row.logprobs or (), strict=False)
        ],
    )
