"""A multilayer perceptron on each step's embedding. Shapes: B traces, S steps."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reasonlab.plugins.toolkit.text import NUMERAL

_STRUCTURAL = 7
_GAMMA, _ALPHA = 2.0, 0.25


def structure(steps: Sequence[str]) -> Tensor:
    """Return the structural features of each step, with shape (S, 7).

    They are the step's index, relative position, word count, number count and whether it has an
    equation, and the trace's step count and word count.
    """
    words = [len(step.split()) for step in steps]
    trace_features = [math.log1p(len(steps)), math.log1p(sum(words)) / 3]
    return torch.tensor(
        [
            [
                math.log1p(index),
                (index + 0.5) / len(steps),
                math.log1p(words[index]) / 3,
                math.log1p(len(NUMERAL.findall(step))),
                "=" in step,
                *trace_features,
            ]
            for index, step in enumerate(steps)
        ]
    )


class StepNetwork(nn.Module):
    def __init__(self, embedding: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, after in ((embedding + _STRUCTURAL, 512), (512, 256), (256, 128)):
            layers += [nn.Linear(before, after), nn.ReLU(), nn.Dropout(0.3)]
        self.layers = nn.Sequential(*layers, nn.Linear(128, 1))

    def _hazards(self, traces: Sequence[Tensor]) -> Tensor:
        """(B, S): the log odds that a step is wrong, given that those before it are right."""
        logits = self.layers(torch.cat(list(traces)))[:, 0].split([len(trace) for trace in traces])
        return nn.utils.rnn.pad_sequence(list(logits), batch_first=True, padding_value=-70)

    def odds(self, traces: Sequence[Tensor]) -> Tensor:
        """(B, S): the log odds of "the first error is in this step" against "there is none"."""
        hazards = self._hazards(traces)
        survives = F.logsigmoid(-hazards)
        return F.logsigmoid(hazards) - survives.flip(1).cumsum(1).flip(1)

    def loss(self, traces: Sequence[Tensor], first_errors: Tensor) -> Tensor:
        """Return the focal loss on the steps up to the first error (-1 if there is none)."""
        hazards = self._hazards(traces)
        positions = torch.arange(hazards.shape[1])
        last_steps = torch.where(
            first_errors < 0, torch.tensor([len(trace) - 1 for trace in traces]), first_errors
        )
        wrong = positions == first_errors[:, None]
        log_likelihood = F.logsigmoid(torch.where(wrong, hazards, -hazards))
        losses = (
            -torch.where(wrong, _ALPHA, 1 - _ALPHA)
            * (1 - log_likelihood.exp()) ** _GAMMA
            * log_likelihood
        )
        return losses[positions <= last_steps[:, None]].mean()
