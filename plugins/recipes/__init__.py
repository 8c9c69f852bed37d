"""The experiments that run by name. Each is a TOML spec in this folder."""

from pathlib import Path

from reasonlab.core import hookimpl


@hookimpl
def reasonlab_recipes() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.toml"))
