"""Asking a server which model it runs under a name, so that no other model's replies are reused."""

import asyncio
import json
import logging
import re
import time
from typing import Any

from reasonlab.core import suggest
from reasonlab.plugins.openai.options import OpenAIOptions
from reasonlab.plugins.toolkit.servers import Fault
from reasonlab.plugins.toolkit.sessions import Session

log = logging.getLogger("reasonlab")

_Listing = dict[str, dict[str, Any]]

_LOADING_POLL_SECONDS = 0.5
_LISTING_SECONDS = 20.0
_OLLAMA_FIELDS = {"id", "object", "created", "owned_by"}
# A `created` that is this close to our clock may be the server's clock.
_MAX_CLOCK_SKEW_SECONDS = 600


async def identify(session: Session, options: OpenAIOptions) -> list[list[Any]]:
    """Return what identifies the model, which is nothing if the server does not list it.

    llama.cpp answers to any name with whatever it has loaded, and vLLM with the base model unless
    the name is a served adapter's. Ollama tells a replaced model only by the time `created`.
    """
    listed = await _list_models(session, options)
    name = options.model
    matches = [listed[alias] for alias in (name, f"{name}:latest") if alias in listed]
    if listed and not matches:
        hint = suggest(name, listed)[:300]
        log.warning("The server does not list a model %r. %s", name, session.redact(hint))
    identities = []
    for entry in matches or (list(listed.values()) if len(listed) == 1 else []):
        identities.append([entry.get(field) for field in ("id", "root", "meta")])
        if _is_like_ollamas(entry) and await _keeps_its_time(entry, session, options):
            identities[-1].append(entry["created"])
    return identities


def _is_like_ollamas(entry: dict[str, Any]) -> bool:
    """Hosted APIs list the same fields, but their ids have no tag and they name an owner."""
    has_tag = re.fullmatch(r"[^:]+:[^:]+", str(entry["id"]))
    return (
        entry.keys() <= _OLLAMA_FIELDS
        and isinstance(entry.get("created"), int | float)
        and bool(has_tag or entry.get("owned_by") in (None, "library"))
    )


async def _keeps_its_time(entry: dict[str, Any], session: Session, options: OpenAIOptions) -> bool:
    """Return False if `created` is only the time of asking, which changes every second."""
    if abs(entry["created"] - time.time()) < _MAX_CLOCK_SKEW_SECONDS:
        await asyncio.sleep(1.1)
    again = (await _list_models(session, options)).get(str(entry["id"]), entry)
    return bool(again.get("created") == entry["created"])


async def _list_models(session: Session, options: OpenAIOptions) -> _Listing:
    """Return the server's models by id, or none: not every server lists its models."""
    deadline = time.monotonic() + options.timeout
    seconds = min(_LISTING_SECONDS, options.timeout)

    async def attempt() -> _Listing | Fault:
        while True:
            response = await session.send("/models", None, seconds)
            if isinstance(response, Fault):
                return response if response.unreachable else {}
            status, _, data = response
            if status != 503 or b"loading" not in data.lower() or time.monotonic() > deadline:
                return _read_listing(data)
            log.info("Waiting for the server to load its model.")
            await asyncio.sleep(_LOADING_POLL_SECONDS)

    listing = await session.retry(attempt, min(2, options.retries))
    return {} if isinstance(listing, Fault) else listing


def _read_listing(data: bytes) -> _Listing:
    try:
        return {str(entry["id"]): entry for entry in json.loads(data)["data"]}
    except (ValueError, LookupError, TypeError, RecursionError):
        return {}
