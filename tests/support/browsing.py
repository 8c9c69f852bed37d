"""Fixtures and helpers for opening reports in a real browser."""

import csv
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

import reasonlab

from support import unavailable, write_lines


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        unavailable("chromium is not on PATH")
    with sync_playwright() as playwright:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-quic"]
        with playwright.chromium.launch(executable_path=program, args=flags) as running:
            yield running


@pytest.fixture
def visit(browser):
    """Opens a run's report, and fails the test on any error, dialog or request."""
    page, trouble = browser.new_page(), []
    page.set_default_timeout(10_000)
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("dialog", lambda dialog: trouble.append(dialog))

    def record_if_remote(request):
        if request.url.startswith("http"):
            trouble.append(request)

    page.on("request", record_if_remote)

    def visit(run, fragment="", name="report.html"):
        page.goto("about:blank")
        page.goto((run.path.absolute() / name).as_uri() + fragment)
        expect(page.locator("#trace-count")).to_contain_text(" of ")
        return page

    yield visit
    page.close()
    assert trouble == []


def expect_count(page, text):
    expect(page.locator("#trace-count")).to_contain_text(text)


def audit(rows, **options):
    return reasonlab.audit(write_lines(Path("t.jsonl"), rows), progress=False, **options)


def saved_rows(page):
    return list(csv.DictReader(download(page, "#traces-csv").decode("utf-8-sig").splitlines(True)))


def download(page, selector):
    with page.expect_download() as event:
        page.locator(selector).first.click()
    return Path(event.value.path()).read_bytes()
