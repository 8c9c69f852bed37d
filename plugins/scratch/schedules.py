"""Learning-rate schedules. Each also decides when training ends."""

import math
from collections.abc import Callable, Iterator

Schedule = Iterator[tuple[float, float]]
"""For each step: the share of the full learning rate, and an estimate of the share done."""

_WARM_UP = 10
_PATIENCE = 20
_LOWEST = 0.15
_WORTH_CHECKING = 0.1
_CHECK_EVERY = 10


def cosine(steps: int, learned: Callable[[], bool] | None = None) -> Schedule:
    """A tenth of the steps to warm up, then a cosine down to 0, or until the task is `learned`."""
    warm = math.ceil(steps / 10)
    for step in range(steps):
        if learned and step and step % _CHECK_EVERY == 0 and learned():
            return
        cooled = (step - warm) / max(steps - warm, 1)
        yield (
            (step + 1) / warm if step < warm else (1 + math.cos(math.pi * cooled)) / 2,
            step / steps,
        )


def until_learned(
    max_steps: int, errors: Callable[[], float], learned: Callable[[], bool]
) -> Schedule:
    """Lower the rate as the share of `errors` falls, and stop once the task is `learned`.

    Each failed check lowers it a little more, since the last errors of a hard task are noise
    from the steps themselves.
    """
    failures = 0
    for step in range(max_steps):
        if errors() < _WORTH_CHECKING and step % _CHECK_EVERY == 0:
            if learned():
                return
            failures += 1
        ends = min(1.0, (step + 1) / _WARM_UP, 10 * (1 - step / max_steps))
        rate = min(1.0, max(_LOWEST, math.sqrt(2 * errors()))) / (1 + failures / _PATIENCE)
        yield ends * rate, max(step / max_steps, 0.9 * step / (step + 40))
