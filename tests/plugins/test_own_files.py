"""A user's own files and prompts, other tools' logs, and the gates for CI."""

import json
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest

import reasonlab
from reasonlab.core import InputError

from support import fixture, read_lines, shared, write_lines
from support.server import adds_up, reply


def sent(server):
    return [(m["role"], m["content"]) for m in server.bodies[0]["messages"]]


def run(server, generator, intervention=None):
    return reasonlab.run(
        generator=generator, model=server.model, intervention=intervention, progress=False
    )


@pytest.fixture(autouse=True)
def _answers_b(server):
    server.handler = lambda body: reply("The answer is B.")


def test_raw_sends_the_messages_as_written_and_cot_keeps_the_earlier_ones(server):
    file = fixture("few-shot.jsonl")
    written = [(m["role"], m["content"]) for m in read_lines(file)[0]["messages"]]

    run(server, f"file:{file}", "raw")
    assert sent(server) == written

    server.bodies.clear()
    run(server, f"file:{file}", "self-consistency:2")
    assert sent(server)[:3] == written[:3]


def test_a_system_prompt_a_template_and_examples_come_from_files(server):
    write_lines(Path("q.jsonl"), [{"question": "Why?", "gold": "B", "team": "ops"}])
    write_lines(Path("shots.jsonl"), [{"question": "How?", "response": "So.", "team": "hr"}])
    Path("system.txt").write_bytes("Be brief, Zoë.\r\n".encode("utf-8-sig"))
    Path("template.txt").write_text('[{team}] {question} Reply as {"a": \\boxed{x}}\n')

    run(server, "file:q.jsonl", "raw:system=system.txt,template=template.txt,examples=shots.jsonl")

    assert sent(server) == [
        ("system", "Be brief, Zoë."),
        ("user", '[hr] How? Reply as {"a": \\boxed{x}}'),
        ("assistant", "So."),
        ("user", '[ops] Why? Reply as {"a": \\boxed{x}}'),
    ]


def test_cot_takes_its_own_wording_and_a_template_needs_the_question(server, cli):
    write_lines(Path("q.jsonl"), [{"question": "Why?", "gold": "B"}])
    Path("t.txt").write_text("{questoin}")

    run(server, "file:q.jsonl", "cot:wording=Denk nach.")
    refused = cli(
        "run",
        "--generator",
        "file:q.jsonl",
        "--model",
        server.model,
        "--intervention",
        "raw:template=t.txt",
    )

    assert sent(server) == [("user", "Why?\n\nDenk nach.")]
    assert (refused.status, "{question}" in refused.err) == (2, True)


def test_options_in_columns_are_shown(server):
    traces = list(run(server, f"file:{fixture('option-columns.csv')}").traces())

    assert any("A. Cash\nB. Accounts payable" in trace.turns[0]["content"] for trace in traces)
    assert sum(trace.correct for trace in traces) == 2


def test_golds_as_spreadsheets_write_them(caplog):
    traces = list(reasonlab.audit(fixture("spreadsheet-golds.csv"), progress=False).traces())

    assert {t.id: t.correct for t in traces} == {
        t.id: json.loads(t.id.split("_")[1]) for t in traces
    }
    assert [t.id for t in traces if t.guessed] == ["want_true_points"]


def test_a_workbook_reads_like_a_clean_table():
    book = openpyxl.Workbook()
    for line in (
        ["March tests"],
        [],
        ["ID", "Question", "Response", "Expected", "Team"],
        [1, "How many?", "45", 45, "a"],
        [2, "When?", "On 4 March 2021.", datetime(2021, 3, 4), "a"],
        [3, "Is it?", "Yes.", True, "b"],
        [4, "What share?", "It is 30%.", 0.1 + 0.2, "b"],
        [5, "How many?", "4", "#N/A", "b"],
    ):
        book.active.append(line)
    book.create_sheet("Notes").append(["Ask Al first"])
    book.save("t.xlsx")

    traces = reasonlab.audit("t.xlsx", progress=False).traces()

    assert [(t.id, t.format, t.correct, t.factors["Team"]) for t in traces] == [
        ("1", "number", True, "a"),
        ("2", "date", True, "a"),
        ("3", "text", True, "b"),
        ("4", "number", True, "b"),
        ("5", "open", None, "b"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_table_is_read_in_the_encodings_that_spreadsheets_save(encoding):
    Path("t.csv").write_bytes(
        "question\tresponse\tgold\r\nWo ist Zoë’s €?\tKöln\tKöln\r\n".encode(encoding)
    )

    (trace,) = reasonlab.audit("t.csv", progress=False).traces()

    assert (trace.question, trace.correct) == ("Wo ist Zoë’s €?", True)


def lm_eval(doc_id, target, response, **scores):
    doc = {"question": "Name one.", "passage": "It has 12 pens."}
    arguments = {"gen_args_0": {"arg_0": "It has 12 pens.\nName one."}}
    return {
        "doc_id": doc_id,
        "doc": doc,
        "target": target,
        "arguments": arguments,
        "resps": [[response]],
        "metrics": list(scores),
        **scores,
    }


def test_a_logs_own_score_is_kept_and_used_where_the_target_is_no_answer(cli):
    rows = [
        lm_eval(0, "['Prague', 'Praha']", "Praha", exact_match=1.0),
        lm_eval(1, "0", "A poem with no commas", prompt_level_strict_acc=True),
        lm_eval(2, "1000", "The answer is 1,000.", exact_match=0.0),
    ]

    run = reasonlab.audit(write_lines(Path("log.jsonl"), rows), progress=False)

    assert [(t.correct, t.metrics["logged_score"]) for t in run.traces()] == [
        (True, 1),
        (True, 1),
        (True, 0),
    ]
    assert all("12 pens" in t.context[-1] for t in run.traces())
    assert json.loads(cli("show", run.path, "--only", "disagrees", "--json").out)["id"] == "2"


@pytest.mark.parametrize(
    "name", ["inspect-model-graded.json", "inspect-mmlu.eval", "lm-eval-math.jsonl"]
)
def test_real_logs_get_their_own_scores(name):
    traces = list(reasonlab.audit(shared(f"logs/public/{name}"), progress=False).traces())

    assert [t.correct for t in traces] == [t.metrics["logged_score"] == 1 for t in traces]


def test_the_gates_fail_a_build_on_low_accuracy_and_on_a_significant_drop(server, questions, cli):
    command = [
        "run",
        "--generator",
        questions,
        "--model",
        server.model,
        "--no-cache",
        "--fail-under",
        "90%",
    ]
    bad = cli(*command, "--out", "bad")
    server.handler = adds_up
    good = cli(*command, "--out", "good")

    assert (good.status, bad.status) == (0, 1)
    assert "under the limit of 90.0%" in " ".join(bad.err.split())
    assert cli("compare", "good", "bad").status == 0
    assert cli("compare", "good", "bad", "--fail-on-drop").status == 1
    assert cli("compare", "bad", "good", "--fail-on-drop").status == 0


def prompts(server, rows, template, **options):
    write_lines(Path("q.jsonl"), rows)
    Path("t.txt").write_text(template)
    reasonlab.run(
        generator="file:q.jsonl",
        model=server.model,
        intervention="raw:template=t.txt",
        progress=False,
        **options,
    )
    return {body["messages"][0]["content"] for body in server.bodies}


def test_a_template_takes_long_empty_and_absent_cells(server):
    rows = [{"question": f"Q{number}"} for number in range(20)]
    rows += [{"question": "Long", "Notes": "n" * 500, "dose (mg)": 5}]
    rows += [{"question": "Empty", "Notes": ""}, {"question": "Null", "Notes": None}]

    asked = prompts(server, rows, "{question}[{Notes}][{dose (mg)}]")

    assert {"Q0[][]", f"Long[{'n' * 500}][5]", "Empty[][]", "Null[][]"} <= asked


def test_a_template_keeps_its_columns_under_a_shift(server):
    row = {"question": "Which?", "choices": ["x", "y"], "gold": "A", "Notes": "n" * 500}

    asked = prompts(server, [row], "{Notes} {question}", shift="options")

    assert f"{'n' * 500} Which?\nA. y\nB. x" in asked


def test_latex_and_json_pass_through_a_template(server):
    text = r'\boxed{x} \text{cm} \frac{a^{2}}{b} \sqrt[3]{y} y_{i} \{z\} {"a": {}} {your answer}'

    asked = prompts(server, [{"question": "Q", "x": 1}], "{question} {!z} \\text{{{x}}} " + text)

    assert asked == {"Q {z} \\text{1} " + text}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Ntoes", "Did you mean {Notes}"),
        ("{ notes }", "Did you mean {Notes}"),
        ("Case note", "Did you mean {Case notes}"),
        ("gold", "write {!gold}"),
        ("answer", "hidden"),
        ("shortcut", "hidden"),
    ],
)
def test_a_template_refuses_a_name_that_it_cannot_fill(server, name, message):
    row = {"question": "Q", "answer": "1", "shortcut": "2", "Notes": "", "Case notes": "c"}

    with pytest.raises(InputError, match=message):
        prompts(server, [row], f"{{question}} {{{name}}}")
    assert not server.bodies
