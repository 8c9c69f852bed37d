import json
from pathlib import Path

import attrs
import pytest

import reasonlab
from reasonlab.core import Verdict
from reasonlab.plugins.learned import verifiers
from reasonlab.plugins.learned.cascade import Cascade
from reasonlab.plugins.learned.storage import QUESTIONS_FILE, question_hash
from reasonlab.plugins.toolkit.embeddings import MINILM, check_encoder
from reasonlab.plugins.verifiers.graph import Graph

from support import read_lines, shared, unavailable, write_lines
from support.server import reply

QUESTION = "A shop has 17 boxes of 6 mugs. It sells 25 mugs. How many are left?"


def labelled(count):
    for i in range(count):
        a, wrong = 20 + i, i % 3
        product = a * 6 + (10 if wrong == 0 else 0)
        yield {
            "question": f"A shop has {a} boxes of 6 mugs and sells 15. How many are left?",
            "steps": [
                f"It has {a} * 6 = {product} mugs.",
                f"{product} - 15 = {product - 15 + (wrong == 1)} are left.",
            ],
            "first_error": -1 if wrong == 2 else wrong,
        }


@pytest.fixture
def encoder():
    try:
        check_encoder(MINILM)
    except Exception:
        unavailable(f"{MINILM} cannot be fetched")


@pytest.mark.slow
def test_a_fitted_gnn_learns_and_runs_by_name(tmp_path, cli):
    data = write_lines(tmp_path / "data.jsonl", labelled(300))

    fitted = cli("fit-verifier", "gnn:members=2,steps=60", data, "--out", "mine", "--json")
    audited = cli("audit", data, "--verifier", "gnn:mine", "--json")

    assert json.loads(fitted.out)["test"]["first_error_f1"]["value"] > 0.9
    assert (
        json.loads(audited.out)["analyses"]["agreement"]["scorers"]["gnn"]["macro_f1"]["value"]
        > 0.9
    )
    assert cli("audit", data, "--verifier", "mlp:mine").status == 2


@pytest.mark.slow
def test_an_mlp_is_distilled_from_a_runs_judge(tmp_path, cli, encoder, server):
    def rows():
        # An embedding cannot do arithmetic, so each wrong step here has words that reveal it.
        for row in labelled(300):
            steps = enumerate(row["steps"])
            marked = [
                f"I guess wildly: {step}" if index == row["first_error"] else step
                for index, step in steps
            ]
            yield {"question": row["question"], "steps": marked}

    def judge(body):
        data = body["messages"][-1]["content"].rpartition("<data>")[2].partition("</data>")[0]
        steps = json.loads(data)["steps"]
        return reply(json.dumps({"steps": [{"score": int("wildly" not in str(s))} for s in steps]}))

    server.handler = judge
    data, llm = (
        write_lines(tmp_path / "data.jsonl", rows()),
        f"llm:model=[openai:m,base_url={server.url}]",
    )
    cli("audit", data, "--judge", llm, "--out", "judged")

    result = cli("fit-verifier", "mlp:steps=120", "judged", "--out", "mine", "--json")

    assert 0 < json.loads(result.out)["trained_on"]["judged"] < 300
    assert json.loads(result.out)["test"]["first_error_f1"]["value"] > 0.9
    steps = ["It has 17 * 6 = 102 mugs.", "I guess wildly: 102 - 25 = 78 are left."]
    assert reasonlab.check(QUESTION, steps, verifier="mlp:mine").first_error == 1
    assert question_hash(next(rows())["question"]) in Path("mine", QUESTIONS_FILE).read_text()


def test_too_little_data_is_refused_and_leaves_nothing(tmp_path, cli):
    result = cli(
        "fit-verifier", "gnn", write_lines(tmp_path / "few.jsonl", labelled(6)), "--out", "mine"
    )

    assert (result.status, Path("mine").exists()) == (2, False)
    assert "too few" in result.err


def test_the_shipped_gnn_sees_a_dropped_fact_that_rules_cannot_blame():
    dropped, sound = (
        ["It has 17 * 6 = 102 mugs.", "The answer is 102."],
        ["It has 17 * 6 = 102 mugs.", "102 - 25 = 77 are left.", "The answer is 77."],
    )

    assert reasonlab.check(QUESTION, dropped).first_error is None
    assert reasonlab.check(QUESTION, dropped, verifier="gnn").first_error is not None
    assert reasonlab.check(QUESTION, sound, verifier="gnn").first_error is None


@pytest.mark.parametrize("verifier", [verifiers.GNN(), verifiers.MLP()], ids=["gnn", "mlp"])
def test_shipped_weights_are_small_and_never_saw_processbench(verifier):
    assert (verifier.folder / verifiers.WEIGHTS_FILE).stat().st_size < 5e6
    seen = set((verifier.folder / QUESTIONS_FILE).read_text().split())

    def hashes(name):
        return {
            question_hash(row.get("question") or row["problem"]) for row in read_lines(shared(name))
        }

    assert hashes("steps/mr-gsm8k.jsonl") <= seen
    assert not seen & hashes("steps/processbench-gsm8k-dev.jsonl")
    assert not seen & hashes("steps/processbench-math-dev.jsonl")


@attrs.frozen
class RecordingJudge:
    name = "noting"
    seen: list = attrs.field(factory=list, init=False, eq=False)

    def score(self, trace):
        self.seen.append(trace)
        return Verdict(scores=[0.0], score=0.0, first_error=0)


def test_a_cascade_sends_only_the_unsure_step_with_its_premises():
    steps = ["It has 17 * 6 = 102 mugs.", "Mugs are never sold on Sundays.", "102 - 25 = 77."]
    judge = RecordingJudge()

    verdict = reasonlab.check(QUESTION, steps, verifier=Cascade(judge, Graph()))

    assert [trace.steps for trace in judge.seen] == [(steps[1],)]
    assert verdict.scores == (1, 0, 1)


def test_the_gnn_leaves_a_question_of_knowledge_unchecked():
    verdict = reasonlab.check("When did the mill open?", ["It opened in 1931."], verifier="gnn")

    assert verdict.status == "unchecked"


@pytest.mark.parametrize(
    ("question", "response"),
    [
        (QUESTION, "<think>17 * 6 = 102. Wait, 102 - 25 = 77.</think>The answer is 77."),
        ("Solve $x^2 = 49$.", "7 * 7 = 49.\nThe answer is 7."),
        (QUESTION, "17 * 6 = 102 mugs are in the boxes of the shop.\n" * 200),
        ("How many two-digit integers are there?", "99 - 9 = 90.\nThe answer is 90."),
    ],
    ids=["thinking", "notation", "long", "topic"],
)
def test_the_shipped_gnn_abstains_on_traces_unlike_its_training_data(question, response):
    verdict = reasonlab.check(question, response, verifier="gnn")

    assert (verdict.status, "unlike the traces" in verdict.reason) == ("unchecked", True)


def test_a_step_with_a_small_chance_is_never_flagged():
    steps = [f"Then {n} + 17 = {n + 17} mugs." for n in range(6, 700, 17)]

    verdict = reasonlab.check(QUESTION, steps, verifier="gnn:threshold=0.001")

    assert verdict.first_error is None or verdict.chances[verdict.first_error] >= 0.1
    assert max(verdict.chances) < 0.1 or verdict.first_error is not None
