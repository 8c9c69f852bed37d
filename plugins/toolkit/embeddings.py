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
_MEAN_POOLED_TOKENS = 256


def check_encoder(name: str) -> None:
    """Raise an `InputError` if the encoder is neither a local folder nor on the hub."""
    locate(name, None, (MODEL_CONFIG,))


@cache
def _load(name: str, mean_pooling: bool) -> Any:
    import transformers
    from sentence_transformers import SentenceTransformer

    transformers.logging.disable_progress_bar()
    model = SentenceTransformer(
        name,
        revision=locate(name, None, (MODEL_CONFIG,)).revision,
        device=str(pick_device("auto")),
        trust_remote_code=False,
        model_kwargs={"dtype": "float32"},
    )
    if mean_pooling:
        from sentence_transformers.sentence_transformer.modules import Pooling

        encoder = model[0]
        encoder.max_seq_length = _MEAN_POOLED_TOKENS
        pooling = Pooling(encoder.get_embedding_dimension(), "mean")
        model = SentenceTransformer(modules=[encoder, pooling], device=str(model.device))
    return model


def embed(texts: Sequence[str], name: str = MINILM, *, mean_pooling: bool = False) -> "Tensor":
    """Return a unit vector for each text, using the pooling that the model was trained with.

    `mean_pooling` overrides that with the mean over the first 256 tokens, for files that were
    fitted on such vectors.
    """
    import torch

    model = _load(name, mean_pooling)
    if not texts:
        return torch.zeros(0, model.get_embedding_dimension())
    vectors = model.encode(
        [text.encode(errors="replace").decode() for text in texts],
        normalize_embeddings=True,
        show_progress_bar=False,
    )
    return torch.from_numpy(vectors)
