"""The accuracy analysis, and the page that shows it."""

import os
import shutil
import subprocess
from html.parser import HTMLParser

import attrs
import pytest

import reasonlab
from reasonlab.core import Completion
from reasonlab.plugins.analyses.conditions import conditions
from reasonlab.plugins.analyses.sweeps import curves

from support import unavailable
from support.toys import Adder, Sums

HOSTILE = "</script></svg><img src=x onerror=alert(1)><b>$\\frac{$ {{ 7*7 }}"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.text += data


@attrs.frozen
class Parrot:
    name = "parrot"

    def complete(self, requests):
        return [Completion(HOSTILE)] * len(requests)


@pytest.fixture
def hostile_report():
    shifts = [{"name": "noise", "token": HOSTILE, "label": HOSTILE}, "depth:3,4"]
    run = reasonlab.run(generator=Sums(), model=Parrot(), shift=shifts, n=3, progress=False)
    return run.path.absolute() / "report.html"


def check_page(page):
    assert {"table", "svg"} <= set(page.tags)
    assert not {"script", "img", "b"} & set(page.tags)
    assert HOSTILE in page.text
    assert all(link.startswith("#") for link in page.links)


def test_the_report_is_one_file_in_which_text_stays_text(hostile_report):
    check_page(Page(hostile_report.read_text()))
    assert len(list(hostile_report.parent.glob("figures/*.svg"))) == 2


def test_a_real_browser_reads_it_the_same_way(hostile_report, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        unavailable("chromium is not on PATH")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" if os.geteuid() == 0 else ""
    isolated = [f"--user-data-dir={tmp_path / 'profile'}", "--host-resolver-rules=MAP * ~NOTFOUND"]

    shown = subprocess.run(
        [browser, *flags.split(), *isolated, hostile_report.as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    )

    check_page(Page(shown.stdout))


def test_seeds_narrow_an_interval_only_when_they_bring_new_problems(questions):
    def pooled(generator, seed):
        run = reasonlab.run(generator=generator, model=Adder(), seed=seed, n=12, progress=False)
        return run.summary["analyses"]["accuracy"]["conditions"][0]["metrics"]["accuracy"]

    assert pooled(questions, [0, 1, 2]) == pooled(questions, 0)
    assert pooled("alchemy", [0, 1, 2])["n"] == 36


def test_any_swept_number_becomes_a_curve_through_the_baseline():
    shifts = ["noise:mode=insert,mode=delete,p=0.1,p=0.3", "depth:1,3"]

    run = reasonlab.run(generator=Sums(), model=Adder(), shift=shifts, n=2, progress=False)

    assert [
        (c.x_label, c.label, [level for level, _ in c.points]) for c in curves(conditions(run))
    ] == [
        ("noise p", "insert", [0, 0.1, 0.3]),
        ("noise p", "delete", [0, 0.1, 0.3]),
        ("depth", "", [1, 2, 3]),
    ]
