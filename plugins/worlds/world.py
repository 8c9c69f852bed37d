"""A world: its facts, its simulation, its text, and the edits that preserve its logic."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from random import Random
from typing import Any

import attrs

from reasonlab.core import AnswerFormat, Problem, Segment
from reasonlab.plugins.toolkit.answers import NumberFormat, WordFormat
from reasonlab.plugins.worlds.benches import Benches
from reasonlab.plugins.worlds.boxes import Boxes
from reasonlab.plugins.worlds.family import Fact, Family, Index, State
from reasonlab.plugins.worlds.ring import Ring
from reasonlab.plugins.worlds.symbols import Symbols
from reasonlab.plugins.worlds.toolbox import Toolbox

FAMILIES: dict[str, Family] = {
    "state": Boxes(),
    "tool": Benches(),
    "symbolic": Symbols(),
    "horizon": Ring(),
    "toolbox": Toolbox(),
}

_MADE_UP = ["".join(parts) for parts in product("bdgknptvz", "aou", "dgmrvz", ("ek", "ub", "im"))]
_HEADINGS = {
    role: Segment("heading", text, "\n")
    for role, text in {"state": "State:", "rule": "\nRules:", "question": "\nQuestion:"}.items()
}


@attrs.frozen(slots=False)
class World:
    """The `structure` of a world problem. `facts` is in the order of the text."""

    kind: str
    facts: Sequence[Fact]
    as_table: bool = False

    @property
    def family(self) -> Family:
        return FAMILIES[self.kind]

    @cached_property
    def index(self) -> Index:
        index: dict[str, dict[str, Fact]] = {kind: {} for kind in self.family.forms}
        for fact in self.facts:
            index[fact[0]][fact[1]] = fact[2:]
        return index

    def solve(self, slip: int | None = None) -> tuple[list[str], str]:
        """Return the steps and the answer. The step at index `slip` wrongly has no effect."""
        return self.family.solve(self.index, slip)

    def history(self) -> list[State]:
        """Return the initial state and the state after each step."""
        states = [self.family.start(self.index)]
        for label in self.family.plan(self.index):
            states.append(dict(states[-1]))
            self.family.apply(self.index, states[-1], label, False)
        return states

    def problem_fields(self) -> dict[str, Any]:
        """Return the fields of a `Problem` that this world determines."""
        steps, answer = self.solve()
        answers = self.family.answers(self.index)
        answer_format: AnswerFormat = (
            NumberFormat() if answer.isdigit() else WordFormat(answers, self.family.answer_noun)
        )
        factors = {"family": self.kind, "depth": len(steps), "chance": 1 / len(answers)}
        return {
            "segments": self._segments(),
            "format": answer_format,
            "gold": answer,
            "gold_steps": tuple(steps),
            "factors": factors | {"facts": self.facts},
            "structure": self,
        }

    def rewrite(self, problem: Problem) -> Problem:
        fields = self.problem_fields()
        fields["factors"] = {**problem.factors, **fields["factors"]}
        return attrs.evolve(problem, **fields)

    def renamed(self, rng: Random) -> "World":
        names = self.family.names(self.index)
        new_names = {
            name: word.capitalize() if name[0].isupper() else word
            for name, word in zip(names, rng.sample(_MADE_UP, len(names)), strict=True)
        }

        def rename(name: str) -> str:
            return " ".join(new_names.get(word, word) for word in name.split(" "))

        return attrs.evolve(self, facts=[(kind, *map(rename, rest)) for kind, *rest in self.facts])

    def distracted(self, rng: Random, count: int) -> "World":
        facts, forms = list(self.facts), self.family.forms
        first_rule = next(
            position for position, fact in enumerate(facts) if forms[fact[0]].role == "rule"
        )
        for fact in self.family.distractors(self.index, rng, count):
            facts.insert(rng.randint(first_rule, len(facts)), fact)
        return attrs.evolve(self, facts=facts)

    def shuffled(self, rng: Random) -> "World":
        """Return the world with its facts in a different order, if one can be found."""
        for _ in range(20):
            other = attrs.evolve(self, facts=rng.sample(self.facts, len(self.facts)))
            if other._segments() != self._segments():
                break
        return other

    def tabled(self) -> "World":
        return attrs.evolve(self, as_table=True)

    def mistaken(self, rng: Random) -> tuple[list[str], str]:
        """Return steps that contain one mistake, and the wrong answer that they lead to."""
        return self.family.mistaken(self.index, rng)

    @property
    def scratchpad(self) -> str:
        return self.family.scratchpad(self.index)

    def simulator(self) -> "Simulator":
        return Simulator(self, self.family.start(self.index))

    def _segments(self) -> tuple[Segment, ...]:
        forms, cells = self.family.forms, self.family.cells
        parts = {role: [heading] for role, heading in _HEADINGS.items()}
        tables: dict[tuple[str, tuple[str, ...]], list[Sequence[str]]] = {}
        for fact in self.facts:
            role, sentence, headers = forms[fact[0]]
            if self.as_table and headers:
                tables.setdefault((role, headers), []).append(cells(fact))
            else:
                text = sentence.format(*cells(fact))
                parts[role].append(Segment(role, text if role == "question" else f"- {text}", "\n"))
        for (name, headers), rows in tables.items():
            lines = (f"| {' | '.join(row)} |" for row in (headers, ["---"] * len(headers), *rows))
            parts[name].append(Segment(name, "\n" + "\n".join(lines), "\n"))
        return (*parts["state"], *parts["rule"], *parts["question"])


@attrs.frozen
class Simulator:
    """A world that a model steps through. It takes any step that is possible, right or wrong."""

    world: World
    state: State

    @property
    def usage(self) -> str:
        family = self.world.family
        return f"the name of a {family.unit.lower() or family.step_name}"

    def take(self, named: str) -> str:
        family, index = self.world.family, self.world.index
        label = (named.split() or [""])[-1].strip("\"'`<>")
        for spelling in (label, label.capitalize(), label.upper(), label.lower()):
            try:
                return family.apply(index, self.state, spelling, False)
            except KeyError:
                continue
        return f"There is no step {label!r} that can be taken now."
