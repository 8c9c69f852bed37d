from contextlib import suppress
from pathlib import Path

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reasonlab.core import Backend, InputError, Judge, hookimpl
from reasonlab.core.api.options import describe, shorthand
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry


@attrs.frozen
class Asks:
    name = "asks"
    model: Backend
    tries: int = 1

    def score(self, trace): ...


@attrs.frozen
class Several:
    name = "several"
    judges: tuple[Judge, ...]

    def score(self, trace): ...


class Plugin:
    @hookimpl
    def reasonlab_judges(self):
        return [Asks, Several]


REGISTRY = Registry().load_entry_points()
REGISTRY.add(Plugin(), "test", "test-judges", "1")


def build(kind, given):
    return Builder(REGISTRY).build(kind, given, Path("/base"))


def stacks(given):
    return Builder(REGISTRY).build_stacks(given, Path("/base"))


def test_the_name_ends_at_the_first_colon():
    (model,) = build("backend", "openai:llama3:8b,base_url=http://127.0.0.1:8080/v1,concurrency=32")

    assert (model.model, model.base_url, model.concurrency) == (
        "llama3:8b",
        "http://127.0.0.1:8080/v1",
        32,
    )


def test_a_repeated_key_is_a_sweep_and_sweeps_cross():
    built = build("shift", "noise:mode=insert,mode=delete,p=0.1,p=0.2")

    assert [(shift.mode, shift.p) for shift in built] == [
        (m, p) for m in ("insert", "delete") for p in (0.1, 0.2)
    ]
    assert built == build("shift", {"name": "noise", "mode": ["insert", "delete"], "p": [0.1, 0.2]})


def test_plus_stacks_only_before_a_letter_and_outside_quotes():
    ((noise, length),) = stacks("noise:p=0.01e+1,token='a+b,c'+length:5")

    assert (noise.p, noise.token, length.length) == (0.1, "a+b,c", 5)


@pytest.mark.parametrize(
    ("written", "path"),
    [
        ("test.jsonl", "/base/test.jsonl"),
        ("~/a b.jsonl", Path.home() / "a b.jsonl"),
        ("Ann's/split=test/c++.jsonl", "/base/Ann's/split=test/c++.jsonl"),
        ('"a,b [1].jsonl"', "/base/a,b [1].jsonl"),
    ],
)
def test_paths_are_read_as_people_write_them(written, path):
    assert build("generator", f"gsm8k:{written}")[0].path == Path(path)


def test_components_are_injected_recursively():
    inner = "openai:judge,base_url=http://127.0.0.1:1/v1"

    (panel,) = build("judge", f"several:judges=[asks:model=[{inner}],tries=2,[asks:[{inner}]]]")

    assert [(judge.model.model, judge.tries) for judge in panel.judges] == [
        ("judge", 2),
        ("judge", 1),
    ]
    assert panel.judges[0].model is panel.judges[1].model
    assert build("judge", describe(panel)) == build("judge", shorthand(panel)) == [panel]


def test_values_are_converted_by_type():
    text = r'openai:7,temperature=none,max-tokens=1e3,extra={"a":{"b":[1,"x\",]"]}}'

    (model,) = build("backend", text)

    assert (model.model, model.temperature, model.max_tokens) == ("7", None, 1000)
    assert model.extra == {"a": {"b": [1, 'x",]']}}


@pytest.mark.parametrize("entry", REGISTRY.components(), ids=lambda e: f"{e.kind}-{e.name}")
def test_every_builtin_is_documented_and_survives_its_description(entry):
    fields = [field for field in attrs.fields(entry.value) if field.init]
    if entry.package == "reasonlab":
        assert entry.summary.endswith(".")
        assert all(field.metadata["help"] for field in fields)
    if all(field.default is not attrs.NOTHING for field in fields):
        assert build(entry.kind, describe(entry.value())) == [entry.value()]


@given(st.text(st.characters(exclude_characters="'", exclude_categories=["Cs"])))
def test_any_quoted_text_comes_through(text):
    assert stacks(f"noise:token='x{text}'")[0][0].token == f"x{text}"


PIECES = [
    "noise",
    "task",
    ":",
    ",",
    "=",
    "+",
    "[",
    "]",
    "{",
    "}",
    "'",
    '"',
    "p",
    "chain",
    "0.5",
    "nan",
    " ",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_gives_components_or_an_input_error(text):
    with suppress(InputError):
        assert all(shift.name in ("noise", "task") for stack in stacks(text) for shift in stack)
