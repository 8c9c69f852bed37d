"""Every classic's gold is right, with its usual numbers, with new numbers and with a twist."""

import hashlib
import math
import re
from fractions import Fraction
from functools import cache
from itertools import combinations, count, islice, permutations, product
from pathlib import Path
from random import Random

import pytest

from reasonlab.core import InputError
from reasonlab.plugins.puzzles.classics import Classics
from reasonlab.plugins.puzzles.template import Template

PUZZLES = {problem.id: problem for problem in Classics().generate(0, "test")}


def least(holds, start=0):
    return next(number for number in count(start) if holds(number))


def length(items):
    return sum(1 for _ in items)


def upto(last):
    return range(1, last + 1)


def fibonacci(n):
    return 1 if n < 3 else fibonacci(n - 1) + fibonacci(n - 2)


def cubes_with_paint(side, faces):
    cubes = product(upto(side), repeat=3)
    return sum(sum(place in (1, side) for place in cube) == faces for cube in cubes)


@cache
def floors_searched(eggs, drops):
    if not eggs or not drops:
        return 0
    return floors_searched(eggs - 1, drops - 1) + 1 + floors_searched(eggs, drops - 1)


def crossing_time(near, far=frozenset()):
    if len(near) <= 2:
        return max(near)
    return min(
        max(pair) + back + crossing_time(near - {*pair} | {back}, (far | {*pair}) - {back})
        for pair in combinations(near, 2)
        for back in far | {*pair}
    )


def smoked(needed, butts):
    return 0 if butts < needed else 1 + smoked(needed, butts - needed + 1)


def fish(head):
    body = least(lambda body: body == head + head + body / 2)
    return head + body + (head + body / 2)


# For each puzzle: its usual answer, its twist's answer, and a solver. The solver sees only the
# numbers in the question's text, and not the template's variables or formula.
EXPECTED = {
    "bat-and-ball": (5, 10, lambda s, d: least(lambda ball: 2 * ball + 100 * d == 100 * s)),
    "widgets": (5, 100, lambda m, t, w, m2, w2: w2 / (m2 * Fraction(w, m * t))),
    "lily-pads": (47, 24, lambda days: least(lambda day: 2 * 2**day == 2**days)),
    "gauss": (5050, 101, lambda first, last: sum(range(first, last + 1))),
    "handshakes": (45, 9, lambda n: length(combinations(range(n), 2))),
    "chickens-and-rabbits": (12, 23, lambda h, legs: least(lambda r: 4 * r + 2 * (h - r) == legs)),
    "snail": (28, 10, lambda d, up, down: least(lambda n: n * up - (n - 1) * down >= d)),
    "sheep": (9, 8, lambda flock, spared: spared),
    "sisters-age": (67, 76, lambda then, now: then / 2 + now - then),
    "brick": (2, 1.5, lambda kg: least(lambda brick: brick == kg + brick / 2)),
    "tennis-balls": (11, 8, lambda balls, cans, each: balls + cans * each),
    "cafeteria": (9, 3, lambda had, used, bought: had - used + bought),
    "pills": (60, 90, lambda n: range(0, 999, 30)[n - 1]),
    "fly": (75, 37.5, lambda gap, train, fly: fly * gap / (2 * train)),
    "average-speed": (48, 50, lambda out, back: 2 / (1 / out + 1 / back)),
    "two-pipes": (2, 3, lambda a, b: 1 / (1 / a + 1 / b)),
    "hypotenuse": (5, 4, math.hypot),
    "chessboard": (204, 64, lambda a, b: sum((a - k) * (b - k) for k in range(a))),
    "hanoi": (7, 1, lambda n: sum(2**disk for disk in range(n))),
    "lockers": (10, 100, lambda n, s: sum(sum(i % k == 0 for k in upto(s)) % 2 for i in upto(n))),
    "zeros": (24, 4, lambda n: least(lambda k: math.factorial(n) % 10 ** (k + 1))),
    "knockout": (63, 32, lambda players: players - 1),
    "log-cuts": (20, 15, lambda time, a, b: time / (a - 1) * (b - 1)),
    "sisters": (3, 2, lambda brothers, sisters: sisters + 1),
    "fence-posts": (11, 10, lambda feet, gap: len(range(0, feet + 1, gap))),
    "shirts": (5, 30, lambda few, hours, many: hours),
    "class-rank": (29, 15, lambda high, low: (high - 1) + 1 + (low - 1)),
    "pig": (20, 10, lambda a, b, c, d: -a + b - c + d),
    "barrel": (4, 18, lambda a, b: 1 / (1 / a + 1 / b)),
    "elves": (3, 6, lambda elves, toys, wanted, hours: wanted / hours / (toys / elves)),
    "cats-and-mice": (3, 6, lambda c, m, t, m2, t2: m2 / t2 / (m / c / t)),
    "race-place": (2, 3, lambda place: place),
    "take-apples": (2, 1, lambda apples, taken: taken),
    "clock-strikes": (11, 12, lambda time, a, b: time / (a - 1) * (b - 1)),
    "socks": (3, 11, lambda each, colours: colours + 1),
    "black-socks": (12, 3, lambda black, white: white + 2),
    "birth-month": (13, 8, lambda k: least(lambda people: math.ceil(people / 12) >= k)),
    "half-plus-ten": (70, 25, lambda n, k: n / 0.5 + k),
    "daughters": (5, 4, lambda daughters: daughters + 1),
    "sally": (1, 2, lambda brothers, girls: girls - 1),
    "killers": (3, 4, lambda killers: killers - 1 + 1),
    "candles": (3, 10, lambda lit, blown_out: blown_out),
    "boiled-eggs": (3, 9, lambda minutes, eggs: minutes),
    "orchestra": (40, 80, lambda many, minutes, few: minutes),
    "wall": (20, 10, lambda many, hours, few: many * hours / few),
    "boat-ladder": (10, 7, lambda rungs, tide: rungs),
    "bacteria": (58, 59, lambda full: least(lambda minute: 4 * 2**minute == 2**full)),
    "monty-hall": (67, 33, lambda doors: round(100 - 100 / doors)),
    "nine-coins": (2, 1, lambda coins: least(lambda k: 3**k >= coins)),
    "poisoned-wine": (10, None, lambda bottles: least(lambda rats: 2**rats >= bottles)),
    "bridge": (17, 10, lambda *times: crossing_time(frozenset(times))),
    "egg-drop": (14, 100, lambda floors: least(lambda k: floors_searched(2, k) >= floors)),
    "painted-cube": (8, 64, lambda side, *_: cubes_with_paint(side, 0)),
    "cube-edges": (12, 8, lambda cubes: cubes_with_paint(round(cubes ** (1 / 3)), 2)),
    "clock-angle": (7.5, 90, lambda h, m: abs((h + m / 60) / 12 - m / 60) * 360),
    "chocolate": (47, 5, lambda rows, columns: rows - 1 + rows * (columns - 1)),
    "pizza-cuts": (7, 6, lambda cuts: 1 + sum(upto(cuts))),
    "diagonals": (9, 3, lambda sides: math.comb(sides, 2) - sides),
    "angle-sum": (540, 360, lambda sides: sides * (180 - 360 / sides)),
    "odd-sum": (100, 110, lambda n: sum(islice(count(1, 2), n))),
    "twelve-days": (364, 78, lambda *told: sum(sum(upto(day)) for day in upto(told[-1]))),
    "st-ives": (2800, 56, lambda a, b, c, d: a * (1 + b * (1 + c * (1 + d)))),
    "count-nines": (20, 10, lambda digit, _, n: str(list(upto(n))).count(str(digit))),
    "page-digits": (192, 300, lambda _, last: sum(len(str(page)) for page in upto(last))),
    "books-in-a-row": (120, 1, lambda n: length(permutations(range(n)))),
    "round-table": (24, 120, lambda n, seats: length(permutations(range(n))) / seats),
    "committee": (120, 1, lambda k, n: length(combinations(range(n), k))),
    "outfits": (12, 4, lambda a, b: length(product(range(a), range(b)))),
    "two-dice": (6, 0, lambda _, s: sum(a + b == s for a, b in product(upto(6), repeat=2))),
    "gamblers-coin": (50, 100, lambda chance, run: chance),
    "potatoes": (50, 1, lambda kg, before, after: kg * (100 - before) / (100 - after)),
    "up-and-down": (99, 100, lambda price, up, down: price * (1 + up / 100) * (1 - down / 100)),
    "stolen-bill": (100, 0, lambda bill, goods, change: goods + change),
    "fish-head": (72, 36, fish),
    "father-and-son": (10, 15, lambda k, y: least(lambda son: k * son + y == 2 * (son + y))),
    "consecutive": (23, 22, lambda total: least(lambda n: sum(range(n, n + 3)) == total)),
    "sum-and-difference": (6, 8, lambda s, d: least(lambda larger: larger - (s - larger) == d)),
    "hen-and-a-half": (24, 36, lambda hens, days: 1.5 * (hens / 1.5) * (days / 1.5)),
    "trains-meet": (3, 5, lambda gap, a, b: gap / (a + b)),
    "train-tunnel": (2, 1, lambda train, tunnel, speed: (train + tunnel) / speed * 60),
    "cloth": (9, 10, lambda yards: least(lambda day: yards - day == 1)),
    "stairs": (75, 45, lambda time, a, b, c, d: time / (b - a) * (d - c)),
    "stair-ways": (89, 1, lambda n: sum(math.comb(n - twos, twos) for twos in range(n))),
    "fibonacci": (55, 1, lambda *told: fibonacci(told[-1])),
    "cigarettes": (6, 5, smoked),
    "viral-division": (9, 1, lambda a, b, c, d: a / b * (c + d)),
    "natalia": (72, 144, lambda april: 1.5 * april),
    "ducks": (18, 34, lambda laid, eaten, baked, price: (laid - eaten - baked) * price),
    "robe": (3, 6, lambda blue: 1.5 * blue),
    "golf-balls": (4, 8, lambda balls: balls / 2 / 2),
    "parking-lot": (5, 1, lambda parked, arriving: parked + arriving),
    "grove": (6, 21, lambda before, after: after - before),
    "bagels": (8, 20, lambda money, bagels, price: money - bagels * price),
    "leah": (39, 35, lambda hers, sisters, eaten: hers + sisters - eaten),
    "lollipops": (8, 12, lambda before, after: before - after),
    "kiwis": (190, 185, lambda friday, saturday: friday + saturday + 2 * friday),
    "sunzi": (23, 2, lambda a, p, b, q, c, r: least(lambda n: (n % p, n % q, n % r) == (a, b, c))),
    "lcm-one-to-ten": (2520, 10, lambda _, last: math.lcm(*upto(last))),
    "rope-round-earth": (6.28, None, lambda height, pi: 2 * pi * (6371000 + height - 6371000)),
    "ladder": (12, 18, lambda ladder, foot: least(lambda up: up**2 + foot**2 == ladder**2)),
    "largest-pen": (625, None, lambda fence: max(w * (fence / 2 - w) for w in range(fence))),
}


def solve(problem):
    told = re.findall(r"\d+(?:\.\d+)?", problem.question)
    numbers = [Fraction(number) if "." in number else int(number) for number in told]
    return float(EXPECTED[problem.factors["template"]][2](*numbers))


def test_the_test_split_has_each_puzzle_once():
    problems = list(Classics().generate(1, "test"))

    assert sorted(problem.id for problem in problems) == sorted(EXPECTED)
    assert len({problem.question for problem in problems}) == Classics().size("test") == 101


@pytest.mark.parametrize("id", EXPECTED)
def test_the_golds_of_a_puzzle_are_right(id):
    usual, twisted, _ = EXPECTED[id]
    problem, rng = PUZZLES[id], Random(0)

    twist = problem.structure.twisted(rng)

    assert float(problem.gold) == usual == pytest.approx(solve(problem))
    assert (twist and float(twist.rewrite(problem).gold)) == twisted
    for _ in range(25):
        renumbered = problem.structure.renumbered(rng).rewrite(problem)
        assert usual != float(renumbered.gold) == pytest.approx(solve(renumbered))
        assert renumbered.structure.twisted(rng) is None


def test_the_train_split_never_has_a_usual_answer():
    problems = list(islice(Classics().generate(0, "train"), 202))

    assert len({problem.id for problem in problems}) == 202
    for problem in problems:
        assert problem.gold != PUZZLES[problem.factors["template"]].gold
        assert float(problem.gold) == pytest.approx(solve(problem))


def test_the_default_templates_do_not_change():
    problems = [
        (problem.id, problem.question, problem.gold, dict(problem.factors))
        for split in ("test", "train")
        for problem in islice(Template().generate(3, split), 84)
    ]

    digest = hashlib.sha256(repr(problems).encode()).hexdigest()
    assert digest == "a8040c0536cab620dd5c27ee1d6b9b9e44aeb7401dfa1617114eda58b6eac433"


def write_manual_example(old="", new=""):
    manual = (Path(__file__).parents[2] / "docs" / "templates.md").read_text(encoding="utf-8")
    path = Path("pens.toml")
    path.write_text(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1].replace(old, new))
    return path


def test_a_twist_is_posed_with_the_original_values():
    problem = next(Template(write_manual_example()).generate(0, "test"))

    twisted = problem.structure.twisted(Random(0)).rewrite(problem)

    assert twisted.question.startswith("Ann buys 3 pens for $1.10 in all")
    assert (problem.gold, twisted.gold) == ("6.7", "8.9")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"bill - cents / 100"', '"67 / 10"', "twist 1 has the original's answer, 6.7"),
        ('"bill - cents / 100"', '"bill - tax"', "twist 1: .*tax"),
        ('"bill - cents / 100"', '"1 / (n - 3)"', "twist 1: division by zero"),
        ('"bill - cents / 100"', "4", "twist 1 needs `question` and `answer`"),
        ("for ${cents / 100:.2f} in all", "at $1.10 each", "has the original's question"),
        ("[[problem.twist]]", "[problem.twist]", "double brackets"),
        ("original =", "# original =", "with the `original` values"),
    ],
)
def test_a_bad_twist_is_named(old, new, message):
    with pytest.raises(InputError, match=message):
        Template(write_manual_example(old, new)).check()
