"""Looking up model calls in the cache, under keys that cover the whole request."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import attrs

from reasonlab.core.api.bases import BaseBackend, adapt
from reasonlab.core.api.messages import Backend, Cacheable, Completion, Request
from reasonlab.core.api.randomness import digest
from reasonlab.core.store.cache import KEY_PREFIX, CallCache
from reasonlab.core.store.migrations import Rekeyed

# The backend's key replaces `model`, and `stand_in` is never sent to a model. Any new field of
# `Request` becomes part of the key unless it is listed here.
_KEY_FIELDS = tuple(
    name for name in attrs.fields_dict(Request) if name not in ("model", "stand_in")
)
# The finish reasons with which servers refuse a request, or filter its reply.
_REFUSED = re.compile(
    r"refusal|filter|safety|recitation|blocklist|prohibited|spii|guardrail|sensitive", re.IGNORECASE
)


def _is_reusable(request: Request, reply: Completion) -> bool:
    """Return False for an error, a refusal or an empty reply, since asking again may do better."""
    if reply.error is not None or _REFUSED.search(reply.finish_reason):
        return False
    has_content = bool(reply.text.strip() or reply.reasoning.strip() or reply.tool_calls)
    # A model may have nothing to add to a message that it is asked to continue.
    return has_content or reply.truncated or request.messages[-1].role == "assistant"


class CachedCalls:
    """The call cache as one task uses it. Without `reuse`, nothing is read or stored."""

    def __init__(
        self, cache: CallCache, packages: Mapping[type, tuple[str, str]], reuse: bool
    ) -> None:
        self._cache, self._packages, self._reuse = cache, packages, reuse
        self._cacheable: dict[type, bool] = {}

    def find(
        self, backend: Backend, request: Request, sampled: bool = False
    ) -> tuple[str | None, Completion | None]:
        """Return a call's cache key (None if it is uncacheable) and its stored reply, if any.

        With `sampled`, the key has the request's seed even if the backend expects no sampling.
        """
        backend_type = type(backend)
        if backend_type not in self._cacheable:
            self._cacheable[backend_type] = self._reuse and isinstance(backend, Cacheable)
        if not self._cacheable[backend_type]:
            return None, None
        backend_key = backend.cache_key(request)  # type: ignore[attr-defined]
        fields: dict[str, Any] = {name: getattr(request, name) for name in _KEY_FIELDS}
        fields["messages"] = [message.to_json() for message in request.messages]
        if not (seeded := sampled or adapt(backend, BaseBackend).uses_seed(request)):
            del fields["seed"]
        # Unset fields are left out, so adding one to `Request` does not empty users' caches.
        set_fields = {name: value for name, value in fields.items() if value}
        if request.temperature is not None:
            set_fields["temperature"] = float(request.temperature)
        package = self._packages.get(backend_type)
        key = KEY_PREFIX + digest([backend.name, package, backend_key, set_fields])
        reply = self._cache.get(key)
        if reply and reply.sampled and not seeded:
            return self.find(backend, request, sampled=True)
        if (
            reply is None
            and self._has_format_1
            and not (request.logprobs or request.tools or sampled)
        ):
            if isinstance(backend, Rekeyed):
                backend_key = backend.format_1_key(request)
            reply = self._cache.get(digest([backend.name, package, request.sample, backend_key]))
        if reply is not None and not (
            _is_reusable(request, reply)
            and adapt(backend, BaseBackend).accepts_cached(request, reply)
        ):
            reply = None
        return key, reply

    def store(self, key: str, request: Request, reply: Completion) -> None:
        if _is_reusable(request, reply):
            self._cache.put(key, reply)

    @cached_property
    def _has_format_1(self) -> bool:
        return self._cache.has_format_1()
