"""The outside resources that an experiment uses: hosts, API keys, files and remote code."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from reasonlab.core.api.bases import Access, BaseComponent, adapt
from reasonlab.core.api.options import is_component, option_fields, walk


def accesses(value: Any) -> list[Access]:
    """Return the distinct accesses of every component in `value`, including nested ones."""
    components = {id(part): part for part in walk(value) if is_component(part)}.values()
    collected: list[Access] = []
    for component in components:
        declared = adapt(component, BaseComponent).accesses()
        collected += _guess_from_options(component) if declared is None else declared
        paths = [part for part in walk(component) if isinstance(part, Path)]
        collected += [Access(file=str(path)) for path in paths]
    return list(dict.fromkeys(collected))


def _guess_from_options(component: Any) -> Iterator[Access]:
    """Guess the accesses of a component that declares none, from conventional option names."""
    options = {
        field.name: getattr(component, field.name) for field in option_fields(type(component))
    }
    texts = {name: value for name, value in options.items() if isinstance(value, str) and value}
    variables = [value for name, value in texts.items() if name.endswith("_env")]
    for url in (text for text in texts.values() if re.fullmatch(r"(?i)https?://\S+", text.strip())):
        for variable in variables or [""]:
            yield Access(host=host_of(url), variable=variable)
    if options.get("trust_remote_code"):
        yield Access(code=texts.get("model", component.name))


def host_of(url: str) -> str:
    """Return a URL's scheme, host and port, without any user name that could disguise them."""
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        return url
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"


def describe_accesses(accesses: Iterable[Access]) -> list[str]:
    """Return a sentence for each host, for each source of remote code, and for all the files."""
    lines, files = [], []
    for access in accesses:
        if access.host:
            sent = f"the variable {access.variable}" if access.variable else "no variable"
            lines.append(f"Calls {access.host}, sending {sent}.")
        if access.code:
            lines.append(f"Runs remote code from {access.code}.")
        if access.file:
            files.append(access.file)
    if files:
        lines.append(f"Reads {', '.join(dict.fromkeys(files))}.")
    if lines and not any(line.startswith("Runs") for line in lines):
        lines[-1] += " Runs no remote code."
    return list(dict.fromkeys(lines))
