"""What an experiment reaches outside itself: hosts, keys, files, and code that is not installed."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from reasonlab.core.api.bases import Access, BaseComponent, adapt
from reasonlab.core.api.options import is_component, option_fields, walk


def accesses(value: Any) -> list[Access]:
    """Those of every component in `value`, nested ones included, each once."""
    parts = {id(part): part for part in walk(value) if is_component(part)}.values()
    found: list[Access] = []
    for part in parts:
        declared = adapt(part, BaseComponent).accesses()
        found += _by_options(part) if declared is None else declared
        found += [Access(file=str(one)) for one in walk(part) if isinstance(one, Path)]
    return list(dict.fromkeys(found))


def _by_options(component: Any) -> Iterator[Access]:
    """A guess for a component that declares nothing, from the usual names of options."""
    options = {one.name: getattr(component, one.name) for one in option_fields(type(component))}
    texts = {name: value for name, value in options.items() if isinstance(value, str) and value}
    variables = [value for name, value in texts.items() if name.endswith("_env")]
    for url in (text for text in texts.values() if re.fullmatch(r"(?i)https?://\S+", text.strip())):
        for variable in variables or [""]:
            yield Access(host=host_of(url), variable=variable)
    if options.get("trust_remote_code"):
        yield Access(code=texts.get("model", component.name))


def host_of(url: str) -> str:
    """The scheme, host and port of an address, without any user name that could disguise them."""
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        return url
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"


def described(found: Iterable[Access]) -> list[str]:
    """A line for each host and each source of code, and one for the files."""
    lines, files = [], []
    for one in found:
        if one.host:
            key = f"sending the variable {one.variable}" if one.variable else "sending no variable"
            lines.append(f"Calls {one.host}, {key}.")
        lines += [f"Runs remote code from {one.code}."] * bool(one.code)
        files += [one.file] * bool(one.file)
    lines += [f"Reads {', '.join(dict.fromkeys(files))}."] * bool(files)
    if lines and not any(line.startswith("Runs") for line in lines):
        lines[-1] += " Runs no remote code."
    return list(dict.fromkeys(lines))
