"""The wordings of `deduction`.

`a` and `b` are groups, such as "chess club". A `rule` puts every member of `a` in `b`. A `relevant`
remark moves `who` from `a` to `b`, whereas `lure` and `placebo` do not.
"""

from reasonlab.plugins.puzzles.families.vocabulary import LATER, Wordings, by_split, remarks

WORDINGS: Wordings = {
    "member": by_split("""
        {who} belongs to the {a}.
        {who} is part of the {a}.
        {who} is one of the people in the {a}.
        The {a} has {who} as a member.
        One member of the {a} is {who}.
        {who} holds a membership in the {a}.

        {who} is in the {a}.
        {who} is a member of the {a}.
        {who} has joined the {a}.
        The {a} includes {who}.
        Among the members of the {a} is {who}.
        The {a} counts {who} as one of its members.
    """),
    "rule": by_split("""
        Everybody in the {a} belongs to the {b}.
        All members of the {a} are in the {b}.
        Anyone in the {a} is also in the {b}.
        The {b} includes everyone who is in the {a}.
        If someone is in the {a}, then that person is in the {b}.
        A person belongs to the {b} whenever they belong to the {a}.

        Everyone in the {a} is also in the {b}.
        Every member of the {a} is a member of the {b}.
        Whoever is in the {a} is in the {b} too.
        The {b} counts all members of the {a} among its own.
        Nobody is in the {a} without also being in the {b}.
        You are in the {b} if you are in the {a}.
    """),
    "number": by_split("""
        Everybody in the {a} is assigned to {place} {n}.
        All members of the {a} get {place} {n}.
        Anyone in the {a} is given {place} {n}.
        {place} {n} is assigned to everyone who is in the {a}.
        If someone is in the {a}, then that person's {place} is number {n}.
        A person gets {place} {n} whenever they belong to the {a}.

        Everyone in the {a} is assigned to {place} {n}.
        Every member of the {a} has {place} {n}.
        Whoever is in the {a} gets {place} {n}.
        {place} {n} goes to all members of the {a}.
        Being in the {a} means being assigned to {place} {n}.
        Your {place} is number {n} if you are in the {a}.
    """),
    "question": by_split("""
        Which {place} does {who} get in the end?
        What is {who}'s {place} number now?
        In the end, which {place} is {who} assigned to?
        Which {place} is now assigned to {who}?
        Give the number of the {place} that {who} ends up with.
        What number does {who}'s {place} have at this point?

        Which {place} is {who} assigned to now?
        What is the number of {who}'s {place} now?
        Which {place} does {who} have in the end?
        To which {place} is {who} assigned at this point?
        Find the number of the {place} that {who} now has.
        Which {place} does {who} end up with?
    """),
    "lure": remarks(
        LATER,
        """
        {who}'s friend leaves the {a} for the {b}.
        {who}'s cousin quits the {a} and joins the {b}.
        {who} hears that a neighbor has joined the {b}.
        {who} walks past a poster that advertises the {b}.
        {who} helps a friend switch from the {a} to the {b}.
        {who} reads an article about the {a} and the {b}.

        {who}'s neighbor moves from the {a} to the {b}.
        {who}'s uncle gives up the {a} to join the {b}.
        {who} learns that an old friend belongs to the {b}.
        {who} has lunch with a cousin who is in the {b}.
        {who} sees a classmate drop the {a} for the {b}.
        {who} watches a video about the {a} and the {b}.
    """,
    ),
    "placebo": remarks(
        LATER,
        """
        {who}'s friend leaves the house early for a long walk.
        {who}'s cousin quits drinking coffee and starts on green tea.
        {who} hears that a neighbor has painted the front door.
        {who} walks past a poster that advertises a new bakery.
        {who} helps a friend carry a sofa from the van to the house.
        {who} reads an article about the weather and the harvest.

        {who}'s neighbor moves a bench from the porch to the lawn.
        {who}'s uncle gives up the car to travel by train instead.
        {who} learns that an old friend has bought a new coat.
        {who} has lunch with a cousin who is in town for the day.
        {who} sees a classmate drop a glove on the way to the shop.
        {who} watches a video about the moon and the ocean tides.
    """,
    ),
    "relevant": remarks(
        LATER,
        """
        {who} leaves the {a} for good and joins the {b}.
        {who} quits the {a} and becomes part of the {b}.
        {who} follows a neighbor in leaving the {a} for the {b}.
        {who} walks out of the {a} for good to join the {b}.
        {who} and a friend switch from the {a} to the {b}.
        {who}'s membership is moved from the {a} to the {b}.

        {who} moves out of the {a} and into the {b}.
        {who} gives up the {a} in order to join the {b}.
        {who} joins an old friend in the {b} and quits the {a}.
        {who} has a change of heart and leaves the {a} for the {b}.
        {who} and a classmate drop the {a} and join the {b}.
        {who}'s membership is transferred from the {a} to the {b}.
    """,
    ),
}

RECORDS = {
    "member": {"person": "{who}", "is a member of": "{a}"},
    "rule": {"every member of": "{a}", "is also a member of": "{b}"},
    "number": {"every member of": "{a}", "is assigned to {place}": "{n}"},
}
