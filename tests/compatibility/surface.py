"""Prints the public surface, a promise to a line. Lines may be added to surface.txt, never
removed."""

import argparse
import inspect
from contextlib import suppress
from importlib import import_module
from pkgutil import iter_modules
from unittest import mock

import attrs

import reasonlab
from reasonlab import core
from reasonlab.cli import arguments
from reasonlab.core import hookspecs
from reasonlab.core.api.options import main_option
from reasonlab.plugins import answers, toolkit
from reasonlab.registry.discovery import ALL_KINDS, installed


def parameters(name, function):
    yield name
    with suppress(ValueError, TypeError):
        for place, parameter in enumerate(inspect.signature(function).parameters.values()):
            where = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"place {place}"
            yield (
                f"{name}({parameter.name}) {where}, "
                f"{'required' if parameter.default is parameter.empty else 'optional'}"
            )


def names(module, listed):
    for name in listed:
        value, full = getattr(module, name), f"{module.__name__}.{name}"
        own = getattr(value, "__module__", "").startswith("reasonlab")
        yield from parameters(full, value if own else None)
        owners = value.__mro__[::-1] if own and inspect.isclass(value) else ()
        members = {
            member: inner
            for owner in owners
            if owner.__module__.startswith("reasonlab")
            for member, inner in vars(owner).items()
        }
        if owners and attrs.has(value):
            members = dict.fromkeys(attrs.fields_dict(value)) | members
        for member, inner in members.items():
            if not member.startswith("_"):
                yield from parameters(f"{full}.{member}", inner)


def flags():
    with mock.patch.object(
        argparse.ArgumentParser,
        "parse_known_args",
        autospec=True,
        return_value=(argparse.Namespace(command=""), []),
    ) as parse:
        arguments.parse([], "")
    (commands,) = parse.call_args.args[0]._subparsers._group_actions
    for command, parser in commands.choices.items():
        yield from (f"command {command} {flag}" for flag in parser._option_string_actions)


def surface():
    libraries = [
        import_module(f"{toolkit.__name__}.{module.name}")
        for module in iter_modules(toolkit.__path__)
        if module.name not in toolkit.INTERNAL
    ]
    for module in (reasonlab, core, answers, *libraries):
        yield from names(module, module.__all__)
    yield from names(hookspecs, [name for name in vars(hookspecs) if name.startswith("reasonlab_")])
    yield from flags()
    for kind in (*ALL_KINDS, "recipe"):
        for entry in (entry for entry in installed().entries(kind) if entry.package == "reasonlab"):
            yield f"{kind} {entry.name}"
            if kind != "recipe":
                main = main_option(entry.value)
                options = (field for field in attrs.fields(entry.value) if field.init)
                yield from (f"{kind} {entry.name}:{f.name}{' main' * (f is main)}" for f in options)


if __name__ == "__main__":
    print("\n".join(sorted(surface())))
