"""report.html, in a real browser."""

import csv
import shutil
from pathlib import Path

import attrs
import pytest
from sklearn import metrics

import reasonlab
from reasonlab.core import Completion

from support import sums, unavailable, write_lines

HOSTILE = "=SUM(A1) </script></svg><img src=x onerror=alert(1)>[bold]\x1b[31m $\\frac{$ {{ 7*7 }}"
SHOWN = HOSTILE.replace("\x1b", "\\x1b")


@attrs.frozen
class Sloppy:
    """By the problem's number: right, right for wrong reasons, wrong, or hostile."""

    name = "sloppy"
    offset: int = 0

    def complete(self, requests):
        firsts = (int(r.messages[0].content.split("holds ")[1].split()[0]) for r in requests)
        return [
            Completion(
                [
                    f"{a} + 7 = {a + 7}.\nThe answer is {a + 7}.",
                    f"{a} + 7 = {a}.\nThe answer is {a + 7}.",
                    f"{a} + 7 = {a}.\nThe answer is {a}.",
                    HOSTILE,
                ][(a + self.offset) % 4]
            )
            for a in firsts
        ]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    shifts = [{"name": "distractor", "count": 1, "label": HOSTILE}, "distractor:3"]
    generator = f"gsm8k:{write_lines(folder / 'sums.jsonl', sums(12))}"
    return reasonlab.run(
        generator=generator,
        model=[Sloppy(), Sloppy(1)],
        shift=shifts,
        verifier="graph",
        out=folder / "run",
        progress=False,
    )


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
def page(browser, run):
    page, trouble = browser.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("dialog", lambda dialog: trouble.append(dialog))
    page.on("request", lambda request: request.url.startswith("http") and trouble.append(request))
    page.goto((run.path / "report.html").as_uri())
    yield page
    page.close()
    assert trouble == []


def download(page, selector):
    with page.expect_download() as event:
        page.locator(selector).first.click()
    return Path(event.value.path()).read_bytes()


def test_it_leads_with_the_finding_and_has_only_sections_with_data(page):
    assert page.inner_text("h1").startswith("Accuracy is 50.0% unshifted")
    assert page.locator("h2").all_inner_texts() == [
        "Accuracy",
        "Integrity",
        "Effects",
        "Collapse",
        "Threshold",
        "Traces",
    ]
    assert page.locator("figure", has_text="Accuracy by shift").count() == 1


def test_the_browser_filters_marks_steps_and_shows_the_source_and_the_graph(page):
    page.select_option("#filter-outcome", "rwr")
    page.select_option("#filter-cell", "2")
    page.click(".trace summary")

    assert page.inner_text("#trace-count") == "3 of 72 traces"
    assert "First bad step, by graph" in page.inner_text(".steps .first")
    assert "Its source" in page.inner_text(".trace[open]")
    assert page.locator(".graph .faulty").count() >= 1


def test_the_slider_recomputes_its_rates(page, run):
    def rates():
        return [
            page.inner_text(f"#threshold-{name}")
            for name in ("precision", "recall", "f1", "accuracy")
        ]

    scored = [(t.verdicts["graph"].score, not t.correct) for t in run.traces()]
    scores, wrong = zip(*(pair for pair in scored if pair[0] is not None), strict=True)
    for cut in (80, 101):
        page.fill("#threshold-slider", str(cut))
        flagged = [score < cut / 100 for score in scores]
        theirs = (
            metrics.precision_score,
            metrics.recall_score,
            metrics.f1_score,
            metrics.accuracy_score,
        )
        assert rates() == [f"{score(wrong, flagged):.1%}" for score in theirs]


def test_hostile_text_stays_text_in_the_page_and_its_csv(page):
    page.fill("#filter-text", "onerror")
    page.click(".trace summary")

    assert SHOWN in page.inner_text(".steps")
    assert page.locator("img").count() == 0
    for selector in ("#traces-csv", "caption a"):
        cells = [
            cell
            for row in csv.reader(download(page, selector).decode("utf-8-sig").splitlines(True))
            for cell in row
        ]
        assert f"'{SHOWN}" in cells
        assert not any(cell.startswith("=") for cell in cells)


def test_and_in_the_terminal(run, cli):
    assert SHOWN in cli("show", run.path, "-n", 4).out
    assert f"'{SHOWN}" in cli("show", run.path, "--csv").out


def test_figures_are_saved_as_svg_and_png(page, run):
    assert download(page, "[data-format=png]").startswith(b"\x89PNG")
    assert b'xmlns="http://www.w3.org/2000/svg"' in download(page, "[data-format=svg]")
    assert len(list(run.path.glob("figures/*.svg"))) == page.locator("figure").count()


@pytest.mark.parametrize("width", [360, 1400])
@pytest.mark.parametrize(
    ("scheme", "paper"), [("light", "rgb(255, 255, 255)"), ("dark", "rgb(21, 24, 28)")]
)
def test_it_fits_the_window_and_follows_the_theme(page, width, scheme, paper):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    page.click(".trace summary")

    assert page.evaluate("() => document.documentElement.scrollWidth") <= width
    assert page.evaluate("() => getComputedStyle(document.body).backgroundColor") == paper


def test_a_large_run_embeds_a_sample_that_keeps_rare_outcomes(tmp_path):
    rows = [
        {"question": f"Q{i}?", "response": "yes" if i < 2990 else "no", "gold": "yes"}
        for i in range(3000)
    ]

    run = reasonlab.audit(write_lines(tmp_path / "t.jsonl", rows), progress=False)

    html = (run.path / "report.html").read_text()
    assert "1,500 of 3,000 traces" in html
    assert html.count('"tags":["wrong"]') == 10
