"""Using fewer threads while other programs hold some of the cores.

torch's threads spin at the end of every operation until the last one is done. If one of them has
lost its core, every operation waits for the system to bring it back, and a step takes a hundred
times as long.
"""

import os
from time import monotonic, process_time

import torch

_WINDOW_SECONDS = 0.25
_FAIR_SHARE = 0.8
# After a crowded window, all threads are tried again this many seconds later. The wait doubles for
# as long as they stay crowded, so a brief disturbance costs little.
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 20.0


class ThreadGovernor:
    """Spinning threads use a whole core each, so less CPU time than that shows a shortage."""

    def __init__(self) -> None:
        self._limit: int | None = None
        self._retry_at, self._wait = 0.0, _FIRST_WAIT
        self._wall = self._cpu = 0.0

    def watch(self, model: torch.nn.Module) -> None:
        """Govern each of the model's forward passes. Threads that never spin need nothing."""
        if os.environ.get("OMP_WAIT_POLICY", "").lower() != "passive":
            model.register_forward_pre_hook(self._before)
            model.register_forward_hook(self._after, always_call=True)

    def _before(self, *_: object) -> None:
        self._most = torch.get_num_threads()
        self._began = monotonic(), process_time()
        if self._limit and self._began[0] > self._retry_at:
            self._limit, self._wall, self._cpu = None, 0.0, 0.0
        if self._limit and self._limit < self._most:
            torch.set_num_threads(self._limit)

    def _after(self, *_: object) -> None:
        if (threads := torch.get_num_threads()) < self._most:
            torch.set_num_threads(self._most)
        self._wall += monotonic() - self._began[0]
        self._cpu += process_time() - self._began[1]
        if self._wall >= _WINDOW_SECONDS:
            cores = self._cpu / self._wall
            if threads > 1 and cores < _FAIR_SHARE * threads:
                self._limit = max(1, int(cores))
                self._retry_at = monotonic() + self._wait
                self._wait = min(2 * self._wait, _LONGEST_WAIT)
            elif not self._limit:
                self._wait = _FIRST_WAIT
            self._wall = self._cpu = 0.0
