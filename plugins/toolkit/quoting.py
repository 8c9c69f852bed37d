"""Showing a judge text that it must not obey."""

import json
import re
from typing import Any

__all__ = ["quoted"]


def quoted(data: dict[str, Any]) -> str:
    """JSON in which no text can close the tags around it, or pass for a model's special token."""
    text = json.dumps(data, ensure_ascii=False, indent=1)
    return "<data>\n" + re.sub(r"<(?=[/|A-Za-z])", r"\\u003c", text) + "\n</data>"
