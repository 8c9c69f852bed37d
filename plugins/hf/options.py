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
        metadata=about("Most tokens in a reply.", affects="decoding"),
    )
    temperature: float = attrs.field(
        default=0.0, validator=within(0), metadata=about("0 is greedy.", affects="decoding")
    )
    top_p: float = attrs.field(
        default=1.0,
        validator=within(0, 1, open_low=True),
        metadata=about("Sample among the likeliest tokens with this mass.", affects="decoding"),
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
            "`auto` is the checkpoint's own, or what a CPU runs best in its place. `int8` is the "
            "fastest on an x86 CPU."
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
        metadata=about("Most replies in progress. Halved if memory runs out.", affects="nothing"),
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
        metadata=about("Training: the peak rate. Default: 1e-3 for lora, 1e-4 for full."),
    )
    settled: dict[str, str] = attrs.field(factory=dict, init=False, eq=False, repr=False)
    """What `dtype` stands for in the current run, by the kind of device."""

    @cached_property
    def stored_type(self) -> str:
        return stored_type(self.weights[0].config)

    @cached_property
    def device_type(self) -> str:
        return pick_device(self.device).type

    @property
    def precision(self) -> str:
        """The type that runs."""
        if self.device_type not in self.settled:
            best = best_type(self.stored_type, self.device_type)
            self.settled[self.device_type] = best if self.dtype == "auto" else self.dtype
        return self.settled[self.device_type]

    @cached_property
    def weights(self) -> tuple[Located, Located | None]:
        """The model and its adapter. An adapter given as the model brings its own base."""
        found = hub.locate(self.model, self.revision, (MODEL_CONFIG, ADAPTER_CONFIG))
        if self.adapter:
            base = hub.locate(self.model, self.revision, (MODEL_CONFIG,))
            return base, hub.locate(self.adapter, None, (ADAPTER_CONFIG,))
        if found.is_adapter:
            return hub.locate(hub.base_of(found), None, (MODEL_CONFIG,)), found
        return found, None

    def base_key(self) -> list[list[str]]:
        return [found.identity for found in self.weights if found]

    def decoding(self, request: Request) -> tuple[int, float]:
        """A request's token limit and temperature."""
        temperature = self.temperature if request.temperature is None else request.temperature
        return request.max_tokens or self.max_tokens, temperature
