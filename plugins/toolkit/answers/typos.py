"""Whether one text is a mistyped copy of another."""


def one_slip_apart(first: str, second: str) -> bool:
    """Whether a character was added, dropped or changed, or two neighbours were swapped."""
    # Most runs never get here, and would wait for the import.
    from rapidfuzz.distance import OSA

    return OSA.distance(first, second) == 1
