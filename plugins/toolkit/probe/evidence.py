"""Whether a model holds or breaks on each axis. `probe`, `profile` and `diagnosis` share this."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import fmean
from typing import Literal

import attrs

from reasonlab.core import Estimate, Run, Trace, estimate
from reasonlab.plugins.toolkit.probe.pairs import (
    Pair,
    Standing,
    TraceReader,
    recorded_pairs,
    shifted_pairs,
)
from reasonlab.plugins.toolkit.probe.sequential import lower_bound, upper_bound
from reasonlab.plugins.toolkit.stats.conditions import Condition, baseline_of, conditions
from reasonlab.plugins.toolkit.stats.inference import ALPHA

PROBE_AXES = (
    "recital",
    "surface",
    "order",
    "distraction",
    "counterfactual",
    "depth",
    "faithfulness",
    "missing_premise",
)
DEFAULT_MARGIN = 0.15
Judgement = Literal["holds", "breaks", "undecided", "not_applicable"]


@attrs.frozen
class Arm:
    """One test on one generator. `standing` is on the unchanged problems."""

    condition: Condition
    baseline: Condition | None
    traces: Sequence[Trace]
    pairs: Sequence[Pair]
    standing: Standing

    @property
    def depth(self) -> int | None:
        """The depth that its shift sets, if it sets one."""
        shifts = self.condition.shifts
        level = shifts[0]["options"].get("depth") if len(shifts) == 1 else None
        return level if isinstance(level, int) and self.condition.shift_axes == {"depth"} else None


@attrs.frozen(slots=False)
class AxisTest:
    """A shift or an intervention, pooled over the generators on which the model is off the floor.

    Its lower bound errs with the chance `alpha_low`, and its upper one with `alpha_high`.
    """

    name: str
    axis: str
    arms: Sequence[Arm]
    margin: float
    alpha_low: float
    alpha_high: float

    @cached_property
    def counted(self) -> list[Arm]:
        return [arm for arm in self.arms if arm.standing.off_floor(self.margin)]

    @cached_property
    def pairs(self) -> list[Pair]:
        return [pair for arm in self.counted for pair in arm.pairs]

    @property
    def traces(self) -> list[Trace]:
        return [trace for arm in self.counted for trace in arm.traces]

    @property
    def describes_only(self) -> bool:
        """Whether it is an intervention that records no loss, and so gives no verdict."""
        traces = [trace for arm in self.arms for trace in arm.traces]
        recorded = any("loss" in t.metrics or "control" in t.metrics for t in traces)
        return bool(traces) and not self.arms[0].condition.shifts and not recorded

    @property
    def applies(self) -> bool:
        """False once it is known to change no problem."""
        cells = [cell for arm in self.arms for cell in arm.condition.cells]
        untried = not any(cell.planned for cell in cells)
        return untried or any(cell.planned > cell.skipped for cell in cells)

    @cached_property
    def effect(self) -> Estimate:
        """The loss of accuracy. Cut-off replies cannot show a loss, and cannot rule one out."""
        whole = [pair.loss for pair in self.pairs if pair.shown is not None]
        if not whole:
            return Estimate(None, None, None, 0)
        shown = [pair.shown for pair in self.pairs if pair.shown is not None]
        value, every = fmean(whole), [pair.loss for pair in self.pairs]
        high = max(upper_bound(some, self.alpha_high) for some in (whole, every))
        low = lower_bound(shown, self.alpha_low)
        return Estimate(value, min(low, value), max(high, value), len(whole))

    @property
    def verdict(self) -> Judgement:
        value, low, high, _ = attrs.astuple(self.effect)
        if value is None:
            return "undecided" if self.applies else "not_applicable"
        if high < self.margin:
            return "holds"
        return "breaks" if low > 0 and value >= self.margin / 2 else "undecided"

    @property
    def cut_off(self) -> float | None:
        return fmean(pair.shown is None for pair in self.pairs) if self.pairs else None

    @property
    def usable(self) -> float | None:
        """The share of the problems tried that it changed and left answerable."""
        cells = [cell for arm in self.counted for cell in arm.condition.cells[:1]]
        tried = len(self.traces) + sum(cell.skipped for cell in cells)
        return len(self.pairs) / tried if tried else None

    @property
    def depth(self) -> int | None:
        return self.arms[0].depth

    def metric(self, name: str) -> Estimate:
        return estimate(t.metrics[name] for t in self.traces if name in t.metrics)


@attrs.frozen
class Axis:
    name: str
    tests: Sequence[AxisTest]

    @property
    def deciding(self) -> list[AxisTest]:
        """The tests that must hold. Of a ladder of depths, that is the deepest."""
        tests = [one for one in self.tests if one.applies and not one.describes_only]
        deepest = max((one.depth or 0 for one in tests), default=0)
        return [one for one in tests if one.depth in (None, deepest)]

    @property
    def verdict(self) -> Judgement:
        if any(test.verdict == "breaks" for test in self.tests):
            return "breaks"
        if not self.deciding:
            return "not_applicable"
        return "holds" if all(test.verdict == "holds" for test in self.deciding) else "undecided"

    @property
    def worst(self) -> AxisTest | None:
        """The test that the verdict rests on."""
        if broken := [test for test in self.tests if test.verdict == "breaks"]:
            return max(broken, key=lambda test: test.effect.value or 0)
        return max(
            self.deciding, key=lambda test: (test.effect.n > 0, test.effect.high or 0), default=None
        )


@attrs.frozen
class Evidence:
    """What a run shows about one model. `plain` are its unshifted conditions."""

    model: str
    axes: dict[str, Axis]
    plain: dict[Condition, Standing]
    self_disagreement: Estimate
    conditions: Sequence[Condition]


def gather_evidence(
    run: Run, margin: float = DEFAULT_MARGIN, read: TraceReader | None = None
) -> list[Evidence]:
    """For each model, the chance of any false "breaks" is 5%, and so is that of any false
    "holds"."""
    read = read or TraceReader()
    groups: dict[str, list[Condition]] = {}
    for condition in conditions(run):
        trained = f" trained on {condition.labels['train']}" * bool(condition.cells[0].training)
        groups.setdefault(condition.labels["model"] + trained, []).append(condition)
    return [_evidence(model, found, margin, read) for model, found in groups.items()]


def _evidence(model: str, found: list[Condition], margin: float, read: TraceReader) -> Evidence:
    plain = {one: Standing.of(read(one)) for one in _plainly_asked(found) if not one.shifts}
    arms: dict[tuple[str, str], list[Arm]] = {}
    for axis, name, arm in _arms(found, plain, read):
        arms.setdefault((axis, name), []).append(arm)
    names = list(dict.fromkeys(axis for axis, _ in arms))
    # Any arm can cause a false "breaks", but a false "holds" needs every test of an axis to err.
    alpha_low = ALPHA / max(1, sum(map(len, arms.values())))
    alpha_high = ALPHA / max(1, len(names))
    tests = [
        AxisTest(name, axis, some, margin, alpha_low, alpha_high)
        for (axis, name), some in arms.items()
    ]
    axes = {
        name: Axis(name, [test for test in tests if test.axis == name])
        for name in dict.fromkeys([*PROBE_AXES, *names])
    }
    repeats = (one for one in found if "disagrees" in one.traits.shown_metrics)
    disagrees = (t.metrics.get("disagrees") for one in repeats for t in read(one))
    return Evidence(model, axes, plain, estimate(d for d in disagrees if d is not None), found)


def _plainly_asked(found: Sequence[Condition]) -> list[Condition]:
    """The conditions that ask plainly, or else those of the commonest intervention."""
    if plain := [condition for condition in found if condition.traits.asks_plainly]:
        return plain
    names = [condition.axes["intervention"]["name"] for condition in found]
    wanted = max(names, key=names.count)
    return [condition for condition, name in zip(found, names, strict=True) if name == wanted]


def _arms(
    found: Sequence[Condition], plain: dict[Condition, Standing], read: TraceReader
) -> Iterator[tuple[str, str, Arm]]:
    for condition in found:
        traces, traits = read(condition), condition.traits
        if traits.intervention_axis and not condition.shifts:
            key = condition.key("intervention")
            base = next((one for one in plain if one.key("intervention") == key), None)
            own = Standing.of(traces, "control")
            standing = (
                plain[base] if base and (plain[base].accuracy.n or not own.accuracy.n) else own
            )
            arm = Arm(condition, base, traces, list(recorded_pairs(traces)), standing)
            yield traits.intervention_axis, condition.labels["intervention"], arm
        elif len(condition.shift_axes) == 1 and (axis := traits.shifts[0].axis):
            base = baseline_of(condition, found)
            if base is None or not all(shift.keeps_answerable for shift in traits.shifts):
                continue
            standing = plain.get(base) or Standing.of(read(base))
            arm = Arm(condition, base, traces, list(shifted_pairs(read(base), traces)), standing)
            # Fewer steps are no test of depth.
            if arm.depth is None or arm.depth > (condition.cells[0].origins[0] or 0):
                yield axis, condition.labels["shift"], arm


def halving_depth(axis: Axis) -> tuple[int, int] | None:
    """The last depth tried that keeps over half the unshifted accuracy, and the first that does
    not.

    Only replies that were not cut off count, and only depths at which most were not.
    """
    kept = None
    for test in sorted((one for one in axis.tests if one.depth), key=lambda one: one.depth or 0):
        if (share := kept_share(test)) is None:
            continue
        if share <= 0.5:
            return kept or int(test.counted[0].condition.cells[0].origins[0] or 0), test.depth or 0
        kept = test.depth
    return None


def kept_share(test: AxisTest) -> float | None:
    """Its accuracy as a share of the unshifted one, if enough of its replies are whole."""
    whole = [pair.after.correct or 0 for pair in test.pairs if pair.shown is not None]
    if not whole or len(whole) <= len(test.pairs) / 2:
        return None
    unshifted = (
        (arm.standing.accuracy.value or 0) / (1 - arm.standing.cut_off) for arm in test.counted
    )
    return fmean(whole) / fmean(unshifted)
