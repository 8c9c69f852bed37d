"""Sentence embeddings. Importing this module does not load torch."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from reasonlab.plugins.toolkit.devices import pick_device
from reasonlab.plugins.toolkit.hub import MODEL_CONFIG, locate

if TYPE_CHECKING:
    from torch import Tensor

__all__ = ["MINILM", "check_encoder", "embed"]

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_BATCH = 32
_MOST_TOKENS = 256


def check_encoder(name: str) -> None:
    locate(name, None, (MODEL_CONFIG,))


@cache
def _load(name: str) -> tuple[Any, Any]:
    import transformers

    transformers.logging.disable_progress_bar()
    source = {"revision": locate(name, None, (MODEL_CONFIG,)).revision, "trust_remote_code": False}
    model = transformers.AutoModel.from_pretrained(name, dtype="float32", **source)
    return model.to(pick_device("auto")).eval(), transformers.AutoTokenizer.from_pretrained(
        name, **source
    )


def embed(texts: Sequence[str], name: str = MINILM) -> "Tensor":
    """A unit vector for each text: the mean of its tokens' states."""
    import torch

    model, tokenizer = _load(name)
    vectors = torch.zeros(len(texts), model.config.hidden_size)
    # Texts of like length share a batch, so little of it is padding.
    order = sorted(range(len(texts)), key=lambda place: len(texts[place]))
    with torch.no_grad():
        for at in range(0, len(order), _BATCH):
            places = order[at : at + _BATCH]
            some = [texts[place].encode(errors="replace").decode() for place in places]
            batch = tokenizer(
                some, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt"
            ).to(model.device)
            states = model(**batch).last_hidden_state * batch["attention_mask"][..., None]
            vectors[places] = torch.nn.functional.normalize(states.sum(1), dim=-1).cpu()
    return vectors
