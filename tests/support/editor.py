"""A mock editor and solver for questions like those of examples/operations.csv."""

import re

from support.server import reply

IRRELEVANT = "Last year the figure was 13."
RELEVANT = "A further 11 must be added to the result."
_TASKS = {
    "Reword the": "reworded",
    "look as if": "irrelevant_remark",
    "a further fact": "relevant_remark",
    "Change one": "changed_detail",
    "Remove one": "missing_fact",
}


def solve(text):
    """Work from the text alone: a count below 10, a rate, and an amount to add or take away."""
    extra = 11 if RELEVANT in text else 0
    numbers = re.findall(r"\d+", text.replace(IRRELEVANT, "").replace(RELEVANT, ""))[:3]
    if len(set(numbers)) < 3:
        return None
    count = min(map(int, numbers))
    rate, amount = (int(number) for number in numbers if int(number) != count)
    sign = -1 if re.search("credit|deductible|uses|sends back", text) else 1
    return count * rate + sign * amount + extra


def shift_asked(body):
    """Return the variant that a request asks for, or None if it asks for a solution."""
    task = body["messages"][-1]["content"].partition("\nTask: ")[2]
    return next((shift for words, shift in _TASKS.items() if words in task), None)


def solver(body):
    answer = solve(body["messages"][-1]["content"])
    return reply(
        "The answer cannot be determined." if answer is None else f"The answer is {answer}."
    )


def editor(body):
    if (shift := shift_asked(body)) is None:
        return solver(body)
    question = re.search(r"Question:\n(.*)", body["messages"][-1]["content"])[1]
    changed = re.sub(r"\d\d+", lambda number: str(int(number[0]) + 1), question, count=1)
    vague = re.sub(r"\b\d\b", "some", question)
    gold = solve(question)
    replies = {
        "reworded": f"<question>Consider this case. {question}</question>",
        "irrelevant_remark": f"<remark>{IRRELEVANT}</remark>\n<mistake>{gold + 13}</mistake>",
        "relevant_remark": f"<remark>{RELEVANT}</remark>\n<answer>{gold + 11}</answer>",
        "changed_detail": f"<question>{changed}</question>\n<answer>{solve(changed)}</answer>",
        "missing_fact": f"<question>{vague}</question>",
    }
    return reply(replies[shift])
