"""The verifier `consensus`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from reasonlab.core import (
    Backend,
    BaseScorer,
    Column,
    Conversation,
    ErrorRates,
    InputError,
    Request,
    Section,
    Table,
    Trace,
    Verdict,
    about,
    derive_seed,
    read_versioned,
    within,
    write_json,
)
from reasonlab.plugins.consensus.solutions import Vote, show, vote_on
from reasonlab.plugins.toolkit.answers import is_prose
from reasonlab.plugins.toolkit.graph import drawing, shown
from reasonlab.plugins.toolkit.rules import Checked, apply_rules
from reasonlab.plugins.toolkit.stats import TITLES, detection

if TYPE_CHECKING:
    from reasonlab.plugins.consensus.features import Alignment

FORMAT = 1
CONFIG_FILE, WEIGHTS_FILE = "verifier.json", "weights.safetensors"
_SHIPPED = Path(__file__).parent / "weights"
_INSTRUCTION = 'Think step by step. Then end with "The answer is" and the answer.'
# The locator was trained on short solutions, so it sees only the last steps of a longer one.
_MAX_STEPS = 30
_FOLDS = 10


@attrs.frozen
class Consensus(BaseScorer):
    """Check a trace against other solutions to its question. It needs no gold answer and no judge.

    The solutions come from a record's `samples`, from the other traces of the same question in an
    audit, or from `model`. If they outvote the trace, it names the step that departs from them.
    If they agree with the trace, only `graph`'s rules can flag it. It cannot detect a mistake that
    all the samples share.
    """

    name = "consensus"
    single_core = True
    libraries = ("numpy",)
    reads_samples = True
    error_rates = ErrorRates(
        1 / 94, 9 / 93, "ProcessBench's GSM8K split, with seven other models as samples"
    )

    model: Backend | None = attrs.field(
        default=None, metadata=about("Draw samples from this model, for a trace with fewer than k.")
    )
    k: int = attrs.field(
        default=6, validator=within(2), metadata=about("With `model`: samples for each trace.")
    )
    temperature: float = attrs.field(
        default=0.7, validator=within(0, open_low=True), metadata=about("The sampling temperature.")
    )
    weights: Path | None = attrs.field(
        default=None, metadata=about("A folder from `fit-verifier`. Default: the shipped weights.")
    )
    steps: int = attrs.field(
        default=1500, validator=within(20), metadata=about("Fitting: steps for each network.")
    )

    def check(self) -> None:
        folder = self.weights or _SHIPPED
        kind = read_versioned(folder / CONFIG_FILE, FORMAT).get("verifier")
        if kind != self.name or not (folder / WEIGHTS_FILE).is_file():
            raise InputError(
                f"{folder} holds no weights for {self.name!r}. Make them with `reasonlab "
                "fit-verifier`."
            )

    def score(self, trace: Trace) -> Verdict | Conversation[Verdict]:
        if not is_prose(trace):
            return Verdict(status="unchecked", scores=[None] * len(trace.steps))
        if self.model and len(trace.samples) < self.k:
            return self._draw(trace)
        return self._examine(trace, trace.samples)

    def _draw(self, trace: Trace) -> Conversation[Verdict]:
        context = [text for text in trace.context if text not in trace.question]
        prompt = "\n\n".join([*context, trace.question, _INSTRUCTION])
        draws = range(self.k - len(trace.samples))
        replies = yield [
            Request(prompt, self.temperature, sample=index, model=self.model) for index in draws
        ]
        complete = [reply.full_text for reply in replies if not reply.truncated]
        return self._examine(trace, [*trace.samples, *complete])

    def _examine(self, trace: Trace, samples: Sequence[str]) -> Verdict:
        count = len(trace.steps)
        reply_steps = [index for index, channel in enumerate(trace.channels) if channel == "reply"]
        vote = vote_on(trace.question, [trace.steps[index] for index in reply_steps], samples)
        if vote is None:
            reason = "There is no other solution with an answer. Give `samples`, or model=[...]."
            return Verdict(status="unchecked", scores=[None] * count, details={"reason": reason})
        checked = apply_rules(trace)
        details: dict[str, Any] = {"corrected": sorted({fault.step for fault in checked.corrected})}
        metrics = {
            "agreement": len(vote.agreeing) / len(vote.voters),
            "samples": len(vote.voters),
        }
        # The trace also has a vote, so the majority must lead by two samples to outvote it.
        if vote.own_answer is not None and len(vote.majority) > len(vote.agreeing) + 1:
            step_chances, first, reason = self._locate(
                trace, checked, vote, reply_steps[-_MAX_STEPS:]
            )
        elif checked.faults:
            first, reason = checked.faults[0].step, checked.faults[0].reason
            step_chances = [float(index == first) for index in range(count)]
        elif vote.agrees:
            return Verdict(
                scores=[1.0] * count,
                score=1.0,
                metrics=metrics,
                details=details,
                chances=[0.0] * count,
            )
        else:
            reason = (
                "It gives no answer."
                if vote.own_answer is None
                else "The other solutions do not agree."
            )
            return Verdict(status="unchecked", scores=[None] * count, details={"reason": reason})
        # As in `graph`, the steps after the error score 0.5, because they only inherit it.
        scores = [1.0] * first + [0.0] + [0.5] * (count - first - 1)
        return Verdict(
            scores=scores,
            score=sum(scores) / count,
            first_error=first,
            metrics=metrics,
            details={**details, "reason": reason},
            chances=[round(chance, 4) for chance in step_chances],
            graph=drawing(checked.reading, suspect=first),
        )

    def _locate(
        self, trace: Trace, checked: Checked, vote: Vote, shown_steps: list[int]
    ) -> tuple[list[float], int, str]:
        from reasonlab.plugins.consensus.features import Alignment
        from reasonlab.plugins.consensus.locator import chances

        checked_part = checked
        if len(shown_steps) < len(trace.steps):
            checked_part = apply_rules(
                attrs.evolve(
                    trace, steps=[trace.steps[index] for index in shown_steps], channels=()
                )
            )
        alignment = Alignment(checked_part, vote)
        step_chances = [0.0] * len(trace.steps)
        shown_chances = chances(alignment.rows(), (self.weights or _SHIPPED) / WEIGHTS_FILE)
        for index, chance in zip(shown_steps, shown_chances, strict=True):
            step_chances[index] = chance
        first = step_chances.index(max(step_chances))
        # An error that a rule found takes precedence, unless the locator picks an earlier step.
        if checked.faults and checked.faults[0].step <= first:
            fault = checked.faults[0]
            return step_chances, fault.step, f"{fault.reason} {_tally(vote)}"
        difference = _difference(alignment, shown_steps.index(first))
        return step_chances, first, f"{difference}{_tally(vote)}"

    def fit(
        self,
        sources: Mapping[str, Sequence[Trace]],
        folder: Path,
        seed: int,
        progress: Callable[[float], None],
    ) -> Section:
        """Train the locator, and test it on a held-out tenth of the questions."""
        from reasonlab.plugins.consensus.fitting import train

        def is_test(trace: Trace) -> bool:
            question = "".join(filter(str.isalnum, trace.question.lower()))
            return derive_seed(seed, question) % _FOLDS == 0

        training = {
            name: [trace for trace in traces if not is_test(trace)]
            for name, traces in sources.items()
        }
        counts = train(training, folder / WEIGHTS_FILE, self.steps, seed, progress)
        config = {"format": FORMAT, "verifier": self.name, "seed": seed, "trained_on": counts}
        write_json(folder / CONFIG_FILE, config)
        fitted = attrs.evolve(self, weights=folder)
        results = {
            name: detection(
                (trace.labels["first_error"], fitted._examine(trace, trace.samples).first_error)
                for trace in traces
                if trace.steps and is_test(trace)
            )
            for name, traces in sources.items()
        }
        columns = [
            Column("Held-out questions of"),
            Column("n"),
            *(Column(title, percent=True) for title in TITLES.values()),
        ]
        rows = [
            [name, result["n"], *(result[key] for key in TITLES)]
            for name, result in results.items()
        ]
        return Section(
            f"Verifier {self.name}",
            {**config, "by_source": results},
            f"Use it with --verifier {self.name}:weights={folder}",
            tables=[Table("Test", columns, rows)],
        )


def _tally(vote: Vote) -> str:
    contrast = "" if vote.own_answer is None else f", not {show(vote.own_answer)}"
    return (
        f"{len(vote.majority)} of {len(vote.voters)} other solutions answer "
        f"{show(vote.winner)}{contrast}."
    )


def _difference(alignment: "Alignment", step: int) -> str:
    """Return a sentence on how a step's values differ from the majority's."""
    total = len(alignment.vote.voters)
    strays = [value for value in alignment.values[step] if value.is_stray]
    for value in strays:
        if (other := alignment.majority_alternative(value)) is not None:
            return (
                f"{alignment.count_with(other)} of {total} other solutions get {shown(other)} "
                f"here, where it has {shown(value.key)}. "
            )
    if strays:
        stray = strays[0].key
        return (
            f"Its value {shown(stray)} appears in {alignment.count_with(stray)} of {total} "
            "other solutions. "
        )
    return "This is the likeliest step to have gone wrong. "
