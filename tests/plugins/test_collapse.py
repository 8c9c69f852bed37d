"""The analyses of graded shifts, on models whose behaviour is known."""

import pytest

import reasonlab

from support.toys import Fussy, Sums


def analyses(*shifts, **more):
    return reasonlab.run(
        generator=Sums(), model=Fussy(), shift=list(shifts), n=600, progress=False, **more
    ).summary["analyses"]


def test_collapse_finds_the_level_at_which_accuracy_halves():
    (curve,) = analyses("noise:insert,p=0.05,p=0.1,p=0.15,p=0.2,p=0.3")["collapse"]["curves"]

    # A question has four words.
    assert curve["level"]["low"] < 1 - 0.5**0.25 < curve["level"]["high"]


def test_independent_shifts_are_found_to_multiply():
    rule, question = (f"noise:insert,region={region},p=0.3" for region in ("rule", "question"))

    assert (
        analyses(rule, question, f"{rule}+{question}")["stacking"]["accuracy"]["best"] == "multiply"
    )


def test_exact_says_which_seen_composition_a_failure_imitates():
    run = reasonlab.run(
        generator="alchemy:f1f2",
        shift="task:f2f1",
        verifier="exact",
        analysis="theory",
        n=50,
        progress=False,
    )

    shifted = run.summary["cells"][1]["metrics"]
    assert not run.summary["failed_analyses"]
    assert shifted["exact.any_error"]["value"] == 1
    assert shifted["accuracy"]["value"] > 0.9
    assert shifted["exact.failure_has_a_seen_answer"]["value"] > 0.9


@pytest.mark.parametrize("arch", ["gpt", "llama"])
def test_an_exported_model_writes_the_same_text_in_transformers(arch, cli):
    import transformers

    run = reasonlab.run(
        generator="alchemy", model=f"scratch:arch={arch}", shift="noise:insert", n=8, progress=False
    )
    assert cli("export", run.path, "--out", "exported").status == 0
    model = transformers.AutoModelForCausalLM.from_pretrained("exported")
    tokenizer = transformers.AutoTokenizer.from_pretrained("exported")

    for trace in (
        trace for trace in run.traces() if trace.status == "ok" and "<unk>" not in trace.response
    ):
        inputs = tokenizer(trace.question, return_tensors="pt")
        written = model.generate(**inputs, max_new_tokens=64, do_sample=False)[
            0, inputs["input_ids"].shape[1] :
        ]
        assert tokenizer.decode(written, skip_special_tokens=True) == trace.response
