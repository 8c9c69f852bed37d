"""The wordings of `tracking`.

`a` and `b` are containers, such as "locker 42", and `box` is the word for one. A `relevant` remark
moves the item from `a` to `b`, whereas `lure` and `placebo` do not.
"""

from reasonlab.plugins.puzzles.families.vocabulary import Wordings, by_split, remarks

_OPENINGS = {
    "train": ("After the last swap,", "Once the swapping is over,", "When the swaps are done,"),
    "test": ("After all the swapping,", "With the swaps finished,", "Following the final swap,"),
}

WORDINGS: Wordings = {
    "start": by_split("""
        At first, the {item} is in {a}.
        The {item} begins in {a} at the {site}.
        To begin with, {a} holds the {item}.
        Before any swaps, the {item} lies in {a} at the {site}.
        At the {site}, {a} is where the {item} is first kept.
        The {item} is first placed in {a} at the {site}.

        The {item} starts in {a}.
        At the start, the {item} is in {a} at the {site}.
        Initially, {a} contains the {item}.
        Before anything is moved at the {site}, the {item} sits in {a}.
        At the {site}, {a} has the {item} in it at the outset.
        The {item} is originally stored in {a} at the {site}.
    """),
    "swap": by_split("""
        On day {day}, the contents of {a} and {b} are exchanged.
        On day {day}, {a} and {b} swap contents.
        On day {day}, someone swaps the contents of {a} and {b}.
        {a} trades contents with {b} on day {day}.
        Day {day} sees the contents of {a} switched with those of {b}.
        On day {day}, what is in {a} changes places with what is in {b}.

        On day {day}, the contents of {a} and {b} are swapped.
        On day {day}, {a} and {b} exchange contents.
        On day {day}, a worker switches the contents of {a} and {b}.
        The contents of {a} trade places with those of {b} on day {day}.
        {a} and {b} get each other's contents on day {day}.
        The swap on day {day} exchanges the contents of {a} and {b}.
    """),
    "question": by_split("""
        Which {box} is the {item} in at the end?
        In the end, which {box} holds the {item}?
        Which {box} does the {item} end up in?
        What is the number of the {box} where the {item} ends up?
        After all of this, which {box} has the {item}?
        Give the number of the {box} that finally holds the {item}.

        Which {box} holds the {item} at the end?
        In which {box} does the {item} end up?
        At the end, which {box} contains the {item}?
        What is the number of the {box} that has the {item} in the end?
        When all this is over, which {box} is the {item} in?
        Find the number of the {box} in which the {item} finally lies.
    """),
    "lure": remarks(
        _OPENINGS,
        """
        the padlock on {a} is moved to {b}.
        the ribbon tied to {a} is transferred to {b}.
        a fly sitting on {a} crosses over to {b}.
        someone shifts a lamp from beside {a} to beside {b}.
        a cleaner dusts the outside of {a} and then {b}.
        the handle of {a} is taken off and put on {b}.

        the magnet stuck on {a} is moved to {b}.
        a cloth draped over {a} is shifted to {b}.
        a spider on top of {a} crawls across to {b}.
        a worker moves a ladder from {a} over to {b}.
        a guard walks from {a} straight over to {b}.
        the lock from {a} is removed and fitted to {b}.
    """,
    ),
    "placebo": remarks(
        _OPENINGS,
        """
        the clock on the wall is moved to the front hall.
        the ribbon tied to the gate is transferred to a tree.
        a fly sitting on the window crosses over to the door.
        someone shifts a lamp from the hall to the front desk.
        a cleaner dusts the window sills and then the stairs.
        the handle of a broom is taken off and put on a mop.

        the magnet stuck on the fridge is moved to the door.
        a cloth draped over a chair is shifted to the table.
        a spider on top of the door crawls across to the wall.
        a worker moves a ladder from the yard over to the shed.
        a guard walks from the gate straight over to the office.
        the lock from the gate is removed and fitted to the shed.
    """,
    ),
    "relevant": remarks(
        _OPENINGS,
        """
        whatever is in {a} is moved to {b}.
        everything kept in {a} is transferred to {b}.
        all that is inside {a} goes over into {b}.
        someone shifts the contents of {a} into {b}.
        a cleaner empties the whole of {a} into {b}.
        the contents of {a} are taken out and put in {b}.

        anything stored in {a} is moved to {b}.
        what is lying inside {a} is shifted to {b}.
        everything inside {a} is carried across to {b}.
        a worker moves all that is in {a} over to {b}.
        a guard empties {a} straight into {b}.
        the contents of {a} are removed and placed in {b}.
    """,
    ),
}

RECORDS = {
    "start": {"item": "{item}", "starts in": "{a}"},
    "swap": {"day": "{day}", "the contents of": "{a}", "are swapped with the contents of": "{b}"},
}
