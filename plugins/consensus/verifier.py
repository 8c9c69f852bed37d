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
_ASK = 'Think step by step. Then end with "The answer is" and the answer.'
# The locator knows short solutions, so it is shown only the end of a longer one.
_MOST_STEPS = 30
_FOLDS = 10


@attrs.frozen
class Consensus(BaseScorer):
    """Cross-examine a trace with other solutions to its question. It needs no gold and no judge.

    The solutions come from a record's `samples`, from the other traces of the same question in an
    audit, or from `model`. If they outvote the trace, it names the step that leaves their route.
    If they agree with it, only `graph`'s rules can fault it. It cannot see a mistake that all the
    samples share.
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
        default=6, validator=within(2), metadata=about("Samples to have, with `model`.")
    )
    temperature: float = attrs.field(
        default=0.7, validator=within(0, open_low=True), metadata=about("For drawing samples.")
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
        given = [text for text in trace.context if text not in trace.question]
        prompt = "\n\n".join([*given, trace.question, _ASK])
        draws = range(self.k - len(trace.samples))
        replies = yield [
            Request(prompt, self.temperature, sample=at, model=self.model) for at in draws
        ]
        whole = [reply.full_text for reply in replies if not reply.truncated]
        return self._examine(trace, [*trace.samples, *whole])

    def _examine(self, trace: Trace, samples: Sequence[str]) -> Verdict:
        count = len(trace.steps)
        said = [at for at, channel in enumerate(trace.channels) if channel == "reply"]
        vote = vote_on(trace.question, [trace.steps[at] for at in said], samples)
        if vote is None:
            reason = "There is no other solution with an answer. Give `samples`, or model=[...]."
            return Verdict(status="unchecked", scores=[None] * count, details={"reason": reason})
        checked = apply_rules(trace)
        details: dict[str, Any] = {"corrected": sorted({fault.step for fault in checked.corrected})}
        metrics = {
            "agreement": len(vote.agreeing) / len(vote.everyone),
            "samples": len(vote.everyone),
        }
        # The trace has a vote too, so it takes two more samples to outvote it.
        if vote.own is not None and len(vote.majority) > len(vote.agreeing) + 1:
            found, first, reason = self._locate(trace, checked, vote, said[-_MOST_STEPS:])
        elif checked.faults:
            first, reason = checked.faults[0].step, checked.faults[0].reason
            found = [float(at == first) for at in range(count)]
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
                "It gives no answer." if vote.own is None else "The other solutions do not agree."
            )
            return Verdict(status="unchecked", scores=[None] * count, details={"reason": reason})
        # As with `graph`, what comes after the error only inherits it.
        scores = [1.0 if at < first else 0.5 * (at > first) for at in range(count)]
        return Verdict(
            scores=scores,
            score=sum(scores) / count,
            first_error=first,
            metrics=metrics,
            details={**details, "reason": reason},
            chances=[round(chance, 4) for chance in found],
            graph=drawing(checked.reading, suspect=first),
        )

    def _locate(
        self, trace: Trace, checked: Checked, vote: Vote, shown_steps: list[int]
    ) -> tuple[list[float], int, str]:
        from reasonlab.plugins.consensus.features import Alignment
        from reasonlab.plugins.consensus.locator import chances

        part = checked
        if len(shown_steps) < len(trace.steps):
            part = apply_rules(
                attrs.evolve(trace, steps=[trace.steps[at] for at in shown_steps], channels=())
            )
        alignment = Alignment(part, vote)
        found = [0.0] * len(trace.steps)
        for at, chance in zip(
            shown_steps,
            chances(alignment.rows(), (self.weights or _SHIPPED) / WEIGHTS_FILE),
            strict=True,
        ):
            found[at] = chance
        first = found.index(max(found))
        # A step that is shown to be wrong is an error, whatever comes after it.
        if checked.faults and checked.faults[0].step <= first:
            return found, checked.faults[0].step, f"{checked.faults[0].reason} {_tally(vote)}"
        return found, first, f"{_difference(alignment, shown_steps.index(first))}{_tally(vote)}"

    def fit(
        self,
        sources: Mapping[str, Sequence[Trace]],
        folder: Path,
        seed: int,
        progress: Callable[[float], None],
    ) -> Section:
        """A tenth of the questions is kept for the test."""
        from reasonlab.plugins.consensus.fitting import train

        def is_test(trace: Trace) -> bool:
            return (
                derive_seed(seed, "".join(filter(str.isalnum, trace.question.lower()))) % _FOLDS
                == 0
            )

        training = {name: [t for t in traces if not is_test(t)] for name, traces in sources.items()}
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
            *(Column(t, percent=True) for t in TITLES.values()),
        ]
        rows = [[name, one["n"], *(one[key] for key in TITLES)] for name, one in results.items()]
        return Section(
            f"Verifier {self.name}",
            {**config, "by_source": results},
            f"Use it with --verifier {self.name}:weights={folder}",
            tables=[Table("Test", columns, rows)],
        )


def _tally(vote: Vote) -> str:
    own = "" if vote.own is None else f", not {show(vote.own)}"
    return (
        f"{len(vote.majority)} of {len(vote.everyone)} other solutions answer "
        f"{show(vote.winner)}{own}."
    )


def _difference(alignment: "Alignment", step: int) -> str:
    """What the majority has at this point, in a sentence, if that can be told."""
    total = len(alignment.vote.everyone)
    strays = [value for value in alignment.values[step] if value.strays]
    for value in strays:
        if (other := alignment.instead_of(value)) is not None:
            return (
                f"{alignment.share_with(other)} of {total} other solutions get {shown(other)} "
                f"here, where it has {shown(value.key)}. "
            )
    if strays:
        return (
            f"Its {shown(strays[0].key)} is in {alignment.share_with(strays[0].key)} of {total} "
            "other solutions. "
        )
    return "This is the likeliest step to have gone wrong. "
