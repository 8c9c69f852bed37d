"""report.html, in a real browser."""

import csv

import attrs
import pytest
from playwright.sync_api import expect
from sklearn import metrics

import reasonlab
from reasonlab.core import Completion, Section
from reasonlab.plugins.report.page import _headlines

from support import sums, write_lines
from support.browsing import audit, browser, download, expect_count, saved_rows, visit  # noqa: F401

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


@pytest.fixture
def page(visit, run):
    return visit(run)


def test_the_headline_speaks_of_each_model():
    finding = "A: It falls. That is clear.\nB: It holds. That is clear."

    assert _headlines({"": Section("", {}, finding)}) == ["A: It falls.", "B: It holds."]


def test_it_leads_with_the_finding_and_has_only_sections_with_data(page):
    assert page.inner_text("h1").startswith("sloppy:1: Accuracy is 50.0% unshifted")
    assert page.inner_text("#section-accuracy .finding").startswith("No model is clearly the best")
    assert page.locator("h2").all_inner_texts() == [
        "Accuracy",
        "Grading",
        "Integrity",
        "Effects",
        "Collapse",
        "The task",
        "Threshold",
        "Traces",
    ]
    assert page.locator("figure", has_text="Accuracy by shift").count() == 1


def test_the_browser_filters_marks_steps_and_shows_the_source_and_the_graph(page):
    page.select_option("#filter-outcome", "rwr")
    page.select_option("#filter-cell", "2")
    expect_count(page, "3 of 72 traces")
    page.click(".trace summary")

    assert "First bad step, by graph" in page.inner_text(".steps .first")
    assert "Its source" in page.inner_text(".trace[open]")
    assert page.locator(".graph .faulty").count() >= 1


def test_the_slider_recomputes_its_rates(page, run):
    def rates():
        return [
            page.inner_text(f"#threshold-{name}")
            for name in ("precision", "recall", "f1", "accuracy")
        ]

    traces = (t for cell in run.cells[:3] for t in run.traces(cell.cell_id))
    scores, wrong = zip(*((t.verdicts["graph"].score, not t.correct) for t in traces), strict=True)
    assert None in scores
    assert page.get_by_role("slider", name="score below which").count() == 1
    for cut in (80, 101):
        page.fill("#threshold-slider", str(cut))
        flagged = [score is not None and score < cut / 100 for score in scores]
        references = (
            metrics.precision_score,
            metrics.recall_score,
            metrics.f1_score,
            metrics.accuracy_score,
        )
        assert rates() == [f"{score(wrong, flagged):.1%}" for score in references]


def test_hostile_text_stays_text_in_the_page_and_its_csv(page):
    page.fill("#filter-text", "onerror")
    expect_count(page, "18 of 72")
    page.click(".trace summary")

    assert SHOWN in page.inner_text(".steps")
    assert page.locator("img").count() == 0
    for selector in ("#traces-csv", ".caption a"):
        cells = [
            cell
            for row in csv.reader(download(page, selector).decode("utf-8-sig").splitlines(True))
            for cell in row
        ]
        assert f"'{SHOWN}" in cells
        assert not any(cell.startswith("=") for cell in cells)


def test_hostile_text_stays_text_in_the_terminal(run, cli):
    assert SHOWN in cli("show", run.path, "-n", 4).out
    assert f"'{SHOWN}" in cli("show", run.path, "--csv").out


def test_figures_are_saved_as_svg_png_and_pdf(page, run):
    assert download(page, "[data-format=pdf]").startswith(b"%PDF")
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


def test_on_a_phone_every_number_of_a_table_is_in_view(page):
    page.set_viewport_size({"width": 360, "height": 800})

    edges = page.locator("#section-accuracy td:visible").evaluate_all(
        "cells => cells.map(cell => cell.getBoundingClientRect().right)"
    )

    assert 0 < max(edges) <= 360


def many(count):
    return [
        {
            "id": f"q+{i}",
            "question": f"Q{i}?",
            "response": f"It is {-5 if i % 300 else 6}.",
            "gold": -5,
        }
        for i in range(count)
    ]


def test_every_trace_is_searched_exported_and_opened_by_its_address(visit):
    run = audit(many(1800))

    page = visit(run)
    rows = saved_rows(page)
    page.fill("#filter-text", "q1799?")
    expect_count(page, "1 of 1,800 traces")
    page.reload()
    expect_count(page, "1 of 1,800 traces")

    assert page.input_value("#filter-text") == "q1799?"
    assert (len(rows), rows[1]["gold"], rows[1]["graph verdict"]) == (1800, "-5", "unchecked")
    assert "Q1799?" in visit(run, "#trace=q+1799").inner_text(".trace[open]")


def test_past_the_limit_every_count_says_what_is_left_out(visit, monkeypatch):
    monkeypatch.setattr("reasonlab.plugins.report.browser.MAX_TRACES", 100)
    run = audit(many(900))

    expect_count(visit(run, "#show=wrong"), "3 of 100 traces. Another 800 are not in this page")
    expect_count(visit(run, "#trace=q+899"), "reasonlab show")


def test_show_more_keeps_the_focus_in_the_list(page):
    page.click("#trace-more")

    expect(page.locator(".trace summary").nth(25)).to_be_focused()


def test_a_row_and_a_bar_lead_to_their_traces(page):
    page.locator("#section-accuracy tbody a").first.click()
    expect_count(page, "12 of 72")
    page.click("#traces-clear")
    expect_count(page, "72 of 72")

    page.locator("#section-accuracy figure svg a").first.dispatch_event("click")

    expect_count(page, "12 of 72")


def test_a_long_table_is_folded_and_sorts(visit):
    rows = [row | {"topic": f"t{at % 15}"} for at, row in enumerate(many(60))]
    page = visit(audit(rows))
    table = page.locator("#section-breakdown .table").first

    assert table.locator("tbody tr:visible").count() == 10
    table.get_by_role("button", name="Show all 15 rows").click()
    for _ in ("ascending", "descending"):
        table.get_by_role("button", name="Accuracy").click()

    assert table.locator("tbody tr:visible").last.inner_text().startswith("t0")


def test_a_long_trace_shows_every_step_and_jumps_to_its_error(visit):
    steps = [
        f"Then {n} + 1 = {n + 1}." if n % 50 else "Wait, let me look again." for n in range(1, 300)
    ]
    steps[270] = "Then 271 + 1 = 999."
    response = "<think>" + "\n\n".join(steps) + "</think>\nThe answer is 300."
    page = visit(
        audit([{"id": "long", "question": "Count on from 1.", "response": response}]), "#trace=long"
    )

    assert not page.locator(".steps .first").is_visible()
    page.click(".jump")

    expect(page.locator(".steps .first")).to_be_in_viewport()
    assert page.locator(".steps li").count() == 300
    assert page.locator(".overview .backtrack").count() == 5


def test_mathematics_is_typeset_and_prices_and_hostile_latex_stay_text(visit):
    steps = [
        r"It costs $5 and then $6, so $\frac{x^2}{2}$.",
        r"$\text{<img src=x onerror=alert(1)>}$ $\href{javascript:alert(1)}{x}$ $\frac{$",
    ]
    page = visit(audit([{"id": "m", "question": r"Solve \(x<2\).", "steps": steps}]), "#trace=m")

    assert page.locator(".trace mfrac msup").count() == 1
    assert "It costs $5 and then $6" in page.inner_text(".steps")
    assert page.locator("img, math [href]").count() == 0


def test_scorers_are_told_apart_in_the_filter_the_badges_the_graph_and_the_finding(visit):
    question = "Al has 17 boxes of 6 mugs, and breaks 2. How many are left?"
    wrong = ["He has 17 * 6 = 112 mugs.", "So 112 - 2 = 110 are left."]
    rows = [
        {"id": "a", "question": question, "steps": wrong, "first_error": 0},
        {"id": "b", "question": question, "steps": ["17 * 6 - 2 = 100."], "first_error": -1},
        {"id": "c", "question": "Why?", "steps": ["Because."], "first_error": -1},
    ]
    run = audit(rows, verifier=["graph", "graph:skip=arithmetic"])

    page = visit(run)
    assert page.locator(".badge").all_inner_texts() == ["flagged", "passed", "unchecked"]
    assert "graph-1 did best" in page.inner_text("#section-agreement")
    assert saved_rows(page)[0]["graph-1 reason"] == "17 * 6 is 102, not 112."
    expect_count(visit(run, "#show=flagged&scorer=graph-2"), "0 of 3")
    assert visit(run, "#trace=a").locator(".graph .scorer").text_content() == "graph-1"


def test_it_shows_the_task_and_defines_its_terms(visit):
    shift = {"name": "task:f2f2", "label": "OOD f2f2"}
    run = reasonlab.run(generator="alchemy:f1f1", shift=shift, n=20, progress=False)

    page = visit(run)

    assert page.locator("#task h3 a").all_inner_texts() == ["A right answer", "A wrong answer"]
    assert {"OOD", "f2", "BLEU"} <= set(page.locator("#section-accuracy dt").all_inner_texts())
