"""Serving a stream of requests from a loaded model."""

import json
import logging
from collections import deque
from collections.abc import Iterator
from random import Random
from typing import Any

import attrs
import torch

from reasonlab.core import Completion, Feed, InputError, Logprob, Request, RunStopped
from reasonlab.plugins.hf import loading, packing, prompts, templates
from reasonlab.plugins.hf.batching import ContinuousBatch, PaddedBatch, Runnable
from reasonlab.plugins.hf.drafting import Drafter
from reasonlab.plugins.hf.options import HuggingFaceOptions
from reasonlab.plugins.hf.precision import can_pack
from reasonlab.plugins.hf.rows import Row
from reasonlab.plugins.hf.threads import ThreadGovernor
from reasonlab.plugins.hf.trial import enable_paging
from reasonlab.plugins.toolkit.devices import out_of_memory, pick_device

log = logging.getLogger("reasonlab")

# A model and its judge take turns, so two stay loaded. The least recently used is freed.
_MAX_LOADED_MODELS = 2
# The relative error that rounding alone may cause in a layer's output, by dtype.
_TOLERANCES = {"float32": 1e-4, "float16": 2.5e-2, "bfloat16": 2.5e-2, "int8": 5e-2}

# Reading the weights costs about as much as computing this many tokens.
_CPU_FREE_TOKENS = {"float32": 16, "float16": 10, "bfloat16": 20, "int8": 20}
_INT8_FREE_TOKENS_WITHOUT_VNNI = 3
_GPU_FREE_TOKENS = 64


@attrs.frozen
class Loaded:
    runnable: Runnable
    tokenizer: Any
    batch: type[ContinuousBatch] | type[PaddedBatch]


_loaded: dict[str, Loaded] = {}
_governor = ThreadGovernor()


def load(options: HuggingFaceOptions) -> Loaded:
    key = json.dumps(
        [options.base_key(), options.precision, options.device, options.trust_remote_code]
    )
    if key not in _loaded:
        while len(_loaded) >= _MAX_LOADED_MODELS:
            del _loaded[next(iter(_loaded))]
        _loaded[key] = _prepare(options)
    _loaded[key] = _loaded.pop(key)
    return _loaded[key]


def _prepare(options: HuggingFaceOptions) -> Loaded:
    precision, device = options.precision, pick_device(options.device)
    log.info("Loading %s on %s, in %s.", options.weights[0].name, device, precision)
    packed = _load_packed(options) if device.type == "cpu" and can_pack(precision) else None
    if not packed and precision == "int8":
        raise InputError(f"{options.model} cannot run in int8. Leave out `dtype`.")
    # A CPU has no fast float16 arithmetic, and such weights lose nothing in float32.
    upcast = device.type == "cpu" and precision == "float16" and options.dtype == "auto"
    model, tokenizer = packed or _load_merged(options, "float32" if upcast else precision)
    if device.type == "cpu":
        _governor.watch(model)
    computes_in_float32 = precision == "float32" or (precision == "float16" and (packed or upcast))
    with torch.inference_mode():
        paged = enable_paging(model, _TOLERANCES["float32" if computes_in_float32 else precision])
    if not paged:
        log.info("%s runs through transformers' `generate`, which is slower.", options.model)
    # float16 can hold a bfloat16 model's keys too, and is precise enough for attention scores.
    cache_dtype = torch.float16 if packed and precision != "float32" else None
    ends = loading.end_tokens(model, tokenizer)
    limit = loading.batching_limit(model.config)
    drafter = None if limit else Drafter(_free_tokens(device, precision))
    runnable = Runnable(model, ends, cache_dtype, limit, drafter)
    return Loaded(runnable, tokenizer, ContinuousBatch if paged else PaddedBatch)


def _free_tokens(device: torch.device, precision: str) -> int:
    if device.type != "cpu":
        return _GPU_FREE_TOKENS
    if precision == "int8" and not torch.cpu._is_vnni_supported():
        return _INT8_FREE_TOKENS_WITHOUT_VNNI
    return _CPU_FREE_TOKENS[precision]


def _load_merged(options: HuggingFaceOptions, dtype: str) -> tuple[Any, Any]:
    model, tokenizer = loading.load_base(options, dtype)
    if adapter := options.weights[1]:
        model = loading.with_adapter(model, adapter).merge_and_unload().eval()
    return model, tokenizer


def _load_packed(options: HuggingFaceOptions) -> tuple[Any, Any] | None:
    """Return the model with packed layers, or None if its code needs the ordinary layers."""
    # The checkpoint is memory-mapped in its stored dtype, and converted a layer at a time. An
    # adapter needs float32, since merging into half precision would round its changes away.
    dtype = "float32" if options.weights[1] else options.stored_type
    model, tokenizer = _load_merged(options, dtype)
    packing.pack(model, options.precision)
    test_ids = torch.tensor([[5, 9, 4]])
    inputs = {"decoder_input_ids": test_ids} if model.config.is_encoder_decoder else {}
    try:
        with torch.inference_mode():
            model(input_ids=test_ids, **inputs)
    except (RuntimeError, IndexError, ValueError, AttributeError):
        log.debug("Packed layers do not fit this model.", exc_info=True)
        return None
    return model, tokenizer


def stream(options: HuggingFaceOptions, feed: Feed) -> Iterator[tuple[Any, Completion]]:
    loaded = load(options)
    templates.warn_of_unread_variables(options, loaded.tokenizer)
    limit = loaded.runnable.batching_limit
    batch, size = loaded.batch(loaded.runnable), options.batch_size
    waiting: deque[Row] = deque()
    while True:
        new_requests = feed(max(0, size - len(batch.rows) - len(waiting)))
        for ticket, request in new_requests:
            row = _new_row(options, loaded, ticket, request)
            if error := _request_error(loaded, row, request):
                yield ticket, Completion(error=error)
            else:
                waiting.append(row)
        busy = bool(new_requests or waiting)
        while waiting and len(batch.rows) < size:
            row = waiting.popleft()
            if limit and len(row.tokens) > limit:
                yield row.ticket, _to_completion(loaded, _run_alone(options, loaded, row))
            else:
                batch.rows.append(row)
        if not batch.rows:
            if busy:
                continue
            return
        if (leaving := _advance(options, batch)) is None:
            size = len(batch.rows) // 2
            log.warning("Out of memory: continuing with a batch of %d.", size)
            # The rows keep their tokens, from which their KV cache is rebuilt.
            leaving, batch = batch.rows, loaded.batch(loaded.runnable)
        waiting.extendleft(row for row in leaving if not row.finished)
        for row in leaving:
            if row.finished:
                yield row.ticket, _to_completion(loaded, row)


def _advance(options: HuggingFaceOptions, batch: ContinuousBatch | PaddedBatch) -> list[Row] | None:
    """Run a step and return the rows that leave, or None if the batch ran out of memory."""
    try:
        with torch.inference_mode():
            return batch.advance()
    except RuntimeError as error:
        if not out_of_memory(error):
            raise
        if len(batch.rows) == 1:
            raise RunStopped(
                f"{options.model} runs out of memory on a single prompt. Try dtype=bfloat16, "
                "a lower max_tokens, or a smaller model."
            ) from error
    return None


def _run_alone(options: HuggingFaceOptions, loaded: Loaded, row: Row) -> Row:
    """Finish a row by itself, since its length would change other rows' position embeddings."""
    batch = loaded.batch(loaded.runnable)
    batch.rows.append(row)
    while batch.rows:
        _advance(options, batch)
    return row


def _request_error(loaded: Loaded, row: Row, request: Request) -> str | None:
    if not row.tokens or row.limit <= 0:
        reason = "does not fit the model's context" if row.tokens else "is empty"
        return f"a prompt of {len(row.tokens)} tokens {reason}"
    if loaded.runnable.model.config.is_encoder_decoder and request.messages[-1].role == "assistant":
        return "an encoder-decoder model cannot continue a reply"
    return None


def _new_row(options: HuggingFaceOptions, loaded: Loaded, ticket: Any, request: Request) -> Row:
    tokens, opening = prompts.encode(options, loaded.tokenizer, request.messages)
    limit, temperature = options.decoding(request)
    config = loaded.runnable.model.config.get_text_config()
    if context := getattr(config, "max_position_embeddings", None):
        limit = min(limit, context - len(tokens))
    rng = Random(request.seed)
    row = Row(ticket, tokens, len(tokens), limit, temperature, options.top_p, rng, opening)
    row.logprobs = [] if request.logprobs else None
    return row


def _to_completion(loaded: Loaded, row: Row) -> Completion:
    reply = row.tokens[row.prompt_length :]
    # Special tokens stay, since some models mark their thinking with them.
    text = loaded.tokenizer.decode(
        reply[:-1] if row.ended else reply, clean_up_tokenization_spaces=False
    )
    return Completion(
        text=prompts.without_empty_thinking(text, row.opening),
        truncated=not row.ended,
        prompt_tokens=row.prompt_length,
        completion_tokens=len(reply),
        logprobs=[
            Logprob(loaded.tokenizer.decode([token]), logprob)
            for token, logprob in zip(reply, row.logprobs or (), strict=False)
        ],
    )
