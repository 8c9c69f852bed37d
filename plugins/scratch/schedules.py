"""Learning-rate schedules. Each also decides when training ends."""

import math
from collections.abc import Callable, Iterator

Schedule = Iterator[tuple[float, float]]
"""For each step: the share of the full learning rate, and an estimate of the share done."""

_WARM_UP = 10
_READY = 0.9
_COOL_DOWN = 60
_CHECK_EVERY = 25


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
    max_steps: int, recent: Callable[[], float], learned: Callable[[], bool]
) -> Schedule:
    """Hold the rate until `recent` accuracy is high, cool down, and stop if the task is `learned`.

    If it is not, go round again, more gently and for longer.
    """
    step, peak, cool = 0, 1.0, min(_COOL_DOWN, max_steps // 2)

    def done() -> float:
        return max(step / max_steps, 0.9 * step / (step + 100))

    while step < max_steps:
        start = step
        while step < max_steps - max(cool, max_steps // 10):
            if step - start >= _WARM_UP and recent() >= _READY:
                break
            step += 1
            yield peak * min(1.0, (step - start) / _WARM_UP), done()
        length = min(max(cool, (step - start) // 3), max_steps - step)
        for place in range(length):
            step += 1
            yield peak * (1 - place / length), done()
        if learned():
            return
        peak, cool = max(peak / 2, 0.1), cool * 3 // 2 + 1
