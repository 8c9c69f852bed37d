"""The wordings of `arithmetic`.

A fact gives the amount of `who`, from the amounts of the people `a` and `b`, and a number `n`.
The remarks `loss` and `gain` change the amount by `n`, whereas `lure` and `placebo` do not.
"""

from reasonlab.plugins.puzzles.families.vocabulary import LATER, Wordings, by_split, remarks

WORDINGS: Wordings = {
    "given": by_split("""
        {who} owns {n} {things}.
        {who} has got {n} {things}.
        {who} has exactly {n} {things}.
        There are {n} {things} in {who}'s collection.
        A total of {n} {things} belong to {who}.
        The number of {things} that {who} has is {n}.

        {who} has {n} {things}.
        {who} has {n} {things} in all.
        {who} has a total of {n} {things}.
        {who}'s collection consists of {n} {things}.
        Altogether, {n} {things} belong to {who}.
        The number of {things} in {who}'s possession is {n}.
    """),
    "more": by_split("""
        {who} owns {n} more {things} than {a}.
        {who} has got {n} more {things} than {a} has.
        {who} has {n} {things} more than {a} does.
        Compared with {a}, {who} has {n} more {things}.
        {a} would need {n} more {things} to have as many as {who}.
        Adding {n} to {a}'s number of {things} gives {who}'s number.

        {who} has {n} more {things} than {a}.
        {who} has {n} more {things} than {a} does.
        {who} owns {n} {things} more than {a} owns.
        However many {things} {a} has, {who} has {n} more.
        {a} is {n} {things} short of having as many as {who}.
        {who}'s number of {things} exceeds {a}'s by {n}.
    """),
    "fewer": by_split("""
        {who} owns {n} fewer {things} than {a}.
        {who} has got {n} fewer {things} than {a} has.
        {who} has {n} {things} fewer than {a} does.
        Compared with {a}, {who} has {n} fewer {things}.
        {a} would have to give up {n} {things} to have as few as {who}.
        Subtracting {n} from {a}'s number of {things} gives {who}'s number.

        {who} has {n} fewer {things} than {a}.
        {who} has {n} fewer {things} than {a} does.
        {who} owns {n} {things} fewer than {a} owns.
        However many {things} {a} has, {who} has {n} fewer.
        With {n} fewer {things}, {a} would have the same number as {who}.
        {who}'s number of {things} is {n} below {a}'s.
    """),
    "times": by_split("""
        {who} owns {n} times as many {things} as {a}.
        {who} has got {n} times as many {things} as {a} has.
        {who} has {n} times the number of {things} that {a} has.
        Compared with {a}, {who} has {n} times as many {things}.
        Multiplying {a}'s number of {things} by {n} gives {who}'s number.
        {who}'s number of {things} is {a}'s multiplied by {n}.

        {who} has {n} times as many {things} as {a}.
        {who} has {n} times as many {things} as {a} does.
        {who} owns {n} times the number of {things} that {a} owns.
        However many {things} {a} has, {who} has {n} times that many.
        For each one of {a}'s {things}, {who} has {n}.
        {who}'s number of {things} is {n} times {a}'s.
    """),
    "half": by_split("""
        {who} owns half as many {things} as {a}.
        {who} has got half as many {things} as {a} has.
        {who} has half the number of {things} that {a} has.
        Compared with {a}, {who} has half as many {things}.
        Halving {a}'s number of {things} gives {who}'s number.
        {who}'s number of {things} is {a}'s divided by two.

        {who} has half as many {things} as {a}.
        {who} has half as many {things} as {a} does.
        {who} owns half the number of {things} that {a} owns.
        However many {things} {a} has, {who} has half that many.
        For every two of {a}'s {things}, {who} has one.
        {who}'s number of {things} is half of {a}'s.
    """),
    "sum": by_split("""
        {who} owns as many {things} as {a} and {b} together.
        {who} has got as many {things} as {b} and {a} have between them.
        {who}'s number of {things} is {a}'s plus {b}'s.
        Together, {a} and {b} have exactly as many {things} as {who}.
        Adding {b}'s number of {things} to {a}'s gives {who}'s number.
        If {a} and {b} pooled their {things}, they would have as many as {who}.

        {who} has as many {things} as {a} and {b} combined.
        {who} has as many {things} as {b} and {a} put together.
        {who}'s number of {things} is the sum of {a}'s and {b}'s.
        Between them, {a} and {b} own the same number of {things} as {who}.
        The total of {b}'s and {a}'s {things} equals the number that {who} has.
        Count {a}'s {things} along with {b}'s, and you get the number that {who} has.
    """),
    "difference": by_split("""
        {who}'s number of {things} is {a}'s minus {b}'s.
        The number of {things} that {who} owns is {a}'s number less {b}'s number.
        {who} has as many {things} as {a} has, minus the number that {b} has.
        Subtracting {b}'s number of {things} from {a}'s gives {who}'s number.
        {a} has more {things} than {b}, and the gap equals the number that {who} has.
        Take {b}'s number of {things} away from {a}'s to get {who}'s number.

        {who}'s number of {things} equals {a}'s number minus {b}'s number.
        The number of {things} that {who} has is what {a} has minus what {b} has.
        {who} owns as many {things} as {a} does, less the number that {b} owns.
        If you subtract {b}'s count of {things} from {a}'s, you get {who}'s count.
        {b} has fewer {things} than {a}, and the difference is the number that {who} has.
        {a}'s count of {things}, reduced by {b}'s count, is {who}'s count.
    """),
    "question": by_split("""
        How many {things} does {who} own now?
        How many {things} has {who} got now?
        In the end, how many {things} does {who} have?
        What is {who}'s number of {things} now?
        How many {things} belong to {who} at this point?
        Find the number of {things} that {who} has in the end.

        How many {things} does {who} have now?
        How many {things} does {who} have in the end?
        Now how many {things} does {who} have?
        What number of {things} does {who} own at this point?
        How many {things} are now in {who}'s collection?
        Work out how many {things} {who} has now.
    """),
    "lure": remarks(
        LATER,
        """
        {who} wraps {n} of the {things} in paper.
        {who} moves {n} of the {things} to a shelf.
        {who} shows {n} of the {things} to a friend.
        {who} notices that {n} of the {things} are small.
        {who} takes photos of {n} of the {things}.
        {who} wipes the dust off {n} of the {things}.

        {who} puts {n} of the {things} in a drawer.
        {who} draws a picture of {n} of the {things}.
        {who} carries {n} of the {things} upstairs.
        {who} sees that {n} of the {things} look shiny.
        {who} weighs {n} of the {things} on a scale.
        {who} lines up {n} of the {things} on a desk.
    """,
    ),
    "placebo": remarks(
        LATER,
        """
        {who} wraps a scarf in some brown paper.
        {who} moves an old lamp to a higher shelf.
        {who} shows the new garden to a friend.
        {who} notices that the kitchen window is open.
        {who} takes photos of the old town hall.
        {who} wipes the dust off the kitchen table.

        {who} puts a winter scarf in a drawer.
        {who} draws a picture of the house next door.
        {who} carries a basket of laundry upstairs.
        {who} sees that the streets outside look wet.
        {who} weighs a bag of flour on a scale.
        {who} lines up the chairs along the wall.
    """,
    ),
    "loss": remarks(
        LATER,
        """
        {who} gives {n} of the {things} to a cousin.
        {who} sells {n} of the {things} at a market.
        {who} throws {n} of the {things} in the trash.
        {who} loses {n} of the {things} for good.

        {who} donates {n} of the {things} to a school.
        {who} gives away {n} of the {things} as gifts.
        {who} sells {n} of the {things} to a stranger.
        {who} gets rid of {n} of the {things} for good.
    """,
    ),
    "gain": remarks(
        LATER,
        """
        {who} buys {n} more {things} at a market.
        {who} gets {n} more {things} from a cousin.
        {who} wins {n} more {things} in a contest.
        {who} finds {n} more {things} and keeps them.

        {who} receives {n} more {things} as a gift.
        {who} is given {n} more {things} to keep.
        {who} buys another {n} {things} from a shop.
        {who} adds {n} new {things} to the collection.
    """,
    ),
}

RECORDS = {
    kind: {"person": "{who}", "number of {things}": amount}
    for kind, amount in {
        "given": "{n}",
        "more": "{n} more than {a} has",
        "fewer": "{n} fewer than {a} has",
        "times": "{n} times as many as {a} has",
        "half": "half as many as {a} has",
        "sum": "{a}'s number plus {b}'s number",
        "difference": "{a}'s number minus {b}'s number",
    }.items()
}
