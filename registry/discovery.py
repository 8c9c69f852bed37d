"""Finding plugins through entry points, and looking up what they offer."""

import inspect
import logging
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import cache
from importlib import metadata
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

import attrs
import pluggy

from reasonlab.core import hookspecs
from reasonlab.core.api.errors import InputError, suggest
from reasonlab.core.hookspecs import API_VERSION, EXECUTOR, KINDS, Kind
from reasonlab.core.store.files import content_hash

log = logging.getLogger("reasonlab")

GROUP = "reasonlab"
ALL_KINDS = {**KINDS, EXECUTOR.name: EXECUTOR}
RECIPE = "recipe"


@attrs.frozen
class Entry:
    """Something that a package offers by name: a component's class, or a recipe's path."""

    kind: str
    name: str
    value: Any
    package: str
    version: str

    @property
    def summary(self) -> str:
        return inspect.cleandoc(self.value.__doc__ or "").split("\n\n")[0].replace("\n", " ")


class Registry:
    """What the installed plugins offer. A broken one is a warning, and the rest still work.

    A plugin that also names its components in the groups `reasonlab.KIND` is imported only when one
    of them is needed.
    """

    def __init__(self) -> None:
        self.manager = pluggy.PluginManager(GROUP)
        self.manager.add_hookspecs(hookspecs)
        # Rewards may look components up from several threads.
        self._lock = threading.RLock()
        self._origins: dict[str, tuple[str, str]] = {}
        self._offered: dict[tuple[str, str], list[Entry]] = {}
        self._deferred: list[tuple[metadata.EntryPoint, str, str]] = []
        self._declared: dict[str, set[tuple[str, str]]] = defaultdict(set)
        """The (kind, name) of each declared component, by the value of its plugin's entry point."""

    def load_entry_points(self) -> "Registry":
        entry_points = metadata.entry_points()
        for kind in ALL_KINDS:
            for declared in entry_points.select(group=f"{GROUP}.{kind}"):
                self._declared[declared.value].add((kind, declared.name))
        origins: dict[object, tuple[str, str]] = {}
        for entry_point in entry_points.select(group=GROUP):
            if entry_point.dist not in origins:
                fields: Any = entry_point.dist.metadata if entry_point.dist else {}
                package = fields.get("Name", entry_point.module)
                origins[entry_point.dist] = package, fields.get("Version", "")
            self._deferred.append((entry_point, *origins[entry_point.dist]))
        self._load(lambda declared: not declared)
        return self

    def _load(self, is_needed: Callable[[set[tuple[str, str]]], bool]) -> None:
        """Import the deferred plugins that are needed, judging by what they declare."""
        with self._lock:
            for plugin in [p for p in self._deferred if is_needed(self._declared[p[0].value])]:
                self._deferred.remove(plugin)
                entry_point, package, version = plugin
                try:
                    self.add(entry_point.load(), f"{package}:{entry_point.name}", package, version)
                except (Exception, SystemExit) as error:
                    log.warning(
                        "Plugin %r of package %s is left out: %s: %s",
                        *(entry_point.name, package, type(error).__name__, error),
                    )

    def add(self, plugin: object, name: str, package: str, version: str) -> None:
        """Register an object that implements hooks."""
        if (api_version := getattr(plugin, "REASONLAB_API", API_VERSION)) != API_VERSION:
            raise InputError(
                f"it needs version {api_version!r} of the plugin API, and this reasonlab has "
                f"version {API_VERSION}. Upgrade one of the two."
            )
        self._origins[name] = (package, version)
        self.manager.register(plugin, name)
        for hook in self.manager.get_hookcallers(plugin) or ():
            if not hook.has_spec():
                known = [name for name in vars(hookspecs) if name.startswith("reasonlab_")]
                log.warning(
                    "Package %s implements the unknown hook %s. %s",
                    *(package, hook.name, suggest(hook.name, known)),
                )

    def load_file(self, path: Path) -> None:
        """Register a Python file. Its hash is its version, so edits invalidate the cache."""
        if not path.is_file() or path.suffix != ".py":
            raise InputError(f"Cannot load the plugin {path}: give an existing .py file.")
        version = content_hash(path)[:12]
        # Executors recognise this prefix, and pickle the module's classes by value.
        name = f"reasonlab_file_{version}"
        if name in self._origins:
            return
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path.absolute())
        try:
            SourceFileLoader(name, str(path)).exec_module(module)
            self.add(module, name, path.name, version)
        except Exception as error:
            raise InputError(
                f"Cannot load the plugin {path}: {type(error).__name__}: {error}"
            ) from error
        if not self.manager.get_hookcallers(module):
            raise InputError(
                f"{path} implements no hook. Add one, such as `reasonlab_shifts` under @hookimpl, "
                "that returns its classes."
            )

    @property
    def packages(self) -> dict[str, str]:
        """Return the version of each loaded package or file."""
        return dict([*self._origins.values(), *(plugin[1:] for plugin in self._deferred)])

    def entries(self, kind: str) -> list[Entry]:
        self._load(lambda declared: any(kind == own_kind for own_kind, _ in declared))
        return [
            entry for _, entries in sorted(self._entries_by_name(kind).items()) for entry in entries
        ]

    def components(self) -> list[Entry]:
        """Return every component except the executors."""
        return [entry for kind in KINDS for entry in self.entries(kind)]

    def entry_of(self, cls: Any) -> Entry | None:
        """Return the entry of a component's class, or None if no plugin offers it."""
        self._load(lambda declared: any(name == cls.name for _, name in declared))
        namesakes = (
            entry for kind in KINDS for entry in self._entries_by_name(kind).get(cls.name, ())
        )
        return next((entry for entry in namesakes if entry.value is cls), None)

    def find(self, kind: str, name: str) -> Entry:
        self._load(lambda declared: (kind, name) in declared)
        if name not in self._entries_by_name(kind):
            self._load(lambda _: True)
        named = self._entries_by_name(kind)
        if name not in named:
            others = [other for other in KINDS if name in self._entries_by_name(other)]
            elsewhere = f" (there is a {others[0]} of that name)" if others else ""
            raise InputError(f"Unknown {kind} {name!r}{elsewhere}. {suggest(name, named)}")
        first, *duplicates = named[name]
        if duplicates:
            packages = " and ".join(entry.package for entry in named[name])
            raise InputError(
                f"Packages {packages} each offer the {kind} {name!r}. Uninstall or rename one."
            )
        return first

    def _entries_by_name(self, kind: str) -> dict[str, list[Entry]]:
        if kind != RECIPE and kind not in ALL_KINDS:
            raise InputError(f"Unknown kind {kind!r}. {suggest(kind, ALL_KINDS)}")
        hook = "reasonlab_recipes" if kind == RECIPE else ALL_KINDS[kind].hook
        named: dict[str, list[Entry]] = defaultdict(list)
        # One implementation at a time, so that each result is tied to its package.
        for implementation in getattr(self.manager.hook, hook).get_hookimpls():
            if (key := (kind, implementation.plugin_name)) not in self._offered:
                self._offered[key] = list(self._collect(kind, hook, implementation))
            for entry in self._offered[key]:
                if all(entry.value != other.value for other in named[entry.name]):
                    named[entry.name].append(entry)
        return dict(named)

    def _collect(self, kind: str, hook: str, implementation: pluggy.HookImpl) -> Iterator[Entry]:
        package, version = self._origins[implementation.plugin_name]
        offer: Callable[..., Any] = implementation.function
        try:
            offered = list(offer() or ())
        except Exception as error:
            log.warning("Hook %s of package %s failed: %r", hook, package, error)
            return
        for value in offered:
            if kind == RECIPE:
                yield Entry(kind, Path(value).stem, Path(value), package, version)
            elif reason := _why_invalid(value, ALL_KINDS[kind]):
                log.warning("Package %s offers the %s %r, but %s.", package, kind, value, reason)
            else:
                for typo, intended in misspelt_members(value, ALL_KINDS[kind]).items():
                    log.warning(
                        "The %s %r of package %s has %r, which nothing reads. Did you mean %r?",
                        *(kind, value.name, package, typo, intended),
                    )
                yield Entry(kind, value.name, value, package, version)


def _why_invalid(cls: Any, kind: Kind) -> str | None:
    if not isinstance(cls, type) or not attrs.has(cls):
        return "it is not an attrs class"
    if not isinstance(inspect.getattr_static(cls, "name", None), str):
        return "it has no class attribute `name`"
    present = {*dir(cls), *attrs.fields_dict(cls)}
    for member in kind.members:
        if present.isdisjoint(member.split(" or ")):
            return f"it has no {member}"
    return None


def members_of(kind: Kind) -> set[str]:
    """Return the name of every member that a component of this kind may have."""
    owners = (kind.protocol, kind.base, *kind.abilities)
    return {name for owner in owners for name in dir(owner) if not name.startswith("_")}


def misspelt_members(cls: type, kind: Kind) -> dict[str, str]:
    """Map each likely misspelt member of `cls` to the name that was probably intended."""
    defined = {
        name
        for owner in cls.__mro__
        if owner not in kind.base.__mro__
        for name in vars(owner)
        if not name.startswith("_")
    }
    known = members_of(kind)
    unknown = defined - known - attrs.fields_dict(cls).keys()
    close = {name: get_close_matches(name, known - defined, 1, 0.85) for name in sorted(unknown)}
    return {name: matches[0] for name, matches in close.items() if matches}


@cache
def installed() -> Registry:
    """Return the registry of installed plugins, which is loaded once per process."""
    return Registry().load_entry_points()
