"""A loopback server that costs almost nothing, and a way to measure a whole process."""

import asyncio
import gzip
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time

REASONLAB = [sys.executable, "-m", "reasonlab"]
_MESSAGE = {"role": "assistant", "content": "She has 9 * 2 = 18.\nThe answer is 18."}
_BODY = json.dumps(
    {
        "id": "x",
        "object": "chat.completion",
        "created": 0,
        "model": "fake",
        "choices": [{"index": 0, "message": _MESSAGE, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 80, "completion_tokens": 14, "total_tokens": 94},
    }
).encode()
_REPLY = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"


class Server:
    """Gives every call the same reply after `latency()` seconds, and notes when it was busy."""

    def __init__(self, latency=lambda: 0):
        self.latency, self.spans = latency, []
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        threading.Thread(target=asyncio.run, args=(self._serve(listener),), daemon=True).start()

    async def _serve(self, listener):
        await (await asyncio.start_server(self._talk, sock=listener)).serve_forever()

    async def _talk(self, reader, writer):
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                size = head.partition(b"content-length:")[2].partition(b"\r")[0]
                await reader.readexactly(int(size or 0))
                began = time.perf_counter()
                if wait := self.latency():
                    await asyncio.sleep(wait)
                writer.write(_REPLY % (len(_BODY), _BODY))
                if head.startswith(b"post"):
                    self.spans.append((began, time.perf_counter()))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()


def measure(command, folder, by_clock=True, **settings):
    """Seconds by the clock or of CPU time, and peak memory in MiB, with an empty cache."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile() as log:
        offline = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "REASONLAB_CACHE": cache}
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            stdout=log,
            stderr=log,
            env=os.environ | offline | settings,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        if status:
            log.seek(0)
            sys.exit(log.read().decode()[-3000:])
    return seconds if by_clock else usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def is_held_out(question):
    """Three questions in ten, which development does not look at."""
    from reasonlab.core import derive_seed

    return derive_seed("held out", "".join(filter(str.isalnum, question.lower()))) % 10 < 3


def read_lines(path):
    data = path.read_bytes()
    return list(
        map(json.loads, (gzip.decompress(data) if path.suffix == ".gz" else data).splitlines())
    )


def question_key(row):
    return "".join(filter(str.isalnum, (row.get("question") or row["problem"]).lower()))


def first_error_f1(pairs):
    """ProcessBench's measures in words, from pairs of a labelled first error and a verdict."""
    from reasonlab.plugins.toolkit.stats import detection

    found = detection((label, verdict.first_error) for label, verdict in pairs)
    f1, exact, clean = (found[key] for key in ("first_error_f1", "on_erroneous", "on_clean"))
    checked = [(label, verdict.first_error) for label, verdict in pairs if verdict.status == "ok"]
    alarms = [flag is not None for label, flag in checked if label is None]
    misses = [flag is None for label, flag in checked if label is not None]
    figures = (
        (
            f"F1 {100 * f1.value:.1f} [{100 * f1.low:.1f}, {100 * f1.high:.1f}], exact "
            f"{exact.value:.1%}, clean {clean.value:.1%}"
        )
        if f1.value is not None
        else "no F1"
    )
    return (
        f"{figures}; {len(checked)} of {len(pairs)} checked, with {sum(alarms)} false alarms in "
        f"{len(alarms)} and {sum(misses)} misses in {len(misses)}"
    )
