"""Stable hashes, and the random streams derived from them."""

import json
from hashlib import blake2b
from random import Random


def digest(value: object, length: int = 32) -> str:
    """Hash any JSON value to `length` hex digits, the same on every machine."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return blake2b(text.encode(), digest_size=length // 2).hexdigest()


def derive_seed(*parts: str | int) -> int:
    """Return a 63-bit seed that depends only on `parts`. Similar parts give unrelated seeds."""
    text = "\x1f".join(map(str, parts)).encode(errors="surrogatepass")
    return int.from_bytes(blake2b(text, digest_size=8).digest(), "big") >> 1


def derive_rng(*parts: str | int) -> Random:
    """Return a random stream that depends only on `parts`, such as (seed, component, problem)."""
    return Random(derive_seed(*parts))
