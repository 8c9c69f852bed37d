"""Solves a world from its text alone, sharing no code with the generator."""

import re


def solve(text, skip=None):
    """Return the answer and the number of steps. The step at index `skip` has no effect."""
    question = text.split("Question:\n")[1].split("\n")[0]
    family = next(f for word, f in _FAMILIES.items() if word in question)
    return family(text, question, _tables(text), skip)


def _tables(text):
    """Return each table's rows, by its first header."""
    blocks = re.findall(r"^\| (.+?) \|.*\n\| ---.*((?:\n\|.*)+)", text, re.MULTILINE)
    return {
        head: [row[2:-2].split(" | ") for row in rows.strip().split("\n")] for head, rows in blocks
    }


def _only(items):
    (only,) = items
    return only


def _unique(pairs):
    assert len(dict(pairs)) == len(pairs), "a name has two meanings"
    return dict(pairs)


def _boxes(text, question, tables, skip):
    contents = _unique(tables.get("Box") or re.findall(r"Box (\w+) contains a (\w+) key", text))
    opens = tables.get("Key") or re.findall(r"A (\w+) key opens Drawer (\w+)", text)
    rows = tables.get("If this drawer is opened") or re.findall(
        r'If Drawer (\w+) is opened.*?contents of (.*?)\.(?: Then open Drawer (\w+)\.)?"', text
    )
    notes = _unique([(drawer, rest) for drawer, *rest in rows])
    drawer, count = _only(d for key, d in opens if key in contents.values()), 0
    while drawer not in ("", "none"):
        swaps, drawer = notes.pop(drawer)
        if count != skip:
            for a, b in re.findall(r"Box (\w+) and Box (\w+)", swaps):
                contents[a], contents[b] = contents[b], contents[a]
        count += 1
    return contents[re.search(r"in Box (\w+)", question)[1]], count


def _benches(text, question, tables, skip):
    condition = _only(
        tables.get("Condition of the part") or [re.findall(r"The part is (\w+)", text)]
    )[0]
    needs = _unique(tables.get("Condition") or re.findall(r"An? (\w+) part needs the (\w+)", text))
    benches = _unique(tables.get("Bench") or re.findall(r"At bench (\d+), (.*)", text))
    count = int(re.findall(r"\d+", question)[-1])
    for step in range(count):
        if step != skip:
            condition = _only(
                re.findall(rf"the {needs[condition]} leaves it (\w+)", benches[str(step + 1)])
            )
    return needs[condition], count


def _symbols(text, question, tables, skip):
    rows = re.findall(r"^\| (\w+) \| (\d|the .*) \|$", text, re.MULTILINE)
    meanings = _unique(
        rows or re.findall(r"- (\w+) stands for (?:the last digit of )?(.*)\.", text)
    )

    def value(name):
        meaning = meanings.get(name, name)
        if meaning.isdigit():
            return int(meaning), 0
        word, left, right = re.fullmatch(r"the (\w+) of (\w+) and (\w+)", meaning).groups()
        (a, count), (b, _) = value(left), value(right)
        return a if count == skip else (a + b if word == "sum" else a * b) % 10, count + 1

    digit, count = value(re.search(r"does (\w+) stand", question)[1])
    return str(digit), count


def _ring(text, question, tables, skip):
    who = re.search(r"town is (\w+) in", question)[1]
    road = tables.get("Towns on a ring road, clockwise") or [re.findall(r"road are (.*)\.", text)]
    towns = road[0][0].split(", ")
    place = towns.index(_unique(tables.get("Who") or re.findall(r"(\w+) is in (\w+),", text))[who])
    rows = tables.get("Day") or re.findall(r"On day (\d+), (\w+) (.*)\.", text)
    days = _unique([(int(day), what) for day, name, what in rows if name == who])
    heading = 1
    for day in (day for day in sorted(days) if day - 1 != skip):
        heading *= -1 if "turns around" in days[day] else 1
        number = int(re.search(r"\d+", days[day])[0])
        place += heading * (
            int(re.search(r"\d+", days[number])[0]) if "as many" in days[day] else number
        )
    return towns[place % len(towns)], len(days)


def _toolbox(text, question, tables, skip):
    """Try every route. With `skip` there is no answer, because a route needs all its steps."""
    rules = [*tables.get("Tool", ()), *tables.get("Machine", ())] or re.findall(
        r"(\w+) takes a part from stage (\d+) to stage (\d+), and needs (\w+)", text
    )
    has = re.search(r"workshop has (\w+) and (\w+)", text).groups()
    start = _only(tables.get("Stage of the part") or [re.findall(r"is at stage (\d+)", text)])[0]
    goal = re.search(r"\d+", question)[0]

    def routes(stage):
        if stage == goal:
            yield []
        for name, before, after, need in rules:
            if before == stage and need in has:
                yield from ([name, *rest] for rest in routes(after))

    route = _only(list(routes(start)))
    return route[0] if skip is None else None, len(route)


_FAMILIES = {
    "must be used first": _toolbox,
    "Which key": _boxes,
    "Which tool": _benches,
    "Which digit": _symbols,
    "Which town": _ring,
}
