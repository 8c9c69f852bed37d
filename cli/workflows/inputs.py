"""Letting rows in memory stand wherever a file may, by saving them in the run directory."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from reasonlab.cli.workflows.records import EXPECTED, check_container, is_table, json_lines
from reasonlab.cli.workflows.report import PathLike
from reasonlab.cli.workflows.run import run_directory
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.messages import Message
from reasonlab.core.store.directory import SPEC_FILE, rows_file_name
from reasonlab.core.store.files import write_bytes
from reasonlab.registry.building import option_types
from reasonlab.registry.discovery import Registry
from reasonlab.registry.values import alternatives

# The keys of a spec under which a generator may be found.
_NESTING_KEYS = ("grid", "train", "stages", "mix")
# These tell a row that has a column `name` from a generator's table.
_QUESTION_KEYS = {*"question problem query prompt input instruction messages conversations".split()}


class Inputs:
    """Replaces the rows among one call's arguments with files in its run directory.

    A file is named by its contents, so the same rows resume a run and other rows cannot.
    """

    def __init__(self, out: PathLike | None, registry: Registry) -> None:
        self._out, self._registry = out, registry
        self._files: list[Path] = []
        self._new_files: list[Path] = []
        self._new_folders: list[Path] = []

    @cached_property
    def directory(self) -> Path:
        """The run directory."""
        return run_directory(self._out)

    def file(self, source: Any) -> PathLike:
        """Return a path unchanged, and for rows the path of a file that holds them."""
        if isinstance(source, str | os.PathLike):
            return source
        contents = json_lines(source)
        folder = Path(os.path.abspath(self.directory))
        path = folder / rows_file_name(hashlib.sha256(contents).hexdigest())
        self._files.append(path)
        try:
            if not path.exists():
                self._new_files.append(path)
            self._new_folders += [new for new in (folder, *folder.parents) if not new.exists()]
            folder.mkdir(parents=True, exist_ok=True)
            write_bytes(path, contents)
        except OSError as error:
            raise InputError(
                f"Cannot save the rows in {folder}: {error.strerror}. Choose another `out`."
            ) from error
        return path

    def settings(self, value: Any) -> Any:
        """Return a spec, or flags, with a file in place of any rows."""
        if isinstance(value, list | tuple):
            return [self.settings(item) for item in value]
        if not isinstance(value, Mapping):
            return value
        replaced = dict(value)
        for key, item in value.items():
            if key in ("generator", "generators"):
                replaced[key] = self._generator(item)
            elif key in _NESTING_KEYS:
                replaced[key] = self.settings(item)
        return replaced

    def spec(self, spec: Any) -> Any:
        if not (spec is None or isinstance(spec, str | os.PathLike | Mapping)):
            raise InputError(
                "The spec should be a recipe's name, a path or a dict, but is a "
                f"{type(spec).__name__}. Give rows of questions as generator=rows."
            )
        return self.settings(spec)

    def _generator(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            if value and "name" not in value and _holds_data(value):
                check_container(value)
            return self._with_files(value, self._path_options(value.get("name")))
        if isinstance(value, list | tuple) and not self._is_list_of_rows(value):
            if value and all(isinstance(item, str) and _is_sentence(item) for item in value):
                raise InputError(
                    f"Expected names of generators, {EXPECTED}, but got a list of texts. "
                    'Write each question as {"question": ..., "gold": ...}.'
                )
            return [self._generator(item) for item in value]
        return {"name": "file", "path": self.file(value)} if _are_rows(value) else value

    def _path_options(self, name: Any) -> set[str]:
        """Return the options of the named generator that hold a path."""
        return {
            option
            for entry in self._registry.entries("generator")
            if entry.name == str(name).partition(":")[0]
            for option, hint in option_types(entry.value).items()
            if Path in alternatives(hint)
        }

    def _with_files(self, table: Mapping[str, Any], path_options: set[str]) -> dict[str, Any]:
        replaced = dict(table)
        for key, item in table.items():
            if key in path_options and (_are_rows(item) or isinstance(item, Mapping)):
                replaced[key] = self.file(item)
            elif key == "options" and isinstance(item, Mapping):
                replaced[key] = self._with_files(item, path_options)
        return replaced

    def _is_list_of_rows(self, items: Any) -> bool:
        """Tell rows from a list of generators, each of which may be a table or rows."""
        first = items[0] if items else None
        if isinstance(first, list | tuple):
            turn = first[0] if first else None
            return isinstance(turn, Message) or (isinstance(turn, Mapping) and "role" in turn)
        if not isinstance(first, Mapping):
            return False
        if not isinstance(name := first.get("name"), str):
            return True
        installed = {entry.name for entry in self._registry.entries("generator")}
        has_question = any(str(key).lower() in _QUESTION_KEYS for key in first)
        return has_question and name.partition(":")[0] not in installed

    def discard_unused(self) -> None:
        """Remove what was saved for a run that never began."""
        for path in self._new_files:
            with suppress(OSError):
                spec = path.with_name(SPEC_FILE)
                if not (spec.is_file() and path.name.encode() in spec.read_bytes()):
                    path.unlink()
        dated = [self.directory] if self._out is None and self._files else []
        for folder in (*dated, *self._new_folders):
            with suppress(OSError):
                folder.rmdir()

    def in_terms_of_rows(self, message: str) -> str:
        """Return an error message that speaks of the user's rows, and not of their file."""
        for path in self._files:
            message = message.replace(f"{path}, line ", "Row ").replace(f"{path} ", "The table ")
        return message


@contextmanager
def saved_inputs(out: PathLike | None, registry: Registry) -> Iterator[Inputs]:
    """Yield the inputs of one call. If it fails before its run begins, no file is left behind."""
    inputs = Inputs(out, registry)
    try:
        yield inputs
    except BaseException as error:
        inputs.discard_unused()
        if isinstance(error, InputError):
            error.args = (inputs.in_terms_of_rows(str(error)),)
        raise


def _are_rows(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and isinstance(value[0], Mapping | list | tuple)
    return is_table(value) or isinstance(value, Iterator)


def _holds_data(table: Mapping[Any, Any]) -> bool:
    """Return whether a dict is a row, or holds columns or splits, and so is not a generator."""
    return "question" in table or all(
        hasattr(item, "__len__") and not isinstance(item, str) for item in table.values()
    )


def _is_sentence(text: str) -> bool:
    return bool(re.search(r"\s", text.partition(":")[0].strip()))
