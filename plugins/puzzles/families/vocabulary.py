"""The names that the families draw from, and the form of their tables of wordings."""

from collections.abc import Mapping, Sequence
from random import Random

Wordings = Mapping[str, Mapping[str, Sequence[str]]]
"""Templates, by the kind of sentence and then by split. The plainest three come first."""

# No name is a short form of another, which a reader could take for the same person.
FIRST_NAMES = tuple(
    "Aisha Alice Amy Anna Barbara Carmen Chloe Clara Diana Emma Fatima Fiona Greta Hannah Helen "
    "Irene Julia Karen Laura Linda Lucy Maria Megan Nora Olivia Priya Rachel Ruth Sarah Zoe Adam "
    "Ahmed Ben Boris Carlos Daniel David Eric Ethan Felix George Henry Hugo Ivan James Kevin Kofi "
    "Leo Liam Nathan Noah Omar Oscar Paul Peter Ravi Ryan Simon Tom Yusuf".split()
)
SURNAMES = tuple(
    "Abbott Baker Bell Brown Chen Clark Cohen Costa Cruz Diaz Evans Fischer Garcia Gupta Hall "
    "Hill Ito Jones Khan Kim Lopez Miller Moore Murphy Nguyen Novak Okafor Patel Perez Reed Rossi "
    "Sato Shah Silva Singh Smith Turner Walsh Weber Young".split()
)
THINGS = tuple(
    "apples marbles stamps shells books stickers pencils buttons coins beads postcards".split()
)
ITEMS = tuple("key ring coin passport watch ticket medal wallet".split())
SETTINGS = (
    ("locker", "gym"),
    ("locker", "school"),
    ("box", "post office"),
    ("drawer", "museum"),
    ("crate", "warehouse"),
    ("cabinet", "library"),
    ("chest", "theater"),
)
PASTIMES = tuple(
    "art baking ballet baseball biology boxing camping chess cooking cricket cycling dance debate "
    "drama fencing film fishing football gardening golf guitar hiking history hockey jazz judo "
    "karate knitting math opera piano poetry pottery puzzle radio reading robotics rowing rugby "
    "running sailing sewing skating skiing surfing swimming tennis yoga".split()
)
TOWNS = tuple(
    start + end
    for start in "Ash Oak Elm Red Stan Mill Fair Brad Whit Kings".split()
    for end in "ford ton field bury wood bridge dale port ville".split()
)
GROUPS = ("club", "team", "group", "society")
PLACES = ("room", "table", "cabin", "tent")


def draw_names(rng: Random, count: int, short: Sequence[str], extra: Sequence[str]) -> list[str]:
    """Return distinct names: short ones if there are enough, or else pairs of words."""
    if count <= len(short):
        return rng.sample(short, count)
    pairs = (divmod(n, len(extra)) for n in rng.sample(range(len(short) * len(extra)), count))
    return [f"{short[first]} {extra[second]}" for first, second in pairs]


def by_split(text: str) -> dict[str, tuple[str, ...]]:
    """Read one template from each line. A blank line separates train from test."""
    train, test = (
        tuple(line.strip() for line in block.splitlines()) for block in text.strip().split("\n\n")
    )
    return {"train": train, "test": test}


def remarks(openings: Mapping[str, Sequence[str]], text: str) -> dict[str, tuple[str, ...]]:
    """Give every remark each opening, so that its first words do not tell whether it matters."""
    return {
        split: tuple(f"{opening} {body}" for opening in openings[split] for body in bodies)
        for split, bodies in by_split(text).items()
    }


LATER = {
    "train": ("Later,", "After that,", "The next day,"),
    "test": ("Afterwards,", "A little later,", "The following week,"),
}
