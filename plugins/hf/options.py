"""The `hf` backend's options, and the weights that they name."""

from functools import cached_property
from typing import Any, Literal

import attrs
from attrs.converters import optional

from reasonlab.core import (
    Request,
    about,
    within,
)
from reasonlab.plugins.hf.precision import best_type, stored_type
from reasonlab.plugins.toolkit import hub
from reasonlab.plugins.toolkit.devices import is_device, pick_device
from reasonlab.plugins.toolkit.hub import ADAPTER_CONFIG, MODEL_CONFIG, Located


@attrs.frozen
class HuggingFaceOptions:
    model: str = attrs.field(
        converter=hub.absolute_if_local, metadata=about("A hub name or a folder.")
    )
    revision: str | None = attrs.field(default=None, metadata=about("A branch, tag or commit."))
    adapter: str | None = attrs.field(
        default=None,
        converter=optional(hub.absolute_if_local),
        metadata=about("A peft adapter: a hub name or a folder."),
    )
    max_tokens: int = attrs.field(
        default=512,
        validator=within(1),
        metadata=about("Maximum tokens in a reply.", affects="decoding"),
    )
    temperature: float = attrs.field(
        default=0.0, validator=within(0), metadata=about("0 is greedy.", affects="decoding")
    )
    top_p: float = attrs.field(
        default=1.0,
        validator=within(0, 1, open_low=True),
        metadata=about(
            "Sample from the likeliest tokens with this total probability.", affects="decoding"
        ),
    )
    system: str | None = attrs.field(default=None, metadata=about("A system message."))
    chat: bool = attrs.field(
        default=True, metadata=about("Use the chat template, if there is one.")
    )
    template: dict[str, Any] = attrs.field(
        factory=dict, metadata=about('Chat template variables, such as {"enable_thinking":false}.')
    )
    dtype: Literal["auto", "float32", "bfloat16", "float16", "int8"] = attrs.field(
        default="auto",
        metadata=about(
            "`auto` is the checkpoint's dtype, or a substitute if the CPU is slow at that. `int8` "
            "is the fastest on an x86 CPU."
        ),
    )
    device: str = attrs.field(
        default="auto",
        validator=is_device,
        metadata=about(
            "cpu, mps, cuda or cuda:N; `auto` takes the best, and several GPUs for a large model.",
            affects="nothing",
        ),
    )
    batch_size: int = attrs.field(
        default=64,
        validator=within(1),
        metadata=about(
            "Maximum replies in progress. Halved if memory runs out.", affects="nothing"
        ),
    )
    trust_remote_code: bool = attrs.field(
        default=False, metadata=about("Run Python code that comes with the model.")
    )
    tune: Literal["lora", "full"] = attrs.field(
        default="lora", metadata=about("Training: a LoRA adapter, or every weight.")
    )
    lora_rank: int = attrs.field(
        default=16, validator=within(1), metadata=about("Training: the adapter's rank.")
    )
    steps: int = attrs.field(
        default=200, validator=within(1), metadata=about("Training: steps in a stage.")
    )
    train_batch: int = attrs.field(
        default=16, validator=within(1), metadata=about("Training: examples in a step.")
    )
    learning_rate: float | None = attrs.field(
        default=None,
        validator=within(0, open_low=True),
        metadata=about("Training: the peak learning rate. Default: 1e-3 for lora, 1e-4 for full."),
    )
    settled: dict[str, str] = attrs.field(factory=dict, init=False, eq=False, repr=False)
    """The dtype that the current run uses on each type of device."""

    @cached_property
    def stored_type(self) -> str:
        return stored_type(self.weights[0].config)

    @cached_property
    def device_type(self) -> str:
        return pick_device(self.device).type

    @property
    def precision(self) -> str:
        """The dtype that the model runs in, with `auto` resolved."""
        if self.device_type not in self.settled:
            best = best_type(self.stored_type, self.device_type)
            self.settled[self.device_type] = best if self.dtype == "auto" else self.dtype
        return self.settled[self.device_type]

    @cached_property
    def weights(self) -> tuple[Located, Located | None]:
        """The base model and its adapter. If `model` is an adapter, its config names the base."""
        located = hub.locate(self.model, self.revision, (MODEL_CONFIG, ADAPTER_CONFIG))
        if self.adapter:
            base = hub.locate(self.model, self.revision, (MODEL_CONFIG,))
            return base, hub.locate(self.adapter, None, (ADAPTER_CONFIG,))
        if located.is_adapter:
            return hub.locate(hub.base_of(located), None, (MODEL_CONFIG,)), located
        return located, None

    def base_key(self) -> list[list[str]]:
        return [located.identity for located in self.weights if located]

    def decoding(self, request: Request) -> tuple[int, float]:
        """Return a request's token limit and temperature."""
        temperature = self.temperature if request.temperature is None else request.temperature
        return request.max_tokens or self.max_tokens, temperature
