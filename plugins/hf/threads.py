"""Using fewer threads while other programs occupy some of the cores.

torch's threads busy-wait at the end of every operation until all are done. If a thread has been
descheduled, every operation waits for it, and a step takes a hundred times as long.
"""

import os
from time import monotonic, process_time

import torch

_WINDOW_SECONDS = 0.25
_MIN_CPU_SHARE = 0.8
# After a window with contention, all threads are tried again this many seconds later. The wait
# doubles while the contention lasts, so a brief disturbance costs little.
_FIRST_WAIT, _MAX_WAIT = 0.5, 20.0


class ThreadGovernor:
    """Lowers the thread count when busy-waiting threads get less than a whole core each."""

    def __init__(self) -> None:
        self._limit: int | None = None
        self._retry_at, self._wait = 0.0, _FIRST_WAIT
        self._wall = self._cpu = 0.0

    def watch(self, model: torch.nn.Module) -> None:
        """Adjust the threads for each forward pass, unless OpenMP is set not to busy-wait."""
        if os.environ.get("OMP_WAIT_POLICY", "").lower() != "passive":
            model.register_forward_pre_hook(self._before)
            model.register_forward_hook(self._after, always_call=True)

    def _before(self, *_: object) -> None:
        self._max_threads = torch.get_num_threads()
        self._started_at = monotonic(), process_time()
        if self._limit and self._started_at[0] > self._retry_at:
            self._limit, self._wall, self._cpu = None, 0.0, 0.0
        if self._limit and self._limit < self._max_threads:
            torch.set_num_threads(self._limit)

    def _after(self, *_: object) -> None:
        if (threads := torch.get_num_threads()) < self._max_threads:
            torch.set_num_threads(self._max_threads)
        self._wall += monotonic() - self._started_at[0]
        self._cpu += process_time() - self._started_at[1]
        if self._wall >= _WINDOW_SECONDS:
            cores = self._cpu / self._wall
            if threads > 1 and cores < _MIN_CPU_SHARE * threads:
                self._limit = max(1, int(cores))
                self._retry_at = monotonic() + self._wait
                self._wait = min(2 * self._wait, _MAX_WAIT)
            elif not self._limit:
                self._wait = _FIRST_WAIT
            self._wall = self._cpu = 0.0
