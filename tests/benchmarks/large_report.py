"""How quick a report of many traces is in a browser. Usage: large_report.py GSM8K_FILE [TRACES]."""

import json
import shutil
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from harness import read_lines
from playwright.sync_api import expect, sync_playwright

import reasonlab

count = int(sys.argv[2]) if sys.argv[2:] else 100_000
rows = islice(cycle(read_lines(Path(sys.argv[1]))), count)


def timed(name, work):
    began = time.perf_counter()
    work()
    print(f"{name}: {time.perf_counter() - began:.1f} s", flush=True)


def found(text):
    expect(page.locator("#trace-count")).to_contain_text(text, timeout=120_000)


def search(text):
    page.fill("#filter-text", text)
    expect(page.locator(".trace summary").first).to_contain_text(text, timeout=120_000)


def export():
    page.click("#traces-clear")
    with page.expect_download(timeout=120_000) as event:
        page.click("#traces-csv")
    print(f"CSV: {Path(event.value.path()).stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        with Path(folder, "traces.jsonl").open("w") as file:
            for at, row in enumerate(rows):
                fields = {"id": f"t{at}", "question": row["question"], "response": row["answer"]}
                print(json.dumps(fields), file=file)
        report = reasonlab.audit(file.name, out=Path(folder, "run")).path / "report.html"
        print(f"{count:,} traces: {report.stat().st_size / 1e6:.0f} MB")
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-quic"]
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=flags
        ).new_page()
        timed("open", lambda: (page.goto(report.as_uri()), found(f"of {count:,}")))
        timed("first search", lambda: search(f"t{count - 1}"))
        timed("next search", lambda: search(f"t{count - 2}"))
        timed("export", export)
