"""The things that a question counts."""

import re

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


def counted_things(text: str) -> dict[str, int]:
    """Return each plural noun that follows a whole number, with the smallest such number."""
    things: dict[str, int] = {}
    for number in find_numbers(text):
        is_count = text[number.start : number.end].replace(",", "").isalnum() and number.value > 1
        if not is_count or not (match := _COUNTED.match(text, number.end)):
            continue
        qualifier, noun = match.groups()
        if noun in UNITS or noun in _NOT_THINGS or qualifier in UNITS:
            continue
        # After another word, an unknown one may be a verb, as in "3 sheep eats".
        if not qualifier or noun in OBJECTS or noun in PERSONS:
            things[noun] = min(int(number.value), things.get(noun, int(number.value)))
    return things
