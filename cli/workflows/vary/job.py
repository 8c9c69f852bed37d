"""The job of `reasonlab vary`: read the questions, drive the editor, and write what is kept."""

from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import attrs

from reasonlab.cli.workflows.audit import parse_column_map
from reasonlab.cli.workflows.consent import announce
from reasonlab.cli.workflows.run import budget
from reasonlab.cli.workflows.vary import rows
from reasonlab.cli.workflows.vary.output import Output
from reasonlab.core.api.bases import Access
from reasonlab.core.api.conversations import together
from reasonlab.core.api.errors import InputError, RunStopped, suggest
from reasonlab.core.api.messages import Backend, Conversation, Request
from reasonlab.core.api.problems import Problem
from reasonlab.core.api.protocols import Progress
from reasonlab.core.api.randomness import derive_seed
from reasonlab.core.api.serialization import as_json
from reasonlab.core.api.training import Trainable
from reasonlab.core.engine.dry_run import CallCounter
from reasonlab.core.engine.preflight import check_components
from reasonlab.core.engine.scheduler import Budget, Job
from reasonlab.core.engine.tasks import Caller
from reasonlab.core.store.cache import CallCache, cache_folder
from reasonlab.plugins.toolkit.varying import (
    EDITS,
    MAX_SOLUTIONS,
    Edit,
    Question,
    Reason,
    Variant,
    planned_requests,
    write_variants,
)
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry
from reasonlab.registry.specs import whole_number

T = TypeVar("T")
_ACTIVITY = "Varying"


@attrs.frozen
class VaryJob:
    """A job that has passed every check and has not yet asked the editor anything."""

    problems: Sequence[Problem]
    editor: Backend
    edits: Sequence[Edit]
    solutions: int
    seed: int
    caller: Caller
    output: Output
    accesses: Sequence[Access]

    @classmethod
    def prepare(
        cls,
        source: str,
        editor: str,
        out: str,
        registry: Registry,
        *,
        columns: Sequence[str] | None,
        axes: Sequence[str],
        n: int | None,
        solutions: int,
        seed: int,
        max_calls: int | None,
        reuse_calls: bool,
    ) -> "VaryJob":
        output, edits = Output(Path(out).expanduser()), _edits_for(axes)
        whole_number(seed, "A seed", 0)
        if n is not None:
            whole_number(n, "n, the number of questions,", 1)
        if not 1 <= solutions <= MAX_SOLUTIONS:
            raise InputError(f"--solutions must be from 1 to {MAX_SOLUTIONS}, not {solutions}.")
        builder = Builder(registry)
        spec = {"name": "file", "path": source, "map": parse_column_map(columns)}
        (generator,) = builder.build("generator", spec, Path.cwd())
        backend = builder.build_one("backend", editor)
        editor_name = backend.name
        if isinstance(backend, Trainable) and backend.needs_training:
            raise InputError(
                f"The editor must be a model that follows instructions, and {editor_name!r} is "
                "not. Name one, as in --editor openai:NAME,base_url=URL."
            )
        accesses = announce([generator, backend])
        problems = list(islice(generator.generate(seed, "test"), n))
        _check_originals(problems, source)
        (audited,) = builder.build("generator", spec | {"replies": "require"}, Path.cwd())
        problems = _without_replies(problems, audited.generate(seed, "test"))
        check_components(backend)
        cache, limit = CallCache(cache_folder()), budget(max_calls, None)
        caller = Caller(builder.packages([backend]), cache, reuse_calls, limit)
        return cls(problems, backend, edits, solutions, seed, caller, output, accesses)

    def plan(self) -> dict[str, Any]:
        """Return a dry run's report: the calls and tokens that it takes if nothing is dropped."""

        def ask(problem: Problem) -> Conversation[None]:
            yield planned_requests(problem, self.edits, self.solutions)

        counter = CallCounter()
        for problem in self.problems:
            counter.simulate(self._relay(ask(problem), problem), "")
        return {
            "questions": len(self.problems),
            "shifts": {edit.shift: edit.axis for edit in self.edits},
            "calls": sum(model["calls"] for model in counter.models),
            "prompt_tokens": sum(model["prompt_tokens"] for model in counter.models),
            "models": counter.models,
            "accesses": as_json(self.accesses),
        }

    def execute(self, progress: Progress) -> dict[str, Any]:
        """Write both files, and return the counts. `error` says why they are unfinished, if so."""
        self.output.path.parent.mkdir(parents=True, exist_ok=True)
        protected = self.output.protected()
        # An existing file can only be confirmed from the cache, so nothing is spent on it.
        caller = attrs.evolve(self.caller, budget=Budget(calls=0)) if protected else self.caller
        variants, error = self._collect(caller, progress)
        if protected and error:
            raise self.output.refusal(protected[0])
        _drop_duplicates(self.problems, variants)
        failures = Counter(v.detail for v in variants if v.reason is Reason.FAILED_CALL)
        if failures and not error:
            error = f"Some calls failed, most often with: {failures.most_common(1)[0][0]}"
        kept, dropped = rows.kept_rows(self.problems, variants), rows.dropped_rows(variants)
        self.output.write(
            rows.encode(list(kept), rows.COLUMNS, self.output.suffix),
            rows.encode(list(dropped), rows.DROPPED_COLUMNS, self.output.suffix),
            finished=error is None,
        )
        return self._counts(variants) | {"calls": caller.budget.spent_calls, "error": error}

    def _collect(self, caller: Caller, progress: Progress) -> tuple[list[Variant], str | None]:
        """Return every variant in the order of the file, and the reason for an early stop."""
        results = {
            problem.id: [Variant(problem, edit, reason=Reason.NOT_REACHED) for edit in self.edits]
            for problem in self.problems
        }

        def job(problem: Problem) -> Job:
            conversation = write_variants(problem, self.edits, self.solutions)
            results[problem.id] = yield from self._relay(conversation, problem)
            progress.advance(_ACTIVITY, 1)

        error = None
        progress.start(_ACTIVITY, len(self.problems))
        try:
            caller.drive(map(job, self.problems))
        except RunStopped as stop:
            error = str(stop)
        progress.finish(_ACTIVITY)
        return [variant for variants in results.values() for variant in variants], error

    def _relay(self, conversation: Conversation[T], problem: Problem) -> Generator[Any, Any, T]:
        """Address each request of a conversation to the editor, with a seed of its own."""

        def seeded(request: Request) -> Request:
            seed = derive_seed(self.seed, "vary", problem.id, request.sample)
            return attrs.evolve(request, seed=seed)

        batches: Generator[Any, Any, list[T]] = together([conversation])
        replies = None
        while True:
            try:
                requests = batches.send(replies)
            except StopIteration as stop:
                result: T = stop.value[0]
                return result
            replies = yield [(self.editor, seeded(request)) for request in requests]

    def _counts(self, variants: Sequence[Variant]) -> dict[str, Any]:
        kept = Counter(variant.edit for variant in variants if variant.reason is None)
        reasons = Counter(variant.reason for variant in variants if variant.reason is not None)
        return {
            "out": str(self.output.path),
            "dropped_out": str(self.output.dropped_path),
            "questions": len(self.problems),
            "kept": kept.total(),
            "dropped": reasons.total(),
            "shifts": [
                {
                    "shift": edit.shift,
                    "axis": edit.axis,
                    "kept": kept[edit],
                    "dropped": len(self.problems) - kept[edit],
                }
                for edit in self.edits
            ],
            "reasons": [
                {"reason": reason.label, "count": count, "explanation": reason.value}
                for reason, count in reasons.most_common()
            ],
        }


def _edits_for(axes: Sequence[str]) -> list[Edit]:
    known = list(dict.fromkeys(edit.axis for edit in EDITS))
    for axis in axes:
        if axis not in known:
            raise InputError(f"`vary` writes no variants for axis {axis!r}. {suggest(axis, known)}")
    return [edit for edit in EDITS if not axes or edit.axis in axes]


def _check_originals(problems: Sequence[Problem], source: str) -> None:
    # A user's own column may be called "variant" too, but it holds a plain value.
    variants = (problem for problem in problems if isinstance(problem.factors.get("variant"), dict))
    if variant := next(variants, None):
        raise InputError(
            f"{source} already holds variants, such as {variant.id!r}. Give `vary` a file of "
            "original questions."
        )
    if all(problem.gold is None for problem in problems):
        raise InputError(
            f"No question in {source} has a gold, so no variant could be checked. Name the column "
            "of right answers with --map gold=COLUMN."
        )


def _without_replies(problems: Sequence[Problem], audited: Iterable[Problem]) -> list[Problem]:
    """Remove any column of recorded replies, which an audit would take for the variants' own."""
    reply_columns: set[str] = set()
    # Reading a file for an audit fails if it has no replies.
    with suppress(InputError):
        for problem, row in zip(problems, audited, strict=False):
            if row.recorded and (reply := row.recorded.reply.text.strip()):
                cells = problem.factors.get("other_columns", {})
                reply_columns |= {name for name, cell in cells.items() if cell.strip() == reply}

    def without(problem: Problem) -> Problem:
        cells = problem.factors.get("other_columns", {})
        others = {name: cell for name, cell in cells.items() if name not in reply_columns}
        return attrs.evolve(problem, factors={**problem.factors, "other_columns": others})

    return list(map(without, problems))


def _drop_duplicates(problems: Sequence[Problem], variants: Sequence[Variant]) -> None:
    seen = {Variant.identity(problem, Question.of(problem)) for problem in problems}
    for variant in variants:
        if variant.reason is None and variant.question is not None:
            if (identity := Variant.identity(variant.original, variant.question)) in seen:
                variant.reason = Reason.DUPLICATE
            seen.add(identity)
