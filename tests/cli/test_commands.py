import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

from support import COMMAND, read_lines, spawn
from support.server import adds_up, reply

HEAVY = {"torch", "transformers", "sklearn", "matplotlib", "numpy", "scipy", "aiohttp"}
TRACE_FIELDS = "id source_id question gold gold_steps factors cell_id turns usage response steps"
TRACE_FIELDS += " answer correct status verdicts"


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    return result.returncode, set(re.findall(r"\| +(\w+)$", result.stderr, re.MULTILINE))


@pytest.mark.parametrize(
    "command",
    [
        "--help",
        "plugins",
        "plugins backend hf",
        "recipes",
        "run --dry-run",
        "generate --generator alchemy",
    ],
)
def test_looking_around_loads_nothing_heavy(command):
    status, modules = imported_by(*command.split())

    assert status == 0
    assert "argparse" in modules
    assert not modules & HEAVY


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("rnu", "Did you mean run?"),
        ("run --modle x", "Did you mean --model?"),
        ("run mirag", "Did you mean 'mirage'?"),
        ("run missing.toml", "Cannot read the spec missing.toml"),
        ("run broken.toml", "not valid TOML"),
        ("run broken.json", "not valid JSON"),
        ("run -n 0", "at least 1"),
        ("run -n few", "invalid int value"),
        ("run -n 200000", "has only 114,244"),
        ("run --generator alchemi", "Did you mean 'alchemy'?"),
        ("run --generator noise", "there is a shift of that name"),
        ("run --generator alchemy:lenght=3", "Did you mean 'length'?"),
        ("run --generator alchemy:length=x", "expected integer"),
        ("run --generator alchemy:f1f9", "the step 'f9'"),
        ("run --generator alchemy:atoms=[letters:0]", "size must be at least 1"),
        ("run --generator alchemy:atoms=[letters:1],length=1", "has no test problems"),
        ("run --generator alchemy:atoms=[letters", "closing ] is missing"),
        ("run --shift noise:p=1.5", "at most 1"),
        ("run --shift noise:p=nan", "expected number"),
        ("run --shift noise:p=0.1,0.2", "repeat the key"),
        ("run --shift noise:mode=swap", "Choices: delete, hybrid, insert, modify"),
        ("run --shift noise:region=rule", "needs rule segments"),
        ("run --shift element", "pool=split"),
        ("run --shift length:90", "positions"),
        ("run --shift length:40", "max_tokens"),
        ("run --intervention direct,x=3", "x"),
        ("run --model scratch:width=30", "multiple of heads"),
        ("run --model scratch:checkpoint=nowhere", "not a checkpoint"),
        ("run --model scratch:device=cuda:99", "no device"),
        ("run --model hf", "needs the option 'model'"),
        ("run --model hf:./nowhere", "no folder"),
        ("run --model openai:gpt", "Set OPENAI_API_KEY"),
        ("run --model openai:x,base_url=localhost:80", "must look like"),
        ("run --executor rey", "Unknown executor"),
        ("run --generator gsm8k:missing.jsonl --model hf:x", "missing.jsonl"),
        ("run --generator gsm8k:sums.jsonl", "needs a model"),
        ("run --generator gsm8k:sums.jsonl --model scratch", "train_path"),
        ("run --generator gsm8k:sums.jsonl --model hf:x --shift task", "needs transformation"),
        ("run --generator gsm8k:sums.jsonl --model hf:x --shift length", "does not have"),
        ("run --out sums.jsonl", "Cannot use sums.jsonl"),
        ("generate", "--generator"),
        ("plugins shfit", "Did you mean 'shift'?"),
        ("plugins shift nosie", "Did you mean 'noise'?"),
        ("report nowhere", "not a folder"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_writes_nothing(
    cli, tmp_path, questions, command, message
):
    (tmp_path / "broken.toml").write_text("generator = [")
    (tmp_path / "broken.json").write_text("{")

    result = cli(*command.split())

    assert (result.status, result.out) == (2, "")
    *notices, error = result.err.splitlines()
    assert error.startswith("Error: ") and message in error
    assert all(line.startswith(("Calls ", "Reads ")) for line in notices)
    assert not (tmp_path / "runs").exists()


def test_bad_input_is_found_before_torch_loads():
    status, modules = imported_by("run", "--shift", "length:90")

    assert status == 2
    assert not modules & HEAVY


def test_without_the_hub_gsm8k_says_how_to_pass_a_file(tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}

    process = spawn("generate", "--generator", "gsm8k", env=offline)

    assert "--generator gsm8k:path/to/test.jsonl" in process.communicate()[1]
    assert process.returncode == 2


def test_generate_prints_only_the_shifted_problems_and_follows_the_seed(cli):
    def problems(*flags):
        return [
            json.loads(line)
            for line in cli("generate", "--generator", "alchemy", "-n", 5, *flags).out.splitlines()
        ]

    plain, noisy = problems(), problems("--shift", "noise:p=1")

    assert [problem["source_id"] for problem in noisy] == [problem["id"] for problem in plain]
    assert plain == problems("--seed", 0) != problems("--seed", 1)


def test_generate_ends_quietly_when_its_reader_does():
    process = spawn("generate", "--generator", "alchemy", "-n", 100_000)
    process.stdout.readline()
    process.stdout.close()

    assert (process.stderr.read(), process.wait()) == ("", 0)


def test_plugins_lists_components_and_shows_options(cli):
    listed = json.loads(cli("plugins", "--json").out)

    assert all(component.keys() >= {"kind", "name", "package", "summary"} for component in listed)
    assert {"alchemy", "scratch", "hf", "openai", "cot"} <= {
        component["name"] for component in listed
    }
    assert re.search(r"p +number +0.1 +The chance", cli("plugins", "shift", "noise").out)


def test_a_run_writes_the_contracts_files_in_a_dated_folder(cli, tmp_path, server, questions):
    result = cli("run", "--generator", questions, "--model", server.model, "--json")

    (folder,) = (tmp_path / "runs").iterdir()
    assert result.status == 0
    assert folder.name in result.err
    assert "\x1b" not in result.err
    assert json.loads(result.out) == json.loads((folder / "summary.json").read_text())
    assert json.loads((folder / "spec.json").read_text())["versions"].keys() >= {
        "reasonlab",
        "aiohttp",
    }
    traces = read_lines(folder / "traces.jsonl")
    assert len(traces) == 12
    assert all(trace.keys() >= set(TRACE_FIELDS.split()) and trace["correct"] for trace in traces)
    assert "100.0%" in (folder / "report.html").read_text()


def test_spec_json_repeats_the_run_from_anywhere(cli, tmp_path, monkeypatch, server, questions):
    flags = ["--generator", "gsm8k:sums.jsonl", "--model", server.model, "--shift", "noise:insert"]
    first = cli("run", *flags, "--out", "first", "--json")
    monkeypatch.chdir(tmp_path / "first")

    again = cli("run", "spec.json", "--out", tmp_path / "again", "--json")

    assert json.loads(again.out) == json.loads(first.out)
    assert cli("run", "spec.json", "--out", ".").status == 0


def test_report_needs_neither_the_model_nor_the_data(cli, tmp_path, server, questions):
    first = cli("run", "--generator", questions, "--model", server.model, "--out", "run", "--json")
    for name in ("sums.jsonl", "run/summary.json", "run/report.html"):
        (tmp_path / name).unlink()

    assert cli("report", "run", "--json").out == first.out
    assert (tmp_path / "run" / "report.html").exists()
    assert len(server.bodies) == 12


def test_a_changed_data_file_is_not_resumed(cli, tmp_path, server, questions):
    command = ["run", "--generator", questions, "--model", server.model, "--out", "run"]
    cli(*command)
    path = tmp_path / "sums.jsonl"
    path.write_text(path.read_text().replace("pens", "cups"))

    result = cli(*command)

    assert result.status == 2
    assert "sums.jsonl has changed" in result.err


def test_a_dry_run_calls_nothing_and_writes_nothing(cli, tmp_path, server, questions):
    result = cli("run", "--generator", questions, "--model", server.model, "--dry-run", "--json")

    assert json.loads(result.out)["problems"] == 12
    assert not server.bodies
    assert not (tmp_path / "runs").exists()


def test_text_from_a_server_or_a_user_stays_text_in_the_terminal(cli, server, questions):
    server.handler = lambda body: (400, {"error": {"message": "[/bold] \x1b[2J :smile:"}})

    result = cli("run", "--generator", questions, "--model", server.model + ",system='[red]x'")

    assert r"[/bold] \x1b[2J :smile:" in result.err
    assert "[red]x" in result.out


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_ctrl_c_keeps_what_is_done_and_its_advice_resumes(tmp_path, server, questions):
    released = threading.Event()
    server.script = [adds_up] * 5 + [lambda body: released.wait(60) and reply("late")]
    process = spawn("run", "--generator", questions, "--model", server.model + ",concurrency=1")
    wait_until(lambda: len(server.bodies) == 6)

    process.send_signal(signal.SIGINT)
    _, err = process.communicate()
    released.set()

    (traces,) = tmp_path.glob("runs/*/traces.jsonl")
    assert (process.returncode, len(read_lines(traces))) == (130, 5)
    assert "Traceback" not in err
    resumed = spawn(*shlex.split(err.splitlines()[-1])[1:])
    resumed.communicate()
    assert resumed.returncode == 0
    assert [trace["correct"] for trace in read_lines(traces)] == [True] * 12
    assert len(server.bodies) == 13


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_the_command(fresh_cache, how):
    process = spawn("run", "--model", "scratch:steps=100000", "--executor", "local:2")
    wait_until(lambda: len(list(fresh_cache.glob("*/*.draft"))) == 2)
    children = psutil.Process(process.pid).children()
    workers = [child for child in children if "--process-name" in child.cmdline()]

    process.send_signal(how)
    _, err = process.communicate(timeout=60)

    assert len(workers) == 2
    assert "Traceback" not in err
    wait_until(lambda: all(not w.is_running() or w.status() == "zombie" for w in children))


def test_a_terminal_gets_live_bars_with_the_time_left(server, questions):
    ours, theirs = pty.openpty()
    command = [*COMMAND, "run", "--generator", questions, "--model", server.model]

    subprocess.run(
        command,
        stdout=subprocess.DEVNULL,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
        check=True,
    )

    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert all(part in shown for part in ("\x1b[", "Answering", "12/12", "left"))
