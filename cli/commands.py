"""One function for each command. Each returns the exit status."""

import json
import shlex
import sys
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from reasonlab.cli.terminal import (
    ask_consent,
    ask_first_error,
    output,
    plain,
    print_prose,
    print_rows,
    print_sections,
    print_trace,
)
from reasonlab.cli.workflows import audit as auditing
from reasonlab.cli.workflows import fit, gates, scaffold
from reasonlab.cli.workflows import label as labelling
from reasonlab.cli.workflows import report as reporting
from reasonlab.cli.workflows.export import export_models
from reasonlab.cli.workflows.generate import generate as draw_problems
from reasonlab.cli.workflows.run import RunJob, budget, run_directory
from reasonlab.cli.workflows.show import fill_tags, select
from reasonlab.core.api.access import accesses
from reasonlab.core.api.protocols import Progress
from reasonlab.core.api.sections import counted, csv_line
from reasonlab.core.api.traces import Verdict
from reasonlab.core.engine.answering import failures_of
from reasonlab.core.engine.faults import PluginFailure
from reasonlab.core.engine.scheduler import Budget
from reasonlab.core.store.cache import inspect_cache
from reasonlab.core.store.directory import LABELS_FILE, SUMMARY_FILE
from reasonlab.core.store.files import as_json
from reasonlab.core.store.labels import add_labels
from reasonlab.core.store.tags import OUTCOMES
from reasonlab.plugins.toolkit.progress import say
from reasonlab.registry import reference
from reasonlab.registry.discovery import RECIPE, installed
from reasonlab.registry.shorthand import redact
from reasonlab.registry.specs import whole_number

_FLAGS = (
    "generator",
    "shift",
    "model",
    "intervention",
    "judge",
    "verifier",
    "analysis",
    "n",
    "seed",
    "answer_format",
)
_MORE_PARTS = ("status", "reason", "step_scores")


def run(arguments: Namespace, progress: Progress) -> int:
    flags = {name: getattr(arguments, name) for name in _FLAGS}
    job = RunJob.prepare(
        arguments.spec,
        flags,
        installed(),
        arguments.executor,
        not arguments.no_cache,
        _budget(arguments),
        None if arguments.yes or arguments.dry_run else ask_consent,
    )
    return _execute(job, arguments, progress)


def probe(arguments: Namespace, progress: Progress) -> int:
    from reasonlab.cli.workflows.probe import ProbeJob

    a = arguments
    flags = {name: getattr(a, name) for name in _FLAGS if name in a}
    job = ProbeJob(flags, installed(), a.max_calls, a.margin, not a.no_cache)
    gated = [axis for given in a.fail_on or () for axis in given.split(",")]
    job.check_axes(gated)
    if a.dry_run:
        return _show_probe_plan(job.plan(), a.json)
    result = _resumable(lambda path: job.execute(path, progress), a)
    breaches, doubts = gates.broken_axes(result.run, gated)
    for doubt in doubts:
        say(f"Warning: {doubt}", "yellow")
    return _status(result, breaches + (gates.incomplete(result.run) if gated else []))


def _show_probe_plan(plan: Mapping[str, Any], in_json: bool) -> int:
    if in_json:
        print(json.dumps(plan, indent=1))
        return 0
    print_rows(("Axis", "Test", "Problems", "Calls each"), ([*t.values()] for t in plan["tests"]))
    _print_costs(plan["models"], "Calls, at most")
    print("A probe stops early on each axis that it has decided. Nothing was run.")
    return 0


def _print_costs(models: Sequence[Mapping[str, Any]], calls: str) -> None:
    keys = ("calls", "prompt_tokens", "most_completion_tokens")
    rows = ([m["model"], *("?" if m[k] is None else f"{m[k]:,}" for k in keys)] for m in models)
    print()
    print_rows(("Model", calls, "Prompt tokens, about", "Reply tokens, at most"), rows)


def audit(arguments: Namespace, progress: Progress) -> int:
    flags = {
        name: getattr(arguments, name)
        for name in ("judge", "verifier", "analysis", "n", "answer_format")
    }
    job = auditing.prepare(
        arguments.source,
        arguments.map,
        flags,
        installed(),
        not arguments.no_cache,
        _budget(arguments),
        arguments.executor,
    )
    return _execute(job, arguments, progress, arguments.fail_over)


def _labels(arguments: Namespace) -> list[labelling.GivenLabel] | None:
    file = vars(arguments).get("labels")
    return labelling.read_label_file(Path(file).expanduser()) if file else None


def label(arguments: Namespace, _: Progress) -> int:
    run = reporting.open_and_warn(arguments.dir, installed())
    n = whole_number(arguments.n, "n, the number of traces to label,", 1)
    try:
        for _cell, trace in labelling.sample(run, n):
            first = ask_first_error(f"Trace {len(run.labels) + 1} of {n}", trace)
            add_labels(run.path, {(trace.cell_id, trace.id): first})
    except EOFError:
        print()
    finally:
        where = shlex.quote(str(run.path))
        say(
            f"Labels so far: {len(run.labels):,}, saved in {run.path / LABELS_FILE}. The same "
            f"command goes on from here. For the corrected rates:\n  reasonlab report {where}"
        )
    return 0


def _budget(arguments: Namespace) -> Budget:
    return budget(arguments.max_calls, arguments.max_tokens, arguments.allow_truncated)


def _execute(
    job: RunJob, arguments: Namespace, progress: Progress, fail_over: float | None = None
) -> int:
    labels = _labels(arguments)
    if arguments.dry_run:
        return _show_plan(job, arguments.json)
    result = _resumable(lambda path: job.execute(path, progress, labels), arguments)
    breaches = [] if fail_over is None else gates.too_many_flagged(result.run, fail_over)
    if arguments.fail_under is not None:
        breaches += gates.too_few_right(result.run, arguments.fail_under)
    if fail_over is not None or arguments.fail_under is not None:
        breaches += gates.incomplete(result.run)
    return _status(result, breaches)


def _resumable(
    execute: Callable[[Path], reporting.Result],
    arguments: Namespace,
) -> reporting.Result:
    """Do the work and show its result. If it ends early, say how to go on."""
    path = run_directory(arguments.out)
    words = ["reasonlab", *arguments.argv, *(() if arguments.out else ("--out", str(path)))]
    again = shlex.join(map(redact, words))
    try:
        result = execute(path)
    except KeyboardInterrupt:
        say(f"Interrupted. What is done is saved in {path}. To resume:\n  {again}", "yellow")
        raise
    _show_result(result, arguments.json)
    if where := _traceback_of(result):
        say(where if arguments.traceback else "Add --traceback to see where the plugin failed.")
    if result.stopped:
        say(f"Error: {result.stopped}\nWhat is done is saved. To resume:\n  {again}", "red")
    elif failures := result.run.failures:
        say(
            f"Error: {counted(failures.total(), 'problem')} failed, most often with: "
            f"{failures.most_common(1)[0][0]}\nTo retry only those:\n  {again}",
            "red",
        )
    return result


def _traceback_of(result: reporting.Result) -> str:
    """Where the first plugin that failed did so."""
    if isinstance(result.stopped, PluginFailure):
        return result.stopped.traceback
    run = result.run
    firsts = {
        message: (cell.cell_id, id)
        for cell in reversed(run.cells)
        for id, message in reversed(run.scores(cell.cell_id).failures.items())
    }
    traces = (run.trace(*key) for key in islice(firsts.values(), 100))
    return next((one.traceback for trace in traces for one in failures_of(trace)), "")


def _status(result: reporting.Result, breaches: Sequence[str]) -> int:
    for breach in breaches:
        say(f"Failed: {breach}", "red")
    faults = (result.stopped, result.run.failures, result.run.summary["failed_analyses"], breaches)
    return int(any(faults))


def _show_plan(job: RunJob, in_json: bool) -> int:
    reached = accesses(job.pipeline.experiment.components)
    plan = job.pipeline.plan() | {"accesses": as_json(reached)}
    if in_json:
        print(json.dumps(plan, indent=1))
        return 0
    print_rows(("Cell", "Problems"), ((c["label"], f"{c['problems']:,}") for c in plan["cells"]))
    if plan["models"]:
        _print_costs(plan["models"], "Calls")
        print("Retries are not counted, and cached calls are not subtracted.")
    print(
        f"\n{counted(len(plan['cells']), 'cell')} and {counted(plan['problems'], 'problem')}. "
        + f"Models to train: {plan['to_train']}, with {plan['trained']} more in the cache. "
        * bool(plan["to_train"] or plan["trained"])
        + "Nothing was run."
    )
    return 0


def _show_result(
    result: reporting.Result,
    in_json: bool,
) -> None:
    path: Path = result.run.path
    if in_json:
        sys.stdout.write((path / SUMMARY_FILE).read_text(encoding="utf-8"))
        for warning in result.run.summary["warnings"]:
            say(f"Warning: {warning}", "yellow")
    else:
        for warning in result.run.warnings:
            print_prose(f"Warning: {warning}", "yellow")
        print_sections(result.sections, terms=result.run.terms)
        output().print(plain(f"\nReport: {path / 'report.html'}"), soft_wrap=True)


def fit_verifier(arguments: Namespace, progress: Progress) -> int:
    a, out = arguments, Path(arguments.out).expanduser()
    section = fit.fit(a.verifier, a.data, out, a.teacher, a.seed, installed(), progress)
    if a.json:
        sys.stdout.write((out / fit.REPORT_FILE).read_text(encoding="utf-8"))
    else:
        print_sections({"": section})
    return 0


def report(arguments: Namespace, _: Progress) -> int:
    result = reporting.report(arguments.dir, installed(), arguments.analysis, _labels(arguments))
    _show_result(result, arguments.json)
    return int(bool(result.run.summary["failed_analyses"]))


def export(arguments: Namespace, _: Progress) -> int:
    run = reporting.open_and_warn(arguments.dir, installed())
    for folder in export_models(run, Path(arguments.out).expanduser(), arguments.cell):
        print(folder)
    return 0


def generate(arguments: Namespace, _: Progress) -> int:
    a = arguments
    for problem in draw_problems(a.generator, a.shift, a.n, a.seed, a.split, installed()):
        print(json.dumps(problem.to_json()))
    return 0


def plugins(arguments: Namespace, _: Progress) -> int:
    if arguments.markdown:
        print(reference.markdown(installed()))
        return 0
    found = reference.components(installed(), arguments.kind, arguments.name)
    if arguments.json:
        print(json.dumps(found, indent=1))
    elif arguments.name is None:
        keys = ("kind", "name", "package", "summary")
        rows = ([*(one[key] for key in keys[:-1]), one["summary"] + _needs(one)] for one in found)
        print_rows([key.capitalize() for key in keys], rows)
    else:
        (one,) = found
        console = output()
        console.print(plain(f"{one['kind']} {one['name']}, from {one['package']}", "bold"))
        console.print(plain(f"{one['help']}{_needs(one)}\n"))
        keys = ("name", "type", "default", "help")
        if one["options"]:
            rows = ([option[key] for key in keys] for option in one["options"])
            print_rows(("Option", "Type", "Default", "Meaning"), rows)
    return 0


def _needs(component: dict[str, list[str]]) -> str:
    return f" Needs: {', '.join(component['needs'])}." if component.get("needs") else ""


def recipes(arguments: Namespace, _: Progress) -> int:
    if arguments.name is None:
        print_rows(("Recipe", "Package", "Summary"), reference.recipes(installed()))
    else:
        sys.stdout.write(installed().find(RECIPE, arguments.name).value.read_text(encoding="utf-8"))
    return 0


def show(arguments: Namespace, _: Progress) -> int:
    a, run = arguments, reporting.open_and_warn(arguments.dir, installed())
    only = a.only.split(",") if a.only else []
    if set(only) - set(OUTCOMES):
        fill_tags(run, installed())
    found = select(run, a.id, a.cell, only, a.cluster)
    limit = (None if a.json or a.csv or a.id else 10) if a.n is None else whole_number(a.n, "n", 1)
    columns = ("id", "status", "correct", "question", "response", "answer", "gold")
    if a.csv:
        sys.stdout.write(
            csv_line(
                [
                    "cell",
                    *columns,
                    *(
                        f"{label} {part}"
                        for label in run.scorers
                        for part in ("score", "first_error")
                    ),
                    *(f"{label} {part}" for label in run.scorers for part in _MORE_PARTS),
                ]
            )
        )
    for cell, name in found[:limit]:
        trace = run.trace(cell.cell_id, name)
        if a.json:
            print(json.dumps(trace.to_json()))
        elif a.csv:
            verdicts = [trace.verdicts.get(one, Verdict(status="unchecked")) for one in run.scorers]
            marks: list[Any] = [part for one in verdicts for part in (one.score, one.first_error)]
            marks += [
                p for one in verdicts for p in (one.status, one.reason, json.dumps(one.scores))
            ]
            sys.stdout.write(
                csv_line([cell.label, *(getattr(trace, key) for key in columns), *marks])
            )
        else:
            print_trace(cell.label, trace)
    say(f"{len(found[:limit]):,} of {len(found):,} matching traces.", "dim")
    return 0


def compare(arguments: Namespace, _: Progress) -> int:
    runs = [reporting.open_and_warn(one, installed()) for one in (arguments.a, arguments.b)]
    section = reporting.compare(runs[0].path, runs[1], installed())
    if arguments.json:
        print(json.dumps(as_json(section.data), indent=1))
    else:
        print_sections({"": section}, whole=True)
    drops = [*gates.drops(section.data), *(why for run in runs for why in gates.incomplete(run))]
    drops *= arguments.fail_on_drop
    for drop in drops:
        say(f"Failed: {drop}", "red")
    return int(bool(drops))


def new(arguments: Namespace, _: Progress) -> int:
    out = Path(arguments.out).expanduser()
    example = scaffold.write_package(arguments.kind, arguments.name, out, installed())
    print(
        f"Wrote {out}. Next:\n  pip install -e {shlex.quote(str(out.absolute()))}\n  pytest "
        f"{shlex.quote(str(out))}\n  {example}"
    )
    return 0


def cache(arguments: Namespace, _: Progress) -> int:
    held = inspect_cache(("calls", "models") if arguments.clear == "all" else (arguments.clear,))
    if arguments.json:
        print(json.dumps(held, indent=1))
    else:
        print(held.pop("folder"))
        print_rows(
            ("Part", "Count", "MB"),
            (
                (part, f"{one['count']:,}", f"{one['bytes'] / 1e6:,.1f}")
                for part, one in held.items()
            ),
        )
    return 0


def completion(arguments: Namespace, _: Progress) -> int:
    import argcomplete

    print(argcomplete.shellcode(["reasonlab"], shell=arguments.shell))
    return 0
