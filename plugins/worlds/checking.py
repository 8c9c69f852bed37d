"""Setting the states that a model speaks of against the simulator's."""

import re
from collections.abc import Iterator
from statistics import fmean

from reasonlab.core import Trace, Verdict
from reasonlab.plugins.toolkit.answers import split_sentences, statements
from reasonlab.plugins.worlds.family import State, any_of
from reasonlab.plugins.worlds.world import World

_UNSAID = re.compile(r"\b(?:if|would|could|might|suppose|assum\w+|whether|not|no longer)\b|n't|\?")
_AT_FIRST = re.compile(r"\b(?:initial|original|at (?:first|the (?:start|beginning))|start|begin)")
_AT_LAST = re.compile(r"\b(?:(?:at|in) the end|final(?:ly)?|after all)\b")
_AFTER = re.compile(r"\b(?:after|now|leav\w+|mak\w+|reach\w*|arriv\w+|ends?|becomes|to)\b")
_LONGEST = 2000


class _Follower:
    """Follows a trace through the simulator's history.

    A sentence that names a step, such as "day 3", is held to that step. Any other claim is right
    if it is true now or at its subject's next change, and wrong if it is never true. One that is
    true only at some other time is left unchecked.
    """

    def __init__(self, world: World) -> None:
        self._family, self._index = family, index = world.family, world.index
        self.plan = [label.lower() for label in family.plan(index)]
        history = world.history()
        if not family.unit:
            history = [family.fixed_state(index, history[-1])]
        self._history: list[State] = [{k.lower(): v.lower() for k, v in s.items()} for s in history]
        self._anchor = (
            re.compile(rf"\b{family.unit.lower()} {any_of(self.plan)}") if family.unit else None
        )
        self._now = 0
        self._named: int | None = None
        self.reached: set[object] = set()
        """The steps whose results were checked."""

    def check(self, step: str) -> Iterator[tuple[bool, str]]:
        """For each claim that can be checked: whether it holds, and the truth in words."""
        text = re.sub(r"[*_`$]{2}|[`$\"]|\\[()]", "", step[:_LONGEST])
        self._named = None
        for sentence in (s.lower() for line in text.splitlines() for s in split_sentences(line)):
            anchors = list(self._anchor.finditer(sentence)) if self._anchor else []
            claims = [] if _UNSAID.search(sentence) else self._family.claims(self._index, sentence)
            for at, subject, value in sorted(claims):
                before = [anchor for anchor in anchors if anchor.start() < at] or anchors[:1]
                named = self.plan.index(before[-1][1]) + 1 if before else self._named
                if result := self._judge(subject, value, named, sentence, at):
                    yield result
            if len(anchors) == 1 and not _UNSAID.search(sentence):
                self._named = self.plan.index(anchors[0][1]) + 1

    def _judge(
        self, subject: str, value: str, named: int | None, sentence: str, at: int
    ) -> tuple[bool, str] | None:
        history, last = self._history, len(self._history) - 1
        # The tool that is used in a step is the one that was needed before it.
        used, subject = subject == "used", "tool" if subject == "used" else subject
        if subject not in history[0]:
            return None
        values, sure = [state[subject] for state in history], True
        if named is not None:
            done = _AFTER.search(sentence[: at + 12]) and "before" not in sentence
            times = [named - 1] if used else [named] if done else [named, named - 1]
        elif _AT_FIRST.search(sentence) and not used:
            times = [0]
        elif _AT_LAST.search(sentence) and not used:
            times = [last]
        else:
            changes = (t for t in range(self._now, last + 1) if values[t] != values[self._now])
            times, sure = [self._now, next(changes, self._now)], False
        true = next((time for time in times if values[time] == value), None)
        if true is None and not sure and value in values:
            return None
        time = times[0] if true is None else true
        self._now = time
        self.reached.add(time if self._anchor else subject)
        when = f" after {self._family.unit.lower()} {self.plan[time - 1]}" if time else ""
        return true is not None, f"It has {value} for {subject}, which is {values[time]}{when}."

    @property
    def coverage(self) -> float:
        steps = set(range(1, len(self.plan) + 1)) if self._anchor else set(self.plan)
        return len(self.reached & steps) / len(steps)


def check_states(trace: Trace) -> Verdict:
    follower = _Follower(World(trace.factors["family"], list(map(tuple, trace.factors["facts"]))))
    # What a simulator returned is not the model's claim.
    checks = [
        [] if channel == "tool_result" else list(follower.check(step))
        for step, channel in zip(trace.steps, trace.channels, strict=True)
    ]
    claims = [holds for step in checks for holds, _ in step]
    if not claims:
        return Verdict(status="unchecked", scores=[None] * len(checks))
    if trace.answer is not None and statements(trace.steps[-1]):
        checks[-1].append((bool(trace.correct), f"The answer is {trace.gold}, not {trace.answer}."))
    scores = [float(all(holds for holds, _ in step)) if step else None for step in checks]
    known = [score for score in scores if score is not None]
    reasons = [truth for step in checks for holds, truth in step if not holds]
    return Verdict(
        scores=scores,
        score=fmean(known),
        first_error=scores.index(0) if reasons else None,
        metrics={
            "consistency": fmean(claims),
            "steps_checked": len(known) / len(scores),
            "updates_checked": follower.coverage,
        },
        details={"claims": len(claims)} | ({"reason": reasons[0]} if reasons else {}),
    )
