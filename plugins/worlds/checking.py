"""Checking the states that a model reports against the simulator's states."""

import re
from collections.abc import Iterator
from statistics import fmean

from reasonlab.core import Trace, Verdict
from reasonlab.plugins.toolkit.answers import statements
from reasonlab.plugins.toolkit.text import split_sentences
from reasonlab.plugins.worlds.family import State, any_of
from reasonlab.plugins.worlds.world import World

_HYPOTHETICAL_OR_NEGATED = re.compile(
    r"\b(?:if|would|could|might|suppose|assum\w+|whether|not|no longer)\b|n't|\?"
)
_AT_START = re.compile(r"\b(?:initial|original|at (?:first|the (?:start|beginning))|start|begin)")
_AT_END = re.compile(r"\b(?:(?:at|in) the end|final(?:ly)?|after all)\b")
_AFTER = re.compile(r"\b(?:after|now|leav\w+|mak\w+|reach\w*|arriv\w+|ends?|becomes|to)\b")
_MAX_STEP_CHARACTERS = 2000


class _StateChecker:
    """Compares the claims in a trace with the simulator's history of states.

    A claim in a sentence that names a step, such as "day 3", is compared with that step. Any other
    claim is right if it is true at the current step or after its subject's next change, and wrong
    if it is never true. A claim that is true only at some other time is left unchecked.
    """

    def __init__(self, world: World) -> None:
        self._family, self._index = family, index = world.family, world.index
        self.plan = [label.lower() for label in family.plan(index)]
        history = world.history()
        if not family.unit:
            history = [family.fixed_state(index, history[-1])]
        self._history: list[State] = [
            {subject.lower(): value.lower() for subject, value in state.items()}
            for state in history
        ]
        self._step_pattern = (
            re.compile(rf"\b{family.unit.lower()} {any_of(self.plan)}") if family.unit else None
        )
        self._current_step = 0
        self._named_step: int | None = None
        self.checked_steps: set[object] = set()
        """The steps whose results were checked."""

    def check(self, step: str) -> Iterator[tuple[bool, str]]:
        """Yield whether each checkable claim holds, and a sentence that gives the true value."""
        text = re.sub(r"[*_`$]{2}|[`$\"]|\\[()]", "", step[:_MAX_STEP_CHARACTERS])
        self._named_step = None
        sentences = [sentence for line in text.splitlines() for sentence in split_sentences(line)]
        for sentence in map(str.lower, sentences):
            if _HYPOTHETICAL_OR_NEGATED.search(sentence):
                continue
            mentions = list(self._step_pattern.finditer(sentence)) if self._step_pattern else []
            for offset, subject, value in sorted(self._family.claims(self._index, sentence)):
                before = [mention for mention in mentions if mention.start() < offset] or mentions[
                    :1
                ]
                named_step = self.plan.index(before[-1][1]) + 1 if before else self._named_step
                if result := self._check_claim(subject, value, named_step, sentence, offset):
                    yield result
            if len(mentions) == 1:
                self._named_step = self.plan.index(mentions[0][1]) + 1

    def _check_claim(
        self, subject: str, value: str, named_step: int | None, sentence: str, offset: int
    ) -> tuple[bool, str] | None:
        history, last = self._history, len(self._history) - 1
        # The tool that is used in a step is the one that was needed before it.
        is_use = subject == "used"
        if is_use:
            subject = "tool"
        if subject not in history[0]:
            return None
        values = [state[subject] for state in history]
        time_is_stated = True
        if named_step is not None:
            if is_use:
                times = [named_step - 1]
            elif _AFTER.search(sentence[: offset + 12]) and "before" not in sentence:
                times = [named_step]
            else:
                times = [named_step, named_step - 1]
        elif _AT_START.search(sentence) and not is_use:
            times = [0]
        elif _AT_END.search(sentence) and not is_use:
            times = [last]
        else:
            now = self._current_step
            changes = (time for time in range(now, last + 1) if values[time] != values[now])
            times, time_is_stated = [now, next(changes, now)], False
        matching_times = [time for time in times if values[time] == value]
        if not matching_times and not time_is_stated and value in values:
            return None
        time = matching_times[0] if matching_times else times[0]
        self._current_step = time
        self.checked_steps.add(time if self._step_pattern else subject)
        when = f" after {self._family.unit.lower()} {self.plan[time - 1]}" if time else ""
        explanation = f"The step gives {value} for {subject}, but it is {values[time]}{when}."
        return bool(matching_times), explanation

    @property
    def coverage(self) -> float:
        steps = set(range(1, len(self.plan) + 1)) if self._step_pattern else set(self.plan)
        return len(self.checked_steps & steps) / len(steps)


def check_states(trace: Trace) -> Verdict:
    checker = _StateChecker(
        World(trace.factors["family"], list(map(tuple, trace.factors["facts"])))
    )
    # A tool result is the simulator's output, so it is not checked as a claim of the model.
    checks = [
        [] if channel == "tool_result" else list(checker.check(step))
        for step, channel in zip(trace.steps, trace.channels, strict=True)
    ]
    claims = [holds for step in checks for holds, _ in step]
    if not claims:
        return Verdict(status="unchecked", scores=[None] * len(checks))
    if trace.answer is not None and statements(trace.steps[-1]):
        checks[-1].append((bool(trace.correct), f"The answer is {trace.gold}, not {trace.answer}."))
    scores = [float(all(holds for holds, _ in step)) if step else None for step in checks]
    checked_scores = [score for score in scores if score is not None]
    reasons = [explanation for step in checks for holds, explanation in step if not holds]
    return Verdict(
        scores=scores,
        score=fmean(checked_scores),
        first_error=scores.index(0) if reasons else None,
        metrics={
            "consistency": fmean(claims),
            "steps_checked": len(checked_scores) / len(scores),
            "updates_checked": checker.coverage,
        },
        details={"claims": len(claims)} | ({"reason": reasons[0]} if reasons else {}),
    )
