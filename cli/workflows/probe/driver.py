"""Running a probe's rounds: plan, ask, read the evidence, and plan again."""

from collections import Counter
from collections.abc import Sequence, Set
from pathlib import Path

import attrs

from reasonlab.cli.workflows.probe.families import Family
from reasonlab.cli.workflows.probe.rounds import FIRST_ROUND, Order, Planner
from reasonlab.cli.workflows.probe.source import ProbeSource, Selection
from reasonlab.cli.workflows.probe.spending import Allowance, Costs
from reasonlab.core.api.errors import RunStopped
from reasonlab.core.api.protocols import Executor, ModelEdit, NoProgress, Progress
from reasonlab.core.engine.pipeline import Pipeline
from reasonlab.core.engine.scheduler import Budget
from reasonlab.core.engine.tasks import ANSWERING
from reasonlab.core.store.directory import CELLS_FILE, SPEC_FILE, damaged
from reasonlab.core.store.results import Run, TraceIndex
from reasonlab.plugins.toolkit.probe import Evidence, TraceReader, gather_evidence
from reasonlab.plugins.toolkit.stats import conditions

PROBING = "Probing"
# A model is given up after a round in which at least this share of the calls brought no answer.
_GIVE_UP_SHARE = 0.9


class _CallProgress(NoProgress):
    """Counts each answer as one call while a round runs, and the rest of its calls at the end."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._calls = 0.0

    def advance(self, activity: str, amount: float) -> None:
        if activity == ANSWERING:
            self.reach(self._calls + amount)

    def reach(self, calls: float) -> None:
        if calls > self._calls:
            self._progress.advance(PROBING, calls - self._calls)
            self._calls = calls


@attrs.define
class Driver:
    """Grows the run in `path` until every axis is decided, or a limit is reached."""

    path: Path
    pipeline: Pipeline
    executor: Executor
    source: ProbeSource
    families: Sequence[Family]
    costs: Costs
    margin: float
    index: TraceIndex = attrs.field(init=False)
    _read: TraceReader = attrs.field(init=False, factory=TraceReader)

    def __attrs_post_init__(self) -> None:
        self.index = TraceIndex(self.path)

    def start(self, resumes: bool) -> None:
        """Give the run its first cells, and those of the probe that it resumes."""
        if resumes and (self.path / CELLS_FILE).exists():
            self._restore(Run(self.path))
        for family in self.families:
            self.source.select(family.cell(family.depths[0] if family.depths else 0))

    def run(self, budget: Budget, progress: Progress) -> RunStopped | None:
        """Probe each model in turn, and return the error that stopped it, if one did."""
        models = list(dict.fromkeys(family.plain.labels["model"] for family in self.families))
        calls, tokens = budget.calls or 0, budget.tokens or 0
        ended: dict[str, str] = {}
        self.source.design["ended"] = ended
        progress.start(PROBING, calls)
        stopped = None
        try:
            for number, model in enumerate(models):
                # What an earlier model left is shared among the rest.
                remaining = len(models) - number
                allowance = Allowance(self.costs, calls // remaining, tokens // remaining)
                ended[model] = "stopped"
                ended[model] = self._probe(model, allowance, _CallProgress(progress))
                calls = max(0, calls - allowance.spent_calls)
                tokens = max(0, tokens - round(allowance.spent_tokens))
        except RunStopped as error:
            if budget.allows(1):
                stopped = error
            else:
                limit = "calls" if budget.spent_calls >= (budget.calls or 0) else "tokens"
                ended |= {name: limit for name in models if ended.get(name, "stopped") == "stopped"}
                self._drop_unasked()
        self._store()
        progress.finish(PROBING)
        return stopped

    def failures_beyond_reach(self, run: Run) -> int:
        """Count the failed calls at depths that the server cannot take, which end a search."""
        return sum(
            len(run.scores(cell_id).failures)
            for evidence in gather_evidence(run, self.margin, self._read)
            for cell_id in _blocked_cells(evidence)
        )

    def _probe(self, model: str, allowance: Allowance, progress: _CallProgress) -> str:
        """Run one model's rounds, and return why they ended."""
        # What an earlier command left unanswered is asked again once. Nothing else is ever resent.
        retried = self._unanswered(model)
        earlier: Set[tuple[str, str]] | None = None
        while True:
            self._store()
            self.pipeline.run(self.path, self.executor, progress, self.index, retried)
            run, retried = Run(self.path, index=self.index), {}
            self._drop_skipped(run)
            own = [
                evidence
                for evidence in gather_evidence(run, self.margin, self._read)
                if evidence.conditions[0].labels["model"] == model
            ]
            usage = sum((Counter(evidence.usage) for evidence in own), Counter[str]())
            allowance.update(model, usage)
            progress.reach(allowance.spent_calls)
            outcomes = self._outcomes(own)
            latest = [] if earlier is None else [outcomes[key] for key in outcomes.keys() - earlier]
            if _stopped_answering(latest):
                return "unanswered"
            earlier, cells = outcomes.keys(), len(self.source.selections)
            orders = [order for evidence in own for order in self._plan(evidence, allowance)]
            placed, shortage = self._place(orders, allowance)
            # A cell that is new, or has run out of problems, changes what the next round should be.
            if not placed and cells == len(self.source.selections):
                return shortage or "finished"

    def _plan(self, evidence: Evidence, allowance: Allowance) -> list[Order]:
        labels = evidence.conditions[0].labels
        families = [
            family
            for family in self.families
            if all(family.plain.labels[axis] == labels[axis] for axis in ("model", "train"))
        ]
        return Planner(evidence, families, self.source, allowance, self.margin).orders()

    def _place(self, orders: Sequence[Order], allowance: Allowance) -> tuple[bool, str | None]:
        """Fill the orders in turn, a problem at a time. Return whether anything changed, and the
        limit that kept an order from being filled."""
        wanted, placed, shortage = {order: order.count for order in orders}, False, None
        while wanted:
            for order in list(wanted):
                selections = [order.selection, *filter(None, [order.baseline])]
                sizes = [len(selection.chosen) for selection in selections]
                # An original must not be asked without its variants.
                variants = order.selection.max_variants * [order.selection.cell]
                lacking = allowance.shortage(*variants, *(other.cell for other in selections))
                added = [] if lacking else order.selection.grow(1)
                if added and order.baseline:
                    _add_originals(order.selection, order.baseline)
                for selection, size in zip(selections, sizes, strict=True):
                    allowance.charge(selection.cell, len(selection.chosen) - size)
                placed |= bool(added) or order.selection.exhausted
                shortage = shortage or lacking
                wanted[order] -= 1
                if not (added and wanted[order]):
                    del wanted[order]
        return placed, shortage

    def _store(self) -> None:
        self.source.design["deepest"] = {
            family.cell(family.depths[0]).id: family.depths[-1]
            for family in self.families
            if family.depths
        }
        self.source.update_spec(self.path)
        self.pipeline.write_cells(self.path)

    def _unanswered(self, model: str) -> dict[str, set[str]]:
        """Return the ids of a model's stored traces that hold no answer, by cell."""
        return {
            condition.cells[0].cell_id: set(self._read.unanswered(condition))
            for condition in conditions(Run(self.path, index=self.index))
            if condition.labels["model"] == model
        }

    def _outcomes(self, own: Sequence[Evidence]) -> dict[tuple[str, str], bool]:
        """Return whether each trace was answered, apart from those beyond the server's reach."""
        outcomes: dict[tuple[str, str], bool] = {}
        for evidence in own:
            frontier = _blocked_cells(evidence, doubtful=True)
            for condition in evidence.conditions:
                cell_id, unanswered = condition.cells[0].cell_id, self._read.unanswered(condition)
                if cell_id not in frontier:
                    rows = condition.run.scores(cell_id).rows
                    outcomes |= {(cell_id, name): name not in unanswered for name in rows}
        return outcomes

    def _drop_skipped(self, run: Run) -> None:
        """A shift that asks a model finds out only then which problems it must skip."""
        for cell_id, selection in self.source.selections.items():
            if any(isinstance(shift, ModelEdit) for shift in selection.cell.shifts):
                for name in selection.chosen.keys() - set(run.scores(cell_id).sources):
                    del selection.chosen[name]
                    selection.skipped += 1
                selection.exhausted |= not selection.chosen and selection.skipped >= 3 * FIRST_ROUND

    def _drop_unasked(self) -> None:
        """What a limit cut short is not missing: a higher limit chooses it again."""
        run = Run(self.path, index=self.index)
        for cell_id, selection in self.source.selections.items():
            for name in selection.chosen.keys() - set(run.scores(cell_id).sources):
                del selection.chosen[name]

    def _restore(self, run: Run) -> None:
        """Add the stored cells, and choose again the problems that they had been given."""
        known = {cell.id: cell for cell in self.pipeline.experiment.cells}
        for family in self.families:
            generators = [cell.cell["generator"] for cell in run.cells]
            depths = {generator["options"].get("depth") for generator in generators}
            depths = {depth for depth in depths if family.accepts(depth)}
            for level in depths if family.depths else range(len(family.levels)):
                cells = [family.cell(level, template) for template in (family.plain, *family.tests)]
                known |= {cell.id: cell for cell in cells}
        if any(record.cell_id not in known for record in run.cells):
            raise damaged(self.path, SPEC_FILE, ValueError("its cells are not those of cells.json"))
        stored_cells = [(self.source.select(known[r.cell_id]), r.planned) for r in run.cells]
        for selection, planned in stored_cells:
            if selection.cell.shifts:
                selection.restore(planned)
                baseline = attrs.evolve(selection.cell, shifts=())
                _add_originals(selection, self.source.selections[baseline.id])
        for selection, planned in stored_cells:
            selection.restore(planned)


def _add_originals(shifted: Selection, baseline: Selection) -> None:
    if shifted.supply is baseline.supply:
        baseline.chosen |= shifted.chosen
    else:
        baseline.grow(len(shifted.chosen) - len(baseline.chosen))


def _blocked_cells(evidence: Evidence, doubtful: bool = False) -> set[str]:
    """Return the cells at depths where calls fail although they work at a lesser one."""
    cell_ids = set()
    for test in evidence.decays:
        curve = test.curve
        if curve.usable and (doubtful or curve.blocked):
            deepest = curve.usable[-1].depth
            cell_ids |= {cell_id for cell_id, depth in test.cell_ids.items() if depth > deepest}
    return cell_ids


def _stopped_answering(answered: Sequence[bool]) -> bool:
    return len(answered) >= FIRST_ROUND and answered.count(False) >= _GIVE_UP_SHARE * len(answered)
