"""An HTTP session on an event loop of its own, so that it works inside Jupyter's too."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from reasonlab.plugins.openai.options import LOOPBACK
from reasonlab.plugins.toolkit.servers import MOST_REPLY_BYTES, TOO_LONG

T = TypeVar("T")

_CONNECT_SECONDS = 15


class ReplyTooLong(aiohttp.ClientError):
    pass


class Session:
    def __init__(self, base_url: str, key: str) -> None:
        self._base_url, mark, query = base_url.partition("?")
        self._query = mark + query
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        url = urlsplit(base_url)
        if key and query:
            # Azure's versioned API takes a bearer for an Entra token, and a key in this header.
            self._headers["api-key"] = key
        direct = url.hostname in LOOPBACK or proxy_bypass(url.netloc)
        proxy = None if direct else getproxies().get(url.scheme)
        self._proxy = f"http://{proxy}" if proxy and "://" not in proxy else proxy
        self._loop = asyncio.new_event_loop()
        # The loop holds its tasks only weakly.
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

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def start(
        self,
        works: Sequence[tuple[Any, Coroutine[Any, Any, T]]],
        done: Callable[[tuple[Any, "asyncio.Task[T]"]], None],
    ) -> None:
        """Start several coroutines in one turn of the loop. Each is reported with its ticket."""

        def report(ticket: Any, task: "asyncio.Task[T]") -> None:
            self._tasks.discard(task)
            # Looking at an error keeps asyncio from logging those that follow a fatal one.
            if not task.cancelled():
                task.exception()
                done((ticket, task))

        def begin() -> None:
            for ticket, work in works:
                self._tasks.add(task := self._loop.create_task(work))
                task.add_done_callback(partial(report, ticket))

        if works:
            self._loop.call_soon_threadsafe(begin)

    async def send(
        self, path: str, body: Mapping[str, Any] | None, seconds: float
    ) -> tuple[int, Mapping[str, str], bytes]:
        """POST a body, or GET without one. `seconds` bounds the whole exchange by the clock."""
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
                if len(data) > MOST_REPLY_BYTES:
                    response.close()
                    data.clear()
                    raise ReplyTooLong(TOO_LONG)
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
