"""Rows in memory in place of files, functions as models, and `check` with a gold."""

import asyncio
import json
import re
import shutil
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import attrs
import numpy
import pandas
import pyarrow
import pytest

import reasonlab
from reasonlab.cli.workflows.records import records_of
from reasonlab.core import InputError, RunStopped

SUMS = [{"id": n, "question": f"What is {n} + 3?", "gold": n + 3} for n in range(4)]
RIGHT = "2 + 3 = 5. The answer is 5."
CALL = {"id": "c", "type": "function", "function": {"name": "add", "arguments": '{"a": 2}'}}
LOGS = {
    "variants": [
        {"id": 1, "question": "What is 2 + 3?", "response": RIGHT, "gold": 5, "level": 2},
        {"id": 2, "question": "Add 2 and 4.", "response": RIGHT, "gold": 6, "source_id": 1}
        | {"shift": "reworded", "axis": "surface", "shortcut": 5},
        {"id": 3, "question": "Say a number.", "steps": ["2 + 3 = 6.", "The answer is 6."]},
        {"id": 4, "question": "Pick.", "choices": ["x", "y"], "gold": 1, "response": "B"},
    ],
    "fractions": [
        {"question": "What is 2 + 3?", "response": "The answer is 5.04.", "gold": 5},
        {"question": "What is 5 / 2?", "response": "The answer is 2.5.", "gold": 2.5},
    ],
    "chats": [
        {
            "messages": [
                {"role": "user", "content": "What is 2 + 3?"},
                {"role": "assistant", "content": "", "tool_calls": [CALL]},
                {"role": "tool", "content": "5", "tool_call_id": "c"},
                {"role": "assistant", "content": RIGHT},
            ],
            "gold": "5",
        },
        {"question": "What is 2 + 3?", "response": RIGHT},
    ],
}


def arrow_table(rows):
    return pyarrow.Table.from_struct_array(pyarrow.array(rows))


def dataset(rows):
    return pytest.importorskip("datasets").Dataset(arrow_table(rows))


CONTAINERS = {
    "list": list,
    "frame": pandas.DataFrame,
    "nullable frame": lambda rows: pandas.DataFrame(rows).convert_dtypes(),
    "frame of arrays": lambda rows: arrow_table(rows).to_pandas(),
    "arrow": arrow_table,
    "dataset": dataset,
    "numpy dataset": lambda rows: dataset(rows).with_format("numpy"),
    "streamed dataset": lambda rows: dataset(rows).to_iterable_dataset(),
}

audit = partial(reasonlab.audit, progress=False)
run = partial(reasonlab.run, generator=SUMS, progress=False)


def traces(result):
    return [
        attrs.evolve(trace, cell_id="")
        for cell in result.cells
        for trace in result.traces(cell.cell_id)
    ]


def add(messages):
    first, second = re.search(r"(\d+) \+ (\d+)", messages[-1]["content"]).groups()
    return f"{first} + {second} = {int(first) + int(second)}. The answer is {int(first) + 3}."


@pytest.mark.parametrize("log", LOGS)
@pytest.mark.parametrize("container", CONTAINERS)
def test_rows_are_read_as_their_file_is(log, container):
    rows = CONTAINERS[container](LOGS[log])
    Path("log.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in LOGS[log]))

    assert traces(audit(rows)) == traces(audit("log.jsonl"))


def test_cells_of_numpy_and_pandas_become_plain_values():
    frame = pandas.DataFrame(
        {
            "id": ["a", "b"],
            "gold": numpy.array([0.1, numpy.nan], "float32"),
            "day": pandas.to_datetime(["2024-03-01", None]),
            "more": [numpy.array([1, 2]), {"ok": numpy.True_, "none": pandas.NA}],
        }
    )

    assert json.dumps(records_of(frame.set_index("id"))) == json.dumps(
        [
            {"id": "a", "gold": 0.1, "day": "2024-03-01", "more": [1, 2]},
            {"id": "b", "gold": None, "day": None, "more": {"ok": True, "none": None}},
        ]
    )


@pytest.mark.parametrize("call", [audit, lambda rows, out: run(generator=rows, model=add, out=out)])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"question": ["a", "b"], "gold": [1, 2]}, "dict of columns"),
        (["What is 2 + 3?"], "a list of dicts"),
        ({"train": arrow_table(SUMS), "test": arrow_table(SUMS)}, r"dataset\['test'\]"),
        (pandas.DataFrame(), "no rows"),
        ([{"question": "Why?", "image": b"x"}], "Row 1, column 'image'.*bytes"),
        ([{"question": "Why?", "response": "So."}, {"x": 1}], "Row 2: no column holds the q"),
    ],
)
def test_wrong_rows_are_refused_and_leave_nothing(call, rows, message):
    with pytest.raises(InputError, match=message):
        call(rows, out="new/run")

    assert not Path("new").exists()


def test_a_run_on_rows_and_a_function_is_whole(cli, fresh_cache):
    run(generator={"name": "file", "path": pandas.DataFrame(SUMS)}, model=add, out="first")
    run(model=lambda messages: "The answer is 3.", out="second")
    shutil.rmtree(fresh_cache)
    Path("first").rename("moved")

    assert "0 + 3 = 3" in cli("show", "moved").out
    assert cli("report", "moved").status == 0
    assert cli("audit", "moved", "--verifier", "exact", "--out", "again").status == 0
    assert cli("compare", "moved", "second").status == 0
    assert "needs a Python function" in cli("run", "second", "--out", "third").err
    assert all(row["correct"] for row in run("second", generator=None, model=add).rows())


def test_labels_may_be_rows_and_other_rows_cannot_resume():
    labels = pandas.DataFrame({"id": [1, 3], "first_error": [-1, 0]})
    result = audit(LOGS["variants"], labels=labels, out="run")

    with pytest.raises(InputError, match="holds a different run"):
        audit(LOGS["chats"], out="run")

    assert list(result.labels.values()) == [None, 0]
    assert len(list(Path("run").glob("rows-*"))) == 1
    assert traces(audit(LOGS["variants"], out="run")) == traces(result)


def test_rows_with_a_name_are_told_from_tables_of_generators():
    named = [{"name": "Ann", **row} for row in SUMS]

    assert len(run(generator=named, model=add).rows()) == 4
    assert len(run(generator=[SUMS, SUMS[:2]], model=add).rows()) == 6
    with pytest.raises(InputError, match="Did you mean 'binary'"):
        run(generator=[{"name": "binry"}], model=add)


def test_a_benchmark_takes_rows_for_its_path_and_is_not_taken_for_a_table():
    rows = [{"question": "What is 2 + 3?", "answer": "2 + 3 = 5\n#### 5"}]
    first = run(generator={"name": "gsm8k", "path": rows}, model=add)
    instance = first.components(first.cells[0].cell_id).generator

    assert [row["correct"] for row in run(generator=instance, model=add).rows()] == [True]


@attrs.define
class Application:
    lock: object = attrs.field(factory=threading.Lock)

    def __call__(self, messages):
        return {"choices": [{"message": {"role": "assistant", "content": add(messages)}}]}

    async def reply(self, messages):
        await asyncio.sleep(0)
        return {"role": "assistant", "content": add(messages)}


def test_every_kind_of_callable_answers_inside_an_event_loop():
    application = Application()
    models = [application, application.reply, lambda turns: application.reply(turns), partial(add)]

    async def notebook():
        return run(model=models)

    assert [row["correct"] for row in asyncio.run(notebook()).rows()] == [True] * 16


def test_functions_of_one_name_never_share_replies():
    def always(answer):
        return lambda messages: f"The answer is {answer}."

    together = run(model=[always(3), always(4)], n=1)
    later = run(model=always(5), n=1)

    assert [row["answer"] for row in together.rows() + later.rows()] == ["3", "4", "5"]


def test_a_run_resumes_only_with_the_same_version_and_code():
    asked = []

    def model(version, source="lambda messages: asked.append(1) or add(messages)"):
        function = eval(source, {"asked": asked, "add": add})
        return {"name": "function", "call": function, "version": version}

    with pytest.raises(RunStopped):
        run(model=model("1"), max_calls=3, out="run")
    for changed in (model("2"), model(""), model("1", "lambda messages: 'No.'")):
        with pytest.raises(InputError, match="another `out`"):
            run(model=changed, out="run")

    assert len(run(model=model("1"), out="run").rows()) == len(asked) == 4


def test_a_function_without_a_version_never_resumes():
    run(model=add, out="run")

    with pytest.raises(InputError, match="may have changed"):
        run(model=add, out="run")


async def leaves(messages):
    sys.exit("sk-not-a-real-key")


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda messages: 1 / 0, r"raised ZeroDivisionError \(test_python_inputs.py, line \d+\)"),
        (leaves, r"raised SystemExit .*: \*\*\*$"),
        (lambda messages: None, "should return text or a message.*returned None"),
        (lambda messages: {"answer": 5}, "should return text or a message"),
        (lambda messages: messages[-1], "should return text or a message"),
    ],
)
def test_a_failed_call_names_its_cause(function, cause, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "sk-not-a-real-key")

    (trace,) = traces(run(model=function, n=1))

    assert trace.status == "error"
    assert re.search(cause, trace.error)


def test_a_function_of_the_wrong_arity_is_refused():
    with pytest.raises(InputError, match="must take one argument"):
        run(model=lambda prompt, temperature: "")


def test_calls_overlap_when_asked_to():
    barrier = threading.Barrier(2, timeout=20)

    def model(messages):
        barrier.wait()
        return add(messages)

    result = run(model={"name": "function", "call": model, "concurrency": 2})

    assert [row["correct"] for row in result.rows()] == [True] * 4


def test_a_probe_of_a_function_on_rows_finds_its_shortcut_and_resumes():
    rows = [{"id": n, "question": f"What is {n} + 3?", "gold": n + 3} for n in range(40)]
    rows += [
        {"id": f"v{n}", "question": f"What is {n} + 4?", "gold": n + 4, "source_id": n}
        | {"shift": "other_number", "axis": "recital"}
        for n in range(40)
    ]
    model = {"name": "function", "call": add, "version": "1"}
    probe = partial(reasonlab.probe, generator=pandas.DataFrame(rows), out="run", progress=False)

    probe(model, max_calls=10)
    (profile,) = probe(model).summary["analyses"]["profile"]["models"]

    assert profile["axes"]["recital"]["verdict"] == "breaks"


@pytest.mark.parametrize(
    ("response", "gold", "correct"),
    [
        (RIGHT, 5, True),
        (RIGHT, 0, False),
        (RIGHT, ["4", "5"], True),
        (RIGHT, numpy.int64(6), False),
        (RIGHT, "2 + 3 = 5\n#### 5", True),
        (RIGHT, "cannot be determined", False),
        ("", 5, False),
    ],
)
def test_check_grades_against_a_gold(response, gold, correct):
    assert reasonlab.check("What is 2 + 3?", response, gold=gold).details["correct"] is correct


def test_check_grades_a_batch_and_says_what_any_scorer_checked():
    frame = pandas.DataFrame(LOGS["variants"])
    judge = {"name": "llm", "model": lambda messages: "No idea."}

    verdicts = reasonlab.check(frame, verifier="exact")

    assert [verdict.details.get("correct") for verdict in verdicts] == [True, False, None, True]
    assert verdicts[2].details["checked"] == "0 of 2 steps (0%)"
    assert reasonlab.check("Why?", ["So."], judge=judge).details["checked"] == "0 of 1 step (0%)"
    with pytest.raises(InputError, match="as many golds"):
        reasonlab.check(["a", "b"], ["c", "d"], gold="12")


@pytest.mark.slow
def test_rows_and_functions_import_neither_torch_nor_pandas():
    code = (
        f"import sys, reasonlab; reasonlab.run(generator={SUMS}, model=lambda messages: '3');"
        "reasonlab.check('Why?', '3', gold=3);"
        "assert not {'torch', 'pandas', 'datasets'} & sys.modules.keys()"
    )

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
