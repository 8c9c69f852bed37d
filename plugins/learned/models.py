"""A trained verifier: its input features, its ensemble of networks and its calibration."""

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

_TRACES_PER_BATCH = 200


class Model:
    """An ensemble of networks, with the scale and shift that calibrate their mean log odds.

    `network` has the key "layers" for a graph network, or "encoder" and "embedding" for an MLP.
    """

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
        inputs: list[Any] = []
        for start in range(0, len(traces), _TRACES_PER_BATCH):
            batch = traces[start : start + _TRACES_PER_BATCH]
            if "encoder" in self.network:
                inputs += self._step_features(batch)
            else:
                inputs += [
                    arrays_of(read(trace.question, trace.steps, trace.context)) for trace in batch
                ]
            advance(len(batch))
        return inputs

    def _step_features(self, traces: Sequence[Trace]) -> list[Tensor]:
        """Return each trace's step embeddings, joined to their structural features."""
        texts = list(dict.fromkeys(step for trace in traces for step in trace.steps))
        # Format 1 has no "pooling" key, and always used mean pooling.
        mean_pooling = "pooling" not in self.network
        embedded = embed(texts, self.network["encoder"], mean_pooling=mean_pooling)
        vectors = dict(zip(texts, embedded, strict=True))
        features = []
        for trace in traces:
            # Unit vectors have small entries, so they are scaled up to match the other features.
            embeddings = 5 * torch.stack([vectors[step] for step in trace.steps])
            features.append(torch.cat([embeddings, structure(trace.steps)], 1))
        return features

    @torch.inference_mode()
    def calibrated(self, inputs: Sequence[Any]) -> Tensor:
        mean: Tensor = torch.stack([member.odds(inputs) for member in self.members]).mean(0)
        return mean * self.scale + self.shift

    def odds(self, trace: Trace, reading: Reading | None) -> list[float]:
        inputs = [arrays_of(reading)] if reading else self.inputs([trace])
        odds: list[float] = self.calibrated(inputs)[0].tolist()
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
