"""Writing a new plugin package from a template."""

import re
from pathlib import Path
from string import Template

from reasonlab.core.api.errors import InputError, suggest
from reasonlab.core.hookspecs import API_VERSION, KINDS
from reasonlab.core.store.files import check_unused
from reasonlab.registry.discovery import Registry

_TEMPLATES = Path(__file__).parent / "templates"
_FLAGS = {
    "atoms": "--generator alchemy:atoms=$name",
    "transformation": "--generator alchemy:f1f1,transformations=$name",
    "generator": "--generator $name --model bow",
    "shift": "--generator binary --shift $name:p=0.2,p=0.5,p=0.8",
    "format": "--generator binary --format $name",
    "backend": "--generator binary --model $name",
    "intervention": "--generator binary --intervention cot --intervention $name",
    "judge": "--generator binary --judge '$name:[hf:HuggingFaceTB/SmolLM2-135M-Instruct]' -n 5",
    "verifier": "--generator binary --verifier $name",
    "analysis": "--generator binary --analysis $name",
}


def write_package(kind: str, name: str, out: Path, registry: Registry) -> str:
    """Write the package, and return a command that tries it."""
    kind = "backend" if kind == "model" else kind
    if kind not in KINDS:
        raise InputError(f"Unknown kind {kind!r}. {suggest(kind, KINDS)}")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(?:[-_][A-Za-z0-9]+)*", name):
        raise InputError(
            f"Cannot name a {kind} {name!r}. Use letters and digits, joined by - or _."
        )
    if owners := [entry.package for entry in registry.entries(kind) if entry.name == name]:
        raise InputError(f"Package {owners[0]} already has a {kind} {name!r}. Choose another name.")
    check_unused(out)
    words = re.split("[-_]", name.lower())
    module = "_".join(["reasonlab", *words])
    values = {
        "name": name,
        "kind": kind,
        "hook": KINDS[kind].hook,
        "api": API_VERSION,
        "module": module,
        "package": module.replace("_", "-"),
        # The kind keeps a class from shadowing a name that the template imports.
        "Class": "".join(word.capitalize() for word in (*words, kind)),
        "command": Template(f"reasonlab run {_FLAGS[kind]}").substitute(name=name),
    }
    files = {
        f"{module}.py": (kind, "hook"),
        "pyproject.toml": ("pyproject",),
        "README.md": ("readme",),
        f"tests/test_{module}.py": ("test",),
    }
    try:
        (out / "tests").mkdir(parents=True)
    except OSError as error:
        raise InputError(f"Cannot make {out}: {error.strerror}. Choose another --out.") from error
    for target, parts in files.items():
        text = "".join((_TEMPLATES / f"{part}.txt").read_text(encoding="utf-8") for part in parts)
        (out / target).write_text(Template(text).substitute(values), encoding="utf-8")
    return str(values["command"])
