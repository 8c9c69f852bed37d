"""A trained verifier as a whole: its inputs, its networks and its calibration."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from reasonlab.core import InputError, Trace, read_versioned
from reasonlab.plugins.learned.features import arrays_of
from reasonlab.plugins.learned.graph_network import GraphNetwork
from reasonlab.plugins.learned.step_network import StepNetwork, structure
from reasonlab.plugins.learned.storage import CONFIG_FILE, FORMAT, WEIGHTS_FILE
from reasonlab.plugins.toolkit.embeddings import embed
from reasonlab.plugins.toolkit.graph import Reading, read

_EMBEDDED_TOGETHER = 200


class Model:
    """`network` is {"layers"} for a graph network, and {"encoder", "embedding"} for a
    perceptron."""

    def __init__(
        self, network: Mapping[str, Any], members: int, scale: float = 1, shift: float = 0
    ) -> None:
        self.network, self.scale, self.shift = network, scale, shift
        self.members: Any = nn.ModuleList(
            StepNetwork(network["embedding"])
            if "encoder" in network
            else GraphNetwork(network["layers"])
            for _ in range(members)
        ).eval()

    def inputs(
        self, traces: Sequence[Trace], advance: Callable[[int], None] = lambda _: None
    ) -> list[Any]:
        made: list[Any] = []
        for at in range(0, len(traces), _EMBEDDED_TOGETHER):
            some = traces[at : at + _EMBEDDED_TOGETHER]
            if "encoder" in self.network:
                texts = list(dict.fromkeys(step for trace in some for step in trace.steps))
                # Format 1 always took the mean, and so does not say how it pooled.
                mean = "pooling" not in self.network
                embedded = embed(texts, self.network["encoder"], mean_pooling=mean)
                vectors = dict(zip(texts, embedded, strict=True))
                # Unit vectors have small entries, which would be lost beside the other features.
                made += [
                    torch.cat(
                        [5 * torch.stack([vectors[s] for s in t.steps]), structure(t.steps)], 1
                    )
                    for t in some
                ]
            else:
                made += [arrays_of(read(t.question, t.steps, t.context)) for t in some]
            advance(len(some))
        return made

    @torch.inference_mode()
    def calibrated(self, inputs: Sequence[Any]) -> Tensor:
        mean: Tensor = torch.stack([member.odds(inputs) for member in self.members]).mean(0)
        return mean * self.scale + self.shift

    def odds(self, trace: Trace, reading: Reading | None) -> list[float]:
        odds: list[float] = self.calibrated(
            [arrays_of(reading)] if reading else self.inputs([trace])
        )[0].tolist()
        return odds


def load(folder: Path) -> Model:
    return _load(folder, (folder / WEIGHTS_FILE).stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _load(folder: Path, _modified: int) -> Model:
    try:
        config = read_versioned(folder / CONFIG_FILE, FORMAT)
        with torch.random.fork_rng(devices=[]):
            model = Model(config["network"], config["members"], config["scale"], config["shift"])
        model.members.load_state_dict(load_file(folder / WEIGHTS_FILE))
    except (SafetensorError, RuntimeError, KeyError) as error:
        raise InputError(
            f"{folder} is damaged ({str(error).splitlines()[0]}). Fit it again."
        ) from error
    return model
