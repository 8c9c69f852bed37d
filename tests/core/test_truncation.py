"""A run in which most replies are cut off stops, on any backend with a token limit."""

import attrs
import pytest

import reasonlab
from reasonlab.core import Completion, RunStopped

from support import read_lines, sums, write_lines
from support.server import reply


@attrs.frozen
class Rambler:
    name = "rambler"
    batch_size = 1
    max_tokens: int = 100
    truncated_per_ten: int = 10
    only_if_shifted: bool = False

    def complete(self, requests):
        (request,) = requests
        words = request.messages[0].content.split()
        if self.only_if_shifted:
            truncated = " ".join(words[4:9]) != "pens and gets 7 more."
        else:
            truncated = int(words[3]) % 10 < self.truncated_per_ten
        return [Completion("The answer is 1", truncated=truncated)]


@pytest.fixture
def many(tmp_path):
    return f"gsm8k:{write_lines(tmp_path / 'many.jsonl', sums(100))}"


def test_it_stops_early_names_the_setting_and_can_be_told_to_go_on(cli, server, many):
    server.handler = reply("First", "length")
    command = ["run", "--generator", many, "--model", f"{server.model},max_tokens=9", "--out", "a"]

    for stopped in (cli(*command), cli(*command)):
        assert stopped.status == 1
        assert "max_tokens=N" in stopped.err
    assert len(server.bodies) < 50
    assert cli(*command, "--allow-truncated").status == 0
    assert len(read_lines("a/traces.jsonl")) == 100


@pytest.mark.parametrize(
    ("model", "n"),
    [(Rambler(), 6), (Rambler(max_tokens=5), 20), (Rambler(truncated_per_ten=6), 30)],
)
def test_a_majority_of_cut_replies_stops_any_backend(many, model, n):
    with pytest.raises(RunStopped, match="max_tokens"):
        reasonlab.run(generator=many, model=model, n=n)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (Rambler(max_tokens=5), {"n": 12}),
        (Rambler(truncated_per_ten=3), {}),
        (Rambler(), {"allow_truncated": True}),
        (Rambler(only_if_shifted=True), {"shift": ["noise:p=0.8", "noise:p=0.9"], "n": 30}),
    ],
)
def test_a_quick_try_a_minority_or_a_shift_does_not(many, model, options):
    run = reasonlab.run(generator=many, model=model, **options)

    assert run.summary["cells"][-1]["counts"]["truncated"] > 10
