"""`prm` on tiny random models, against the computations that the models' authors describe."""

import json
import math
import socket
import threading

import pytest
import torch
import transformers

import reasonlab
from reasonlab.core import InputError, Request, RunStopped
from reasonlab.plugins.prm.served import ServedModel
from reasonlab.plugins.toolkit import sessions

from support.server import CUT, failure, reply

QUESTION, STEPS = "What is 2 + 3 * 4?", ["3 * 4 = 12.", "2 + 12 = 15.", "The answer is 15."]
SYSTEM = "Please reason step by step, and put your final answer within \\boxed{}."
REMOTE = """
import torch
from transformers import Qwen2Config, Qwen2Model, Qwen2PreTrainedModel


class Config(Qwen2Config):
    pass


class Reward(Qwen2PreTrainedModel):
    config_class = Config

    def __init__(self, config):
        super().__init__(config)
        self.model, self.score = Qwen2Model(config), torch.nn.Linear(config.hidden_size, 2)
        self.post_init()

    def forward(self, input_ids, **options):
        return (self.score(self.model(input_ids, **options)[0]),)
"""


@pytest.fixture
def tokenizer(smol):
    tokenizer = transformers.AutoTokenizer.from_pretrained(smol)
    tokenizer.add_special_tokens({"additional_special_tokens": ["<extra_0>"]})
    return tokenizer


def shape(tokenizer, **more):
    torch.manual_seed(0)
    sizes = {
        "hidden_size": 16,
        "intermediate_size": 32,
        "num_hidden_layers": 2,
        "initializer_range": 0.5,
    }
    return sizes | {
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
        "vocab_size": len(tokenizer),
        **more,
    }


def encode(tokenizer, turns, **options):
    text = tokenizer.apply_chat_template(
        [{"role": role, "content": content} for role, content in turns], tokenize=False, **options
    )
    return tokenizer(text, add_special_tokens=False, return_tensors="pt").input_ids


def test_the_separator_layout_needs_trust_and_scores_each_separator(tmp_path, tokenizer):
    folder = tmp_path / "qwen"
    model = transformers.Qwen2ForTokenClassification(
        transformers.Qwen2Config(**shape(tokenizer))
    ).eval()
    model.config.auto_map = {"AutoModel": "reward.Reward", "AutoConfig": "reward.Config"}
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    (folder / "reward.py").write_text(REMOTE)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=True)
    turns = [
        ("system", SYSTEM),
        ("user", QUESTION),
        ("assistant", "<extra_0>".join(STEPS) + "<extra_0>"),
    ]
    ids = encode(tokenizer, turns)
    expected = model(ids).logits.softmax(-1)[ids == tokenizer.convert_tokens_to_ids("<extra_0>")][
        :, 1
    ]

    with pytest.raises(InputError, match="trust_remote_code=true"):
        reasonlab.check(QUESTION, STEPS, verifier=f"prm:{folder}")
    trusted = f"prm:{folder},trust_remote_code=true"

    assert reasonlab.check(QUESTION, STEPS, verifier=trusted).scores == pytest.approx(
        expected.tolist(), abs=1e-4
    )
    assert len(reasonlab.check(QUESTION, ["a <extra_0> b"], verifier=trusted).scores) == 1


def test_the_chat_layout_scores_each_step_as_a_call_of_its_own_would(tmp_path, tokenizer):
    config = transformers.LlamaConfig(**shape(tokenizer, max_position_embeddings=200))
    model = transformers.LlamaForCausalLM(config).eval()
    model.save_pretrained(tmp_path / "llama")
    tokenizer.save_pretrained(tmp_path / "llama")
    turns, expected = [], []
    for index, step in enumerate(STEPS):
        turns.append(("user", step if index else f"{QUESTION}\n\n{step}"))
        logits = model(encode(tokenizer, turns, add_generation_prompt=True)).logits[0, -1]
        expected.append(logits[tokenizer.convert_tokens_to_ids(["+", "-"])].softmax(-1)[0].item())
        turns.append(("assistant", "+"))

    verdict = reasonlab.check(QUESTION, STEPS, verifier=f"prm:{tmp_path / 'llama'}")

    assert verdict.scores == pytest.approx(expected, abs=1e-4)
    assert verdict.first_error == next(
        (index for index, score in enumerate(expected) if score < 0.5), None
    )
    assert (
        reasonlab.check(QUESTION, STEPS * 9, verifier=f"prm:{tmp_path / 'llama'}").status
        == "unchecked"
    )


def test_a_served_separator_model_is_asked_once_at_pooling(server, tmp_path, cli):
    server.handler = lambda body: (200, {"data": [{"data": [[0.1, 0.9], [0.8, 0.2], [0.6, 0.4]]}]})
    (tmp_path / "t.json").write_text(json.dumps([{"question": QUESTION, "steps": STEPS}]))
    verifier = f"prm:Qwen/Qwen2.5-Math-PRM-7B,base_url={server.url}"

    for _ in range(2):
        (trace,) = reasonlab.audit("t.json", verifier=verifier, progress=False).traces()

    assert (trace.verdicts["prm"].scores, trace.verdicts["prm"].first_error) == ((0.9, 0.2, 0.4), 1)
    assert server.paths == ["/pooling"]
    assert [m["content"] for m in server.bodies[0]["messages"]] == [
        SYSTEM,
        QUESTION,
        "<extra_0>".join([*STEPS, ""]),
    ]
    assert (
        json.loads(cli("audit", "t.json", "--verifier", verifier, "--dry-run", "--json").out)[
            "calls"
        ]
        == 1
    )


def test_a_served_chat_model_is_read_by_its_log_probabilities_or_else_its_sign(server):
    def answer(body):
        if len(body["messages"]) > 1:
            return reply("-" if "15" in body["messages"][-1]["content"] else "+")
        status, response = reply("+")
        top = [{"token": "+", "logprob": math.log(0.6)}, {"token": "-", "logprob": math.log(0.2)}]
        response["choices"][0]["logprobs"] = {"content": [{"top_logprobs": top}]}
        return status, response

    server.handler = answer

    verdict = reasonlab.check(QUESTION, STEPS, verifier=f"prm:x,layout=chat,base_url={server.url}")

    assert verdict.scores == pytest.approx((0.75, 0, 0))
    longest = max((body["messages"] for body in server.bodies), key=len)
    assert [m["content"] for m in longest] == [
        f"{QUESTION}\n\n{STEPS[0]}",
        "+",
        STEPS[1],
        "+",
        STEPS[2],
    ]


KEY = "sk-test-4f9a81c2"


@pytest.fixture
def served(server, monkeypatch):
    monkeypatch.setattr(sessions, "_FIRST_BACKOFF_SECONDS", 0.01)
    monkeypatch.setenv("PRM_KEY", KEY)
    server.handler = reply("+")
    return ServedModel("x", "chat", server.url, "PRM_KEY")


@pytest.mark.parametrize("fault", [failure(503), failure(429, headers={"Retry-After": 0}), CUT])
def test_a_served_models_transient_error_is_retried(server, served, fault):
    server.script = [fault]

    (completion,) = served.complete([Request("A")])

    assert (completion.text, len(server.bodies), server.keys) == ("[1.0]", 2, {f"Bearer {KEY}"})


@pytest.mark.parametrize(
    ("fault", "attempts"), [(failure(503, KEY), 4), (failure(400, KEY), 1), (reply(KEY), 1)]
)
def test_a_served_models_lasting_error_is_recorded_without_the_key(server, served, fault, attempts):
    server.handler = fault

    (completion,) = served.complete([Request("A")])

    assert "***" in completion.error
    assert KEY not in completion.error
    assert len(server.bodies) == attempts


@pytest.mark.parametrize("status", [307, 401, 403, 404])
def test_a_served_models_refusal_stops_the_run(server, served, status):
    server.handler = failure(status, f"bad {KEY}", {"Location": "/elsewhere"})

    with pytest.raises(RunStopped, match=rf"HTTP {status}.*bad \*\*\*"):
        served.complete([Request("A")] * 20)

    assert set(server.paths) == {"/v1/chat/completions"}


@pytest.mark.parametrize("status", [400, 500])
def test_a_trace_beyond_a_served_models_context_is_truncated(server, served, status):
    server.handler = failure(status, "This model's maximum context length is 8 tokens.")

    assert served.complete([Request("A")])[0].truncated


def test_a_served_model_gets_eight_calls_at_once_and_keeps_their_order(server, served):
    barrier = threading.Barrier(8, timeout=30)

    def echo(body):
        barrier.wait()
        return reply(body["messages"][0]["content"])

    server.handler = echo

    completions = served.complete([Request(sign) for sign in "+--+" * 4])

    assert [json.loads(completion.text) for completion in completions] == [[1], [0], [0], [1]] * 4
    assert server.busiest == 8


@pytest.mark.usefixtures("served")
def test_a_served_model_with_no_server_stops_the_run():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        model = ServedModel("x", "chat", f"http://127.0.0.1:{unused.getsockname()[1]}/v1", None)

        with pytest.raises(RunStopped, match="Cannot reach"):
            model.complete([Request("A")])


def save_with_head(folder, tokenizer, architecture, head):
    """Save Qwen2 and a head, with remote code that must not be run."""
    from safetensors.torch import save_file

    body = transformers.Qwen2Model(transformers.Qwen2Config(**shape(tokenizer))).eval()
    body.config.architectures = [architecture]
    body.config.auto_map = {"AutoModel": "broken.Model", "AutoConfig": "broken.Config"}
    body.config.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    weights = torch.nn.ModuleDict({"model": body, **head}).state_dict()
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    (folder / "broken.py").write_text("raise SystemExit('remote code ran')")
    return body, transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


@pytest.mark.parametrize("option", ["", ",trust_remote_code=true"])
def test_qwens_model_needs_no_remote_code(tmp_path, tokenizer, option):
    head = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.ReLU(), torch.nn.Linear(16, 2))
    body, tokenizer = save_with_head(
        tmp_path / "m", tokenizer, "Qwen2ForProcessRewardModel", {"score": head}
    )
    reply_text = "<extra_0>".join([*STEPS, ""])
    ids = encode(tokenizer, [("system", SYSTEM), ("user", QUESTION), ("assistant", reply_text)])
    expected = head(body(ids)[0]).softmax(-1)[ids == tokenizer.convert_tokens_to_ids("<extra_0>")]

    verdict = reasonlab.check(QUESTION, STEPS, verifier=f"prm:{tmp_path / 'm'}{option}")

    assert verdict.scores == pytest.approx(expected[:, 1].tolist(), abs=1e-4)


def test_skyworks_model_is_scored_at_each_newline(tmp_path, tokenizer):
    head = torch.nn.ModuleDict({"summary": torch.nn.Linear(16, 1)})
    body, tokenizer = save_with_head(
        tmp_path / "m", tokenizer, "Qwen2ForRewardModel", {"v_head": head}
    )
    ids, ends = tokenizer.encode(f"{tokenizer.bos_token}{QUESTION}\n"), []
    for step in STEPS:
        ids += tokenizer.encode(step) + tokenizer.encode("\n")
        ends.append(len(ids) - 1)
    expected = head["summary"](body(torch.tensor([ids]))[0])[0, ends, 0].sigmoid()

    verdict = reasonlab.check(QUESTION, STEPS, verifier=f"prm:{tmp_path / 'm'}")

    assert verdict.scores == pytest.approx(expected.tolist(), abs=1e-4)


SHEPHERD = f"{QUESTION} Step 1: {STEPS[0]} ки\nStep 2: {STEPS[1]} ки\nStep 3: {STEPS[2]} ки"


def test_math_shepherd_is_scored_at_each_tag(tmp_path, tokenizer):
    folder = tmp_path / "math-shepherd-mistral-7b-prm"
    tokenizer.add_tokens(["ки"])
    tokenizer.chat_template = None
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**shape(tokenizer))).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    ids = torch.tensor(tokenizer.encode(SHEPHERD))
    signs = model(ids[None]).logits[0][:, tokenizer.encode("+ -")].softmax(-1)
    expected = signs[ids == tokenizer.encode("ки")[-1], 0]

    verdict = reasonlab.check(QUESTION, STEPS, verifier=f"prm:{folder}")

    assert verdict.scores == pytest.approx(expected.tolist(), abs=1e-4)


def test_a_served_models_name_is_not_mistaken_for_its_bases(server):
    top = {"▁+": math.log(0.3), "▁-": math.log(0.1), "a": math.log(0.6)}
    server.handler = 200, {"choices": [{"text": "a", "logprobs": {"top_logprobs": [top]}}]}

    def check(name):
        return reasonlab.check(QUESTION, STEPS, verifier=f"prm:{name},base_url={server.url}")

    with pytest.raises(InputError, match="Skywork's layout"):
        check("Skywork/Skywork-o1-Open-PRM-Qwen-2.5-1.5B")
    assert check("peiyi9979/math-shepherd-mistral-7b-prm").scores == pytest.approx([0.75] * 3)
    assert max((body["prompt"] for body in server.bodies), key=len) == SHEPHERD
