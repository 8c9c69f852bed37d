"""A decoder-only transformer in the manner of GPT-2 or LLaMA, with a choice of positions.

Shapes: B rows, T new tokens, S tokens so far, C width, H heads, D = C / H, V vocabulary size.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reasonlab.plugins.scratch.shape import Shape

NORM_EPS = 1e-5
ROPE_THETA = 10_000.0

Cache = list[tuple[Tensor, Tensor]]
"""Keys and values for each layer, each (B, H, capacity, D)."""


def position_angles(length: int, width: int) -> Tensor:
    """Return the angle of each frequency at each position: (length, width / 2)."""
    frequencies = ROPE_THETA ** -(torch.arange(0, width, 2, device="cpu") / width)
    return torch.arange(length, device="cpu")[:, None] * frequencies


def apply_rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return x * cos + x.roll(x.shape[-1] // 2, -1) * sin


def _norm(shape: Shape, gains: bool) -> nn.Module:
    norm = nn.LayerNorm if shape.arch == "gpt" else nn.RMSNorm
    return norm(shape.width, eps=NORM_EPS, elementwise_affine=gains)


class Block(nn.Module):
    def __init__(self, shape: Shape, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout, self.gated = shape.heads, dropout, shape.arch == "llama"
        self.lean = shape.lean
        bias = shape.arch == "gpt" and not shape.lean
        self.attention_norm, self.mlp_norm = (_norm(shape, not shape.lean) for _ in range(2))
        self.qkv = nn.Linear(shape.width, 3 * shape.width, bias)
        self.out_proj = nn.Linear(shape.width, shape.width, bias)
        self.up_proj = nn.Linear(shape.width, shape.hidden * (2 if self.gated else 1), bias)
        self.down_proj = nn.Linear(shape.hidden, shape.width, bias)

    def forward(
        self,
        x: Tensor,
        bias: Tensor,
        rope: tuple[Tensor, Tensor] | None,
        cache: tuple[Tensor, Tensor] | None,
        skip: int,
    ) -> Tensor:
        """`bias` is (H or 1, T, S). The first `skip` tokens are attended to, but get no output."""
        B, T, C = x.shape
        S = bias.shape[-1]
        qkv = self.qkv(self.attention_norm(x)).view(B, T, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        q, k, v = qkv.unbind()  # each (B, H, T, D)
        if rope is not None:
            q, k = apply_rope(q, *rope), apply_rope(k, *rope)
        if cache is not None:
            cache[0][:, :, S - T : S], cache[1][:, :, S - T : S] = k, v
            k, v = cache[0][:, :, :S], cache[1][:, :, :S]
        if skip:
            x, q, bias = x[:, skip:], q[:, :, skip:], bias[:, skip:]
        dropout = self.dropout if self.training else 0.0
        attended = F.scaled_dot_product_attention(q, k, v, bias[None], dropout)
        x = x + F.dropout(self.out_proj(attended.transpose(1, 2).reshape(B, T - skip, C)), dropout)
        hidden = self.up_proj(self.mlp_norm(x))
        if self.gated:
            gate, hidden = hidden.chunk(2, -1)
            hidden = F.silu(gate) * hidden
        else:
            hidden = hidden.relu() if self.lean else F.gelu(hidden)
        return x + F.dropout(self.down_proj(hidden), dropout)


class Transformer(nn.Module):
    def __init__(self, shape: Shape, vocab_size: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape, self.dropout = shape, dropout
        self.tok_emb = nn.Embedding(vocab_size, shape.width)
        if shape.positions == "learned":
            self.pos_emb = nn.Parameter(torch.empty(shape.context, shape.width))
        self.blocks = nn.ModuleList(Block(shape, dropout) for _ in range(shape.layers))
        self.norm = _norm(shape, gains=True)

    def initialise(self, std: float, gpt2: bool) -> None:
        """Initialise the weights, either as GPT-2 does or for fast early learning.

        In the second case the blocks add almost nothing to the residual stream at first, so every
        layer's attention sees the token and position embeddings nearly unchanged.
        """
        residual_scale = 1 / math.sqrt(2 * self.shape.layers) if gpt2 else 0.1
        embedding_scale = 1 if gpt2 else 2
        for name, weight in self.named_parameters():
            if name.endswith(("out_proj.weight", "down_proj.weight")):
                nn.init.normal_(weight, 0, std * residual_scale)
            elif weight.ndim == 2:
                nn.init.normal_(
                    weight, 0, std * (1 if name.startswith("blocks") else embedding_scale)
                )
            elif name.endswith("bias"):
                nn.init.zeros_(weight)
            elif name == "norm.weight":
                nn.init.constant_(weight, 1 / embedding_scale)

    def forward(
        self, ids: Tensor, skip: int = 0, cache: Cache | None = None, past: int = 0
    ) -> Tensor:
        """Return logits (B, T - skip, V) for `ids` (B, T), which follow `past` cached tokens."""
        shape, device = self.shape, ids.device
        S = past + ids.shape[1]
        x = self.tok_emb(ids)
        if shape.positions == "learned":
            x = x + self.pos_emb[past:S]
        elif shape.positions == "sinusoidal":
            x = x + sinusoids(shape, S)[past:].to(device)
        rope = None
        if shape.positions == "rope":
            angles = position_angles(S, shape.head_width)[past:].to(device)
            rope = angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], -1)
        ahead = torch.arange(S, device=device) - torch.arange(past, S, device=device)[:, None]
        bias = torch.where(ahead > 0, -math.inf, 0.0)[None]
        if shape.positions == "alibi":
            slopes = 2 ** (-8 * torch.arange(1, shape.heads + 1, device=device) / shape.heads)
            bias = bias + slopes[:, None, None] * ahead
        x = F.dropout(x, self.dropout, self.training)
        for layer, block in enumerate(self.blocks):
            last = layer == shape.layers - 1
            x = block(x, bias, rope, cache[layer] if cache else None, skip if last else 0)
        return F.linear(self.norm(x), self.tok_emb.weight)


def sinusoids(shape: Shape, length: int) -> Tensor:
    """Return fixed position vectors (length, C), on the scale of the initial token embeddings."""
    angles = position_angles(length, shape.width)
    table = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, : shape.width]
    return table * math.sqrt(10 / shape.width)
