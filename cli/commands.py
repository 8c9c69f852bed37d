"""One function for each command. Each returns the exit status."""

import json
import shlex
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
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
from reasonlab.cli.workflows import gates
from reasonlab.cli.workflows import label as labelling
from reasonlab.cli.workflows import report as reporting
from reasonlab.cli.workflows.run import RunJob, before_and_after, budget, run_directory
from reasonlab.cli.workflows.show import fill_tags, select
from reasonlab.core.api.access import accesses
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.faults import PluginFailure
from reasonlab.core.api.protocols import Progress
from reasonlab.core.api.sections import counted, csv_line
from reasonlab.core.api.serialization import as_json
from reasonlab.core.api.traces import Trace, Verdict
from reasonlab.core.engine.answering import failures_of
from reasonlab.core.engine.scheduler import Budget
from reasonlab.core.store.cache import inspect_cache
from reasonlab.core.store.directory import LABELS_FILE, SUMMARY_FILE
from reasonlab.core.store.labels import add_labels
from reasonlab.core.store.tags import OUTCOMES
from reasonlab.plugins.toolkit.presenting import model_of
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
_TRACE_COLUMNS = ("id", "status", "correct", "question", "response", "answer", "gold")


def run(arguments: Namespace, progress: Progress) -> int:
    flags = {name: getattr(arguments, name) for name in _FLAGS}
    job = RunJob.prepare(
        arguments.spec,
        flags | {"train": before_and_after(arguments.train)},
        installed(),
        arguments.executor,
        not arguments.no_cache,
        _budget(arguments),
        None if arguments.yes or arguments.dry_run else ask_consent,
    )
    return _execute(job, arguments, progress)


def probe(arguments: Namespace, progress: Progress) -> int:
    from reasonlab.cli.workflows.probe import ProbeJob

    flags = {name: getattr(arguments, name) for name in _FLAGS if name in arguments}
    job = ProbeJob(
        flags,
        installed(),
        arguments.max_calls,
        arguments.margin,
        not arguments.no_cache,
        axes=_axes(arguments.axis),
        max_depth=arguments.max_depth,
        token_budget=arguments.token_budget,
    )
    gated_axes = _axes(arguments.fail_on) + _axes(arguments.require)
    job.check_axes(gated_axes)
    if arguments.dry_run:
        return _show_probe_plan(job.plan(), arguments.json)
    result = _execute_and_show(lambda path: job.execute(path, progress), arguments)
    gate_failures = _failed_axes(result, arguments)
    if gated_axes:
        gate_failures += gates.incomplete(result.run, result.expected_failures)
    return _exit_status(result, gate_failures + gates.given_up(result.run))


def _failed_axes(result: reporting.Result, arguments: Namespace) -> list[str]:
    """Return the failures of --fail-on and --require, and print their warnings."""
    fail_on, require = (_axes(vars(arguments).get(flag)) for flag in ("fail_on", "require"))
    failures, warnings = gates.failed_axes(result.run, fail_on, require)
    for warning in warnings:
        say(f"Warning: {warning}", "yellow")
    return failures


def _axes(values: Sequence[str] | None) -> list[str]:
    return [axis for value in values or () for axis in value.split(",")]


def _show_probe_plan(plan: Mapping[str, Any], json_output: bool) -> int:
    if json_output:
        print(json.dumps(plan, indent=1))
        return 0
    generators: dict[tuple[str, str, int], list[str]] = {}
    for test in sorted(plan["tests"], key=lambda test: test["axis"]):
        key = test["axis"], test["test"], test["calls_per_problem"]
        reach = f" ({test['reaches']:,} of {test['questions']:,})" if test["questions"] else ""
        generators.setdefault(key, []).append(test["generator"] + reach)
    print_rows(
        ("Axis", "Test", "Problems", "Calls each"),
        (
            (axis, name, ", ".join(names), calls)
            for (axis, name, calls), names in generators.items()
        ),
    )
    if any(test["questions"] for test in plan["tests"]):
        needed = plan["questions_needed"]
        print(
            "In brackets are the questions that each test reaches. To hold, it needs at least "
            f"{needed['holds']}, and more if the model ever errs. To break, it needs at least "
            f"{needed['breaks']}."
        )
    _print_costs(plan["models"], "Calls, at most")
    if by_horizon := plan["models"][0]["tokens_by_horizon"]:
        print(
            "\nThe tokens depend on the horizon. With brief replies and no thinking, a model takes:"
        )
        rows = ((f"{int(steps):,}", f"{tokens:,}") for steps, tokens in by_horizon.items())
        print_rows(("Horizon in steps", "Tokens in all, about"), rows)
    print(
        f"A probe stops early on each axis that it has decided, and at {plan['token_budget']:,} "
        "tokens (--token-budget). Nothing was run."
    )
    return 0


def _print_costs(models: Sequence[Mapping[str, Any]], calls_header: str) -> None:
    keys = ("calls", "prompt_tokens", "most_completion_tokens")
    rows = (
        [model["model"], *("?" if model[key] is None else f"{model[key]:,}" for key in keys)]
        for model in models
    )
    print()
    print_rows(("Model", calls_header, "Prompt tokens, about", "Reply tokens, at most"), rows)


def vary(arguments: Namespace, progress: Progress) -> int:
    from reasonlab.cli.workflows.vary import VaryJob

    job = VaryJob.prepare(
        arguments.source,
        arguments.editor,
        arguments.out,
        installed(),
        columns=arguments.map,
        axes=_axes(arguments.axis),
        n=arguments.n,
        solutions=arguments.solutions,
        seed=arguments.seed,
        max_calls=arguments.max_calls,
        reuse_calls=not arguments.no_cache,
    )
    if arguments.dry_run:
        return _show_vary_plan(job.plan(), arguments.json)
    command = shlex.join(map(redact, ["reasonlab", *arguments.argv]))
    how_to_resume = (
        "With --no-cache no call is saved, so the same command starts again."
        if arguments.no_cache
        else f"The calls so far are saved. To resume:\n  {command}"
    )
    try:
        counts = job.execute(progress)
    except KeyboardInterrupt:
        say(f"Interrupted. {how_to_resume}", "yellow")
        raise
    if arguments.json:
        print(json.dumps(counts, indent=1))
    else:
        _print_variant_counts(counts)
    if counts["error"]:
        say(f"Error: {counts['error']}\n{counts['out']} is unfinished. {how_to_resume}", "red")
    elif not counts["kept"]:
        say(f"Error: no variant was kept. {counts['dropped_out']} says why.", "red")
    return 1 if counts["error"] or not counts["kept"] else 0


def _show_vary_plan(plan: Mapping[str, Any], json_output: bool) -> int:
    if json_output:
        print(json.dumps(plan, indent=1))
        return 0
    rows = ((axis, shift, f"{plan['questions']:,}") for shift, axis in plan["shifts"].items())
    print_rows(("Axis", "Variant", "Questions"), rows)
    _print_costs(plan["models"], "Calls, at most")
    print("Retries are not counted, and cached calls are not subtracted. Nothing was run.")
    return 0


def _print_variant_counts(counts: Mapping[str, Any]) -> None:
    print_rows(
        ("Axis", "Variant", "Kept", "Dropped"),
        ([row[key] for key in ("axis", "shift", "kept", "dropped")] for row in counts["shifts"]),
    )
    if counts["reasons"]:
        print()
        print_rows(
            ("Dropped", "Reason", "Meaning"),
            ([row[key] for key in ("count", "reason", "explanation")] for row in counts["reasons"]),
        )
    lines = [
        f"\n{counts['out']} holds {counted(counts['questions'], 'question')} and "
        f"{counted(counts['kept'], 'variant')}. What was dropped is in {counts['dropped_out']}."
    ]
    if counts["kept"] and not counts["error"]:
        generator = shlex.quote(f"file:{counts['out']}")
        lines.append("A model wrote and checked the variants, so read them. Then:")
        lines.append(f"  reasonlab probe --model MODEL --generator {generator}")
    output().print(plain("\n".join(lines)), soft_wrap=True)


def audit(arguments: Namespace, progress: Progress) -> int:
    from reasonlab.cli.workflows import audit as auditing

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


def _read_labels(arguments: Namespace) -> list[labelling.FileLabel] | None:
    file = vars(arguments).get("labels")
    return labelling.read_label_file(Path(file).expanduser()) if file else None


def label(arguments: Namespace, _: Progress) -> int:
    run = reporting.open_and_warn(arguments.dir, installed())
    n = whole_number(arguments.n, "n, the number of traces to label,", 1)
    try:
        for _cell, trace in labelling.sample(run, n):
            first_error = ask_first_error(f"Trace {len(run.labels) + 1} of {n}", trace)
            add_labels(run.path, {(trace.cell_id, trace.id): first_error})
    except EOFError:
        print()
    finally:
        directory = shlex.quote(str(run.path))
        say(
            f"Labels so far: {len(run.labels):,}, saved in {run.path / LABELS_FILE}. The same "
            f"command continues from here. For the corrected rates:\n  reasonlab report {directory}"
        )
    return 0


def _budget(arguments: Namespace) -> Budget:
    return budget(arguments.max_calls, arguments.max_tokens, arguments.allow_truncated)


def _execute(
    job: RunJob, arguments: Namespace, progress: Progress, fail_over: float | None = None
) -> int:
    labels = _read_labels(arguments)
    if arguments.dry_run:
        return _show_plan(job, arguments.json)
    result = _execute_and_show(lambda path: job.execute(path, progress, labels), arguments)
    gate_failures = [] if fail_over is None else gates.too_many_flagged(result.run, fail_over)
    if arguments.fail_under is not None:
        gate_failures += gates.too_few_right(result.run, arguments.fail_under)
    gates_axes = any(vars(arguments).get(flag) for flag in ("fail_on", "require"))
    gate_failures += _failed_axes(result, arguments)
    if gates_axes or fail_over is not None or arguments.fail_under is not None:
        gate_failures += gates.incomplete(result.run)
    return _exit_status(result, gate_failures)


def _execute_and_show(
    execute: Callable[[Path], reporting.Result],
    arguments: Namespace,
) -> reporting.Result:
    """Run a job and print its result. If it ends early, print the command that resumes it."""
    path = run_directory(arguments.out)
    words = ["reasonlab", *arguments.argv, *(() if arguments.out else ("--out", str(path)))]
    resume_command = shlex.join(map(redact, words))
    try:
        result = execute(path)
    except KeyboardInterrupt:
        say(
            f"Interrupted. What is done is saved in {path}. To resume:\n  {resume_command}",
            "yellow",
        )
        raise
    _show_result(result, arguments.json)
    if traceback := _traceback_of(result):
        say(traceback if arguments.traceback else "Add --traceback to see where the plugin failed.")
    if result.stopped:
        say(
            f"Error: {result.stopped}\nWhat is done is saved. To resume:\n  {resume_command}", "red"
        )
    elif result.has_failures:
        failures = result.run.failures
        say(
            f"Error: {counted(failures.total(), 'problem')} failed, most often with: "
            f"{failures.most_common(1)[0][0]}\nTo retry only those:\n  {resume_command}",
            "red",
        )
    return result


def _traceback_of(result: reporting.Result) -> str:
    """Return the traceback of the first plugin failure, or "" if no plugin failed."""
    if isinstance(result.stopped, PluginFailure):
        return result.stopped.traceback
    run = result.run
    first_trace_by_message = {
        message: (cell.cell_id, id)
        for cell in reversed(run.cells)
        for id, message in reversed(run.scores(cell.cell_id).failures.items())
    }
    traces = (run.trace(*key) for key in islice(first_trace_by_message.values(), 100))
    return next((failure.traceback for trace in traces for failure in failures_of(trace)), "")


def _exit_status(result: reporting.Result, gate_failures: Sequence[str]) -> int:
    for reason in gate_failures:
        say(f"Failed: {reason}", "red")
    failures = (
        result.stopped,
        result.has_failures,
        result.run.summary["failed_analyses"],
        gate_failures,
    )
    return int(any(failures))


def _show_plan(job: RunJob, json_output: bool) -> int:
    planned_accesses = accesses(job.pipeline.experiment.components)
    plan = job.pipeline.plan() | {"accesses": as_json(planned_accesses)}
    if json_output:
        print(json.dumps(plan, indent=1))
        return 0
    print_rows(
        ("Cell", "Problems"), ((cell["label"], f"{cell['problems']:,}") for cell in plan["cells"])
    )
    if plan["models"]:
        _print_costs(plan["models"], "Calls")
        print("Retries are not counted, and cached calls are not subtracted.")
    totals = f"{counted(len(plan['cells']), 'cell')} and {counted(plan['problems'], 'problem')}."
    if plan["to_train"] or plan["trained"]:
        totals += f" Models to train: {plan['to_train']}, with {plan['trained']} more in the cache."
    print(f"\n{totals} Nothing was run.")
    return 0


def _show_result(
    result: reporting.Result,
    json_output: bool,
) -> None:
    path: Path = result.run.path
    if json_output:
        sys.stdout.write((path / SUMMARY_FILE).read_text(encoding="utf-8"))
        for warning in result.run.summary["warnings"]:
            say(f"Warning: {warning}", "yellow")
    else:
        for warning in result.run.warnings:
            print_prose(f"Warning: {warning}", "yellow")
        print_sections(result.sections, terms=result.run.terms)
        output().print(plain(f"\nReport: {path / 'report.html'}"), soft_wrap=True)


def fit_verifier(arguments: Namespace, progress: Progress) -> int:
    from reasonlab.cli.workflows import fit

    out = Path(arguments.out).expanduser()
    section = fit.fit(
        arguments.verifier,
        arguments.data,
        out,
        arguments.teacher,
        arguments.seed,
        installed(),
        progress,
    )
    if arguments.json:
        sys.stdout.write((out / fit.REPORT_FILE).read_text(encoding="utf-8"))
    else:
        print_sections({"": section})
    return 0


def report(arguments: Namespace, _: Progress) -> int:
    result = reporting.report(
        arguments.dir, installed(), arguments.analysis, _read_labels(arguments)
    )
    _show_result(result, arguments.json)
    return int(bool(result.run.summary["failed_analyses"]))


def export(arguments: Namespace, _: Progress) -> int:
    from reasonlab.cli.workflows.export import export_models

    run = reporting.open_and_warn(arguments.dir, installed())
    for folder in export_models(run, Path(arguments.out).expanduser(), arguments.cell):
        print(folder)
    return 0


def generate(arguments: Namespace, _: Progress) -> int:
    from reasonlab.cli.workflows.generate import generate_rows
    from reasonlab.cli.workflows.training.breaks import rows_for_breaks
    from reasonlab.cli.workflows.training.rows import training_rows

    rows: Iterable[Mapping[str, Any]]
    if arguments.from_probe is None:
        rows = (training_rows if arguments.training else generate_rows)(
            arguments.generator,
            arguments.shift,
            arguments.n,
            arguments.seed,
            arguments.split or "test",
            installed(),
        )
    elif arguments.shift or arguments.split == "test":
        raise InputError(
            "--from-probe chooses the shifts, and draws from the train split. Leave out --shift "
            "and --split."
        )
    else:
        rows = rows_for_breaks(arguments.from_probe, arguments.n, arguments.seed, installed())
    for row in rows:
        print(json.dumps(row))
    return 0


def plugins(arguments: Namespace, _: Progress) -> int:
    if arguments.markdown:
        print(reference.markdown(installed()))
        return 0
    components = reference.components(installed(), arguments.kind, arguments.name)
    if arguments.json:
        print(json.dumps(components, indent=1))
    elif arguments.name is None:
        rows = (
            [
                component["kind"],
                component["name"],
                component["package"],
                component["summary"] + _needs_note(component),
            ]
            for component in components
        )
        print_rows(("Kind", "Name", "Package", "Summary"), rows)
    else:
        (component,) = components
        console = output()
        title = f"{component['kind']} {component['name']}, from {component['package']}"
        console.print(plain(title, "bold"))
        console.print(plain(f"{component['help']}{_needs_note(component)}\n"))
        keys = ("name", "type", "default", "help")
        if component["options"]:
            rows = ([option[key] for key in keys] for option in component["options"])
            print_rows(("Option", "Type", "Default", "Meaning"), rows)
    return 0


def _needs_note(component: Mapping[str, Any]) -> str:
    note = f" Needs: {', '.join(component['needs'])}." if "needs" in component else ""
    if "install" in component:
        note += f" To use it: {component['install']}"
    return note


def recipes(arguments: Namespace, _: Progress) -> int:
    if arguments.name is None:
        print_rows(("Recipe", "Package", "Summary"), reference.recipes(installed()))
    else:
        sys.stdout.write(installed().find(RECIPE, arguments.name).value.read_text(encoding="utf-8"))
    return 0


def show(arguments: Namespace, _: Progress) -> int:
    run = reporting.open_and_warn(arguments.dir, installed())
    only = arguments.only.split(",") if arguments.only else []
    if set(only) - set(OUTCOMES):
        fill_tags(run, installed())
    matches = select(run, arguments.id, arguments.cell, only, arguments.cluster)
    if arguments.n is not None:
        shown = matches[: whole_number(arguments.n, "n", 1)]
    elif arguments.json or arguments.csv or arguments.id:
        shown = matches
    else:
        shown = matches[:10]
    scorers = list(run.scorers)
    if arguments.csv:
        sys.stdout.write(csv_line(_csv_header(scorers)))
    for cell, trace_id in shown:
        trace = run.trace(cell.cell_id, trace_id)
        model = str(trace.factors.get("model") or model_of(run, cell))
        if arguments.json:
            print(json.dumps(trace.to_json()))
        elif arguments.csv:
            sys.stdout.write(csv_line([*_csv_row(cell.label, trace, scorers), model]))
        else:
            print_trace(cell.label if model in cell.label else f"{cell.label} · {model}", trace)
    say(f"{len(shown):,} of {len(matches):,} matching traces.", "dim")
    return 0


def _csv_header(scorers: Sequence[str]) -> list[str]:
    header = ["cell", *_TRACE_COLUMNS]
    for fields in (("score", "first_error"), ("status", "reason", "step_scores")):
        header += [f"{scorer} {field}" for scorer in scorers for field in fields]
    return [*header, "model"]


def _csv_row(cell_label: str, trace: Trace, scorers: Sequence[str]) -> list[Any]:
    row = [cell_label, *(getattr(trace, column) for column in _TRACE_COLUMNS)]
    verdicts = [trace.verdicts.get(scorer, Verdict(status="unchecked")) for scorer in scorers]
    for verdict in verdicts:
        row += [verdict.score, verdict.first_error]
    for verdict in verdicts:
        row += [verdict.status, verdict.reason, json.dumps(verdict.scores)]
    return row


def compare(arguments: Namespace, _: Progress) -> int:
    runs = [reporting.open_and_warn(path, installed()) for path in (arguments.a, arguments.b)]
    section = reporting.compare(runs[0].path, runs[1], installed())
    if arguments.json:
        print(json.dumps(as_json(section.data), indent=1))
    else:
        print_sections({"": section}, whole=True)
    page = Path(arguments.out).expanduser() if arguments.out else runs[1].path / "comparison.html"
    try:
        if reporting.write_comparison(runs[1], section, page, installed()) and not arguments.json:
            output().print(plain(f"\nPage: {page}"), soft_wrap=True)
    except OSError as error:
        # A read-only run can still be compared.
        if arguments.out:
            raise
        say(f"Warning: cannot write {page} ({error.strerror}). Choose a file with --out.", "yellow")
    if not arguments.fail_on_drop:
        return 0
    gate_failures = gates.drops(section.data)
    for run in runs:
        gate_failures += gates.incomplete(run)
    for reason in gate_failures:
        say(f"Failed: {reason}", "red")
    return 1 if gate_failures else 0


def new(arguments: Namespace, _: Progress) -> int:
    from reasonlab.cli.workflows import scaffold

    out = Path(arguments.out).expanduser()
    example = scaffold.write_package(arguments.kind, arguments.name, out, installed())
    print(
        f"Wrote {out}. Next:\n  pip install -e {shlex.quote(str(out.absolute()))}\n  pytest "
        f"{shlex.quote(str(out))}\n  {example}"
    )
    return 0


def cache(arguments: Namespace, _: Progress) -> int:
    contents = inspect_cache(
        ("calls", "models") if arguments.clear == "all" else (arguments.clear,)
    )
    if arguments.json:
        print(json.dumps(contents, indent=1))
    else:
        print(contents.pop("folder"))
        print_rows(
            ("Part", "Count", "MB"),
            (
                (part, f"{usage['count']:,}", f"{usage['bytes'] / 1e6:,.1f}")
                for part, usage in contents.items()
            ),
        )
    return 0


def completion(arguments: Namespace, _: Progress) -> int:
    import argcomplete

    print(argcomplete.shellcode(["reasonlab"], shell=arguments.shell))
    return 0
