"""The options of the trained verifiers. torch loads when there is a trace to score."""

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

_LEAST_CHANCE = 0.1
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
            "Flag a step that is at least this likely, set against no error at all. Default: as "
            "fitted."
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
        self.config  # noqa: B018 - raises on a folder that cannot be used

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
        return stored and ErrorRates(**stored)

    def _abstention(self, trace: Trace) -> Verdict | None:
        """An unchecked verdict, if the trace is unlike those that the weights were fitted on."""
        blank = [None] * len(trace.steps)
        if not is_prose(trace):
            return Verdict(status="unchecked", scores=blank)
        # Format 1 does not say what it was fitted on, and so is trusted with anything.
        if (domain := self.config.get("domain")) and (unlike := departure(trace, domain)):
            reason = f"It is {unlike}, unlike the traces that {self.name} was fitted on."
            return Verdict(status="unchecked", scores=blank, details={"reason": reason})
        return None

    def _verdict(
        self, trace: Trace, reading: Reading | None, fault: Fault | None = None
    ) -> Verdict:
        """`fault` is an error that a rule has shown, so the first one can come no later."""
        from reasonlab.plugins.learned.models import load

        odds = load(self.folder).odds(trace, reading)
        top = max(0.0, *odds)
        weights = [math.exp(one - top) for one in odds]
        clean = math.exp(-top)
        total = clean + sum(weights)
        chances = [weight / total for weight in weights]
        # What is left of certainty after each step, as a share of what was left before it.
        left = [max(1 - reached, 1e-9) for reached in accumulate(chances, initial=0.0)]
        scores = [round(after / before, 4) for before, after in pairwise(left)]
        if fault:
            at = fault.step
            chances[at:] = [left[at], *[0.0] * (len(chances) - at - 1)]
            scores[at], clean = 0.0, 0.0
        likeliest = chances.index(max(chances))
        threshold = self.config["threshold"] if self.threshold is None else self.threshold
        flagged = weights[likeliest] >= threshold * (weights[likeliest] + clean)
        # Suspicion that is spread over many steps points to none of them.
        flagged &= chances[likeliest] >= (_LEAST_CHANCE if self.threshold != 0 else 0)
        details: dict[str, Any] = {}
        if flagged:
            findings = reading.findings if reading else []
            shown = [fault.reason] if fault and fault.step == likeliest else []
            hints = [f.reason for f in findings if f.kind == "unused_fact"][:2]
            guess = f"It is the likeliest first error, at {chances[likeliest]:.0%}."
            details["reason"] = shown[0] if shown else " ".join([guess, *hints])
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

    A step's score is the chance that it is right if those before it are. The shipped weights
    know short solutions to grade-school word problems, and leave any other trace unchecked.
    """

    name = "gnn"
    single_core = True

    layers: int = attrs.field(
        default=2, validator=within(0, 8), metadata=about("Fitting: rounds of message passing.")
    )
    members: int = attrs.field(
        default=5, validator=within(1, 9), metadata=about("Fitting: networks to average.")
    )
    steps: int = attrs.field(
        default=1200, validator=within(1), metadata=about("Fitting: most steps for each.")
    )

    def score(self, trace: Trace) -> Verdict:
        if abstention := self._abstention(trace):
            return abstention
        checked = apply_rules(trace)
        nodes = checked.reading.nodes
        worked = any(node.kind in ("fact", "result") for node in nodes)
        if not (worked and any(node.step >= 0 and node.value is not None for node in nodes)):
            return Verdict(status="unchecked", scores=[None] * len(trace.steps))
        # Weights in format 1 keep the scores that they gave when they were stored.
        faults = checked.faults if self.config["format"] > 1 else []
        return self._verdict(trace, checked.reading, faults[0] if faults else None)


@attrs.frozen
class MLP(Learned):
    """The distilled verifier of "right for wrong reasons": a sentence embedding of each step and
    7 structural features, through layers of 512, 256, 128 and 1.

    A step's score is the chance that it is right if those before it are.
    """

    name = "mlp"
    libraries = ("torch", "transformers")
    members = 1

    encoder: str = attrs.field(default=MINILM, metadata=about("Fitting: the embedding model."))
    steps: int = attrs.field(
        default=3000, validator=within(1), metadata=about("Fitting: most steps.")
    )

    def accesses(self) -> list[Access]:
        return accesses_of(self.config["network"]["encoder"])

    def check(self) -> None:
        check_encoder(self.config["network"]["encoder"])

    def score(self, trace: Trace) -> Verdict:
        return self._abstention(trace) or self._verdict(trace, None)
