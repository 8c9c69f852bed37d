"""Whether a model's errors land on the answer that a shortcut would give."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from fractions import Fraction
from functools import lru_cache
from statistics import fmean

import attrs

from reasonlab.core import UNDETERMINED, Estimate, Trace, wilson
from reasonlab.plugins.toolkit.answers import find_numbers
from reasonlab.plugins.toolkit.probe.pairs import Pair, chance_of, question_of

# If chance puts this share of errors on the shortcut, the questions have only two answers.
_TWO_ANSWERS = 0.9
_ALPHA = 0.005
# Even among unlimited answers, some slips land on a given one.
_MIN_CHANCE = 0.05


@attrs.frozen
class ShortcutUse:
    """`rate` is the share of replies that give the shortcut's answer, and `among_errors` the share
    of wrong ones. `expected` is what the controls predict for the second."""

    rate: Estimate
    among_errors: Estimate
    expected: float
    significant: bool

    @property
    def is_suspected(self) -> bool:
        """Whether most replies that chance leaves land on the shortcut, too few to show it."""
        if self.significant:
            return False
        if self.expected > _TWO_ANSWERS:
            return (self.rate.value or 0) > 0.75
        return (self.among_errors.value or 0) > (1 + self.expected) / 2


def shortcut_answers(pair: Pair) -> list[str]:
    """Return the wrong answers that a shortcut would give to a changed problem.

    An edit states them under "shortcut". If it does not and the gold has changed, the shortcut is
    to give the old answer.
    """
    after = pair.after
    stated = after.details.get("shortcut", after.factors.get("shortcut"))
    if stated is None and pair.before and after.source_id and after.gold != UNDETERMINED:
        stated = pair.before.gold
    answers = stated if isinstance(stated, list | tuple) else [] if stated is None else [stated]
    golds = {_meaning(str(gold)) for gold in (after.gold, *after.other_golds)}
    return [str(answer) for answer in answers if _meaning(str(answer)) not in golds]


def took_shortcut(pair: Pair) -> bool:
    """Whether the changed problem got a shortcut's answer, or any answer if it has none."""
    after = pair.after
    if after.correct or after.answer is None:
        return False
    return after.gold == UNDETERMINED or _meaning(after.answer) in _lures(pair)


def shortcut_use(pairs: Sequence[Pair], controls: Sequence[Trace] = ()) -> ShortcutUse | None:
    """Test whether errors land on the shortcut's answer more often than chance explains.

    The test is among errors, since a harder problem alone brings more errors of every sort.
    `controls` are traces of a placebo. The result is None if the edit names no shortcut.
    """
    from scipy.special import bdtrc

    by_question: dict[Hashable, Pair] = {}
    for pair in pairs:
        if pair.shown is not None and (pair.after.gold == UNDETERMINED or _lures(pair)):
            by_question.setdefault(question_of(pair.after), pair)
    if not (lured := list(by_question.values())):
        return None
    errors = [pair for pair in lured if not pair.after.correct]
    hits = sum(map(took_shortcut, errors))
    trials, expected = len(errors), _expected_share(errors, lured, controls)
    # With two possible answers every error is the shortcut's, so it must beat a coin instead.
    tested_against = expected
    if expected > _TWO_ANSWERS:
        trials, tested_against = len(lured), 0.5
    significant = hits > 0 and bdtrc(hits - 1, trials, tested_against) < _ALPHA
    return ShortcutUse(
        wilson(hits, len(lured)), wilson(hits, len(errors)), expected, bool(significant)
    )


def _expected_share(
    errors: Sequence[Pair], lured: Sequence[Pair], controls: Sequence[Trace]
) -> float:
    """Return the greatest of the shares that guessing, unrelated problems and controls predict."""
    if not errors:
        return _MIN_CHANCE
    if all(pair.after.gold == UNDETERMINED for pair in errors):
        return 0.5
    by_answer = _chance_of_another_lure(
        [_meaning(pair.after.answer or "") for pair in errors],
        [_lures(pair) for pair in errors],
        [_lures(pair) for pair in lured],
    )
    by_distance = _chance_of_another_lure(
        [_distance(pair.after, _meaning(pair.after.answer or "")) for pair in errors],
        [_lure_distances(pair) for pair in errors],
        [_lure_distances(pair) for pair in lured],
    )
    guessing = fmean(_chance_of_guessing_a_lure(pair, lured) for pair in errors)
    return max(_MIN_CHANCE, guessing, by_answer, by_distance, _share_in_controls(lured, controls))


def _chance_of_guessing_a_lure(pair: Pair, lured: Sequence[Pair]) -> float:
    chance = chance_of(pair.after)
    if not chance and len(lured) >= 8 and _has_two_answers(lured):
        chance = 0.5
    return min(1.0, len(_lures(pair)) * chance / (1 - chance))


def _has_two_answers(lured: Sequence[Pair]) -> bool:
    seen: set[Hashable] = set()
    for pair in lured:
        seen |= {_meaning(str(pair.after.gold)), *_lures(pair)}
        if len(seen) > 2:
            return False
    return True


def _chance_of_another_lure(
    answers: Sequence[Hashable],
    own_lures: Sequence[frozenset[Hashable]],
    all_lures: Sequence[frozenset[Hashable]],
) -> float:
    """Return how often a wrong answer equals the lure of an unrelated problem."""
    counts = Counter(all_lures)
    shares = []
    for answer, own in zip(answers, own_lures, strict=True):
        others = {lures: count for lures, count in counts.items() if lures != own}
        hits = sum(count for lures, count in others.items() if answer in lures)
        shares.append(hits / sum(others.values()) if others else 0.0)
    return fmean(shares)


def _share_in_controls(lured: Sequence[Pair], controls: Sequence[Trace]) -> float:
    """Return how often errors give the same answers when the problem holds no lure."""
    placebos = {trace.source_id: trace for trace in controls}
    landed = [
        _meaning(control.answer or "") in _lures(pair)
        for pair in lured
        for control in (pair.before, placebos.get(pair.after.source_id))
        if control and control.correct is False and control.gold == pair.after.gold
    ]
    return sum(landed) / (len(landed) + 1)


def _lures(pair: Pair) -> frozenset[Hashable]:
    return frozenset(map(_meaning, shortcut_answers(pair)))


def _lure_distances(pair: Pair) -> frozenset[Hashable]:
    return frozenset(_distance(pair.after, lure) for lure in _lures(pair)) - {None}


def _distance(trace: Trace, answer: Hashable) -> Hashable:
    gold = _meaning(str(trace.gold))
    return answer - gold if isinstance(answer, Fraction) and isinstance(gold, Fraction) else None


@lru_cache(maxsize=8192)
def _meaning(answer: str) -> Hashable:
    """Return the value of a short answer that holds one number, and otherwise its words."""
    words = re.findall(r"\w+", answer.casefold())
    numbers = list(find_numbers(answer)) if len(words) <= 4 else []
    return numbers[0].value if len(numbers) == 1 else " ".join(words)
