"""The `scratch` backend's options, and the shape and settings that follow from them."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import attrs

from reasonlab.core import about, within
from reasonlab.plugins.scratch.settings import RATES, Loss, Optimizer, Settings, preset
from reasonlab.plugins.scratch.shape import SIZES, Arch, Positions, Shape, Size, read_config
from reasonlab.plugins.toolkit.devices import is_device

# A model with fewer parameters gains nothing from a second core or a GPU.
_MIN_PARALLEL_PARAMETERS = 2_000_000
_FROM_SIZE = "Default: set by `size`."
_FROM_PRESET = "Default: set by `preset`."


def _optional(help: str, validator: Any = None) -> Any:
    return attrs.field(default=None, validator=validator, metadata=about(help))


@attrs.frozen
class ScratchOptions:
    size: Size = attrs.field(default="tiny", metadata=about("A width, depth and head count."))
    arch: Arch = attrs.field(default="gpt", metadata=about("GPT-2's block, or LLaMA's."))
    positions: Positions | None = _optional("Default: learned for gpt, rope for llama.")
    width: int | None = _optional(f"Hidden size. {_FROM_SIZE}", within(1))
    layers: int | None = _optional(f"Number of blocks. {_FROM_SIZE}", within(1))
    heads: int | None = _optional(f"Attention heads. {_FROM_SIZE}", within(1))
    context: int = attrs.field(
        default=256,
        validator=within(2),
        metadata=about("Maximum tokens in prompt and reply together."),
    )
    preset: Literal["fast", "paper"] = attrs.field(
        default="fast", metadata=about("Tuned for speed, or as in the DataAlchemy paper.")
    )
    lean: bool | None = _optional(
        f"No biases or norm gains in blocks, and ReLU instead of GELU. {_FROM_PRESET}"
    )
    optimizer: Optimizer | None = _optional(_FROM_PRESET)
    learning_rate: float | None = _optional(
        f"The peak learning rate. {_FROM_PRESET}", within(0, open_low=True)
    )
    batch: int | None = _optional(f"Examples in a step. {_FROM_PRESET}", within(1))
    init_std: float | None = _optional(
        f"Standard deviation of the initial weights. {_FROM_PRESET}", within(0, open_low=True)
    )
    dropout: float | None = _optional(_FROM_PRESET, within(0, 0.9))
    loss: Loss | None = _optional(f"Which tokens the loss covers. {_FROM_PRESET}")
    steps: int | None = _optional("Train for exactly this many steps in each stage.", within(1))
    epochs: float | None = _optional(
        "Train for this many passes over the data.", within(0, open_low=True)
    )
    stop_early: bool = attrs.field(
        default=False, metadata=about("With `steps` or `epochs`: stop once the task is learned.")
    )
    max_steps: int | None = _optional(
        f"Give up on a task after this many steps. {_FROM_PRESET}", within(1)
    )
    checkpoint: Path | None = _optional("Test this saved model, or continue training it.")
    temperature: float = attrs.field(
        default=0.0, validator=within(0), metadata=about("0 is greedy.", affects="decoding")
    )
    max_tokens: int = attrs.field(
        default=64,
        validator=within(1),
        metadata=about("Maximum tokens in a reply.", affects="decoding"),
    )
    device: str = attrs.field(
        default="auto",
        validator=is_device,
        metadata=about("`auto` keeps models under 2M weights on the CPU.", affects="nothing"),
    )

    def __attrs_post_init__(self) -> None:
        if self.checkpoint is None:
            self.shape  # noqa: B018 - raises on a shape that cannot be built

    @cached_property
    def shape(self) -> Shape:
        if self.checkpoint is not None:
            return read_config(self.checkpoint)[0]
        width, layers, heads = SIZES[self.size]
        return Shape(
            arch=self.arch,
            positions=self.positions or ("learned" if self.arch == "gpt" else "rope"),
            width=self.width or width,
            layers=self.layers or layers,
            heads=self.heads or heads,
            context=self.context,
            lean=self.preset == "fast" if self.lean is None else self.lean,
        )

    @property
    def settings(self) -> Settings:
        options = attrs.asdict(self, recurse=False)
        overrides = {
            name: options[name]
            for name in attrs.fields_dict(Settings)
            if options.get(name) is not None
        }
        if self.optimizer:
            overrides.setdefault("learning_rate", RATES[self.optimizer])
        return attrs.evolve(preset(self.preset, self.shape.width), **overrides)

    @property
    def needs_training(self) -> bool:
        return self.checkpoint is None

    @property
    def single_core(self) -> bool:
        return (
            self.device in ("auto", "cpu") and self.shape.parameters(0) < _MIN_PARALLEL_PARAMETERS
        )
