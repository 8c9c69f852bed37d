"""The checks behind `reasonlab.conform`."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import islice, product
from pathlib import Path
from random import Random
from typing import Any

import attrs

from reasonlab.cli.workflows.run import RunJob
from reasonlab.core.api.bases import BaseBackend, BaseIntervention, BaseShift, adapt
from reasonlab.core.api.cells import Cell, bind
from reasonlab.core.api.messages import Backend, Completion, Conversation, Request
from reasonlab.core.api.options import describe, is_component, option_fields
from reasonlab.core.api.problems import Grade, Problem
from reasonlab.core.api.protocols import Edit, ModelEdit, NoProgress
from reasonlab.core.api.sampling import draw
from reasonlab.core.api.serialization import as_json
from reasonlab.core.api.traces import Trace
from reasonlab.core.engine import answering
from reasonlab.core.engine.dry_run import CallCounter
from reasonlab.core.engine.sampling import problems_of
from reasonlab.core.hookspecs import KINDS
from reasonlab.registry.building import Builder, option_types
from reasonlab.registry.discovery import installed, misspelt_members

_HEAVY_MODULES = ("torch", "transformers", "sklearn", "tensorflow", "jax", "ray")
_SAMPLE_SIZE = 20
_BATCH_SIZE = 6
_OUTPUT_MARKER = "loaded modules: "
_IMPORT_SCRIPT = """
import importlib, json, sys
sys.path[:] = json.loads(sys.argv[2])
module = importlib.import_module(sys.argv[1])
for name, hook in list(vars(module).items()):
    if name.startswith("reasonlab_") and callable(hook) and not hook.__code__.co_argcount:
        hook()
print(sys.argv[3] + json.dumps(list(sys.modules)))
"""


def conform(kind: str, component: Any, on: Any) -> None:
    builder = Builder(installed())
    if isinstance(component, str) and kind == "judge" and ":" not in component:
        types = option_types(installed().find(kind, component).value)
        component = {
            "name": component,
            **{option: "none" for option, hint in types.items() if hint is Backend},
        }
    for built in builder.build(kind, component, Path.cwd()):
        _require(type(built).__doc__, built, "needs a docstring, which is its summary")
        _check_options(kind, built)
        if isinstance(built, KINDS[kind].base):
            for typo, intended in misspelt_members(type(built), KINDS[kind]).items():
                _require(
                    False, built, f"has {typo!r}, which nothing reads. It may mean {intended!r}"
                )
        heavy = _heavy_imports(type(built).__module__)
        _require(not heavy, built, f"imports {heavy} when it is listed. Import it where it is used")
        _CHECKS[kind](built, builder.build("generator", on, Path.cwd())[0])


def _require(condition: object, component: Any, rule: str) -> None:
    if not condition:
        raise AssertionError(f"{component.name!r} {rule}.")


def _require_deterministic(component: Any, make: Callable[[], Any]) -> Any:
    """Call `make` twice, require equal results, and return the first."""
    first = make()
    _require(
        first == make(),
        component,
        "is not deterministic: use only the seed or rng that it is given",
    )
    return first


def _check_options(kind: str, component: Any) -> None:
    try:
        stored = json.loads(json.dumps(describe(component)))
    except TypeError as error:
        raise AssertionError(
            f"{component.name!r} has an option that JSON cannot hold: {error}."
        ) from error
    if any(entry.value is type(component) for entry in installed().entries(kind)):
        rebuilt = Builder(installed()).build(kind, stored, Path.cwd())
        same = [describe(copy) for copy in rebuilt] == [describe(component)]
        secret = any(field.metadata.get("secret") for field in option_fields(type(component)))
        _require(
            same and (secret or rebuilt == [component]),
            component,
            "has options that do not survive spec.json",
        )


def _importable(name: str) -> bool:
    """Return whether a fresh process would find this top-level module."""
    return any(finder.find_spec(name, None) for finder in sys.meta_path)


@cache
def _heavy_imports(module: str) -> str:
    # A script, a notebook or a test module cannot be imported by name elsewhere.
    top = module.partition(".")[0]
    if module == "__main__" or not _importable(top):
        return ""
    probe = subprocess.run(
        [sys.executable, "-c", _IMPORT_SCRIPT, module, json.dumps(sys.path), _OUTPUT_MARKER],
        capture_output=True,
        text=True,
    )
    if probe.returncode or _OUTPUT_MARKER not in probe.stdout:
        reason = (probe.stderr.strip().splitlines() or [f"status {probe.returncode}"])[-1]
        raise AssertionError(f"Module {module!r} cannot be listed in a fresh process: {reason}")
    loaded = json.loads(probe.stdout.rpartition(_OUTPUT_MARKER)[2].splitlines()[0])
    return ", ".join(name for name in _HEAVY_MODULES if name in loaded)


def _check_atoms(atoms: Any, _: Any) -> None:
    symbols = _require_deterministic(atoms, lambda: list(atoms.symbols))
    _require(len(set(symbols)) == len(symbols) > 1, atoms, "needs two or more distinct symbols")
    _require(
        all(isinstance(symbol, str) and symbol.split() == [symbol] for symbol in symbols),
        atoms,
        "has a symbol that is empty or holds a space",
    )


def _check_transformation(transformation: Any, _: Any) -> None:
    symbols = tuple("ACGT")
    for element in product(symbols, repeat=4):
        result = _require_deterministic(
            transformation, partial(transformation.apply, element, symbols)
        )
        _require(
            isinstance(result, tuple) and set(result) <= set(symbols),
            transformation,
            "must give a tuple of the alphabet's symbols",
        )


def _check_problems(component: Any, make: Callable[[], Any]) -> list[Problem]:
    problems = list(islice(make(), _SAMPLE_SIZE))
    _require_deterministic(
        component,
        lambda: [json.dumps(problem.to_json()) for problem in islice(make(), _SAMPLE_SIZE)],
    )
    _require(
        problems, component, "gives no problems. For a shift, name a generator that fits with on="
    )
    _require(len({problem.id for problem in problems}) == len(problems), component, "repeats an id")
    for problem in problems:
        if problem.gold is not None:
            grade = problem.format.grade(problem, problem.format.completion(problem, True), True)
            _require(grade.correct, component, f"grades the ideal reply to {problem.id!r} as wrong")
    return problems


def _check_generator(generator: Any, _: Any) -> None:
    roles = {
        segment.role
        for problem in _check_problems(generator, lambda: generator.generate(0, "test"))
        for segment in problem.segments
    }
    _require(
        roles & set(generator.provides), generator, "provides none of the roles of its segments"
    )


def _check_shift(shift: Any, generator: Any) -> None:
    def rewritten() -> Iterator[Problem]:
        """Yield shifted problems, answering each `ModelEdit` request with its `stand_in`."""
        for problem in draw(generator, [shift], n=_SAMPLE_SIZE):
            calls = answering.rewrite(answering.model_edits([shift]), _StubModel(), problem, 0)
            if isinstance(edited := CallCounter().simulate(calls, problem.question), Problem):
                yield edited

    shifted = _check_problems(shift, rewritten)
    sources = {problem.id: problem for problem in draw(generator, n=_SAMPLE_SIZE)}
    questions = {problem.question for problem in sources.values()}
    _require(
        any(problem.question not in questions for problem in shifted), shift, "changes nothing"
    )
    if isinstance(shift, Edit | ModelEdit) and not adapt(shift, BaseShift).changes_gold:
        gold_unchanged = all(
            problem.gold == sources[problem.source_id or ""].gold for problem in shifted
        )
        _require(gold_unchanged, shift, "changes the gold. If it means to, set changes_gold = True")
    cell = Cell(
        generator=generator, model=_StubModel(), intervention=_PlainPrompt(), shifts=(shift,)
    )
    for problem in shifted:
        calls = answering.answer(cell, cell.intervention, cell.model, problem, {})
        json.dumps(
            CallCounter().simulate(calls, problem.format.completion(problem, True)).to_json()
        )


def _check_format(answer_format: Any, generator: Any) -> None:
    """Check that the format accepts each problem's ideal reply and rejects an empty one."""
    cell = Cell(
        generator=generator, model=_StubModel(), intervention=_PlainPrompt(), format=answer_format
    )
    problems = list(problems_of(cell, _SAMPLE_SIZE))
    for problem, reasoning in product(problems, (True, False)):
        _require(
            problem.question in answer_format.prompt(problem, reasoning),
            answer_format,
            "drops the question",
        )
        for response, right in ((answer_format.completion(problem, reasoning), True), ("", False)):
            grade = _require_deterministic(
                answer_format, partial(answer_format.grade, problem, response, reasoning)
            )
            _require(isinstance(grade, Grade), answer_format, "must return a Grade")
            _require(
                grade.correct is None or bool(grade.correct) == right,
                answer_format,
                f"grades {response[-80:]!r} as {'wrong' if right else 'right'} on {problem.id!r}. "
                "If these problems do not suit it, name a generator that does with on=",
            )


def _check_backend(backend: Any, generator: Any) -> None:
    if adapt(backend, BaseBackend).needs_training:
        _check_run(backend, generator, model=backend)
        return
    problems = draw(generator, n=_BATCH_SIZE)
    requests = [Request(problem.format.prompt(problem, True), max_tokens=8) for problem in problems]
    replies = _require_deterministic(backend, lambda: list(backend.complete(requests)))
    _require(
        len(replies) == len(requests) and all(isinstance(reply, Completion) for reply in replies),
        backend,
        "must give one Completion for each request",
    )
    # In 16 bits or fewer, rounding depends on the batch shape and changes an occasional reply.
    # A bug in padding or in the order of the replies changes nearly all of them.
    unchanged = (
        request
        for request, reply in zip(requests, replies, strict=True)
        if backend.complete([request])[0].text == reply.text
    )
    half = (len(requests) + 1) // 2
    _require(
        len(list(islice(unchanged, half))) == half,
        backend,
        "gives replies that depend on their batch: most change when they are asked for alone",
    )


def _ideal_traces(intervention: Any, generator: Any) -> list[Trace]:
    """Return the traces of a model that always gives the ideal reply."""
    cell = Cell(generator=generator, model=_StubModel(), intervention=intervention)
    bound = bind(intervention, cell)
    return [
        CallCounter().simulate(
            answering.answer(cell, bound, cell.model, problem, {}),
            problem.format.completion(problem, adapt(bound, BaseIntervention).reasoning),
            1,
        )
        for problem in draw(generator, n=_SAMPLE_SIZE)
    ]


def _check_intervention(intervention: Any, generator: Any) -> None:
    traces = _require_deterministic(intervention, lambda: _ideal_traces(intervention, generator))
    json.dumps([trace.to_json() for trace in traces])
    right = all(trace.correct is not False for trace in traces if trace.usage["calls"])
    _require(right, intervention, "loses the answer of a model that always gives the ideal reply")


def _check_scorer(scorer: Any, generator: Any) -> None:
    traces = _ideal_traces(_PlainPrompt(), generator)
    bound = bind(scorer, Cell(generator=generator, model=_StubModel(), intervention=_PlainPrompt()))
    traces.append(attrs.evolve(traces[0], response="", steps=()))
    scored = _require_deterministic(
        scorer,
        lambda: [
            CallCounter().simulate(answering.score(trace, {"": bound}, 0), "yes", 1)
            for trace in traces
        ],
    )
    for trace in scored:
        verdict = trace.verdicts[""]
        json.dumps(trace.to_json())
        _require(
            all(score is None or 0 <= score <= 1 for score in (*verdict.scores, verdict.score)),
            scorer,
            "gives a score outside 0 to 1",
        )
        if verdict.status == "ok":
            _require(
                len(verdict.scores) == len(trace.steps), scorer, "must give one score for each step"
            )
            _require(
                verdict.first_error in (None, *range(len(trace.steps))),
                scorer,
                "names a first error that is not one of the steps",
            )


@attrs.frozen
class _PlainPrompt:
    """Ask the question once, with the format's own prompt."""

    name = "plain"

    def converse(self, problem: Problem, rng: Random) -> Conversation[Completion]:
        reply: Completion = yield Request(problem.format.prompt(problem, True))
        return reply


@attrs.frozen
class _StubModel:
    """Stands in for a model."""

    name = "stand-in"

    def complete(self, requests: Sequence[Request]) -> list[Completion]:
        return [Completion(f"The answer is {request.seed % 10}.") for request in requests]


def _check_run(component: Any, generator: Any, **flags: Any) -> None:
    job = RunJob.prepare(None, {"generator": generator, "n": _SAMPLE_SIZE, **flags}, installed())
    with tempfile.TemporaryDirectory() as folder:
        run = job.execute(Path(folder), NoProgress()).finished()
        _require(
            not run.failures and not run.summary["failed_analyses"],
            component,
            f"fails in a run: {run.summary['failed_analyses'] or dict(run.failures)}",
        )
        if is_component(flags.get("analysis")):
            _require_deterministic(
                component,
                lambda: json.dumps(as_json((section := component.analyse(run)) and section.data)),
            )


def _check_analysis(analysis: Any, generator: Any) -> None:
    _check_run(analysis, generator, model=_StubModel(), analysis=analysis)


_CHECKS: dict[str, Callable[[Any, Any], None]] = {
    "atoms": _check_atoms,
    "transformation": _check_transformation,
    "generator": _check_generator,
    "shift": _check_shift,
    "format": _check_format,
    "backend": _check_backend,
    "intervention": _check_intervention,
    "judge": _check_scorer,
    "verifier": _check_scorer,
    "analysis": _check_analysis,
}
