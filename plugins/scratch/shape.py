"""The shape of a transformer. This module needs no torch, so a shape can be checked at once."""

from pathlib import Path
from typing import Literal

import attrs

from reasonlab.core import InputError, read_versioned, write_json
from reasonlab.plugins.scratch.vocabulary import Vocabulary

FORMAT = 1
CONFIG_FILE = "scratch.json"
WEIGHTS_FILE = "scratch.safetensors"

Arch = Literal["gpt", "llama"]
Positions = Literal["learned", "sinusoidal", "rope", "alibi", "none"]
Size = Literal["tiny", "small", "medium", "large", "xl", "3b"]

SIZES: dict[str, tuple[int, int, int]] = {
    # width, layers, heads
    "tiny": (32, 4, 4),
    "small": (80, 7, 4),
    "medium": (256, 6, 8),
    "large": (512, 11, 8),
    "xl": (1536, 19, 16),
    "3b": (3072, 26, 32),
}


@attrs.frozen(kw_only=True)
class Shape:
    """`lean` blocks have no biases or norm gains, and in a GPT they use ReLU instead of GELU."""

    arch: Arch
    positions: Positions
    width: int
    layers: int
    heads: int
    context: int
    lean: bool

    def __attrs_post_init__(self) -> None:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} must be a multiple of heads, {self.heads}")
        if self.positions == "rope" and self.head_width % 2:
            raise ValueError(f"rope needs an even width for each head, not {self.head_width}")

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    @property
    def hidden(self) -> int:
        """The MLP's inner width. LLaMA's has three matrices, so 8/3 gives it GPT's size."""
        return 4 * self.width if self.arch == "gpt" else -(-self.width // 3) * 8

    def parameters(self, vocabulary: int) -> int:
        """Return the number of weights. The output layer shares the token embedding."""
        width, hidden = self.width, self.hidden
        if self.arch == "gpt":
            matrices, vectors, last_norm = 2, 9 * width + hidden, 2 * width
        else:
            matrices, vectors, last_norm = 3, 2 * width, width
        block = 4 * width**2 + matrices * width * hidden + (0 if self.lean else vectors)
        rows = vocabulary + (self.context if self.positions == "learned" else 0)
        return self.layers * block + last_norm + rows * width


def write_config(folder: Path, shape: Shape, vocabulary: Vocabulary) -> None:
    config = {"format": FORMAT, "shape": attrs.asdict(shape), "words": vocabulary.words}
    write_json(folder / CONFIG_FILE, config)


def read_config(folder: Path) -> tuple[Shape, Vocabulary]:
    for name in (CONFIG_FILE, WEIGHTS_FILE):
        if not (folder / name).is_file():
            raise InputError(
                f"{folder} is not a checkpoint of 'scratch': it has no {name}. A run's cells.json "
                "names the folder of each model."
            )
    config = read_versioned(folder / CONFIG_FILE, FORMAT)
    try:
        return Shape(**config["shape"]), Vocabulary(config["words"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder / CONFIG_FILE} is damaged: {error!r}.") from error
