import json

import pytest

from reasonlab.cli.workflows.run import resolve_run as resolve
from reasonlab.core import InputError
from reasonlab.registry.discovery import installed

from support import sums, write_lines

RECIPES = [entry.name for entry in installed().entries("recipe")]


def cells(spec, **flags):
    return resolve(spec, flags, installed()).cells


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_resolved_recipe_resolves_to_itself(recipe):
    flags = {"model": "none"} if recipe.startswith(("rwr", "worlds")) else {}
    flags |= {"model": "bow"} if recipe == "retrain" else {}
    first = resolve(recipe, flags, installed())

    second = resolve(json.loads(json.dumps(first.spec)), {}, installed())

    assert second.cells == first.cells
    assert second.spec == first.spec


def test_without_a_recipe_a_run_has_one_seed_and_cot():
    (cell,) = cells(None, generator=["alchemy"])

    assert (cell.seed, cell.intervention.name, cell.model.name) == (0, "cot", "scratch")


def test_flags_override_every_grid_of_the_default_recipe():
    chosen = cells(None, seed=[7], n=5, model=["scratch:layers=2"])

    assert {(cell.seed, cell.n, cell.model.layers) for cell in chosen} == {(7, 5, 2)}
    shifts = [cell.labels["shift"].split()[0] for cell in chosen]
    assert shifts == ["ID", "CMP", "ID", "POOD", "OOD", "ID", "length"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_spec_file_finds_its_data_beside_it(tmp_path, encoding):
    (folder := tmp_path / "study").mkdir()
    data = write_lines(folder / "sums.jsonl", sums(2))
    text = 'generator = "gsm8k:sums.jsonl"\r\nmodel = "openai:x"\r\nseeds = [1, 2]\r\n'
    (folder / "spec.toml").write_bytes(text.encode(encoding))

    assert [(c.generator.path, c.seed) for c in cells(folder / "spec.toml")] == [
        (data, 1),
        (data, 2),
    ]


def test_two_files_with_one_name_get_different_labels():
    chosen = cells(None, generator=["gsm8k:a/test.jsonl", "gsm8k:b/test.jsonl"], model="openai:x")

    assert len({cell.labels["generator"] for cell in chosen}) == 2


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"generatr": "alchemy"}, "Did you mean 'generator'"),
        ({"generator": 3}, "but one is 3"),
        ({"generator": {"length": 3}}, "without a name"),
        ({"generator": []}, "no generator"),
        ({"n": "many"}, "whole number"),
        ({"n": 0}, "at least 1"),
        ({"seed": []}, "seeds is empty"),
        ({"seed": [1.5]}, "whole number"),
        ({"seed": 1, "seeds": [2]}, "both"),
        ({"grid": [3]}, "Expected a table"),
        ({"grid": [{"seed": 1}]}, "Unknown key 'seed' in a grid"),
        ({"shift": {"name": "noise", "p": []}}, "empty sweep"),
        ({"shift": {"name": "noise", "p": True}}, "expected number"),
        ({"shift": {"stack": "noise"}}, "stack"),
        ({"train": "alchemy"}, "Expected a table"),
        ({"train": {"packing": "groups"}}, "Did you mean 'group'"),
        ({"train": {"mix": []}}, "no source"),
        ({"train": {"mix": [{"weight": -1}]}}, "at least 0"),
        ({"train": {"mix": [{"weight": 2}, {}]}}, "more than 1"),
        ({"train": {"steps": 0}}, "at least 1"),
    ],
)
def test_a_malformed_spec_names_its_fault(spec, message):
    with pytest.raises(InputError, match=message):
        cells({"generator": "alchemy"} | spec)


def test_none_is_a_choice_where_an_option_offers_it():
    (cell,) = cells({"generator": "alchemy:depth=none", "model": "scratch:positions=none"})

    assert (cell.generator.depth, cell.model.shape.positions) == (None, "none")
