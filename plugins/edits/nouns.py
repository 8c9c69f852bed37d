"""The things that a question counts."""

import re
from collections.abc import Iterator
from itertools import filterfalse

from reasonlab.plugins.edits.prose import sentence_spans
from reasonlab.plugins.toolkit.text import FRACTION_WORDS, UNITS, find_numbers

OBJECTS = frozenset(
    "apples balloons balls bananas beads berries biscuits bricks brownies buttons cakes candles "
    "carrots cherries chickens cookies cows crayons cucumbers cupcakes dolls donuts doughnuts "
    "ducks eggs erasers figs flowers goats grapes horses kittens kiwis lemons loaves mangoes "
    "marbles melons muffins nuts onions oranges pancakes peaches pears pebbles pencils pies pigs "
    "plants plums potatoes pumpkins puppies rabbits rocks roses sandwiches seashells seeds shells "
    "stamps stickers stones strawberries tomatoes toys trees tulips watermelons".split()
)
"""Things that come in slightly different sizes and shades."""
PERSONS = frozenset(
    "adults athletes boys campers children classmates customers employees fans friends girls "
    "guests kids members men passengers people players pupils runners students teachers tourists "
    "visitors volunteers women workers".split()
)
PRODUCE_AND_ANIMALS = frozenset(
    "acorns ants avocados bagels beans bees birds blueberries buns burgers butterflies candies "
    "carnations cats chicks chocolates coconuts crabs crackers croissants daisies dogs dumplings "
    "frogs guppies hamburgers hens jellybeans limes lollipops mangos mushrooms papayas peanuts "
    "peppers pineapples pizzas raspberries snails sweets tacos turtles worms".split()
)
BELONGINGS = frozenset(
    "bags baskets bicycles bikes blankets blocks books bottles bowls boxes bracelets cans cards "
    "chairs coins comics dresses envelopes hats jars magazines markers mugs necklaces notebooks "
    "paintings pens plates postcards posters pots puzzles shirts tables tiles towels "
    "vases bulbs buckets caps games jackets notepads rings scarves skirts socks spoons sweaters "
    "blouses forks glasses kites lamps ribbons rugs shoes".split()
)
"""Manufactured things that a household may own."""
GOODS = frozenset(
    "ampoules barrels buses cars cartons computers containers crates desks laptops lorries "
    "machines packages packets packs pallets parcels phones planks sacks syringes tickets trailers "
    "trucks vans vials widgets benches doors sheets tires tyres windows".split()
)
RECORDS = frozenset("applications claims invoices orders policies prescriptions shipments".split())
ROLES = frozenset(
    "adjusters agents applicants clients contestants dancers doctors drivers nurses participants "
    "patients pickers policyholders residents riders scouts singers soldiers".split()
)
# Words that follow a number and end in s, but name no thing that could be pictured or counted.
_NOT_THINGS = frozenset(
    "times less plus minus is was has as does his hers its this thus goes gives gets costs takes "
    "makes needs equals means across towards always sometimes perhaps yes degrees percents points "
    "calories watts volts amps joules newtons acres hectares bucks pesos rupees nights mornings "
    "evenings afternoons weekends weekdays "
    "dozens pairs pieces sets units parts types kinds ways groups rows batches servings slices "
    "packs portions sessions rounds laps trips sides digits numbers grades decimals places "
    "gigabytes megabytes kilowatts ones others series scoops periods shifts semesters seasons "
    "legs heads feet hands eyes arms workdays installments payments sales rates reps levels "
    "stories floors grains carats".split()
).union(FRACTION_WORDS)
_NOT_ADJECTIVES = (
    "of|and|or|to|in|on|at|for|per|the|an?|more|fewer|less|times|he|she|it|that|which|who|by|with"
    "|from|each|every|are|were|is|was|than|if|his|her|their|when|while|but|after|so|square|cubic"
)
_PLURAL = r"([a-z]{2,}[^su\W]s|people|children|men|women)\b(?![-'’])"
_COUNTED = re.compile(rf" (?:(?!(?:{_NOT_ADJECTIVES})\b)([a-z]+) )??{_PLURAL}")


_NOT_ACTUAL = re.compile(
    r"(?i)\b(?:can|could|would|capacity|up to|at (?:most|least)|every \d|needs?|requires?|wants?"
    r"|plans?|goal|enough|(?:room|space) for|than|times|ratio)\b"
)


_FAMILIAR = OBJECTS | PERSONS | PRODUCE_AND_ANIMALS | BELONGINGS | GOODS | RECORDS | ROLES


def familiar_counts(text: str) -> dict[str, int]:
    """Return each listed noun that a whole number counts, with the smallest such number."""
    counts: dict[str, int] = {}
    for qualifier, noun, count in _counted_phrases(text):
        if noun in _FAMILIAR and qualifier not in UNITS:
            counts[noun] = min(count, counts.get(noun, count))
    return counts


def actual_counts(text: str) -> dict[str, int]:
    """Return the `familiar_counts` of things that exist, unlike a capacity or a wish."""
    sentences = (text[start:end] for start, end in sentence_spans(text))
    return familiar_counts(" ".join(filterfalse(_NOT_ACTUAL.search, sentences)))


def _counted_phrases(text: str) -> Iterator[tuple[str | None, str, int]]:
    """Yield (qualifier, plural noun, count) for each phrase such as "3 red pens"."""
    for number in find_numbers(text):
        is_count = text[number.start : number.end].replace(",", "").isalnum() and number.value > 1
        if is_count and (match := _COUNTED.match(text, number.end)):
            yield match[1], match[2], int(number.value)


def counted_things(text: str) -> dict[str, int]:
    """Return each plural noun that follows a whole number, with the smallest such number.

    An unknown word may be a verb or an abstraction, so write only about `familiar_counts`.
    """
    things: dict[str, int] = {}
    for qualifier, noun, count in _counted_phrases(text):
        if noun in UNITS or noun in _NOT_THINGS or qualifier in UNITS:
            continue
        # After another word, an unknown one may be a verb, as in "3 sheep eats".
        if not qualifier or noun in OBJECTS or noun in PERSONS:
            things[noun] = min(count, things.get(noun, count))
    return things
