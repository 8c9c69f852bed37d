import csv
import gzip
import io
import json
import zipfile

import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reasonlab.core import InputError
from reasonlab.plugins.datasets.arc import ARC
from reasonlab.plugins.datasets.file import File
from reasonlab.plugins.datasets.gsm8k import GSM8K
from reasonlab.plugins.datasets.hotpotqa import HotpotQA
from reasonlab.plugins.datasets.maths import Math
from reasonlab.plugins.toolkit.data import read_rows

from support import shared, sums, write_lines

ROWS = [
    {
        "question": 'Zoë said "hi"; then,\u2028 she left. How many?',
        "answer": "One.\nTwo <<1+1=2>>2.\n#### 1,200",
    },
    {"question": "How cold?", "answer": "#### -3"},
]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def table(delimiter=",", header=("question", "answer"), rows=ROWS):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [header, *((row["question"], row["answer"]) for row in rows)]
    )
    return text.getvalue()


def read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(GSM8K(tmp_path / name).generate(0, "test"))


FORMS = {
    "plain.jsonl": LINES,
    "bom-crlf-blank.jsonl": "\ufeff\n" + LINES.replace("\n", "\r\n\r\n").rstrip(),
    "utf16.jsonl": LINES.encode("utf-16"),
    "zipped.jsonl.gz": gzip.compress(LINES.encode()),
    "case.txt": LINES.replace('"question"', '"Question"'),
    "lines.json": LINES,
    "list.json": json.dumps(ROWS),
    "pretty.json": json.dumps(ROWS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": ROWS}, indent=2),
    "plain.csv": table(),
    "tabs.tsv": table("\t"),
    "excel.csv": "\ufeffMy questions;\r\n;\r\n" + table(";", (" Question", "ANSWER ")) + ";\r\n",
}


def workbook():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    return packed.getvalue()


@pytest.mark.parametrize("name", FORMS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, name):
    problems = read(tmp_path, name, FORMS[name])

    assert [(p.id, p.question, p.gold, p.gold_steps) for p in problems] == [
        ("gsm8k-test-0", ROWS[0]["question"], "1200", ("One.", "Two 2.")),
        ("gsm8k-test-1", "How cold?", "-3", ()),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", "", "holds no records"),
        ("a.jsonl", LINES + '\n{"question": "cut', "line 4: not valid JSON"),
        ("a.jsonl", '{"question": "cut\n' + LINES, "line 1: not valid JSON"),
        ("a.jsonl", LINES + "[1]\n", "line 3: expected a JSON object"),
        ("a.jsonl", LINES + '{"question": "q"}\n', "line 3: 'answer' is missing"),
        ("a.jsonl", '{"question": "q", "answer": "#### soon"}', "line 1: the answer should end"),
        (
            "a.jsonl",
            '{"id": 1, "question": "q", "answer": 1}\n' * 2,
            "line 2: the id '1' is used twice",
        ),
        ("a.jsonl", LINES.replace("\u2028", "").encode("cp1252"), "line 1: not UTF-8"),
        ("a.jsonl", LINES + "[" * 100_000, "line 3: nested beyond"),
        ("a.jsonl", LINES + '{"a": ' + "9" * 10_000 + "}", "line 3: a number is too long"),
        ("a.json", '[\n{"question": "q"},\n{oops}\n]', "line 3: not valid JSON"),
        ("a.jsonl.gz", gzip.compress(LINES.encode())[:-12], "Cannot read"),
        ("a.csv", "question,answer\nq,1\nq, really,2\n", "line 3: 3 fields under a header of 2"),
        ("a.csv", 'question,answer\nq,1\n"open,2\nq,3\n', "line 3: broken quoting"),
        ("a.csv", "question,Question,answer\n", "two columns"),
        ("a.csv", "one,two\n1,2\n", "is a header"),
        ("a.xlsx", workbook(), "workbook"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_broken_file_names_the_line_and_the_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, content)


CELLS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\r\0\ufeff")).map(
    "x{}".format
)


@given(
    st.lists(st.fixed_dictionaries({"question": CELLS, "answer": CELLS}), min_size=1, max_size=4)
)
def test_any_text_survives_every_text_format(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "rows"
    for text in (
        table(";", rows=rows),
        "\n".join(json.dumps(row, ensure_ascii=False) for row in rows),
    ):
        path.write_bytes(text.encode())

        assert [row.fields for row in read_rows(path, ("question", "answer"))] == rows


def test_without_a_file_it_reads_the_hubs_parquet(tmp_path, monkeypatch):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "blob")
    asked = []
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", lambda *a, **k: asked.append((a, k)) or tmp_path / "blob"
    )

    assert [problem.gold for problem in GSM8K().generate(0, "test")] == ["1200", "-3"]
    assert asked == [
        (("openai/gsm8k", "main/test-00000-of-00001.parquet"), {"repo_type": "dataset"})
    ]


def test_every_shard_of_a_hub_split_is_read(tmp_path, monkeypatch):
    def download(repository, name, repo_type):
        row = {"id": name, "question": "Who?", "answer": "Ann", "context": [["T", ["Ann."]]]}
        return write_lines(tmp_path / f"{name[17:22]}.jsonl", [row])

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)

    assert sorted(problem.id for problem in HotpotQA().generate(0, "train")) == [
        f"distractor/train-0000{shard}-of-00002.parquet" for shard in (0, 1)
    ]


def test_the_order_is_the_files_unless_it_is_shuffled(tmp_path):
    path = write_lines(tmp_path / "sums.jsonl", sums(20))

    def golds(seed, **options):
        return [int(problem.gold) for problem in GSM8K(path, **options).generate(seed, "test")]

    assert golds(0) == golds(1) == sorted(golds(0, shuffle=True))
    assert golds(0, shuffle=True) == golds(0, shuffle=True) != golds(1, shuffle=True)


def test_every_real_worked_solution_earns_its_own_gold():
    task = GSM8K(shared("gsm8k/test.jsonl"), shared("gsm8k/train.jsonl"))

    problems = list(task.generate(0, "test"))

    assert (len(problems), task.size("train")) == (1319, 7473)
    assert all(p.format.grade(p, p.format.completion(p, True), True).correct for p in problems)


OPTIONS = [{"label": "1", "text": "ice"}, {"label": "2", "text": "steam"}]
CONTEXT = [["Ann", ["Ann is from Oslo.", " She sings."]], ["Bob", ["Bob is tall."]]]
STATEMENTS = "Which is true?\n(a) Ice floats.\n(b) Ice burns."


@pytest.mark.parametrize(
    ("reader", "row"),
    [
        (GSM8K, {"question": "3 bags of 4?", "answer": "3*4=<<3*4=12>>12 in all.\n#### 12"}),
        (ARC, {"question": {"stem": "Which is hot?", "choices": OPTIONS}, "answerKey": "2"}),
        (ARC, {"question": json.dumps({"stem": "Hot?", "choices": OPTIONS}), "answerKey": "2"}),
        (ARC, {"question": STATEMENTS, "choices": ["The first", "The second"], "answerKey": "A"}),
        (Math, {"problem": "Find $x$.", "solution": "Halve it.\n\nSo $\\boxed{\\frac{1}{2}}$."}),
        (
            lambda path: HotpotQA(path, context="all"),
            {"question": "Where?", "answer": "Oslo", "context": CONTEXT}
            | {"supporting_facts": [["Ann", 0]]},
        ),
    ],
)
def test_file_gives_what_the_named_reader_gives(tmp_path, reader, row):
    path = write_lines(tmp_path / "rows.jsonl", [row])

    (named,), (general,) = (source(path).generate(0, "test") for source in (reader, File))

    for part in "question gold gold_steps calculations choices passages format".split():
        assert getattr(general, part) == getattr(named, part)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"question": {"body": "Hot?", "choices": OPTIONS}}, "--map question=a.b"),
        ({"question": "Why?", "gold_steps": [{"text": "So."}]}, "a list of texts"),
        ({"question": "Why?", "context": [["Ann", [{"text": "Hi."}]]]}, "list of passages"),
    ],
)
def test_a_structured_value_is_not_turned_into_text(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        File(write_lines(tmp_path / "rows.jsonl", [row])).size("test")


def test_a_solution_that_misses_the_gold_is_not_its_worked_solution(tmp_path):
    row = {"problem": "Find $x$.", "solution": "So $\\boxed{3}$.", "answer": "4"}

    (problem,) = File(write_lines(tmp_path / "rows.jsonl", [row])).generate(0, "test")

    assert (problem.gold, problem.gold_steps) == ("4", ())
