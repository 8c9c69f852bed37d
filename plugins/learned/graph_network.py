"""Message passing over a trace's graph. Shapes: B traces, N nodes, E edges, S steps, H width."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from reasonlab.plugins.learned.features import BUCKETS, EDGE_WIDTH, NODE_WIDTH, TRACE_WIDTH, Arrays

_WORD_WIDTH = 16


class Batch:
    def __init__(self, graphs: Sequence[Arrays]) -> None:
        sizes = [len(graph.nodes) for graph in graphs]
        offsets = np.cumsum([0, *sizes[:-1]])
        self.nodes, self.words, self.steps, self.edges = (
            torch.from_numpy(np.concatenate([getattr(graph, name) for graph in graphs]))
            for name in ("nodes", "words", "steps", "edges")
        )
        ends = np.concatenate(
            [graph.ends + offset for graph, offset in zip(graphs, offsets, strict=True)]
        )
        self.sources, self.targets = torch.from_numpy(ends.T.copy())
        self.graph_of_node = torch.from_numpy(np.repeat(np.arange(len(graphs)), sizes))
        self.trace = torch.from_numpy(np.stack([graph.trace for graph in graphs]))
        self.prior = torch.tensor([[graph.prior] for graph in graphs])
        self.max_steps = max(graph.count for graph in graphs)


class _Layer(nn.Module):
    """A round of message passing.

    Each edge computes a message from its features and its two nodes, and sends it to both.
    """

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.as_source, self.as_target = (
            nn.Linear(width, width, bias=False),
            nn.Linear(width, width, bias=False),
        )
        self.edge = nn.Linear(EDGE_WIDTH, width)
        self.update = nn.Sequential(
            nn.Linear(3 * width, width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, width)
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, h: Tensor, batch: Batch, degree_scale: Tensor) -> Tensor:
        messages = (
            self.as_source(h).index_select(0, batch.sources)
            + self.as_target(h).index_select(0, batch.targets)
            + self.edge(batch.edges)
        ).relu()
        received = [
            torch.zeros_like(h).index_add_(0, end, messages) * share
            for end, share in zip((batch.targets, batch.sources), degree_scale, strict=True)
        ]
        updated: Tensor = self.norm(h + self.update(torch.cat([h, *received], 1)))
        return updated


class GraphNetwork(nn.Module):
    def __init__(self, layers: int, width: int = 48, dropout: float = 0.15) -> None:
        super().__init__()
        self.words = nn.Embedding(BUCKETS, _WORD_WIDTH, padding_idx=0)
        nn.init.normal_(self.words.weight[1:], std=0.05)
        self.enter = nn.Linear(NODE_WIDTH + _WORD_WIDTH, width)
        self.layers = nn.ModuleList(_Layer(width, dropout) for _ in range(layers))
        self.context = nn.Linear(TRACE_WIDTH, width)
        self.fault = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, 1)
        )
        self.sound = nn.Sequential(nn.Linear(TRACE_WIDTH, width), nn.ReLU(), nn.Linear(width, 1))

    def loss(self, graphs: Sequence[Arrays], first_errors: Tensor) -> Tensor:
        """Return the cross-entropy loss. `first_errors` is -1 for a clean trace."""
        return nn.functional.cross_entropy(
            nn.functional.pad(self.odds(graphs), (1, 0)), first_errors + 1
        )

    def odds(self, graphs: Sequence[Arrays]) -> Tensor:
        """(B, S): the log odds of "the first error is in this step" against "there is none"."""
        batch = Batch(graphs)
        ids = batch.words
        if self.training:
            ids = ids * (torch.rand(ids.shape) > 0.25)
        words = nn.functional.embedding_bag(ids, self.words.weight, mode="sum", padding_idx=0)
        h = self.enter(torch.cat([batch.nodes, words], 1))
        degrees = [torch.bincount(end, minlength=len(h)) for end in (batch.targets, batch.sources)]
        degree_scale = torch.stack(degrees).clamp(min=1).rsqrt()[..., None]
        for layer in self.layers:
            h = layer(h, batch, degree_scale)
        odds = (
            self.fault(h + self.context(batch.trace)[batch.graph_of_node])[:, 0].clamp(-30, 30) - 3
        )
        # A step is at fault if any of its nodes is, so their odds add up.
        slots = batch.graph_of_node * (batch.max_steps + 1) + batch.steps + 1
        totals = odds.new_zeros(len(batch.trace) * (batch.max_steps + 1))
        totals.index_add_(0, slots, odds.exp())
        step_odds = totals.view(len(batch.trace), -1)[:, 1:]  # Slot 0 is the question.
        logits: Tensor = (step_odds + 1e-30).log() - self.sound(batch.trace)
        return logits + batch.prior
