"""Finding a model or an adapter, in a folder or on the hub, without loading it."""

import json
import os
from functools import cache
from pathlib import Path

import attrs

from reasonlab.core import Access, InputError, content_hash, host_of

__all__ = [
    "ADAPTER_CONFIG",
    "MODEL_CONFIG",
    "Located",
    "absolute_if_local",
    "accesses_of",
    "base_of",
    "forget",
    "locate",
]

MODEL_CONFIG = "config.json"
ADAPTER_CONFIG = "adapter_config.json"


@attrs.frozen
class Located:
    """Where a model or adapter is. `revision` is a commit on the hub, or None for a folder."""

    name: str
    revision: str | None
    config: Path

    @property
    def identity(self) -> list[str]:
        return [self.name, self.revision] if self.revision else [_folder_hash(self.name)]

    @property
    def is_adapter(self) -> bool:
        return self.config.name == ADAPTER_CONFIG


_folder_hashes: dict[str, str] = {}


def _folder_hash(name: str) -> str:
    if name not in _folder_hashes:
        _folder_hashes[name] = content_hash(Path(name))
    return _folder_hashes[name]


def forget() -> None:
    """Clear the cached folder hashes, since a notebook may have saved new weights."""
    _folder_hashes.clear()


def absolute_if_local(name: str | os.PathLike[str]) -> str:
    return os.path.abspath(name) if os.path.isdir(name) else os.fspath(name)


def accesses_of(name: str | None, trusted: bool = False) -> list[Access]:
    """Return what loading a model or a data set accesses. `trusted` lets its own code run."""
    if not name:
        return []
    code = [Access(code=name)] if trusted else []
    if os.path.isdir(name) or _is_path(name):
        return [Access(file=name), *code]
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        return code
    host = host_of(os.environ.get("HF_ENDPOINT") or "https://huggingface.co")
    token = "HF_TOKEN" if os.environ.get("HF_TOKEN") else ""
    return [Access(host=host, variable=token, familiar=True), *code]


def _is_path(name: str) -> bool:
    return os.path.isabs(name) or name.startswith(".") or name.count("/") > 1


def locate(name: str, revision: str | None, configs: tuple[str, ...]) -> Located:
    """Find a model or adapter by the first of the `configs` files that it contains."""
    if os.path.isdir(name):
        for config in configs:
            if (Path(name) / config).is_file():
                return Located(name, None, Path(name) / config)
        raise InputError(f"The folder {name} has no {configs[0]}. Give one from `save_pretrained`.")
    if _is_path(name):
        raise InputError(f"There is no folder {name}. Give a model's folder, or its hub name.")
    return _on_hub(name, revision, configs)


@cache
def _on_hub(name: str, revision: str | None, configs: tuple[str, ...]) -> Located:
    from huggingface_hub import hf_hub_download

    reasons = []
    for config in configs:
        try:
            path = Path(hf_hub_download(name, config, revision=revision))
        # The hub's client raises errors of several families, by version and by cause.
        except Exception as error:
            reasons.append(str(error).strip().splitlines()[0].rstrip("."))
        else:
            return Located(name, path.parent.name, path)
    raise InputError(
        f"Cannot find {name!r} as a folder or on the Hugging Face hub ({reasons[0]}). Check the "
        "name, log in if the model is gated, or give the path of a local copy."
    )


def base_of(adapter: Located) -> str:
    """Return the name of the model that an adapter was trained on."""
    try:
        return str(json.loads(adapter.config.read_bytes())["base_model_name_or_path"])
    except (ValueError, KeyError) as error:
        raise InputError(
            f"The adapter {adapter.name} does not name its base model. Write hf:BASE,adapter=..."
        ) from error
