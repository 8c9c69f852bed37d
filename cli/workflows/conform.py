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
from reasonlab.core.api.traces import Trace
from reasonlab.core.engine import answering
from reasonlab.core.engine.dry_run import CallCounter
from reasonlab.core.engine.sampling import draw, problems_of
from reasonlab.core.hookspecs import KINDS
from reasonlab.core.store.files import as_json
from reasonlab.registry.building import Builder, option_types
from reasonlab.registry.discovery import installed, misspelt_members

_HEAVY = ("torch", "transformers", "sklearn", "tensorflow", "jax", "ray")
_COUNT = 20
_BATCH_SIZE = 6
_PROBED = "loaded modules: "
_PROBE = """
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
        component = {"name": component, **{k: "none" for k, v in types.items() if v is Backend}}
    for built in builder.build(kind, component, Path.cwd()):
        _require(type(built).__doc__, built, "needs a docstring, which is its summary")
        _check_options(kind, built)
        if isinstance(built, KINDS[kind].base):
            for typo, meant in misspelt_members(type(built), KINDS[kind]).items():
                _require(False, built, f"has {typo!r}, which nothing reads. It may mean {meant!r}")
        heavy = _heavy_imports(type(built).__module__)
        _require(not heavy, built, f"imports {heavy} when it is listed. Import it where it is used")
        _CHECKS[kind](built, builder.build("generator", on, Path.cwd())[0])


def _require(holds: object, component: Any, rule: str) -> None:
    if not holds:
        raise AssertionError(f"{component.name!r} {rule}.")


def _twice(component: Any, make: Callable[[], Any]) -> Any:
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
        same = [describe(one) for one in rebuilt] == [describe(component)]
        secret = any(field.metadata.get("secret") for field in option_fields(type(component)))
        _require(
            same and (secret or rebuilt == [component]),
            component,
            "has options that do not survive spec.json",
        )


def _importable(name: str) -> bool:
    """Whether a fresh process would find this top-level module."""
    return any(finder.find_spec(name, None) for finder in sys.meta_path)


@cache
def _heavy_imports(module: str) -> str:
    # A script, a notebook or a test module cannot be imported by name elsewhere.
    top = module.partition(".")[0]
    if module == "__main__" or not _importable(top):
        return ""
    probe = subprocess.run(
        [sys.executable, "-c", _PROBE, module, json.dumps(sys.path), _PROBED],
        capture_output=True,
        text=True,
    )
    if probe.returncode or _PROBED not in probe.stdout:
        reason = (probe.stderr.strip().splitlines() or [f"status {probe.returncode}"])[-1]
        raise AssertionError(f"Module {module!r} cannot be listed in a fresh process: {reason}")
    loaded = json.loads(probe.stdout.rpartition(_PROBED)[2].splitlines()[0])
    return ", ".join(name for name in _HEAVY if name in loaded)


def _atoms(atoms: Any, _: Any) -> None:
    symbols = _twice(atoms, lambda: list(atoms.symbols))
    _require(len(set(symbols)) == len(symbols) > 1, atoms, "needs two or more distinct symbols")
    _require(
        all(isinstance(s, str) and s.split() == [s] for s in symbols),
        atoms,
        "has a symbol that is empty or holds a space",
    )


def _transformation(change: Any, _: Any) -> None:
    symbols = tuple("ACGT")
    for element in product(symbols, repeat=4):
        result = _twice(change, lambda element=element: change.apply(element, symbols))  # type: ignore[misc]
        _require(
            isinstance(result, tuple) and set(result) <= set(symbols),
            change,
            "must give a tuple of the alphabet's symbols",
        )


def _problems(component: Any, make: Callable[[], Any]) -> list[Problem]:
    problems = list(islice(make(), _COUNT))
    _twice(component, lambda: [json.dumps(one.to_json()) for one in islice(make(), _COUNT)])
    _require(
        problems, component, "gives no problems. For a shift, name a generator that fits with on="
    )
    _require(len({one.id for one in problems}) == len(problems), component, "repeats an id")
    for problem in problems:
        if problem.gold is not None:
            grade = problem.format.grade(problem, problem.format.completion(problem, True), True)
            _require(grade.correct, component, f"grades the ideal reply to {problem.id!r} as wrong")
    return problems


def _generator(generator: Any, _: Any) -> None:
    roles = {
        s.role
        for one in _problems(generator, lambda: generator.generate(0, "test"))
        for s in one.segments
    }
    _require(
        roles & set(generator.provides), generator, "provides none of the roles of its segments"
    )


def _shift(shift: Any, generator: Any) -> None:
    def rewritten() -> Iterator[Problem]:
        """Each request of a `ModelEdit` is answered with its `stand_in`."""
        for one in draw(generator, [shift], n=_COUNT):
            calls = answering.rewrite(answering.model_edits([shift]), _StandIn(), one, 0)
            if isinstance(edited := CallCounter().simulate(calls, one.question), Problem):
                yield edited

    shifted = _problems(shift, rewritten)
    sources = {one.id: one for one in draw(generator, n=_COUNT)}
    questions = {one.question for one in sources.values()}
    _require(any(one.question not in questions for one in shifted), shift, "changes nothing")
    if isinstance(shift, Edit | ModelEdit) and not adapt(shift, BaseShift).changes_gold:
        kept = all(one.gold == sources[one.source_id or ""].gold for one in shifted)
        _require(kept, shift, "changes the gold. If it means to, set changes_gold = True")
    cell = Cell(generator=generator, model=_StandIn(), intervention=_Plain(), shifts=(shift,))
    for one in shifted:
        calls = answering.answer(cell, cell.intervention, cell.model, one, {})
        json.dumps(CallCounter().simulate(calls, one.format.completion(one, True)).to_json())


def _format(form: Any, generator: Any) -> None:
    """A format is tried on the generator's problems, and must be able to say no."""
    cell = Cell(generator=generator, model=_StandIn(), intervention=_Plain(), format=form)
    problems = list(problems_of(cell, _COUNT))
    for problem, reasoning in product(problems, (True, False)):
        _require(problem.question in form.prompt(problem, reasoning), form, "drops the question")
        for response, right in ((form.completion(problem, reasoning), True), ("", False)):
            grade = _twice(form, partial(form.grade, problem, response, reasoning))
            _require(isinstance(grade, Grade), form, "must return a Grade")
            _require(
                grade.correct is None or bool(grade.correct) == right,
                form,
                f"grades {response[-80:]!r} as {'wrong' if right else 'right'} on {problem.id!r}. "
                "If these problems do not suit it, name a generator that does with on=",
            )


def _backend(backend: Any, generator: Any) -> None:
    if adapt(backend, BaseBackend).needs_training:
        _run(backend, generator, model=backend)
        return
    problems = draw(generator, n=_BATCH_SIZE)
    requests = [Request(one.format.prompt(one, True), max_tokens=8) for one in problems]
    replies = _twice(backend, lambda: list(backend.complete(requests)))
    _require(
        len(replies) == len(requests) and all(isinstance(one, Completion) for one in replies),
        backend,
        "must give one Completion for each request",
    )
    # In 16 bits or fewer, rounding differs with a batch's shape and changes an odd reply.
    # A fault in padding or in the order of the replies changes nearly all of them.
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


def _traces(intervention: Any, generator: Any) -> list[Trace]:
    """Traces in which every reply is the ideal one."""
    cell = Cell(generator=generator, model=_StandIn(), intervention=intervention)
    asking = bind(intervention, cell)
    return [
        CallCounter().simulate(
            answering.answer(cell, asking, cell.model, one, {}),
            one.format.completion(one, adapt(asking, BaseIntervention).reasoning),
            1,
        )
        for one in draw(generator, n=_COUNT)
    ]


def _intervention(intervention: Any, generator: Any) -> None:
    traces = _twice(intervention, lambda: _traces(intervention, generator))
    json.dumps([trace.to_json() for trace in traces])
    right = all(trace.correct is not False for trace in traces if trace.usage["calls"])
    _require(right, intervention, "loses the answer of a model that always gives the ideal reply")


def _scorer(scorer: Any, generator: Any) -> None:
    traces = _traces(_Plain(), generator)
    bound = bind(scorer, Cell(generator=generator, model=_StandIn(), intervention=_Plain()))
    traces.append(attrs.evolve(traces[0], response="", steps=()))
    scored = _twice(
        scorer,
        lambda: [
            CallCounter().simulate(answering.score(t, {"": bound}, 0), "yes", 1) for t in traces
        ],
    )
    for trace in scored:
        verdict = trace.verdicts[""]
        json.dumps(trace.to_json())
        _require(
            all(s is None or 0 <= s <= 1 for s in (*verdict.scores, verdict.score)),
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
                "names a first error that is no step",
            )


@attrs.frozen
class _Plain:
    """Asks once."""

    name = "plain"

    def converse(self, problem: Problem, rng: Random) -> Conversation[Completion]:
        reply: Completion = yield Request(problem.format.prompt(problem, True))
        return reply


@attrs.frozen
class _StandIn:
    """Stands in for a model."""

    name = "stand-in"

    def complete(self, requests: Sequence[Request]) -> list[Completion]:
        return [Completion(f"The answer is {request.seed % 10}.") for request in requests]


def _run(component: Any, generator: Any, **flags: Any) -> None:
    job = RunJob.prepare(None, {"generator": generator, "n": _COUNT, **flags}, installed())
    with tempfile.TemporaryDirectory() as folder:
        run = job.execute(Path(folder), NoProgress()).finished()
        _require(
            not run.failures and not run.summary["failed_analyses"],
            component,
            f"fails in a run: {run.summary['failed_analyses'] or dict(run.failures)}",
        )
        if is_component(flags.get("analysis")):
            _twice(
                component,
                lambda: json.dumps(as_json((section := component.analyse(run)) and section.data)),
            )


def _analysis(analysis: Any, generator: Any) -> None:
    _run(analysis, generator, model=_StandIn(), analysis=analysis)


_CHECKS: dict[str, Callable[[Any, Any], None]] = {
    "atoms": _atoms,
    "transformation": _transformation,
    "generator": _generator,
    "shift": _shift,
    "format": _format,
    "backend": _backend,
    "intervention": _intervention,
    "judge": _scorer,
    "verifier": _scorer,
    "analysis": _analysis,
}
