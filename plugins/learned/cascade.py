"""Asking a judge only where a verifier is unsure."""

from collections.abc import Sequence

import attrs

from reasonlab.core import (
    BaseScorer,
    Conversation,
    Judge,
    Trace,
    Verdict,
    Verifier,
    about,
    adapt,
    together,
    within,
)
from reasonlab.plugins.learned.verifiers import GNN
from reasonlab.plugins.toolkit.answers import split_sentences
from reasonlab.plugins.toolkit.arithmetic import tokenise
from reasonlab.plugins.toolkit.graph import QUESTION, Reading, read


@attrs.frozen
class Cascade:
    """Let a verifier settle the steps that it is sure of, and send a judge each of the others.

    The judge sees a step with only its premises: the earlier steps that it draws on, and the
    sentences of the question that it draws on, that nothing uses, or that have no quantity.
    """

    name = "cascade"
    single_core = True

    judge: Judge = attrs.field(metadata=about("Such as [llm:[openai:NAME],per=step]."))
    verifier: Verifier = attrs.field(
        factory=GNN,
        metadata=about("Default: gnn. One that gives no chances is unsure of its unchecked steps."),
    )
    low: float = attrs.field(
        default=0.1,
        validator=within(0, 1),
        metadata=about("A step less likely than this to be the first error passes."),
    )
    high: float = attrs.field(
        default=0.8,
        validator=within(0, 1),
        metadata=about("A step more likely than this is wrong."),
    )

    def __attrs_post_init__(self) -> None:
        if self.low > self.high:
            raise ValueError(f"low must be at most high, but is {self.low}")

    @property
    def reads_gold(self) -> bool:
        return any(adapt(one, BaseScorer).reads_gold for one in (self.judge, self.verifier))

    def score(self, trace: Trace) -> Conversation[Verdict]:
        if not trace.steps:
            return Verdict(status="unchecked")
        first: Verdict = (
            yield from together([self.verifier.score(trace.as_seen_by(self.verifier))])
        )[0]
        chances: Sequence[float | None] = [*first.chances] or [
            None if one is None else float(one == 0)
            for one in first.scores or [None] * len(trace.steps)
        ]
        scores = [
            None if c is None or self.low <= c <= self.high else float(c < self.low)
            for c in chances
        ]
        # Nothing after a sure error can be the first.
        unsure = [
            at
            for at in range(scores.index(0) if 0 in scores else len(scores))
            if scores[at] is None and trace.channels[at] != "tool_result"
        ]
        reading = read(trace.question, trace.steps) if unsure else None
        views = [premises(trace, reading, at).as_seen_by(self.judge) for at in unsure if reading]
        verdicts: list[Verdict] = yield from together([self.judge.score(view) for view in views])
        reasons = {}
        for at, verdict in zip(unsure, verdicts, strict=True):
            if verdict.status != "ok":
                return Verdict(
                    status="error", scores=scores, details={"asked": unsure, **verdict.details}
                )
            scores[at], reasons[at] = verdict.scores[0], verdict.reason
        known = [score for score in scores if score is not None]
        wrong = next(
            (at for at, score in enumerate(scores) if score is not None and score < 1), None
        )
        reason = {} if wrong is None else {"reason": reasons.get(wrong, first.reason)}
        return Verdict(
            scores=scores,
            score=sum(known) / len(known) if known else None,
            first_error=wrong,
            metrics={"steps_sent": len(unsure) / len(scores)},
            details={"asked": unsure, **reason},
        )


def premises(trace: Trace, reading: Reading, step: int) -> Trace:
    """A trace of one step, whose question holds what that step rests on."""
    sources = [source for node in reading.nodes if node.step == step for source, _ in node.uses]
    earlier = sorted({source.step for source in sources if QUESTION < source.step < step})
    if not sources:
        earlier = list(range(max(0, step - 2), step))
    facts = [node for node in reading.nodes if node.kind == "fact"]
    spare = (
        {fact.text for fact in facts if fact.used}
        - {s.text for s in sources}
        - {f.text for f in facts if not f.used}
        if sources
        else set()
    )
    *told, asked = split_sentences(trace.question)
    kept = [
        sentence
        for sentence in told
        if not _only_holds(sentence, spare, [fact.text for fact in facts])
    ]
    known = "".join(f"\nAlready established: {trace.steps[at]}" for at in earlier)
    return attrs.evolve(
        trace,
        question=" ".join([*kept, asked]) + known,
        steps=(trace.steps[step],),
        channels=(trace.channels[step],),
    )


def _only_holds(sentence: str, spare: set[str], facts: Sequence[str]) -> bool:
    own = {token.text for token in tokenise(sentence)}.intersection(facts)
    return bool(own) and own <= spare
