"""Moving a task, with the files and code that it needs, to a machine that shares no disk."""

import hashlib
import io
import pickle
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import attrs
import cloudpickle

from reasonlab.core import CallCache, Task, cache_folder

Files = dict[str, bytes]
"""Contents by relative path."""

CACHE, INPUTS, CODE = "cache", "inputs", "code"


def pickle_plugin_files_by_value() -> None:
    """Pickle plugins loaded from files by value, since other processes cannot import them."""
    for name, module in list(sys.modules.items()):
        if name.startswith("reasonlab_file_"):
            cloudpickle.register_pickle_by_value(module)


def read_files(path: Path) -> Files:
    """Read a file or a whole folder. The keys are paths that start with its name."""
    files = [path] if path.is_file() else (file for file in path.rglob("*") if file.is_file())
    return {
        file.relative_to(path.parent).as_posix(): file.read_bytes()
        for file in files
        if file.suffix != ".pyc"
    }


def write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@attrs.frozen
class PackedTask:
    """`needs` maps each place in a worker's own folder to the local path that belongs there."""

    task: bytes
    needs: Mapping[str, Path]


def pack(task: Task) -> PackedTask:
    needs: dict[str, Path] = {}
    cache = cache_folder()

    def send(area: str, path: Path) -> str:
        # A folder for each source keeps files with one name apart.
        place = f"{area}/{hashlib.sha256(bytes(path)).hexdigest()[:16]}/{path.name}"
        needs[place] = path
        return place

    class Packer(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: Any) -> str | None:
            if isinstance(value, CallCache):
                return ""
            if isinstance(value, Path) and value.is_relative_to(cache):
                place = f"{CACHE}/{value.relative_to(cache).as_posix()}"
                needs.update({place: value} if value.exists() else {})
                return place
            if isinstance(value, Path) and value.exists():
                return send(INPUTS, value)
            if isinstance(value, type) and (source := _plugin_source(value)):
                send(CODE, source)
            return None

    pickle_plugin_files_by_value()
    Packer(packed := io.BytesIO()).dump(task)
    return PackedTask(packed.getvalue(), needs)


def _plugin_source(cls: type) -> Path | None:
    """Return the path of a third-party component's module or package, or else None."""
    top = cls.__module__.partition(".")[0]
    if not (attrs.has(cls) and "name" in dir(cls)) or top == "reasonlab":
        return None
    spec = sys.modules[top].__spec__ if top in sys.modules else None
    if top == "__main__" or not (spec and spec.origin and spec.has_location):
        return None
    return Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)


def unpack(task: bytes, home: Path, fetch: Mapping[str, Callable[[], Files]], calls: Any) -> Task:
    """Unpickle a task, with its paths moved into `home` and its call cache replaced by `calls`."""
    for place, files in fetch.items():
        folder = (home / place).parent
        write_files(folder, files())
        if place.startswith(CODE):
            sys.path.insert(0, str(folder))

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, place: str) -> Any:
            return home / place if place else calls

    unpacked: Task = Unpacker(io.BytesIO(task)).load()
    return unpacked
