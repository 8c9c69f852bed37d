"""Whether one text is a mistyped copy of another."""


def one_slip_apart(first: str, second: str) -> bool:
    """Return whether they differ by one insertion, deletion, substitution or transposition."""
    # Imported lazily, because most runs never need it.
    from rapidfuzz.distance import OSA

    return OSA.distance(first, second) == 1
