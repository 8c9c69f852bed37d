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

_MOST_CHAINS = 100_000
_LONGEST_SPLIT = 16
_FORMAT = ChainFormat()
_TERMS = {
    "ID": "in distribution: new strings, under the very chains that training showed.",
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
        metadata=about("`split` keeps atoms from each position, for the `element` shift to use."),
    )
    novel: int = attrs.field(
        default=0,
        validator=within(0),
        metadata=about("With pool=split: positions that hold an atom kept from them."),
    )
    novel_atoms: Literal["moved", "unseen"] = attrs.field(
        default="moved",
        metadata=about("Whether those atoms are known from other positions, or from nowhere."),
    )
    diversity: int | None = attrs.field(
        default=None,
        validator=within(1, 1000),
        metadata=about(
            "Mix this many values of `varied`. The shift `unseen` tests others.", added=True
        ),
    )
    varied: Literal["chain", "length", "depth"] = attrs.field(
        default="chain",
        metadata=about(
            "Chains over all the transformations, or the lengths or depths around its own.",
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
        self.variants  # noqa: B018 - raises on a length or depth that cannot be made
        if self.novel and self.pool != "split":
            raise ValueError(
                "novel atoms exist only if training leaves some out; set pool=split, as in "
                "alchemy:pool=split"
            )
        if self.novel > self.length:
            raise ValueError(f"an element of length {self.length} has no {self.novel} positions")
        if self.pool == "split" and (len(symbols) < 4 or self.length > _LONGEST_SPLIT):
            raise ValueError(
                f"pool=split needs 4 atoms or more, and a length up to {_LONGEST_SPLIT}"
            )

    @property
    def terms(self) -> dict[str, str]:
        terms = dict(_TERMS)
        for place, one in enumerate(self.transformations, 1):
            does = (type(one).__doc__ or one.name).partition(" By default")[0].split("\n")[0]
            terms[f"f{place}"] = f"the transformation {one.name}, [F{place}] in a prompt. {does}"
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
        if len(used) ** self.depth > _MOST_CHAINS:
            raise ValueError(f"depth {self.depth} gives more than {_MOST_CHAINS:,} chains")
        return tuple(product(used, repeat=self.depth))

    @property
    def _own_depth(self) -> int:
        return self.depth or len(self.parse_chain(self.chain[0]))

    @cached_property
    def _compositions(self) -> list[Chain]:
        kinds, depth = len(self.transformations), self._own_depth
        if kinds**depth > _MOST_CHAINS:
            raise ValueError(f"depth {depth} gives more than {_MOST_CHAINS:,} chains")
        rng = derive_rng("compositions")
        samples = [tuple(rng.choices(self.symbols, k=self.length)) for _ in range(8)]

        def effect(chain: Chain) -> tuple[str, ...]:
            return tuple((" ".join(one), *self.steps(one, chain))[-1] for one in samples)

        return compositions(kinds, depth, effect)

    @cached_property
    def variants(self) -> tuple["Alchemy", ...]:
        """The tasks of one length and depth that it mixes evenly, if it mixes several."""
        if self.diversity is None or self.varied == "chain":
            return ()
        centre = self.length if self.varied == "length" else self._own_depth
        return tuple(self._at(level) for level in neighbours(centre, self.diversity))

    def _at(self, level: int) -> "Alchemy":
        options: dict[str, Any] = {self.varied: level}
        return attrs.evolve(self, diversity=None, varied="chain", **options)

    def unseen(self, beyond: bool) -> "Alchemy":
        """What `diversity` leaves out: the last chains, or its own length or depth.

        With `beyond`, it is the length or depth just past the greatest that is seen.
        """
        if self.diversity is None:
            raise ValueError("nothing is held out unless it has a `diversity`")
        if self.varied != "chain":
            centre = self.length if self.varied == "length" else self._own_depth
            return self._at(max(neighbours(centre, self.diversity)) + 1 if beyond else centre)
        if beyond:
            raise ValueError("`beyond` needs varied=length or varied=depth")
        if not (left := self._compositions[self.diversity :][-HELD_OUT:]):
            raise ValueError(f"with diversity={self.diversity}, every chain is seen")
        return attrs.evolve(self, diversity=None, chain=tuple(map(chain_name, left)))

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
            return len(self.variants) * min(one.size(split) for one in self.variants)
        return self._span(split)[1] * len(self.chains)

    def generate(self, seed: int, split: Split) -> Iterator[Problem]:
        if self.variants:
            for turn in zip(*(one.generate(seed, split) for one in self.variants), strict=False):
                yield from turn
            return
        first, count = self._span(split)
        # The partition ignores the seed and the chain: a test element is never trained on.
        partition = Permutation(self.elements.size, "partition")
        order = Permutation(self.size(split), seed, self.name, split)
        for index in range(self.size(split)):
            which, place = divmod(order(index), count)
            yield self.problem(self.elements[partition(first + place)], self.chains[which])

    def steps(self, element: Element, chain: Chain) -> tuple[str, ...]:
        """Each state in turn, followed by the marks of the transformations still to do."""
        steps = []
        for done, place in enumerate(chain, 1):
            element = tuple(self.transformations[place].apply(element, self.symbols))
            steps.append(" ".join([*element, *[f"[F{later + 1}]" for later in chain[done:]]]))
        return tuple(steps)

    def imitations(self, trace: Trace) -> dict[str, tuple[str, ...]]:
        """The steps that each of this generator's chains would give for a trace's element."""
        element = tuple(str(trace.factors.get("element", "")).split())
        if not element or not set(element) <= set(self.symbols):
            return {}
        chains = (chain for one in self.variants or [self] for chain in one.chains)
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
        """Where a split starts in the shuffled elements, and how many it has."""
        total = self.elements.size
        if not self.holdout:
            return 0, total
        numerator, denominator = self.holdout.as_integer_ratio()
        tested = (2 * total * numerator + denominator) // (2 * denominator)
        return (0, tested) if split == "test" else (tested, total - tested)
