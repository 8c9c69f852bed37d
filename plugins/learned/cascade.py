"""A cascade that asks a judge only about the steps that a verifier is unsure of."""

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
from reasonlab.plugins.toolkit.arithmetic import tokenise
from reasonlab.plugins.toolkit.graph import QUESTION, Reading, read
from reasonlab.plugins.toolkit.judging import is_conversation
from reasonlab.plugins.toolkit.text import split_sentences


@attrs.frozen
class Cascade:
    """Let a verifier decide the steps that it is sure of, and send the other steps to a judge.

    The judge sees each step with only its premises. These are the earlier steps that it uses, and
    the sentences of the question that it uses, that no step uses, or that contain no quantity.
    A conversation is judged whole, once, since any turn may bear on a step.
    """

    name = "cascade"
    single_core = True

    judge: Judge = attrs.field(metadata=about("The judge, such as [llm:[openai:NAME],per=step]."))
    verifier: Verifier = attrs.field(
        factory=GNN,
        metadata=about(
            "Default: gnn. If it gives no probabilities, its unchecked steps go to the judge."
        ),
    )
    low: float = attrs.field(
        default=0.1,
        validator=within(0, 1),
        metadata=about("A step passes if its probability of being the first error is below this."),
    )
    high: float = attrs.field(
        default=0.8,
        validator=within(0, 1),
        metadata=about(
            "A step is wrong if its probability of being the first error is above this."
        ),
    )

    def __attrs_post_init__(self) -> None:
        if self.low > self.high:
            raise ValueError(f"low must be at most high, but is {self.low}")

    @property
    def reads_gold(self) -> bool:
        return any(adapt(scorer, BaseScorer).reads_gold for scorer in (self.judge, self.verifier))

    def score(self, trace: Trace) -> Conversation[Verdict]:
        if not trace.steps:
            return Verdict(status="unchecked")
        initial: Verdict = (
            yield from together([self.verifier.score(trace.as_seen_by(self.verifier))])
        )[0]
        chances: Sequence[float | None] = initial.chances
        if not chances:
            initial_scores = initial.scores or [None] * len(trace.steps)
            chances = [None if score is None else float(score == 0) for score in initial_scores]
        scores = [
            None if chance is None or self.low <= chance <= self.high else float(chance < self.low)
            for chance in chances
        ]
        # Steps after a certain error cannot be the first error, so the judge is not asked.
        unsure = [
            step
            for step in range(scores.index(0) if 0 in scores else len(scores))
            if scores[step] is None and trace.channels[step] != "tool_result"
        ]
        whole = bool(unsure) and is_conversation(trace)
        # What the judge is shown, each with the indices that its steps have in the trace.
        views: list[tuple[Trace, Sequence[int]]] = []
        if whole:
            views = [(trace, range(len(scores)))]
        elif unsure:
            reading = read(trace.question, trace.steps)
            views = [(premises(trace, reading, step), [step]) for step in unsure]
        verdicts: list[Verdict] = yield from together(
            [self.judge.score(view.as_seen_by(self.judge)) for view, _ in views]
        )
        reasons = {}
        for (_, steps), verdict in zip(views, verdicts, strict=True):
            judged = dict(zip(steps, verdict.scores, strict=False))
            flagged = any(score is not None and score < 1 for score in judged.values())
            skipped = any(judged.get(step) is None for step in steps if step in unsure)
            if verdict.status != "ok" or (skipped and not flagged):
                return Verdict(
                    status="error", scores=scores, details={"asked": unsure, **verdict.details}
                )
            for step, score in judged.items():
                if score is not None and scores[step] != 0:
                    scores[step], reasons[step] = score, verdict.reason
        checked_scores = [score for score in scores if score is not None]
        first_error = next(
            (step for step, score in enumerate(scores) if score is not None and score < 1), None
        )
        reason = {} if first_error is None else {"reason": reasons.get(first_error, initial.reason)}
        return Verdict(
            scores=scores,
            score=sum(checked_scores) / len(checked_scores) if checked_scores else None,
            first_error=first_error,
            metrics={"steps_sent": 1.0 if whole else len(unsure) / len(scores)},
            details={"asked": unsure, **reason},
        )


def premises(trace: Trace, reading: Reading, step: int) -> Trace:
    """Return a trace of one step, whose question contains only that step's premises."""
    sources = [source for node in reading.nodes if node.step == step for source, _ in node.uses]
    earlier = sorted({source.step for source in sources if QUESTION < source.step < step})
    if not sources:
        earlier = list(range(max(0, step - 2), step))
    facts = [node for node in reading.nodes if node.kind == "fact"]
    # The facts that only other steps use.
    irrelevant: set[str] = set()
    if sources:
        irrelevant = {fact.text for fact in facts if fact.used}
        irrelevant -= {source.text for source in sources}
        irrelevant -= {fact.text for fact in facts if not fact.used}
    *statements, final_question = split_sentences(trace.question)
    kept = [
        sentence
        for sentence in statements
        if not _has_only_irrelevant_facts(sentence, irrelevant, [fact.text for fact in facts])
    ]
    established = "".join(f"\nAlready established: {trace.steps[index]}" for index in earlier)
    return attrs.evolve(
        trace,
        question=" ".join([*kept, final_question]) + established,
        steps=(trace.steps[step],),
        channels=(trace.channels[step],),
        turns=(),
    )


def _has_only_irrelevant_facts(sentence: str, irrelevant: set[str], facts: Sequence[str]) -> bool:
    mentioned = {token.text for token in tokenise(sentence)}.intersection(facts)
    return bool(mentioned) and mentioned <= irrelevant
