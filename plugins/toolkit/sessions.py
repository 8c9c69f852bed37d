"""The HTTP client of the backends that call a server: proxies, API keys, limits and retries.

Importing this module loads aiohttp, so a plugin should import it only when it makes a call.
"""

import asyncio
import random
import threading
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import attrs

from reasonlab.core import RunStopped
from reasonlab.plugins.toolkit.servers import MAX_REPLY_BYTES, MAX_WAIT_SECONDS, TOO_LONG, Fault

__all__ = ["Session"]

T = TypeVar("T")

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_CONNECT_SECONDS = 15
_FIRST_BACKOFF_SECONDS = 0.5
_MAX_BACKOFF_SECONDS = 30.0
_MAX_MESSAGE_LENGTH = 500


class Session:
    """A context manager for calls to one server.

    It runs its own event loop in a thread, so it also works where a loop is already running, as in
    Jupyter. Run coroutines that use it with `submit` or `start`.
    """

    def __init__(self, base_url: str, key: str) -> None:
        self._address, self._key = base_url, key
        self._base_url, mark, query = base_url.partition("?")
        self._query = mark + query
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        url = urlsplit(base_url)
        if key and query:
            # Azure's versioned API expects a key in this header, and an Entra token as a bearer.
            self._headers["api-key"] = key
        direct = url.hostname in _LOOPBACK or proxy_bypass(url.netloc)
        proxy = None if direct else getproxies().get(url.scheme)
        self._proxy = f"http://{proxy}" if proxy and "://" not in proxy else proxy
        self._loop = asyncio.new_event_loop()
        # The loop keeps only weak references to its tasks.
        self._tasks: set[asyncio.Task[Any]] = set()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self) -> "Session":
        self._thread.start()
        self._http = self.submit(self._open()).result()
        return self

    def __exit__(self, *exception: object) -> None:
        self.submit(self._close()).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def submit(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        """Run a coroutine on the session's event loop."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def start(
        self,
        calls: Sequence[tuple[Any, Coroutine[Any, Any, T]]],
        on_done: Callable[[tuple[Any, "asyncio.Task[T]"]], None],
    ) -> None:
        """Start (ticket, coroutine) pairs, and pass each ticket and finished task to `on_done`."""

        def report(ticket: Any, task: "asyncio.Task[T]") -> None:
            self._tasks.discard(task)
            # Retrieve the exception, or asyncio logs every error that follows a fatal one.
            if not task.cancelled():
                task.exception()
                on_done((ticket, task))

        def begin() -> None:
            for ticket, coroutine in calls:
                self._tasks.add(task := self._loop.create_task(coroutine))
                task.add_done_callback(partial(report, ticket))

        if calls:
            self._loop.call_soon_threadsafe(begin)

    async def send(
        self, path: str, body: Mapping[str, Any] | None, seconds: float
    ) -> tuple[int, Mapping[str, str], bytes] | Fault:
        """POST `body`, or GET if it is None, and return the status, headers and content.

        This makes one attempt, and returns a fault if no whole response arrives within `seconds`.
        """
        try:
            return await self._exchange(path, body, seconds)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            return Fault("retry", str(error), unreachable=True)
        except TimeoutError:
            return Fault("retry", f"no reply within {seconds:g} seconds")
        except aiohttp.ClientError as error:
            return Fault("retry", f"the connection failed: {error}")

    async def retry(
        self,
        attempt: Callable[[], Awaitable[T | Fault]],
        retries: int,
        on_retry: Callable[[], None] | None = None,
    ) -> T | Fault:
        """Return the result of `attempt`, which is repeated after a transient error.

        A fault is returned with its message redacted. If the last attempt cannot reach the server,
        the run stops.
        """
        retried = 0
        while True:
            result = await attempt()
            if not isinstance(result, Fault):
                return result
            if result.action != "retry" or retried >= retries:
                break
            if on_retry:
                on_retry()
            await asyncio.sleep(_pause_before_retry(result, retried))
            retried += 1
        message = self.redact(result.message)
        if result.unreachable:
            raise RunStopped(
                f"Cannot reach {self._address} ({message}). Start the server, or correct base_url."
            )
        return attrs.evolve(result, message=message)

    def redact(self, message: str) -> str:
        """Return a server's message, shortened and without the key, which some servers echo."""
        masked = message.replace(self._key, "***") if len(self._key) > 3 else message
        return masked[:_MAX_MESSAGE_LENGTH]

    async def _exchange(
        self, path: str, body: Mapping[str, Any] | None, seconds: float
    ) -> tuple[int, Mapping[str, str], bytes] | Fault:
        async with (
            asyncio.timeout(seconds),
            self._http.request(
                "GET" if body is None else "POST",
                self._base_url + path + self._query,
                json=body,
                proxy=self._proxy,
                # A redirect would send the prompt somewhere that the user did not name.
                allow_redirects=False,
            ) as response,
        ):
            data = bytearray()
            async for chunk in response.content.iter_any():
                data += chunk
                if len(data) > MAX_REPLY_BYTES:
                    response.close()
                    data.clear()
                    return Fault("fail", TOO_LONG)
            return response.status, response.headers, bytes(data)

    async def _open(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            headers=self._headers,
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
        )

    async def _close(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._http.close()


def _pause_before_retry(fault: Fault, retried: int) -> float:
    """Return the seconds that the server asked for, or else an exponential backoff with jitter."""
    if fault.wait is not None:
        return min(fault.wait, MAX_WAIT_SECONDS)
    backoff = min(_FIRST_BACKOFF_SECONDS * 2.0**retried, _MAX_BACKOFF_SECONDS)
    return backoff * random.uniform(0.5, 1)
