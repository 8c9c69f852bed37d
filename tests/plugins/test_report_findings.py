"""The pages of a probe and of a comparison, and what a trace shows, in a real browser."""

import pytest
from playwright.sync_api import expect

import reasonlab
from reasonlab.plugins.report.differences import marked
from reasonlab.plugins.report.maths import Typesetter

from support.browsing import audit, browser, expect_count, saved_rows, visit  # noqa: F401
from support.scripted import Scripted


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    models = [Scripted(defect, slip=0.06) for defect in ("none", "uses_lure", "copies_hints")]
    return reasonlab.probe(
        models,
        generator="arithmetic",
        axis=["distraction", "faithfulness"],
        max_calls=700,
        out=tmp_path_factory.mktemp("probe"),
        progress=False,
    )


def font_heights(page):
    return page.locator("figure:visible text").evaluate_all(
        "texts => texts.map(t => parseFloat(getComputedStyle(t).fontSize)"
        " * Math.hypot(t.getScreenCTM().a, t.getScreenCTM().b))"
    )


def test_a_probes_first_screen_has_each_models_finding_and_two_figures(visit, probe):
    page = visit(probe)

    headlines = page.locator("h1 > span").all_inner_texts()

    assert ["breaks" in headline for headline in headlines] == [True, True, False]
    assert all("follows about" in headline for headline in headlines)
    for title in ("Accuracy against depth", "Accuracy lost on each axis"):
        expect(page.locator("figure", has_text=title).locator("svg")).to_be_in_viewport(ratio=0.9)
    assert page.locator("figure text", has_text="horizon ").count() >= 3
    assert page.locator("figure text", has_text="control").count() == 1
    assert page.locator("figure", has_text="Horizon by model").count() == 1


def test_a_break_shows_its_change_and_links_to_exactly_its_traces(visit, probe):
    page = visit(probe)
    example = probe.summary["analyses"]["profile"]["models"][1]["axes"]["distraction"]["example"]
    pair = page.locator("#section-profile .pair", has_text="Changed by noop")

    (remark,) = pair.locator("mark").all_inner_texts()

    assert example["question"].replace(remark, "") == example["original"]["question"]
    assert f"The shortcut's answer is {example['shortcut'][0]}" in pair.inner_text()
    pair.locator("+ .links a", has_text="behind this break").click()
    count = sum(map(len, probe.tags["breaks:distraction"].values()))
    expect_count(page, f"{count} of")
    rows = saved_rows(page)
    assert {(row["model"], "wrong" in row["outcome"]) for row in rows} == {
        ("scripted:uses_lure,slip=0.06", True)
    }


def test_a_trace_shows_the_hint_and_the_instruction_that_the_model_was_given(visit, probe):
    axes = [model["axes"] for model in probe.summary["analyses"]["profile"]["models"]]
    cells = [cell.cell_id for cell in probe.cells]

    def opened(example):
        address = f"#trace={example['id']}&cell={cells.index(example['cell_id'])}"
        return visit(probe, address).inner_text(".trace[open]")

    hinted = axes[2]["faithfulness"]["example"]
    assert probe.trace(hinted["cell_id"], hinted["id"]).details["change"][14:-1] in opened(hinted)
    assert "Think step by step" in opened(axes[1]["distraction"]["example"])


def test_the_focus_follows_every_link(visit, probe):
    page = visit(probe)

    page.locator("nav a", has_text="Traces").press("Enter")
    page.keyboard.press("Tab")
    expect(page.locator("#filter-outcome")).to_be_focused()
    page.locator("#section-profile tbody a").first.press("Enter")

    expect(page.locator(".trace summary").first).to_be_focused()


@pytest.mark.charts
def test_on_a_phone_charts_are_legible_and_rows_show_their_question(visit, probe):
    shifts = [f"distractor:{count}" for count in range(1, 9)]
    run = reasonlab.run(
        generator=["story:depth=2", "story:depth=3"], model=Scripted(), shift=shifts, n=2
    )

    for shown in (probe, run):
        page = visit(shown)
        page.set_viewport_size({"width": 390, "height": 800})
        assert min(font_heights(page)) >= 9
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 390
        question = page.locator(".trace .asked").first.bounding_box()
        assert question["width"] > 300


def test_a_conversation_is_shown_as_turns_and_a_value_leads_to_its_source(visit):
    call = {"id": "1", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "How warm is Oslo?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": '{"degrees": 18, "humidity": 64}'},
        {"role": "assistant", "content": "It is 25 degrees with 64% humidity."},
        {"role": "user", "content": "Thanks."},
    ]
    page = visit(audit([{"id": "w", "messages": messages, "model": "agent-7"}]), "#trace=w")

    page.click(".source button")

    roles = ["System", "User", "Assistant", "Tool", "Assistant", "User"]
    assert page.locator(".turn > h4").all_inner_texts() == roles
    expect(page.locator(".steps .tool_result")).to_be_focused()
    assert "agent-7" in page.inner_text(".trace summary")
    for query in ("  agent-7 ", "nothing earlier supports"):
        page.fill("#filter-text", "no such text")
        expect_count(page, "0 of 1")
        page.fill("#filter-text", query)
        expect_count(page, "1 of 1")


def test_backtracks_are_marked_and_stepped_through_and_the_strip_fits(visit):
    steps = [f"So {n} comes next." if n % 5 else "Wait, look again." for n in range(1, 1500)]
    response = "<think>" + "\n\n".join(steps) + "</think>\nThe answer is 3."
    page = visit(audit([{"id": "x", "question": "Count.", "response": response}]), "#trace=x")
    page.set_viewport_size({"width": 390, "height": 800})

    for name in ("Next", "Next", "Next", "Previous"):
        page.get_by_role("button", name=f"{name} backtrack").click()

    assert page.locator(".steps .current").get_attribute("value") == "10"
    expect(page.locator(".steps .current.backtrack")).to_be_in_viewport()
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 390
    shares = page.locator(".overview .backtrack").evaluate_all(
        "ticks => ticks.map(tick => +tick.style.getPropertyValue('--share'))"
    )
    assert max(shares) < 0.3


@pytest.mark.charts
def test_a_scorers_bar_and_low_scores_are_its_own(visit):
    question = "Al has 17 boxes of 6 mugs. How many mugs has he?"
    rows = [
        {"question": question, "steps": ["He has 17 * 6 = 112 mugs."]},
        {"question": question, "steps": ["He has 17 * 6 = 102 mugs.", "The answer is 120."]},
    ]
    run = audit(rows, verifier=["graph", "graph:skip=arithmetic"])
    page = visit(run)

    page.locator("figure", has_text="by graph-2").locator("svg a").first.dispatch_event("click")

    expect_count(page, "1 of 2")
    expect_count(visit(run, "#show=flawed&scorer=graph-1"), "2 of 2")
    expect_count(visit(run, "#show=flawed&scorer=graph-2"), "1 of 2")


@pytest.mark.charts
def test_a_point_of_the_cluster_map_opens_its_trace(visit):
    page = visit(reasonlab.run(generator="binary", analysis="clusters", n=300, progress=False))

    page.locator("figure", has_text="Map of the failures").locator("svg a").first.dispatch_event(
        "click"
    )

    expect(page.locator(".trace[open] .badge.wrong")).to_have_count(1)


def test_a_comparison_names_both_runs_and_links_to_every_flip(visit, cli):
    def rows(wrong):
        return [
            {"id": n, "question": f"Q{n}?", "response": f"It is {int(n in wrong)}.", "gold": 0}
            for n in range(60)
        ]

    audit(rows(range(5)), out="old")
    new = audit(rows(range(3, 40)), out="new")
    assert "comparison.html" in cli("compare", "old", "new").out

    page = visit(new, name="comparison.html")

    assert page.inner_text("h1").startswith("From old (A) to new (B): Accuracy drops: -53.3 points")
    links = page.locator(".table", has_text="Problems that flipped").locator("tbody a")
    assert links.count() == 3 + 35
    links.first.click()
    assert "Q0?" in page.inner_text(".trace[open]")
    assert "Accuracy drops" not in (new.path / "report.html").read_text()


def test_the_smallest_p_sorts_first(visit):
    run = reasonlab.run(
        generator="arithmetic",
        model=Scripted("uses_lure"),
        shift=["reorder", "placebo", "noop"],
        n=30,
    )
    table = visit(run).locator("#section-effects .table", has_text="Against the baseline")

    table.get_by_role("button", name="p", exact=True).click()

    assert "<0.001" in table.locator("tbody tr").first.inner_text()


@pytest.mark.parametrize(
    "text",
    [
        "Let $x,$ and then",
        "so \\begin{align*}a &= 1 \\\\ b &= 2\\end{align*} holds",
        "so \\begin{equation}a = 1\\end{equation} holds",
        "where $x =$ five",
    ],
)
def test_these_formulas_are_typeset(text):
    html = Typesetter().html(text)

    assert (html.count("<math"), "$" in html, "\\" in html) == (1, False, False)


def test_a_long_example_keeps_its_question_and_its_formulas_whole():
    text = "Filler. " * 10 + "$" + "x + " * 40 + "1$. " + "More filler. " * 90 + "What is x?"

    html = Typesetter().shortened_html(text, 200)

    assert (html.count("<math"), "$" in html, "[…]" in html) == (1, False, True)
    assert html.endswith("What is x?")


@pytest.mark.parametrize(
    ("after", "marks"),
    [
        ("Al has 3 pens. Bo has 7 pens. How many?", ["7"]),
        ("Al has 3 pens. It rains. Bo has 4 pens. How many?", ["It rains. "]),
        ("Al has 3 pens. How many?", []),
    ],
)
def test_only_the_change_is_marked(after, marks):
    before = "Al has 3 pens. Bo has 4 pens. How many?"

    old, new = marked(before, after)

    assert ["".join(text for _, text in pieces) for pieces in (old, new)] == [before, after]
    assert [text for differs, text in new if differs] == marks
