"""Quoting untrusted text in a judge's prompt, to resist prompt injection."""

import json
import re
from typing import Any

__all__ = ["quoted"]


def quoted(data: dict[str, Any]) -> str:
    """Return `data` as JSON in tags, escaped so it cannot close them or mimic a special token."""
    text = json.dumps(data, ensure_ascii=False, indent=1)
    return "<data>\n" + re.sub(r"<(?=[/|A-Za-z])", r"\\u003c", text) + "\n</data>"
