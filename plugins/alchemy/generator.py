"""The DataAlchemy task: apply a chain of transformations to an element, a step at a time."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Any, Literal

import attrs

from reasonlab.core import (
    Atoms,
    Element,
    Problem,
    Segment,
    Split,
    Trace,
    Transformation,
    about,
    derive_rng,
    suggest,
    within,
)
from reasonlab.plugins.alchemy.diversity import HELD_OUT, Chain, compositions, neighbours
from reasonlab.plugins.alchemy.elements import Elements, every_element, split_elements
from reasonlab.plugins.alchemy.format import ANSWER, THINK, ChainFormat
from reasonlab.plugins.alchemy.permutation import Permutation
from reasonlab.plugins.alchemy.symbols import Cycle, Letters, Reverse, Rot

_MAX_CHAINS = 100_000
_MAX_SPLIT_LENGTH = 16
_FORMAT = ChainFormat()
_TERMS = {
    "ID": "in distribution: new strings, with the same chains as in training.",
    "CMP": "a new composition: each transformation was in training, but never in this pair.",
    "POOD": "partly out of distribution: one of the two transformations is new.",
    "OOD": "out of distribution: both transformations are new.",
}


def _as_tuple(value: str | Sequence[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


def chain_name(chain: Chain) -> str:
    return "".join(f"f{place + 1}" for place in chain)


@attrs.frozen
class Alchemy:
    """Apply a chain of transformations to a string of letters, and write out each step. This is the
    task of DataAlchemy (arXiv:2508.01191), which calls the string an element and its letters atoms.

    The prompt `A B C D [F1] [F2] <think>` is completed by `N O P Q [F2] <answer> O P Q N`.
    """

    name = "alchemy"
    provides = ("element", "transformation", "instruction")
    default_n = 1000
    default_model = "scratch"
    libraries = ("rapidfuzz",)

    chain: tuple[str, ...] = attrs.field(
        default=("f1f2",),
        converter=_as_tuple,
        metadata=about("Chains to mix evenly, each by number (f1f2) or by name (rot.cycle)."),
    )
    length: int = attrs.field(
        default=4, validator=within(1, 1000), metadata=about("Atoms in an element.")
    )
    depth: int | None = attrs.field(
        default=None,
        validator=within(1, 100),
        metadata=about("Use every chain of this many steps over the transformations in `chain`."),
    )
    atoms: Atoms = attrs.field(default=Letters(), metadata=about("The alphabet."))
    transformations: tuple[Transformation, ...] = attrs.field(
        default=(Rot(), Cycle(), Reverse()), metadata=about("What f1, f2 and so on stand for.")
    )
    holdout: float = attrs.field(
        default=0.25,
        validator=within(0, 0.9),
        metadata=about("Share of elements kept for testing. With 0, tests use training elements."),
    )
    pool: Literal["all", "split"] = attrs.field(
        default="all",
        metadata=about("`split` holds atoms out of each position, for the `element` shift."),
    )
    novel: int = attrs.field(
        default=0,
        validator=within(0),
        metadata=about("With pool=split: how many positions get an atom held out of them."),
    )
    novel_atoms: Literal["moved", "unseen"] = attrs.field(
        default="moved",
        metadata=about("Whether training has those atoms in other positions, or not at all."),
    )
    diversity: int | None = attrs.field(
        default=None,
        validator=within(1, 1000),
        metadata=about(
            "Train on this many values of `varied`. The shift `unseen` tests others.", added=True
        ),
    )
    varied: Literal["chain", "length", "depth"] = attrs.field(
        default="chain",
        metadata=about(
            "What `diversity` varies: the chain, or the length or depth around its set value.",
            added=True,
        ),
    )

    def __attrs_post_init__(self) -> None:
        symbols = self.symbols
        if not symbols:
            raise ValueError(f"the alphabet {self.atoms.name!r} is empty")
        reserved = set(self.vocabulary[len(symbols) :])
        for symbol in symbols:
            if symbol.split() != [symbol] or symbol in reserved or symbols.count(symbol) > 1:
                raise ValueError(
                    f"the atom {symbol!r} of {self.atoms.name!r} is repeated, reserved, empty or "
                    "has a space in it"
                )
        if not self.chains:
            raise ValueError("it needs at least one chain, such as chain=f1f2")
        if self.varied != "chain" and self.diversity is None:
            raise ValueError("`varied` needs a number of values, as in diversity=4")
        self.variants  # noqa: B018 - raises if a variant's length or depth is invalid
        if self.novel and self.pool != "split":
            raise ValueError(
                "novel atoms exist only if training leaves some out; set pool=split, as in "
                "alchemy:pool=split"
            )
        if self.novel > self.length:
            raise ValueError(f"novel is {self.novel}, but an element has only {self.length} atoms")
        if self.pool == "split" and (len(symbols) < 4 or self.length > _MAX_SPLIT_LENGTH):
            raise ValueError(
                f"pool=split needs 4 atoms or more, and a length up to {_MAX_SPLIT_LENGTH}"
            )

    @property
    def terms(self) -> dict[str, str]:
        terms = dict(_TERMS)
        for number, transformation in enumerate(self.transformations, 1):
            name, doc = transformation.name, type(transformation).__doc__
            summary = (doc or name).partition(" By default")[0].split("\n")[0]
            terms[f"f{number}"] = f"the transformation {name}, [F{number}] in a prompt. {summary}"
        return terms

    @cached_property
    def symbols(self) -> tuple[str, ...]:
        return tuple(self.atoms.symbols)

    @property
    def vocabulary(self) -> tuple[str, ...]:
        marks = (f"[F{place + 1}]" for place in range(len(self.transformations)))
        return (*self.symbols, *marks, THINK, ANSWER)

    @cached_property
    def chains(self) -> tuple[Chain, ...]:
        if self.diversity and self.varied == "chain":
            if self.diversity > len(self._compositions):
                raise ValueError(
                    f"diversity is {self.diversity}, and its transformations make only "
                    f"{len(self._compositions)} chains. Add more with transformations=[...]"
                )
            return tuple(self._compositions[: self.diversity])
        written = tuple(dict.fromkeys(map(self.parse_chain, self.chain)))
        if self.depth is None or all(len(chain) == self.depth for chain in written):
            return written
        used = sorted({place for chain in written for place in chain})
        if len(used) ** self.depth > _MAX_CHAINS:
            raise ValueError(f"depth {self.depth} gives more than {_MAX_CHAINS:,} chains")
        return tuple(product(used, repeat=self.depth))

    @property
    def _base_depth(self) -> int:
        return self.depth or len(self.parse_chain(self.chain[0]))

    @cached_property
    def _compositions(self) -> list[Chain]:
        kinds, depth = len(self.transformations), self._base_depth
        if kinds**depth > _MAX_CHAINS:
            raise ValueError(f"depth {depth} gives more than {_MAX_CHAINS:,} chains")
        rng = derive_rng("compositions")
        samples = [tuple(rng.choices(self.symbols, k=self.length)) for _ in range(8)]

        def effect(chain: Chain) -> tuple[str, ...]:
            return tuple(
                (" ".join(element), *self.steps(element, chain))[-1] for element in samples
            )

        return compositions(kinds, depth, effect)

    @cached_property
    def variants(self) -> tuple["Alchemy", ...]:
        """The single-length, single-depth tasks that this task mixes evenly, if any."""
        if self.diversity is None or self.varied == "chain":
            return ()
        centre = self.length if self.varied == "length" else self._base_depth
        return tuple(self._with_level(level) for level in neighbours(centre, self.diversity))

    def _with_level(self, level: int) -> "Alchemy":
        options: dict[str, Any] = {self.varied: level}
        return attrs.evolve(self, diversity=None, varied="chain", **options)

    def unseen(self, beyond: bool) -> "Alchemy":
        """Return the task that `diversity` holds out: the last chains, or the base length or depth.

        With `beyond`, the length or depth is one more than the greatest in training.
        """
        if self.diversity is None:
            raise ValueError("nothing is held out unless it has a `diversity`")
        if self.varied != "chain":
            centre = self.length if self.varied == "length" else self._base_depth
            return self._with_level(
                max(neighbours(centre, self.diversity)) + 1 if beyond else centre
            )
        if beyond:
            raise ValueError("`beyond` needs varied=length or varied=depth")
        if not (held_out := self._compositions[self.diversity :][-HELD_OUT:]):
            raise ValueError(f"with diversity={self.diversity}, every chain is seen")
        return attrs.evolve(self, diversity=None, chain=tuple(map(chain_name, held_out)))

    @cached_property
    def elements(self) -> Elements:
        if self.pool == "all":
            return every_element(self.symbols, self.length)
        return split_elements(self.symbols, self.length, self.novel, self.novel_atoms == "unseen")

    def parse_chain(self, text: str) -> Chain:
        places = {f"f{place + 1}": place for place in range(len(self.transformations))}
        for place, transformation in enumerate(self.transformations):
            places.setdefault(transformation.name.lower(), place)
        words = re.findall(r"f\d+|[^\s.>∘]+", text.lower()) or [text]
        for word in words:
            if word not in places:
                raise ValueError(
                    f"the chain {text!r} has the step {word!r}, which is not among its "
                    f"transformations. Add it with transformations=[...]. {suggest(word, places)}"
                )
        return tuple(places[word] for word in words)

    def size(self, split: Split) -> int:
        if self.variants:
            return len(self.variants) * min(variant.size(split) for variant in self.variants)
        return self._span(split)[1] * len(self.chains)

    def generate(self, seed: int, split: Split) -> Iterator[Problem]:
        if self.variants:
            for problems in zip(
                *(variant.generate(seed, split) for variant in self.variants), strict=False
            ):
                yield from problems
            return
        first, count = self._span(split)
        # The partition ignores the seed and the chain: a test element is never trained on.
        partition = Permutation(self.elements.size, "partition")
        order = Permutation(self.size(split), seed, self.name, split)
        for index in range(self.size(split)):
            chain_index, place = divmod(order(index), count)
            yield self.problem(self.elements[partition(first + place)], self.chains[chain_index])

    def steps(self, element: Element, chain: Chain) -> tuple[str, ...]:
        """Return each state in turn, followed by the markers of the remaining transformations."""
        steps = []
        for done, place in enumerate(chain, 1):
            element = tuple(self.transformations[place].apply(element, self.symbols))
            steps.append(" ".join([*element, *[f"[F{later + 1}]" for later in chain[done:]]]))
        return tuple(steps)

    def imitations(self, trace: Trace) -> dict[str, tuple[str, ...]]:
        """Return the steps that each of this generator's chains gives for a trace's element."""
        element = tuple(str(trace.factors.get("element", "")).split())
        if not element or not set(element) <= set(self.symbols):
            return {}
        chains = (chain for variant in self.variants or [self] for chain in variant.chains)
        return {chain_name(chain): self.steps(element, chain) for chain in chains}

    def problem(self, element: Element, chain: Chain) -> Problem:
        steps = self.steps(element, chain)
        text, name = " ".join(element), chain_name(chain)
        return Problem(
            id=f"{name}:{'.'.join(element)}",
            segments=(
                Segment("element", text),
                Segment("transformation", " ".join([f"[F{place + 1}]" for place in chain])),
                Segment("instruction", THINK if len(chain) > 1 else ANSWER),
            ),
            format=_FORMAT,
            gold=steps[-1],
            gold_steps=steps,
            factors={"element": text, "chain": name, "depth": len(chain), "length": len(element)},
        )

    def _span(self, split: Split) -> tuple[int, int]:
        """Return a split's offset in the shuffled elements, and its size."""
        total = self.elements.size
        if not self.holdout:
            return 0, total
        numerator, denominator = self.holdout.as_integer_ratio()
        tested = (2 * total * numerator + denominator) // (2 * denominator)
        return (0, tested) if split == "test" else (tested, total - tested)
