"""Built-in plugins get no back door. import-linter checks the layers; this checks the names."""

import ast
from importlib import import_module

import networkx as nx

import reasonlab.core

from support import ROOT

PARTS = ("cli", "core", "plugins", "registry")
TOOLKIT = "reasonlab.plugins.toolkit"


def test_plugins_use_only_the_cores_public_names():
    imports = [
        (node.module, alias.name)
        for file in (ROOT / "plugins").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("reasonlab.core")
        for alias in node.names
    ]

    assert {module for module, _ in imports} == {"reasonlab.core"}
    assert {name for _, name in imports} <= set(reasonlab.core.__all__)


def modules():
    """Each source file, by its module's name."""
    files = [ROOT / "__init__.py", *(f for top in PARTS for f in (ROOT / top).rglob("*.py"))]
    names = (".".join(["reasonlab", *f.relative_to(ROOT).with_suffix("").parts]) for f in files)
    return {
        name.removesuffix(".__init__"): ast.parse(file.read_text(encoding="utf-8"))
        for name, file in zip(names, files, strict=True)
    }


def imports():
    """(importer, module, name) for every import, lazy and type-only ones included."""
    return [
        (importer, node.module, alias.name)
        for importer, tree in modules().items()
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("reasonlab")
        for alias in node.names
    ]


def test_subjects_use_only_the_toolkits_public_names():
    for importer, module, name in imports():
        if module.startswith(f"{TOOLKIT}.") and not importer.startswith(TOOLKIT):
            assert module.count(".") == 3, f"{importer} reaches into {module}"
            assert name in import_module(module).__all__, f"{importer} takes {name} from {module}"


def test_no_files_import_each_other_in_a_circle():
    known = modules()
    graph = nx.DiGraph(
        (importer, f"{module}.{name}" if f"{module}.{name}" in known else module)
        for importer, module, name in imports()
    )
    # `stats` forwards released names that have moved, and imports them only for type checkers.
    graph.remove_edge(f"{TOOLKIT}.stats", f"{TOOLKIT}.probe")

    assert [group for group in nx.strongly_connected_components(graph) if len(group) > 1] == []


def test_only_the_adapter_probes_a_component_for_members():
    probes = {
        name
        for name, tree in modules().items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
        if node.func.id == "hasattr" or (node.func.id == "getattr" and len(node.args) == 3)
    }

    # `hf` also probes transformers' models, which differ by architecture.
    assert {name for name in probes if ".hf." not in name} == {
        "reasonlab.core.api.bases",
        "reasonlab.registry.discovery",  # a module's REASONLAB_API
        # These take a user's own tables, arrays and functions, whose libraries are not imported.
        "reasonlab.cli.workflows.check",
        "reasonlab.cli.workflows.inputs",
        "reasonlab.cli.workflows.records",
        "reasonlab.plugins.datasets.function",
        "reasonlab.registry.building",
    }
