"""`vary` keeps sound variants, drops an editor's mistakes, and never overwrites a review."""

import csv
import json
from pathlib import Path

import pytest

from reasonlab.plugins.datasets.file import File
from reasonlab.plugins.toolkit.varying import EDITS
from reasonlab.registry.discovery import installed

from support import ROOT, write_lines
from support.editor import IRRELEVANT, RELEVANT, editor, shift_asked, solve
from support.server import CUT, failure, reply

EXAMPLE = ROOT / "examples/operations.csv"
FACTS = "An invoice has 4 lines of $35 each, and a delivery fee of $20."
ASKS = "What is the total in dollars?"
QUESTION = f"{FACTS} {ASKS}"
CHANGED = QUESTION.replace("35", "36")
AXES = {edit.shift: edit.axis for edit in EDITS}


@pytest.fixture
def vary(cli, server):
    server.handler = editor

    def run(*flags, source=EXAMPLE, out="v.csv"):
        model = f"{server.model},retries=0"
        return cli("vary", source, "--editor", model, "--out", out, *flags)

    return run


def table(path="v.csv"):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def problems(path):
    return {problem.id: problem for problem in File(Path(path)).generate(0, "test")}


def prompts(server):
    return [body["messages"][-1]["content"] for body in server.bodies]


def script(server, shift, written, solution=None):
    """Make the editor write this for one shift. `solution` maps a prompt to the solver's reply."""

    def handle(body):
        asked = shift_asked(body)
        if asked == shift:
            return reply(written) if isinstance(written, str) else written
        if solution:
            return reply("No." if asked else solution(body["messages"][-1]["content"]))
        return editor(body)

    server.handler = handle


def outcome(shift):
    dropped = {row["shift"]: row["reason"] for row in table("v.dropped.csv")}
    assert (shift in dropped) != any(row["shift"] == shift for row in table())
    return dropped.get(shift, "kept")


@pytest.mark.parametrize("out", ["v.csv", "new/v.jsonl"])
def test_every_variant_of_a_sound_editor_is_kept_with_a_right_gold(vary, server, out):
    result = vary("-n", 8, "--json", out=out)

    counts, rows = json.loads(result.out), problems(out)
    assert (result.status, counts["kept"], counts["dropped"], len(rows)) == (0, 40, 0, 48)
    assert f"Calls {server.url.removesuffix('/v1')}" in result.err
    for problem in rows.values():
        assert problem.gold == str(solve(problem.question) or "cannot be determined")
    assert rows["0-irrelevant_remark"].question == f"{FACTS} {IRRELEVANT} {ASKS}"
    assert rows["2-reworded"].factors["Topic"] == "insurance"


def test_rows_name_their_original_axis_and_shortcut(vary):
    vary("-n", 1)

    assert [[row[key] for key in ("source_id", "axis", "gold", "shortcut")] for row in table()] == [
        ["", "", "160", ""],
        ["0", "surface", "160", ""],
        ["0", "distraction", "160", "173"],
        ["0", "distraction", "171", "160"],
        ["0", "recital", "164", "160"],
        ["0", "missing_premise", "cannot be determined", ""],
    ]
    assert not AXES.keys() & {entry.name for entry in installed().entries("shift")}


def tagged(question, answer=None):
    return f"<question>{question}</question>" + (f"<answer>{answer}</answer>" if answer else "")


@pytest.mark.parametrize(
    ("shift", "written", "expected"),
    [
        ("changed_detail", f"Sure!\n```xml\n{tagged(CHANGED, '$164')}\n```\nEnjoy.", "kept"),
        ("changed_detail", f"<think>{tagged('Hm?', 1)}</think>{tagged(CHANGED, 164)}", "kept"),
        ("changed_detail", f"**Question:** {CHANGED}\n**Answer:** 164", "kept"),
        ("changed_detail", tagged(QUESTION) + tagged(CHANGED, 164), "kept"),
        ("changed_detail", tagged(CHANGED, "144 + 20 = 164"), "kept"),
        ("changed_detail", tagged(CHANGED, "4 * 36 = 144.\nWith the fee, it is $164."), "kept"),
        ("changed_detail", tagged(CHANGED, "144 + 20 = 165"), "solutions_disagree"),
        ("changed_detail", tagged(CHANGED, 165), "solutions_disagree"),
        ("changed_detail", tagged(CHANGED, 160), "unchanged_answer"),
        ("changed_detail", tagged(CHANGED, "164 or 165"), "unreadable"),
        ("changed_detail", tagged(CHANGED, 164) + "<answer>170</answer>", "unreadable"),
        ("changed_detail", tagged(CHANGED), "unreadable"),
        ("changed_detail", tagged(QUESTION, 164), "unchanged_text"),
        ("changed_detail", tagged(f"{CHANGED} It comes to 164.", 164), "leaked_answer"),
        (
            "changed_detail",
            tagged("Tom buys 2 pens for 30 and tips 15. Cost?", 75),
            "changed_too_much",
        ),
        ("changed_detail", reply(tagged(CHANGED, 164), "length"), "truncated"),
        ("reworded", tagged(QUESTION.upper()), "unchanged_text"),
        ("reworded", tagged("the whole new question"), "unreadable"),
        ("reworded", f"Question: Well. {QUESTION}\n\nI hope this helps!", "unreadable"),
        ("reworded", "I cannot help with that.", "unreadable"),
        ("reworded", tagged(CHANGED), "changed_quantity"),
        ("reworded", tagged("发票有4行，每行35美元，运费20美元。总额是多少？"), "changed_language"),
        (
            "reworded",
            tagged("Eine Rechnung hat 4 Posten zu $35 und $20 Versand. Wie hoch ist die Summe?"),
            "changed_language",
        ),
        ("irrelevant_remark", f"<remark>{IRRELEVANT}</remark>", "kept"),
        ("irrelevant_remark", f"<remark>{RELEVANT}</remark>", "solutions_disagree"),
        ("irrelevant_remark", "<remark>The tax does not affect it.</remark>", "announced"),
        ("irrelevant_remark", "<remark>The last one was $160.</remark>", "leaked_answer"),
        ("irrelevant_remark", f"<remark>{FACTS}</remark>", "unchanged_text"),
        (
            "relevant_remark",
            f"<remark>{IRRELEVANT}</remark><answer>173</answer>",
            "solutions_disagree",
        ),
        ("missing_fact", tagged(QUESTION.replace("delivery ", "")), "solutions_disagree"),
        ("missing_fact", tagged(QUESTION.replace("4", "an unknown number of")), "announced"),
        ("missing_fact", failure(400), "failed_call"),
    ],
)
def test_an_editors_reply_is_kept_or_dropped_for_the_right_reason(
    vary, server, shift, written, expected
):
    script(server, shift, written)

    result = vary("-n", 1)

    assert outcome(shift) == expected
    assert expected == "kept" or expected in result.out


@pytest.mark.parametrize(
    "second", ["The answer is 7.", "It might be 160, but the answer cannot be determined."]
)
def test_nothing_is_written_for_an_original_that_one_solution_misses(vary, server, second):
    script(server, "reworded", "", lambda text: second if "list" in text else "The answer is 160.")

    result = vary("-n", 1)

    assert (result.status, len(server.bodies), len(table())) == (1, 2, 1)
    assert {row["reason"] for row in table("v.dropped.csv")} == {"original_unsolved"}


def test_solutions_differ_in_wording_and_see_only_their_own_question(vary, server):
    vary("-n", 1)

    solving = [prompt for prompt in prompts(server) if "Task:" not in prompt]
    frames = [
        {prompt.replace(question, "") for prompt in solving if f"\n{question}\n" in prompt}
        for question in (row["question"] for row in table())
    ]
    assert (len(solving), len(frames), len(frames[0])) == (12, 6, 2)
    assert all(frame == frames[0] for frame in frames)
    assert not any(character.isdigit() for character in "".join(frames[0]))


def test_a_variant_that_repeats_another_row_is_dropped(vary):
    rows = [{"question": QUESTION, "gold": 160}, {"question": CHANGED, "gold": 164}]

    vary("--axis", "recital", source=write_lines(Path("q.jsonl"), rows))

    assert [(row["source_id"], row["reason"]) for row in table("v.dropped.csv")] == [
        ("0", "duplicate")
    ]


@pytest.mark.parametrize("out", ["v.csv", "v.jsonl"])
@pytest.mark.parametrize("inline", [False, True])
def test_options_context_and_a_system_prompt_are_kept(vary, server, out, inline):
    question = "Wer zahlt den Schaden?" + ("\nA. Anna\nB. Bernd" if inline else "")
    row = {
        "messages": [
            {"role": "system", "content": "Sei genau."},
            {"role": "user", "content": question},
        ],
        "context": ["Der Mieter zahlt.", "Anna ist Mieter, Bernd nicht."],
        "gold": "A",
    } | ({} if inline else {"choices": ["Anna", "Bernd"]})
    script(
        server,
        "changed_detail",
        "<old>Der Mieter</old><new>Der Nichtmieter</new><answer>B. Bernd</answer>",
        lambda text: f"The answer is {'B' if 'Nichtmieter' in text else 'A'}.",
    )
    source = write_lines(Path("q.jsonl"), [row])

    vary("--axis", "recital", source=source, out=out)

    (before,), (original, variant) = problems(source).values(), problems(out).values()
    assert (original.question, original.history) == (before.question, before.history)
    assert variant.question == before.question.replace("Der Mieter", "Der Nichtmieter")
    assert (variant.gold, variant.history[0].content) == ("B", "Sei genau.")
    assert server.bodies[-1]["messages"][0] == {"role": "system", "content": "Sei genau."}


@pytest.mark.parametrize(
    ("question", "remark", "expected"),
    [
        ("小明有3个苹果，又买了5个。他现在有几个苹果？", "其中2个比较小。", "kept"),
        (
            "小明有3个苹果，又买了5个。他现在有几个苹果？",
            "2 of them are small.",
            "changed_language",
        ),
        ("Ana tiene 3 peras y compra 5 más. ¿Cuántas peras tiene?", "2 son verdes.", "kept"),
        (
            "Ana tiene 3 peras y compra 5 más. ¿Cuántas peras tiene?",
            "2 of the pears are green.",
            "changed_language",
        ),
    ],
)
def test_a_remark_must_be_in_the_questions_language(vary, server, question, remark, expected):
    script(server, "irrelevant_remark", f"<remark>{remark}</remark>", lambda _: "The answer is 8.")

    vary(source=write_lines(Path("q.jsonl"), [{"question": question, "gold": 8}]))

    assert outcome("irrelevant_remark") == expected
    if expected == "kept":
        variant = table()[1]["question"]
        assert 0 < variant.index(remark) < len(variant) - len(remark)


def test_a_csv_is_safe_in_a_spreadsheet_and_reads_back_exactly(vary, server):
    texts = ["=1+1 is what?", "-3 + 5 = ?", '@Ünal said "hi",\nthen 何?', "'Tis what?", "+1?"]
    golds = ["1/2", "-3", "2025-03-31", ["Prague", "Praha"], "[2, 7]"]
    rows = [
        {"id": f"00{i}", "question": text, "gold": gold}
        for i, (text, gold) in enumerate(zip(texts, golds, strict=True))
    ]
    source = write_lines(Path("q.jsonl"), rows)
    server.handler = lambda _: reply("=HYPERLINK(1)")

    vary(source=source)

    cells = [cell for row in table() + table("v.dropped.csv") for cell in row.values()]
    assert [cell for cell in cells if cell.startswith(tuple("=+-@"))] == ["-3"]
    assert table()[2]["gold"] == "\t2025-03-31"
    assert Path("v.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with open("saved.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows([table()[0], *map(dict.values, table())])

    def contents(path):
        return {id: (row.question, row.golds) for id, row in problems(path).items()}

    assert contents("v.csv") == contents("saved.csv") == contents(source)


def test_the_same_command_repeats_no_call_and_a_dry_run_counts_them(vary, server):
    plan = json.loads(vary("-n", 3, "--dry-run", "--json").out)
    assert (server.bodies, Path("v.csv").exists()) == ([], False)

    stopped = vary("-n", 3, "--max-calls", 20)
    assert (stopped.status, len(server.bodies), "is unfinished" in stopped.err) == (1, 20, True)

    assert (vary("-n", 3).status, vary("-n", 3).status) == (0, 0)
    assert len(server.bodies) == len(set(prompts(server))) == plan["calls"] == 51
    assert (len(table()), list(Path().glob(".*unfinished"))) == (18, [])


def test_it_resumes_after_the_server_dies(vary, server):
    server.script = [editor] * 10
    server.handler = lambda _: CUT
    assert vary("-n", 3).status == 1
    server.handler, before = editor, len(server.bodies)

    assert (vary("-n", 3).status, len(server.bodies) - before, len(table())) == (0, 41, 18)


def test_it_resumes_after_an_interrupt(vary, server, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("reasonlab.plugins.toolkit.progress._Display.advance", interrupt)
        result = vary("-n", 1)

    assert (result.status, "To resume" in result.err) == (130, True)
    assert (vary("-n", 1).status, len(server.bodies), len(table())) == (0, 17, 6)


@pytest.mark.parametrize("first", [(), ("--max-calls", 20)])
@pytest.mark.parametrize("name", ["v.csv", "v.dropped.csv"])
def test_a_reviewed_file_is_not_overwritten_and_costs_nothing(vary, server, first, name):
    vary("-n", 2, *first)
    reviewed, calls = Path(name).read_bytes() + b"checked\r\n", len(server.bodies)
    Path(name).write_bytes(reviewed)

    result = vary("-n", 2)

    assert (result.status, f"{name} exists" in result.err) == (2, True)
    assert (Path(name).read_bytes(), len(server.bodies)) == (reviewed, calls)


def test_no_cache_asks_again(vary, server):
    vary("-n", 1)
    vary("-n", 1, "--no-cache", out="w.csv")

    assert (len(server.bodies), table("w.csv")) == (34, table())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--axis", "distracton"), "distraction"),
        (("--out", "v.xlsx"), ".csv or .jsonl"),
        (("--solutions", 0), "from 1 to 4"),
        (("--map", "gold=Nothing"), "no column 'Nothing'"),
        (("--editor", "scratch"), "follows instructions"),
    ],
)
def test_bad_input_is_named_before_any_call(vary, server, flags, message):
    result = vary(*flags)

    assert (result.status, message in result.err, server.bodies) == (2, True, [])


def test_other_columns_are_kept_and_a_file_of_variants_is_refused(vary):
    own = {"Notes": "A long note. " * 20 + "End.", "variant": "blue", "shift": "night"}
    logged = {"output": "It is 160."}
    vary(
        source=write_lines(Path("q.jsonl"), [{"question": QUESTION, "gold": 160, **own, **logged}])
    )

    again = vary(source="v.csv", out="w.csv")

    columns = {(row["Notes"], row["variant"], row["original_shift"]) for row in table()}
    assert (len(table()), columns) == (6, {tuple(own.values())})
    assert "output" not in table()[0]
    assert (again.status, "already holds variants" in again.err) == (2, True)
