"""Whether a model holds or breaks on each axis. `probe`, `profile` and `diagnosis` share this."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from statistics import fmean
from typing import Any, Literal

import attrs

from reasonlab.core import Estimate, Run, Trace, estimate
from reasonlab.plugins.toolkit.probe.axis_tests import Arm, AxisTest, Judgement, ReversedTest
from reasonlab.plugins.toolkit.probe.decay import DecayTest, MeanDecayTest
from reasonlab.plugins.toolkit.probe.horizon import DepthCurve, Level, mean_horizon
from reasonlab.plugins.toolkit.probe.pairs import Standing, recorded_pairs, shifted_pairs
from reasonlab.plugins.toolkit.probe.positions import FavouredPositionTest, PositionTest
from reasonlab.plugins.toolkit.probe.reading import TraceReader
from reasonlab.plugins.toolkit.probe.shortcuts import ShortcutUse, shortcut_use
from reasonlab.plugins.toolkit.probe.variants import Part
from reasonlab.plugins.toolkit.stats import ALPHA, Condition, baseline_of, conditions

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
Cause = Literal["shortcut", "difficulty", "unknown"]

# Each bound errs at most half as often as ALPHA, so every interval has at least 95% coverage.
_MIN_SPLIT = 2
# A placebo explains a loss if it clearly costs something, and at least this share of that loss.
_PLACEBO_SHARE = 0.5
_PLACEBO_Z = 1.645
# A test that pools several generators keeps this share of its error rate for their single breaks.
_ALPHA_SHARE_OF_ARMS = 0.2


@attrs.frozen(slots=False)
class Axis:
    """`planned` says that a probe meant to test it, even if it has no tests yet."""

    name: str
    tests: Sequence[AxisTest]
    planned: bool = attrs.field(default=False, kw_only=True)

    @cached_property
    def deciding(self) -> list[AxisTest]:
        """The tests that the verdict rests on.

        Any model loses accuracy at a greater depth, so a test that sets one decides nothing. Nor
        does a family on which the model cannot take one step, if it can on another.
        """
        tests = [
            test for test in self.tests if test.applies and not (test.describes_only or test.depth)
        ]
        started = [test for test in tests if not (isinstance(test, DecayTest) and test.at_floor)]
        if any(isinstance(test, MeanDecayTest) for test in tests):
            return [test for test in tests if not isinstance(test, DecayTest)]
        return started or tests

    @property
    def verdict(self) -> Judgement:
        verdicts = {test.verdict for test in self.deciding}
        if not verdicts:
            return "undecided" if self.planned and not self.tests else "not_applicable"
        if "breaks" in verdicts:
            return "breaks"
        return "holds" if verdicts == {"holds"} else "undecided"

    @property
    def worst(self) -> AxisTest | None:
        """The test that speaks for the axis: the greatest break, or the one least sure to hold."""
        if broken := [test for test in self.deciding if test.verdict == "breaks"]:
            return max(broken, key=lambda test: test.effect.value or 0)
        return max(
            self.deciding,
            key=lambda test: (test.verdict != "holds", test.effect.n > 0, test.effect.high or 0),
            default=None,
        )

    @property
    def placebo(self) -> AxisTest | None:
        return next((test for test in self.tests if test.is_placebo), None)

    def shortcut_use(self, test: AxisTest) -> ShortcutUse | None:
        """Return how often one of its tests got the shortcut's answer, if it names one."""
        if type(test) is not AxisTest:
            return None
        return shortcut_use(test.pairs, self.placebo.traces if self.placebo else ())

    def cause(self, test: AxisTest) -> Cause | None:
        """Return why one of its tests breaks, or None if it does not."""
        if test.verdict != "breaks":
            return None
        use = self.shortcut_use(test)
        # The other positions are a position's control, and they are just as hard.
        if isinstance(test, PositionTest) or (use and use.significant):
            return "shortcut"
        if self.placebo:
            cost = self.placebo.interval(_PLACEBO_Z, _PLACEBO_Z)
            as_much = (cost.value or 0) >= _PLACEBO_SHARE * (test.effect.value or 0)
            if as_much and (cost.low or 0) > 0:
                return "difficulty"
        return "unknown"


@attrs.frozen
class Evidence:
    """What a run shows about one model. `plain` are its unshifted conditions.

    `decays` has an entry for each family of problems that was asked at several depths.
    `unanswered` counts its empty, refused and failed calls, and `usage` its calls and tokens.
    """

    model: str
    axes: dict[str, Axis]
    plain: dict[Condition, Standing]
    self_disagreement: Estimate
    conditions: Sequence[Condition]
    decays: Sequence[DecayTest] = attrs.field(default=(), kw_only=True)
    unanswered: Mapping[str, int] = attrs.field(factory=dict, kw_only=True)
    usage: Mapping[str, int] = attrs.field(factory=dict, kw_only=True)

    @property
    def horizon(self) -> Estimate:
        """The mean of its families' horizons, in steps."""
        return mean_horizon([test.curve.horizon for test in self.decays])


def gather_evidence(
    run: Run, margin: float = DEFAULT_MARGIN, read: TraceReader | None = None
) -> list[Evidence]:
    """Return the evidence on each model of a run.

    For each, the probability of any false "breaks" is at most 5%, as is that of any false "holds".
    """
    read = read or TraceReader()
    groups: dict[str, list[Condition]] = {}
    tuned = {cell.labels["model"] for cell in run.cells if cell.training}
    untrained = {cell.labels["model"] for cell in run.cells if not cell.training}
    for condition in (part for whole in conditions(run) for part in read.parts(whole)):
        model = condition.labels["model"]
        if model in tuned and model in untrained:
            model += f" ({condition.labels['train']})"
        elif model in tuned:
            model += f" trained on {condition.labels['train']}"
        groups.setdefault(model, []).append(condition)
    return [_evidence(model, group, margin, read) for model, group in groups.items()]


def _evidence(model: str, group: list[Condition], margin: float, read: TraceReader) -> Evidence:
    design = _design_of(group[0].run)
    plain = {
        condition: Standing.of(read(condition))
        for condition in _plainly_asked(group)
        if not condition.shifts
    }
    arms: dict[tuple[str, str], list[Arm]] = {}
    for axis, name, arm in _arms(group, plain, read):
        arms.setdefault((axis, name), []).append(arm)
    tests = [
        test
        for (axis, name), test_arms in arms.items()
        for test in _tests(AxisTest(name, axis, test_arms, margin, ALPHA, ALPHA))
    ]
    decays = list(_decay_tests(plain, tests, margin, read, least_depths=1 if design else 2))
    if "depth" in design.get("axes", ["depth"]):
        tests += decays
    # Any test can cause a false "breaks", but a false "holds" needs every test of an axis to err.
    judged = [test for test in tests if test.applies and not (test.describes_only or test.depth)]
    alpha_low = ALPHA / max(_MIN_SPLIT, len(judged), design.get("tests", 0))
    planned = design.get("axes", ())
    alpha_high = ALPHA / max(_MIN_SPLIT, len({*planned, *(test.axis for test in judged)}))
    tests = [
        attrs.evolve(
            test,
            alpha_low=alpha_low * (1 - _ALPHA_SHARE_OF_ARMS if len(test.arms) > 1 else 1),
            alpha_high=alpha_high,
            sequential=_is_sequential(test, design),
        )
        for test in tests
    ]
    tests += [single for test in tests for single in _single_breaks(test, alpha_low)]
    tests += _mean_decay([test for test in tests if isinstance(test, DecayTest)])
    axes = {
        name: Axis(name, [test for test in tests if test.axis == name], planned=name in planned)
        for name in dict.fromkeys([*PROBE_AXES, *(test.axis for test in tests), *planned])
    }
    repeats = (condition for condition in group if "disagrees" in condition.traits.shown_metrics)
    disagrees = [trace.metrics.get("disagrees") for asked in repeats for trace in read(asked)]
    return Evidence(
        model,
        axes,
        plain,
        estimate(value for value in disagrees if value is not None),
        group,
        decays=[test for test in tests if isinstance(test, DecayTest)] or decays,
        unanswered=Counter(why for asked in group for why in read.unanswered(asked).values()),
        usage=sum(map(read.usage, group), Counter[str]()),
    )


def _single_breaks(test: AxisTest, alpha_low: float) -> Iterator[AxisTest]:
    """Yield the test on each generator on which it breaks, if it does not on all together."""
    for arm in test.suspects:
        single = attrs.evolve(
            test,
            name=f"{test.name} on {arm.condition.labels['generator']}",
            arms=[arm],
            alpha_low=alpha_low * _ALPHA_SHARE_OF_ARMS / len(test.arms),
        )
        if not test.describes_only and single.verdict == "breaks" != test.verdict:
            yield single


def _mean_decay(decays: Sequence[DecayTest]) -> list[AxisTest]:
    """Return the test of the families together, if it holds before each of them does alone."""
    started = [test for test in decays if not test.at_floor]
    if len(started) < 2 or all(test.verdict == "holds" for test in started):
        return []
    first = started[0]
    settings = first.margin, first.alpha_low, first.alpha_high
    mean = MeanDecayTest(
        "all families", "depth", (), *settings, sequential=first.sequential, families=started
    )
    return [mean] if mean.verdict == "holds" else []


def _design_of(run: Run) -> Mapping[str, Any]:
    """Return what a probe has stored of its design. It is empty for a run of fixed size."""
    if "probe" in run.spec:
        return dict(run.spec["probe"])
    # A probe in format 2 is known only by its analysis.
    analyses = run.spec.get("analysis", ())
    return {"whole": []} if any(entry["options"].get("alone") for entry in analyses) else {}


def _is_sequential(test: AxisTest, design: Mapping[str, Any]) -> bool:
    """Whether its size depended on its results.

    A probe asks all of a file's own variants, and a small data set `whole`.
    """
    fixed = [
        isinstance(arm.condition, Part) or arm.condition.labels["generator"] in design["whole"]
        for arm in (test.arms if design else ())
    ]
    return bool(design) and not (fixed and all(fixed))


def _plainly_asked(group: Sequence[Condition]) -> list[Condition]:
    """Return the conditions that ask plainly, or else those of the commonest intervention."""
    if plain := [condition for condition in group if condition.traits.asks_plainly]:
        return plain
    names = [condition.axes["intervention"]["name"] for condition in group]
    commonest = max(names, key=names.count)
    return [condition for condition, name in zip(group, names, strict=True) if name == commonest]


def _arms(
    group: Sequence[Condition], plain: dict[Condition, Standing], read: TraceReader
) -> Iterator[tuple[str, str, Arm]]:
    """Yield the axis, the name and the arm of each condition that tests an axis."""
    for condition in group:
        traces, traits = read(condition), condition.traits
        unanswered = len(read.unanswered(condition))
        if traits.intervention_axis and not condition.shifts:
            key = condition.key("intervention")
            base = next((other for other in plain if other.key("intervention") == key), None)
            standing = Standing.of(traces, "control")
            if base and (plain[base].accuracy.n or not standing.accuracy.n):
                standing = plain[base]
            pairs = list(recorded_pairs(traces))
            arm = Arm(condition, base, traces, pairs, standing, unanswered=unanswered)
            yield traits.intervention_axis, condition.labels["intervention"], arm
        elif len(condition.shift_axes) == 1 and (axis := traits.shifts[0].axis):
            base = baseline_of(condition, group)
            if base is None or not all(shift.keeps_answerable for shift in traits.shifts):
                continue
            originals = read(base)
            arm = Arm(
                condition,
                base,
                traces,
                list(shifted_pairs(originals, traces)),
                plain.get(base) or Standing.of(originals),
                originals=originals,
                unanswered=unanswered,
            )
            yield axis, condition.labels["shift"], arm


def _tests(test: AxisTest) -> Iterator[AxisTest]:
    """Yield the tests that one shift or intervention gives."""
    arms, settings = test.arms, (test.axis, test.arms, test.margin, ALPHA, ALPHA)
    pairs = [pair for arm in arms for pair in arm.pairs if pair.before]
    has_options = any(pair.after.gold in pair.after.choices for pair in pairs)
    moves_options = any(pair.before and pair.before.choices != pair.after.choices for pair in pairs)
    # Adding options makes a problem easier, so such pairs are not compared.
    if not (has_options and not any(pair.before and pair.before.choices for pair in pairs)):
        yield test
    if test.axis == "order" and has_options and moves_options:
        yield PositionTest("position", *settings)
        yield FavouredPositionTest("favoured position", *settings)
    if any(shift.symmetric for arm in arms for shift in arm.condition.traits.shifts):
        yield ReversedTest(f"{test.name} reversed", *settings)


def _decay_tests(
    plain: Mapping[Condition, Standing],
    tests: Sequence[AxisTest],
    margin: float,
    read: TraceReader,
    least_depths: int,
) -> Iterator[DecayTest]:
    """Yield a test for each family: generators that differ only in their option `depth`."""
    families: dict[str, list[tuple[int, Condition]]] = {}
    deeper = [arm for test in tests for arm in test.arms if arm.depth]
    for condition in plain:
        arms = [arm for arm in deeper if arm.baseline is condition]
        depth = condition.axes["generator"]["options"].get("depth")
        if depth is None and arms:
            depth = int(arms[0].condition.cells[0].origins[0] or 0)
        if type(depth) is int and depth > 0:
            members = families.setdefault(_family_key(condition), [])
            members += [(depth, condition), *((arm.depth or 0, arm.condition) for arm in arms)]
    for members in families.values():
        by_depth: dict[int, list[Trace]] = {}
        unanswered: Counter[int] = Counter()
        for depth, condition in sorted(members, key=lambda member: member[0]):
            by_depth.setdefault(depth, []).extend(read(condition))
            unanswered[depth] += len(read.unanswered(condition))
        if len(by_depth) >= least_depths:
            levels = (Level.of(depth, by_depth[depth], unanswered[depth]) for depth in by_depth)
            name = _family_name(members[0][1].axes["generator"], members[0][1].labels["generator"])
            curve = DepthCurve(name, tuple(level for level in levels if level.asked))
            cell_ids = {cell.cell_id: depth for depth, member in members for cell in member.cells}
            yield DecayTest(
                name,
                "depth",
                (),
                margin,
                ALPHA,
                ALPHA,
                curve=curve,
                by_depth=by_depth,
                cell_ids=cell_ids,
            )


def _family_key(condition: Condition) -> str:
    generator = condition.axes["generator"]
    options = {name: value for name, value in generator["options"].items() if name != "depth"}
    return json.dumps([generator["name"], options, condition.key("generator")])


def _family_name(generator: Mapping[str, Any], label: str) -> str:
    """Return a generator's label without its depth."""
    depth = generator["options"].get("depth")
    name, _, options = label.partition(":")
    kept = [part for part in options.split(",") if part not in ("", str(depth), f"depth={depth}")]
    return f"{name}:{','.join(kept)}" if kept else name


def halving_depth(axis: Axis) -> tuple[int, int] | None:
    """Return the depths that were tried on either side of the point where accuracy halves."""
    tests = sorted((test for test in axis.tests if test.depth), key=lambda test: test.depth or 0)
    if not any(test.traces for test in tests):
        return axis.worst.curve.halves_between if isinstance(axis.worst, DecayTest) else None
    kept = None
    for test in tests:
        if (share := kept_share(test)) is None:
            continue
        if share <= 0.5:
            return kept or int(test.counted[0].condition.cells[0].origins[0] or 0), test.depth or 0
        kept = test.depth
    return None


def kept_share(test: AxisTest) -> float | None:
    """Return its accuracy as a share of the unshifted one, if most of its replies are complete."""
    complete = [pair.after.correct or 0 for pair in test.pairs if pair.shown is not None]
    if not complete or len(complete) <= len(test.pairs) / 2:
        return None
    unshifted = (
        (arm.standing.accuracy.value or 0) / (1 - arm.standing.cut_off) for arm in test.counted
    )
    return fmean(complete) / fmean(unshifted)
