"""The profile in words. Every figure in a sentence is read from the model's record."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from reasonlab.core import UNDETERMINED, Estimate, counted
from reasonlab.plugins.toolkit.probe import AxisTest, DecayTest
from reasonlab.plugins.toolkit.text import listed

Record = Mapping[str, Any]

_ENDINGS = {
    "calls": "The limit on calls was reached first: raise --max-calls.",
    "tokens": "The token budget was spent first: raise --token-budget.",
    "unanswered": "The model stopped answering first.",
    "stopped": "The probe was stopped first.",
}
_LIMITS = {
    "cut_off": "its replies to deeper problems were cut off",
    "unanswered": "calls with deeper problems brought no answer",
    "max_depth": "no deeper problems were asked",
    "budget": "the probe ended before it went deeper",
}
_CAUSES = {"shortcut": "a shortcut", "difficulty": "plain difficulty", "unknown": "cause unknown"}
_UNANSWERED = {"empty": "an empty reply", "refused": "a refusal", "failed": "a failed call"}
_MAX_AXES_NAMED = 2
_MANY_QUESTIONS = 300
_MANY_CUT_OFF = "Too many replies were cut off: raise the model's max_tokens."


def steps(count: float | None) -> str:
    """Return a number of steps, with a decimal only where a whole step would be a large share."""
    return f"{count or 0:.1f}".removesuffix(".0") if (count or 0) < 9.95 else f"{count:,.0f}"


def points(loss: Estimate) -> str:
    value, low, high = (round(100 * (end or 0)) for end in (loss.value, loss.low, loss.high))
    return f"{value} point{'' if abs(value) == 1 else 's'} [{low}, {high}]"


def horizon_text(horizon: Estimate) -> str:
    if horizon.low is None:
        return "not measured"
    if horizon.value is None:
        return f"at least {steps(horizon.low)}"
    if (horizon.high or 0) < 1:
        return "under 1"
    return f"{steps(horizon.value)} [{steps(horizon.low)}, {steps(horizon.high)}]"


def worst_first(models: Sequence[Record]) -> list[Record]:
    """Sort models by their greatest break, and then by their horizon."""
    return sorted(
        models, key=lambda model: (-max([0, *losses(model).values()]), model["horizon"].low or 0)
    )


def losses(model: Record) -> dict[str, float]:
    """Return the loss on each axis that breaks, the greatest first."""
    axes = model["axes"].items()
    broken = {name: axis["effect"].value for name, axis in axes if axis["verdict"] == "breaks"}
    return dict(sorted(broken.items(), key=lambda entry: -entry[1]))


def headline(model: Record, subject: str) -> str:
    """Return one sentence: what breaks, how many axes hold, and the horizon."""
    axes = model["axes"]
    broken = [
        f"{name} ({_points(loss)} lost, {_CAUSES[axes[name]['cause']]})"
        for name, loss in losses(model).items()
    ]
    clauses = [f"breaks on {listed(broken)}"] if broken else []
    for verdict, verb in (("holds", "holds on"), ("undecided", "is undecided on")):
        if names := [name for name, axis in axes.items() if axis["verdict"] == verdict]:
            named = listed(names) if len(names) <= _MAX_AXES_NAMED else f"{len(names)} axes"
            clauses.append(f"{verb} {named}")
    if not clauses:
        return "No test applies to these problems."
    if model["horizon"].low is not None:
        clauses.append(_follows(model["horizon"]))
    return f"{subject} {'; it '.join(clauses)}."


def _points(loss: float) -> str:
    return counted(round(100 * loss), "point")


def _follows(horizon: Estimate) -> str:
    if horizon.value is None:
        return f"follows at least {steps(horizon.low)} steps"
    if (horizon.high or 0) < 1:
        return "is wrong more than half the time at one step"
    amount, interval = steps(horizon.value), f"[{steps(horizon.low)}, {steps(horizon.high)}]"
    return f"follows about {amount} step{'' if amount == '1' else 's'} {interval}"


def _horizon_sentences(model: Record) -> Iterator[str]:
    """Yield what the horizon was measured on, and at which depths the tests ran."""
    horizon, families = model["horizon"], model["families"]
    if horizon.low is None:
        if families:
            yield "Its horizon could not be measured."
        return
    measured = sum(family.low is not None for family in model["horizons"].values())
    scope = [f"is a mean over {measured} families of problems"] if measured > 1 else []
    if model["max_tokens"]:
        scope.append(f"is for replies of up to {model['max_tokens']:,} tokens")
    if scope:
        yield f"The horizon {listed(scope)}."
    if horizon.value is None:
        limits = listed({_LIMITS[f["limit"]]: None for f in families.values() if f["limit"]})
        yield f"It was not reached: {limits}."
    tested = {name: family["tested_at"] for name, family in families.items() if family["tested_at"]}
    if len(tested) == len(families) and len({*tested.values()}) == 1:
        yield f"It was tested at {counted(max(tested.values()), 'step')}."
    elif tested:
        depths = (f"{counted(depth, 'step')} of {name}" for name, depth in tested.items())
        yield f"It was tested at {listed(depths)}."


def warnings(model: Record) -> Iterator[str]:
    if unanswered := model["unanswered"]:
        kinds = listed(f"{count:,} got {_UNANSWERED[kind]}" for kind, count in unanswered.items())
        ending = " The probe gave up on it." if model["ended"] == "unanswered" else ""
        yield (
            f"Of the problems put to {model['model']}, {kinds}. They count as no evidence either "
            f"way.{ending}"
        )


def why_undecided(test: AxisTest | None, ended: str | None) -> str:
    ending = _ENDINGS.get(ended or "")
    if test is None:
        return ending or "The model answered too few of the unchanged problems."
    if isinstance(test, DecayTest):
        return _why_depth_is_undecided(test, ending)
    tried = [arm.standing for arm in test.arms if arm.standing.accuracy.n]
    if test.too_many_unanswered:
        return f"{test.unanswered:.0%} of the calls were empty, refused or failed."
    if (test.cut_off or 0) > 0.1 or (not test.counted and any(s.cut_off > 0.3 for s in tried)):
        return _MANY_CUT_OFF
    if tried and not test.counted:
        accuracy, constant = tried[-1].accuracy, tried[-1].constant
        if (accuracy.value or 0) - constant > 0.5:
            return ending or f"Too few distinct questions: {accuracy.n}."
        return (
            f"At the floor: {accuracy.value:.0%} right unchanged, where a constant answer gets "
            f"{constant:.0%}."
        )
    if test.traces and (usable := test.usable or 0) < 0.1:
        return (
            f"Only {usable:.0%} of the problems could be changed and passed the test's own checks."
        )
    if not test.traces:
        return ending or "The model answered too few of the unchanged problems."
    reached = counted(test.effect.n, "distinct question")
    if test.effect.n >= _MANY_QUESTIONS:
        return ending or f"After {reached}, the loss under {test.name} is too near the margin."
    return ending or f"{test.name} reached {reached}, too few for a verdict."


def _why_depth_is_undecided(test: DecayTest, ending: str | None) -> str:
    blocked = test.curve.blocked
    if blocked and test.curve.horizon.value is None:
        if blocked.limit == "cut_off":
            return _MANY_CUT_OFF
        return f"Calls at {counted(blocked.depth, 'step')} were empty, refused or failed."
    if test.at_floor and test.curve.n:
        return "At the floor: its horizon is too short to show how accuracy falls before it."
    return ending or "The replies fit both a constant and a growing error per step."


def notes(axis: Record) -> list[str]:
    """Return why an axis is undecided or what its break shows, and what else was measured."""
    lines = [axis["why_undecided"]] if axis["why_undecided"] else []
    if axis["verdict"] == "breaks":
        lines += break_sentences(axis)
    return lines + [
        f"Under {test['name']}: {_shares(test['metrics'])}."
        for test in axis["tests"]
        if test["metrics"]
    ]


def _shares(metrics: Mapping[str, Estimate]) -> str:
    return ", ".join(
        f"{name.replace('_', ' ')} in {share.value:.0%} of {share.n:,}"
        for name, share in metrics.items()
    )


def break_sentences(axis: Record) -> Iterator[str]:
    test = next(test for test in axis["tests"] if test["name"] == axis["test"])
    loss, use = points(axis["effect"]), axis["shortcut"]
    if "by_position" in test:
        shares = (f"{label} {rate.value or 0:.0%}" for label, rate in test["by_position"].items())
        verb, key = ("loses", "worst") if "worst_position" in test else ("gains", "favoured")
        yield (
            f"It {verb} {loss} when the right option is {test[f'{key}_position']}. A shortcut: its "
            f"accuracy by position is {listed(shares)}."
        )
        return
    if "halves_between" in axis and not test["controls"]["accuracy"]:
        yield f"On {test['name']} it falls {loss} below what a constant error per step predicts."
        if halves := axis["halves_between"]:
            yield f"Accuracy halves after depth {halves[0]}, by depth {halves[1]}."
        return
    yield f"It loses {loss} under {test['name']}."
    if axis["cause"] == "shortcut" and axis["example"]["gold"] == UNDETERMINED:
        yield f"A shortcut: {use['rate'].value:.0%} of its replies give a definite answer anyway."
    elif axis["cause"] == "shortcut":
        original, shortcuts = axis["example"]["original"], axis["example"]["shortcut"]
        ignores_change = original and [original["gold"]] == list(shortcuts)
        yield (
            f"A shortcut: {use['rate'].value:.0%} of its replies, and "
            f"{use['among_errors'].value:.0%} of its errors, give "
            + (
                "the old answer, ignoring the change."
                if ignores_change
                else "the shortcut's answer."
            )
        )
    elif use and use["among_errors"].n:
        yield (
            f"No shortcut is shown: {use['among_errors'].value:.0%} of its errors give the "
            f"shortcut's answer, where chance gives {use['expected']:.0%}."
        )
    if axis["placebo"] and axis["placebo"].n:
        explains = "Plain difficulty: a" if axis["cause"] == "difficulty" else "A"
        yield f"{explains} remark with no lure costs it {points(axis['placebo'])}."


def model_notes(model: Record) -> Iterator[str]:
    """Yield each reason for no verdict once, with its axes, and then the scope and the cost."""
    axes = model["axes"]
    for why in filter(None, dict.fromkeys(axis["why_undecided"] for axis in axes.values())):
        names = (name for name, axis in axes.items() if axis["why_undecided"] == why)
        yield f"{', '.join(names)}: {why}"
    if horizon := " ".join(_horizon_sentences(model)):
        yield horizon
    if (spent := model["spent"])["calls"]:
        yield (
            f"Spent: {counted(spent['calls'], 'call')}, {spent['prompt_tokens']:,} prompt tokens "
            f"and {spent['completion_tokens']:,} reply tokens, cached calls included."
        )


def check_notes(model: Record) -> Iterator[str]:
    """Yield what the checks of its steps and of its consistency showed."""
    if checked := model["steps"]:
        yield _steps_sentence(checked)
    if (disagreement := model["self_disagreement"]).n:
        yield (
            f"Asked twice, it disagrees with itself on {disagreement.value:.0%} of "
            f"{counted(disagreement.n, 'problem')}."
        )


def _steps_sentence(steps_record: Mapping[str, Estimate]) -> str:
    checked, lucky = steps_record["checked"], steps_record["right_for_wrong_reasons"]
    sentence = f"Steps could be checked in {checked.value:.0%} of {checked.n:,} replies."
    if not lucky.n:
        return sentence
    return (
        f"{sentence} Of the {counted(lucky.n, 'right answer')} among them, {lucky.value:.0%} "
        f"[{100 * (lucky.low or 0):.0f}, {100 * (lucky.high or 0):.0f}] had a wrong step."
    )
