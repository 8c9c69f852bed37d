"""The trained verifiers `gnn` and `mlp`. torch is imported only when there is a trace to score."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, ClassVar

import attrs

from reasonlab.core import (
    Access,
    ErrorRates,
    InputError,
    Section,
    Trace,
    Verdict,
    about,
    read_versioned,
    within,
)
from reasonlab.plugins.learned.domain import departure
from reasonlab.plugins.learned.storage import CONFIG_FILE, FORMAT, WEIGHTS_FILE
from reasonlab.plugins.toolkit.answers import is_prose
from reasonlab.plugins.toolkit.embeddings import MINILM, check_encoder
from reasonlab.plugins.toolkit.graph import Reading, drawing
from reasonlab.plugins.toolkit.hub import accesses_of
from reasonlab.plugins.toolkit.rules import Fault, apply_rules

_MIN_CHANCE = 0.1
_SHIPPED = Path(__file__).parent / "weights"


@attrs.frozen
class Learned:
    name: ClassVar[str]
    libraries = ("torch", "numpy")

    weights: Path | None = attrs.field(
        default=None, metadata=about("A folder from `fit-verifier`. Default: the shipped weights.")
    )
    threshold: float | None = attrs.field(
        default=None,
        validator=within(0, 1),
        metadata=about(
            "Flag the likeliest wrong step if its probability, relative to there being no error, "
            "is at least this. Default: the fitted threshold."
        ),
    )

    @property
    def folder(self) -> Path:
        return self.weights or _SHIPPED / self.name

    @cached_property
    def config(self) -> dict[str, Any]:
        config = read_versioned(self.folder / CONFIG_FILE, FORMAT)
        if config.get("verifier") != self.name:
            raise InputError(
                f"{self.folder} holds weights for {config.get('verifier')!r}. Use that verifier, "
                f"not {self.name!r}."
            )
        if not (self.folder / WEIGHTS_FILE).is_file():
            raise InputError(
                f"{self.folder} has no {WEIGHTS_FILE}. Run `reasonlab fit-verifier` again."
            )
        return config

    def check(self) -> None:
        self.config  # noqa: B018 - raises if the folder cannot be used

    def fit(
        self,
        sources: Mapping[str, Sequence[Trace]],
        folder: Path,
        seed: int,
        progress: Callable[[float], None],
    ) -> Section:
        from reasonlab.plugins.learned.fitting import fit

        return fit(self, sources, folder, seed, progress)

    @property
    def error_rates(self) -> ErrorRates | None:
        stored = self.config.get("error_rates") if self.threshold is None else None
        return ErrorRates(**stored) if stored else None

    def _abstention(self, trace: Trace) -> Verdict | None:
        """Return an unchecked verdict if the trace is unlike the training data, or else None."""
        blank = [None] * len(trace.steps)
        if not is_prose(trace):
            return Verdict(status="unchecked", scores=blank)
        # Format 1 does not record its domain, so those weights never abstain here.
        if (domain := self.config.get("domain")) and (difference := departure(trace, domain)):
            reason = f"It is {difference}, unlike the traces that {self.name} was fitted on."
            return Verdict(status="unchecked", scores=blank, details={"reason": reason})
        return None

    def _verdict(
        self, trace: Trace, reading: Reading | None, fault: Fault | None = None
    ) -> Verdict:
        """Score a trace. `fault` is an error that a rule found, so the first error is no later."""
        from reasonlab.plugins.learned.models import load

        odds = load(self.folder).odds(trace, reading)
        top = max(0.0, *odds)
        weights = [math.exp(step_odds - top) for step_odds in odds]
        clean = math.exp(-top)
        total = clean + sum(weights)
        chances = [weight / total for weight in weights]
        # A step's score is the probability of no error through it, given no error before it.
        survival = [max(1 - reached, 1e-9) for reached in accumulate(chances, initial=0.0)]
        scores = [round(after / before, 4) for before, after in pairwise(survival)]
        if fault:
            step = fault.step
            chances[step:] = [survival[step], *[0.0] * (len(chances) - step - 1)]
            scores[step], clean = 0.0, 0.0
        likeliest = chances.index(max(chances))
        threshold = self.config["threshold"] if self.threshold is None else self.threshold
        flagged = weights[likeliest] >= threshold * (weights[likeliest] + clean)
        # Flag no step if the probability is spread thinly over many of them.
        if self.threshold != 0 and chances[likeliest] < _MIN_CHANCE:
            flagged = False
        details: dict[str, Any] = {}
        if flagged and fault and fault.step == likeliest:
            details["reason"] = fault.reason
        elif flagged:
            findings = reading.findings if reading else []
            hints = [finding.reason for finding in findings if finding.kind == "unused_fact"][:2]
            guess = f"It is the likeliest first error, at {chances[likeliest]:.0%}."
            details["reason"] = " ".join([guess, *hints])
        return Verdict(
            scores=scores,
            score=sum(scores) / len(scores),
            first_error=likeliest if flagged else None,
            metrics={"error_chance": min(1.0, sum(chances))},
            details=details,
            chances=[round(chance, 4) for chance in chances],
            graph=drawing(reading, (), likeliest if flagged else None) if reading else (),
        )


@attrs.frozen
class GNN(Learned):
    """A graph network over `graph`'s nodes, edges and findings, which also catches misreadings.

    A step's score is the probability that it is right, given that the earlier steps are. The
    shipped weights were trained on short solutions to grade-school word problems, and leave any
    other trace unchecked.
    """

    name = "gnn"
    requires = ("torch",)
    single_core = True

    layers: int = attrs.field(
        default=2, validator=within(0, 8), metadata=about("Fitting: rounds of message passing.")
    )
    members: int = attrs.field(
        default=5, validator=within(1, 9), metadata=about("Fitting: networks to average.")
    )
    steps: int = attrs.field(
        default=1200, validator=within(1), metadata=about("Fitting: maximum steps per network.")
    )

    def score(self, trace: Trace) -> Verdict:
        if abstention := self._abstention(trace):
            return abstention
        checked = apply_rules(trace)
        nodes = checked.reading.nodes
        has_quantities = any(node.kind in ("fact", "result") for node in nodes)
        if not (
            has_quantities and any(node.step >= 0 and node.value is not None for node in nodes)
        ):
            return Verdict(status="unchecked", scores=[None] * len(trace.steps))
        # Format 1 did not use the rules' faults, and stored verifiers must keep their scores.
        faults = checked.faults if self.config["format"] > 1 else []
        return self._verdict(trace, checked.reading, faults[0] if faults else None)


@attrs.frozen
class MLP(Learned):
    """The distilled verifier of "right for wrong reasons": a sentence embedding of each step and
    7 structural features, through layers of 512, 256, 128 and 1.

    A step's score is the probability that it is right, given that the earlier steps are.
    """

    name = "mlp"
    requires = ("torch", "sentence-transformers")
    libraries = ("torch", "transformers")
    members = 1

    encoder: str = attrs.field(default=MINILM, metadata=about("Fitting: the embedding model."))
    steps: int = attrs.field(
        default=3000, validator=within(1), metadata=about("Fitting: maximum training steps.")
    )

    def accesses(self) -> list[Access]:
        return accesses_of(self.config["network"]["encoder"])

    def check(self) -> None:
        check_encoder(self.config["network"]["encoder"])

    def score(self, trace: Trace) -> Verdict:
        return self._abstention(trace) or self._verdict(trace, None)
