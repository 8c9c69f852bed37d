"""Learning-rate schedules. Each also decides when training ends."""

import math
from collections.abc import Callable, Iterator

Schedule = Iterator[tuple[float, float]]
"""For each step: the fraction of the peak learning rate, and the estimated progress (0 to 1)."""

_WARMUP_STEPS = 10
_PATIENCE = 20
_MIN_RATE_FRACTION = 0.15
_MAX_ERROR_RATE_TO_CHECK = 0.1
_CHECK_EVERY = 10


def cosine(steps: int, learned: Callable[[], bool] | None = None) -> Schedule:
    """Warm up for a tenth of the steps, then decay to 0. Stop early if the task is `learned`."""
    warmup_steps = math.ceil(steps / 10)
    for step in range(steps):
        if learned and step and step % _CHECK_EVERY == 0 and learned():
            return
        decay_progress = (step - warmup_steps) / max(steps - warmup_steps, 1)
        yield (
            (step + 1) / warmup_steps
            if step < warmup_steps
            else (1 + math.cos(math.pi * decay_progress)) / 2,
            step / steps,
        )


def until_learned(
    max_steps: int, error_rate: Callable[[], float], learned: Callable[[], bool]
) -> Schedule:
    """Lower the learning rate as `error_rate` falls, and stop once the task is `learned`.

    Each failed check lowers it a little more, since the last errors on a hard task come from the
    noise of the updates.
    """
    failures = 0
    for step in range(max_steps):
        if error_rate() < _MAX_ERROR_RATE_TO_CHECK and step % _CHECK_EVERY == 0:
            if learned():
                return
            failures += 1
        ramp = min(1.0, (step + 1) / _WARMUP_STEPS, 10 * (1 - step / max_steps))
        rate = min(1.0, max(_MIN_RATE_FRACTION, math.sqrt(2 * error_rate()))) / (
            1 + failures / _PATIENCE
        )
        yield ramp * rate, max(step / max_steps, 0.9 * step / (step + 40))
