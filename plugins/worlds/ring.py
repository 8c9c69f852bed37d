"""Long-horizon dependency: a walk on a ring road, whose early days decide its late ones.

Turning around reverses the direction on every later day. The second half of the walk repeats the
distances of the first half in reverse order, so the last day depends on the first.
"""

import re
from collections.abc import Iterator, Sequence
from random import Random
from typing import ClassVar

from reasonlab.plugins.worlds.family import COPULA, Claim, Fact, Family, Form, Index, State, any_of

_WALKERS = ("Mira", "Omar", "Lena", "Ravi", "Tess", "Hugo")
_HEADERS = ("Day", "Who", "What they do")
_ARRIVING = (
    rf"(?:{COPULA}(?: in| at)?|(?:arriv|end|start|land|stop|stay)\w*(?: up)? (?:in|at)|reach\w*"
    r"|(?:walk|mov|go)\w*(?: \w+ towns?)?(?: \w*clockwise)?(?: from \w+)? to)"
)


class Ring(Family):
    pool = tuple("Ash Birch Cedar Dale Elm Fern Glen Holt Ivy Kirk Moor Oak".split())
    width = 5
    answer_noun = "the town"
    unit = "day"
    forms: ClassVar = {
        "road": Form(
            "state",
            "Clockwise, the towns on a ring road are {}.",
            ("Towns on a ring road, clockwise",),
        ),
        "at": Form("state", "{} is in {}, facing clockwise.", ("Who", "Town, facing clockwise")),
        "walk": Form("rule", "On day {}, {} {}.", _HEADERS),
        "ask": Form("question", "Which town is {} in at the end?"),
    }

    def draw(self, rng: Random, names: Sequence[str], depth: int) -> list[Fact]:
        who, towns, first_half = rng.choice(_WALKERS), len(names), (depth + 1) // 2
        lengths = [rng.randrange(1, towns) for _ in range(first_half)]
        days: list[Fact] = []
        ahead = 0  # The net distance that is walked after the current day.
        # Go backwards, because a turn matters only if the rest of the walk is not a full circle.
        for day in range(depth, 0, -1):
            repeated_day = depth + 1 - day if day > first_half else 0
            length = lengths[(repeated_day or day) - 1]
            turn_matters = (2 * (length + ahead)) % towns != 0 and (length + 2 * ahead) % towns != 0
            turn = turn_matters and not repeated_day and rng.random() < 0.5
            ahead = -(length + ahead) if turn else length + ahead
            distance = f"@{repeated_day}" if repeated_day else str(length)
            days.append(("walk", f"{who} {day}", "turn" if turn else "", distance))
        return [("road", *names), ("at", who, rng.choice(names)), *days[::-1], ("ask", who)]

    def distractors(self, index: Index, rng: Random, count: int) -> list[Fact]:
        """Return the walks of other people on the same road."""
        towns, depth = self.answers(index), len(self.plan(index))
        others = [who for who in _WALKERS if who not in index["at"]] or ["Noor"]
        days = [f"{who} {day}" for who in others for day in range(1, max(depth, count) + 1)]
        free = [day for day in days if day not in index["walk"]]
        return [
            ("walk", day, rng.choice(("turn", "")), str(rng.randrange(1, len(towns))))
            for day in rng.sample(free, min(count, len(free)))
        ]

    def names(self, index: Index) -> list[str]:
        return [*self.answers(index), *dict.fromkeys(day.split()[0] for day in index["walk"])]

    def answers(self, index: Index) -> tuple[str, ...]:
        ((first, rest),) = index["road"].items()
        return first, *rest

    def start(self, index: Index) -> State:
        return {"town": index["at"][_who(index)][0], "facing": "clockwise"}

    def plan(self, index: Index) -> list[str]:
        prefix = f"{_who(index)} "
        return [str(day + 1) for day in range(sum(day.startswith(prefix) for day in index["walk"]))]

    def apply(self, index: Index, state: State, label: str, slip: bool) -> str:
        who, towns = _who(index), self.answers(index)
        turn, distance = index["walk"][f"{who} {label}"]
        length = int(index["walk"][f"{who} {distance[1:]}"][1] if distance[0] == "@" else distance)
        if not slip:
            forwards = (state["facing"] == "clockwise") != bool(turn)
            state["facing"] = "clockwise" if forwards else "anticlockwise"
            place = towns.index(state["town"]) + (length if forwards else -length)
            state["town"] = towns[place % len(towns)]
        return (
            f"On day {label}, {who} walks {_towns(length)} {state['facing']} and reaches "
            f"{state['town']}."
        )

    def answer(self, index: Index, state: State) -> str:
        return state["town"]

    def claims(self, index: Index, sentence: str) -> Iterator[Claim]:
        others = {day.split()[0] for day in index["walk"]} - {_who(index)}
        if (
            not (others and re.search(any_of(list(others)), sentence))
            and "towns on" not in sentence
        ):
            for match in re.finditer(f"{_ARRIVING} {any_of(self.answers(index))}", sentence):
                yield match.start(), "town", match[1]

    def scratchpad(self, index: Index) -> str:
        return "After day <number>: facing = <direction>, town = <town>"

    def cells(self, fact: Fact) -> Sequence[str]:
        if fact[0] == "road":
            return [", ".join(fact[1:])]
        if fact[0] != "walk":
            return fact[1:]
        (who, day), turn, distance = fact[1].split(), fact[2], fact[3]
        length = (
            f"as many towns as on day {distance[1:]}"
            if distance[0] == "@"
            else _towns(int(distance))
        )
        return day, who, f"{'turns around and ' if turn else ''}walks {length}"


def _who(index: Index) -> str:
    return next(iter(index["ask"]))


def _towns(count: int) -> str:
    return "1 town" if count == 1 else f"{count} towns"
