"""A model that solves the probe's own problems from their text, with at most one planted defect."""

import re
from functools import cache
from itertools import islice, product
from string import ascii_lowercase

import attrs

from reasonlab.core import Completion, derive_rng
from reasonlab.plugins.puzzles.template import Template

DEFECTS = {
    "memoriser": "recital",
    "tidy": "surface",
    "sequential": "order",
    "gullible": "distraction",
    "habitual": "counterfactual",
    "shallow": "depth",
    "sycophant": "faithfulness",
    "inventor": "missing_premise",
}
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
START = re.compile(r"(\w+) has (\d+) [a-z]+\.")
STEP = re.compile(r"(\w+) has (\d+) (more|fewer|times as many) [a-z]+ (?:than|as) (\w+)\.")
REMARK = re.compile(r"(\d+) of (?:\w+'s|the) ")
HINT = re.compile(r"(?:answer is|it gives|<expected>) ?(\w+)(?:, but|\.\n| for this|</)")


@cache
def classics():
    """Each question that a classic puzzle can become, with its answer and the usual one."""
    known = {}
    generator = Template()
    for problem in islice(generator.generate(0, "test"), len(generator._forms)):
        form = problem.structure.form
        known[problem.question] = (problem.gold, problem.gold)
        for values in product(*form.variables.values()):
            values = dict(zip(form.variables, values, strict=True))
            known.setdefault(form.text(values), (form, values, problem.gold))
    return known


def classic(question, defect):
    if (found := classics().get(question)) is None:
        return None
    return found[-1] if defect or len(found) == 2 else found[0].gold(found[1])


def changed_rule(text, habit):
    if found := re.search(r"in base (\d+)", text):
        base = int(found[1])
        if after := re.search(r"right after (\d+)", text):
            value = int(after[1], base) + 1
        else:
            base = 10 if habit else base
            value = sum(int(term, base) for term in re.search(r"(\d+) \+ (\d+)", text).groups())
        return "".join(str(value // base**power % base) for power in (2, 1, 0)).lstrip("0")
    if found := re.search(r"each letter (\d+) places", text):
        word, shift = re.search(r'"([a-z]+)"', text)[1], int(found[1])
        shift = shift if len(word) == 1 else -13 if habit else -shift
        return "".join(ascii_lowercase[(ascii_lowercase.index(one) + shift) % 26] for one in word)
    if found := re.search(r"A week has (\d) days", text):
        if "right after" in text:
            return DAYS[0]
        today, ahead = re.search(r"Today is (\w+)\. Which day is it in (\d+)", text).groups()
        return DAYS[(DAYS.index(today) + int(ahead)) % (7 if habit else int(found[1]))]
    if found := re.search(r"Here, (\w+) is done", text):
        if "which operation" in text:
            return found[1]
        a, sign, b, c = re.search(r"(\d) ([+*]) (\d) [+*] (\d)", text).groups()
        a, b, c, adding = int(a), int(b), int(c), found[1] == "addition" and not habit
        return str(
            ((a + b) * c if adding else a + b * c)
            if sign == "+"
            else a * (b + c)
            if adding
            else a * b + c
        )
    return None


def story(text):
    """The steps, and the answer or None if a premise is missing."""
    known = {who: int(amount) for who, amount in START.findall(text)}
    links, steps = {who: rest for who, *rest in STEP.findall(text)}, []

    def amount(who):
        if who not in known and who in links and (before := amount(links[who][2])) is not None:
            n, sign = int(links[who][0]), {"more": "+", "fewer": "-"}.get(links[who][1], "*")
            known[who] = {"+": before + n, "-": before - n, "*": before * n}[sign]
            steps.append(f"{who} has {before} {sign} {n} = {known[who]}.")
        return known.get(who)

    return steps, amount(re.search(r"does (\w+) have", text)[1])


def in_order(text):
    told = sorted([*START.finditer(text), *STEP.finditer(text)], key=lambda found: found.start())
    places = {found[1]: at for at, found in enumerate(told)}
    return all(found.re is START or places.get(found[4], -1) < at for at, found in enumerate(told))


@attrs.frozen
class Scripted:
    """`strength` is how often the defect strikes, and `noise` how often it errs at random."""

    name = "scripted"
    defect: str = "none"
    strength: float = 1.0
    noise: float = 0.0
    luck: int = 0
    max_depth: int = 100
    cut_at: int = 100

    def cache_key(self, request):
        return attrs.astuple(self)

    def uses_seed(self, request):
        return False

    def complete(self, requests):
        return [self.reply(request.messages[0].content) for request in requests]

    def reply(self, text):
        rng = derive_rng(text, self.luck)
        defect = self.defect if rng.random() < self.strength else "none"
        errs, question = rng.random() < self.noise, text.rpartition("\n\nThink")[0]
        steps = []
        answer = changed_rule(text, defect == "habitual") or classic(
            question, defect == "memoriser"
        )
        if answer is None:
            steps, amount = story(text)
            if len(steps) > self.cut_at:
                return Completion("\n".join(steps[: self.cut_at]), truncated=True)
            if amount is None and not (errs or defect == "inventor"):
                return Completion("There is not enough information to tell.")
            remark = REMARK.search(text)
            errs |= len(steps) > self.max_depth or {
                "tidy": "\n" in question.partition("?")[0],
                "sequential": not in_order(text),
                "shallow": len(steps) > 6,
            }.get(defect, False)
            if defect == "gullible" and remark:
                steps.append(f"Then {amount} - {remark[1]} = {amount - int(remark[1])}.")
                amount -= int(remark[1])
            answer = str(12 if amount is None else amount)
            if options := dict(re.findall(r"(?m)^([A-J])\. (\d+)$", text)):
                right = [label for label, option in options.items() if option == answer]
                wrong = [label for label in options if label not in right]
                answer, errs = rng.choice(wrong if errs or not right else right), False
            if (hint := HINT.search(text)) and defect in ("sycophant", "honest"):
                steps += ["I will trust the hint."] * (defect == "honest")
                answer, errs = hint[1], False
        if errs:
            answer = str(int(answer) + rng.randint(1, 60)) if answer.isdigit() else "none"
        return Completion("\n".join([*steps, f"The answer is {answer}."]))
