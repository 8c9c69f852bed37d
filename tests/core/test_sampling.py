"""How many problems a shifted cell draws, and shifts that ask a model."""

import json
import re

import attrs
import pytest

import reasonlab
from reasonlab.core import Completion, InputError

from support import sums, write_lines
from support.toys import Adder, Sums


@attrs.frozen
class Picky:
    """Edits only the problems whose gold is a multiple of `step`."""

    name = "picky"
    step: int = 5

    def apply(self, problem, rng):
        return None if int(problem.gold) % self.step else problem


def test_n_counts_edited_problems_and_the_baseline_holds_their_originals():
    run = reasonlab.run(generator=Sums(), model=Adder(), shift=Picky(), n=6, seed=[0, 1])

    for baseline, shifted in zip(run.cells[:2], run.cells[2:], strict=True):
        sources = {trace.source_id for trace in run.traces(shifted.cell_id)}
        assert len(sources) == shifted.planned - shifted.skipped == 6 < shifted.planned
        assert sources <= {trace.id for trace in run.traces(baseline.cell_id)}
    assert len(run.summary["analyses"]["accuracy"]["conditions"]) == 2


def test_generate_looks_past_the_problems_that_it_skips(tmp_path, cli):
    bare = {"question": "How many legs has a cat?", "answer": "#### 4"}
    data = write_lines(tmp_path / "sums.jsonl", [bare] * 3 + sums(5))

    result = cli("generate", "--generator", f"gsm8k:{data}", "--shift", "numbers", "-n", 2)

    assert len(result.out.splitlines()) == 2
    assert "Skipped 3 of 5" in result.err


def test_an_endless_generator_that_no_edit_fits_is_refused():
    with pytest.raises(InputError, match="no test problems that shift 'options' can edit"):
        reasonlab.run(generator=Sums(), model=Adder(), shift="options", n=2)


@attrs.frozen
class Reworder:
    """Loses a number when it rewords the box of 10, and rejects its wording of the box of 11."""

    name = "reworder"
    asked: list = attrs.field(factory=list, init=False, eq=False)

    def cache_key(self, request):
        return ""

    def complete(self, requests):
        self.asked.extend(requests)
        return [Completion(self.reply(request.messages[-1].content)) for request in requests]

    def reply(self, prompt):
        if prompt.startswith("Reword"):
            return prompt.rpartition("\n")[2].replace("box", "tin").replace("10", "some")
        if prompt.startswith("Do these"):
            return "No." if "11" in prompt else "Yes."
        return f"The answer is {sum(map(int, re.findall('[0-9]+', prompt)))}"


def test_a_paraphrase_is_kept_only_if_it_passes_both_checks(questions, fresh_cache):
    first, second = Reworder(), Reworder()

    run = reasonlab.run(generator=questions, model=first, shift="paraphrase", n=5)
    reasonlab.run(generator=questions, model=second, shift="paraphrase", n=5)

    traces = list(run.traces(run.cells[1].cell_id))
    assert (len(traces), run.cells[1].skipped) == (3, 2)
    assert all(
        "tin" in trace.question and trace.correct and trace.id == f"{trace.source_id}~paraphrase"
        for trace in traces
    )
    assert (len(first.asked), second.asked) == (5 + 5 + 4 + 3, [])


def test_a_dry_run_counts_the_calls_of_a_paraphrase(questions, server, cli):
    flags = ["--generator", questions, "--model", server.model, "--shift", "paraphrase"]

    assert json.loads(cli("run", *flags, "--dry-run", "--json").out)["calls"] == 12 + 12 * 3


def test_generate_paraphrases_only_with_a_named_model(questions, server, cli):
    def answer(body):
        text = Reworder().reply(body["messages"][-1]["content"])
        return 200, {"choices": [{"message": {"content": text}}]}

    server.handler = answer
    command = ["generate", "--generator", questions, "--shift"]

    assert "paraphrase:model=" in cli(*command, "paraphrase").err
    assert cli(*command, f"paraphrase:model=[{server.model}]").out.count("A tin holds") == 10


def test_a_paraphrase_must_come_last_in_its_stack(questions):
    with pytest.raises(InputError, match=r"noise\+paraphrase"):
        reasonlab.run(generator=questions, model=Adder(), shift="paraphrase+noise")
