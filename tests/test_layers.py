"""Built-in plugins get no back door. import-linter checks the layers; this checks the names."""

import ast

import reasonlab.core

from support import ROOT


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
