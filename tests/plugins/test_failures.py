import json

import attrs
import pytest

import reasonlab
from reasonlab.core import Completion, derive_rng, draw
from reasonlab.plugins.failures.binary import Binary

from support import write_lines


@attrs.frozen
class Coin:
    """Wrong at random, whatever the template."""

    name = "coin"
    salt: int = 0

    def complete(self, requests):
        return [
            Completion(derive_rng(self.salt, r.messages[0].content).choice(["yes", "no"]))
            for r in requests
        ]


def clusters(run):
    return run.summary["analyses"]["clusters"]["models"][0]


@pytest.fixture(scope="module")
def discovery(tmp_path_factory):
    return reasonlab.run(
        "failure-discovery", n=800, out=tmp_path_factory.mktemp("found"), progress=False
    )


def test_binary_is_balanced_hides_its_type_and_keeps_its_splits_apart():
    train, test = (list(draw(Binary(), split=split, n=2000)) for split in ("train", "test"))

    for kind in ("simple", "negation", "compositional", "transitive"):
        answers = [p.gold == "yes" for p in test if p.factors["reasoning_type"] == kind]
        assert 0.42 < sum(answers) / len(answers) < 0.58
        assert not any(kind in p.question for p in test)
    assert not {p.question for p in train} & {p.question for p in test}


def test_the_plain_method_is_reported_too_and_can_be_chosen(discovery):
    methods = clusters(discovery)["methods"]

    plain = reasonlab.run("failure-discovery", n=800, analysis="clusters:method=plain")

    assert clusters(plain)["factors"] == methods["plain"]["factors"]
    assert (
        clusters(discovery)["factors"]
        == methods["contrast"]["factors"]
        != methods["plain"]["factors"]
    )


def test_a_weak_models_failures_recover_the_hidden_types(discovery):
    summary = clusters(discovery)
    recovery = summary["factors"]["reasoning_type"]

    assert summary["structured"]
    assert recovery["purity"] > 0.9 > recovery["purity_by_chance"]
    assert recovery["p"] < 0.01
    assert sum(cluster["size"] for cluster in summary["clusters"]) == summary["failures"]
    assert any(
        cluster["negation_rate"]["value"] > 0.9 and cluster["similar_failure_rate"]["low"] > 0.8
        for cluster in summary["clusters"]
    )


@pytest.mark.parametrize("salt", range(4))
def test_random_failures_on_templates_are_not_structure(salt):
    run = reasonlab.run(
        generator="binary", model=Coin(salt), analysis="clusters", n=400, seed=salt, progress=False
    )

    assert clusters(run)["clusters"]
    assert not clusters(run)["structured"]


def test_too_few_failures_get_a_plain_message(cli):
    result = cli("run", "failure-discovery", "-n", 10)

    assert result.status == 0
    assert "Clustering takes 20 failures, and this run has 2." in result.out


def test_a_cluster_is_harder_on_fresh_problems_and_training_on_it_moves_the_model(discovery):
    worst = max(
        clusters(discovery)["clusters"], key=lambda cluster: cluster["similar_failure_rate"]["low"]
    )

    run = reasonlab.run(
        discovery.path / "clusters" / f"{worst['number']}.json", n=200, progress=False
    )

    base, hard, _, trained = (cell["metrics"]["accuracy"] for cell in run.summary["cells"])
    assert hard["high"] < base["low"]
    assert trained["low"] > hard["high"]
    assert not {t.id for t in run.traces(run.cells[1].cell_id)} & {t.id for t in discovery.traces()}


def test_a_cluster_exports_as_a_file_of_questions_and_filters_show(discovery, cli):
    generated = cli(
        "generate",
        "--generator",
        "binary",
        "--shift",
        f"cluster:{discovery.path},number=1",
        "-n",
        7,
    )
    shown = cli("show", discovery.path, "--cluster", 1, "--json")
    missing = cli(
        "generate", "--generator", "binary", "--shift", f"cluster:{discovery.path},number=99"
    )

    assert len(generated.out.splitlines()) == 7
    assert len(shown.out.splitlines()) == clusters(discovery)["clusters"][0]["size"]
    assert missing.status == 2


def test_an_audits_flagged_traces_cluster_without_a_gold(tmp_path, cli):
    rows = [
        {
            "question": f"{story} {i} and {i + 3}. How many?",
            "response": f"{i} + {i + 3} = {2 * i + 3 + wrong}.",
        }
        for i in range(10, 90)
        for story, wrong in (("A farm has hens:", 0), ("A bank lends dollars:", 1))
    ]

    result = cli(
        "audit", write_lines(tmp_path / "t.jsonl", rows), "--analysis", "clusters", "--json"
    )

    summary = json.loads(result.out)["analyses"]["clusters"]["models"][0]
    assert summary["structured"]
    assert summary["failures"] == 80
