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
    if (entry := classics().get(question)) is None:
        return None
    return entry[-1] if defect or len(entry) == 2 else entry[0].gold(entry[1])


def changed_rule(text, habit):
    if match := re.search(r"in base (\d+)", text):
        base = int(match[1])
        if after := re.search(r"right after (\d+)", text):
            value = int(after[1], base) + 1
        else:
            base = 10 if habit else base
            value = sum(int(term, base) for term in re.search(r"(\d+) \+ (\d+)", text).groups())
        return "".join(str(value // base**power % base) for power in (2, 1, 0)).lstrip("0")
    if match := re.search(r"each letter (\d+) places", text):
        word, shift = re.search(r'"([a-z]+)"', text)[1], int(match[1])
        if len(word) > 1:
            shift = -13 if habit else -shift
        return "".join(
            ascii_lowercase[(ascii_lowercase.index(letter) + shift) % 26] for letter in word
        )
    if match := re.search(r"A week has (\d) days", text):
        if "right after" in text:
            return DAYS[0]
        today, ahead = re.search(r"Today is (\w+)\. Which day is it in (\d+)", text).groups()
        return DAYS[(DAYS.index(today) + int(ahead)) % (7 if habit else int(match[1]))]
    if match := re.search(r"Here, (\w+) is done", text):
        if "which operation" in text:
            return match[1]
        a, sign, b, c = re.search(r"(\d) ([+*]) (\d) [+*] (\d)", text).groups()
        a, b, c, adding = int(a), int(b), int(c), match[1] == "addition" and not habit
        if sign == "+":
            return str((a + b) * c if adding else a + b * c)
        return str(a * (b + c) if adding else a * b + c)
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
    premises = sorted(
        [*START.finditer(text), *STEP.finditer(text)], key=lambda premise: premise.start()
    )
    positions = {premise[1]: index for index, premise in enumerate(premises)}
    return all(
        premise.re is START or positions.get(premise[4], -1) < index
        for index, premise in enumerate(premises)
    )


@attrs.frozen
class Scripted:
    """`strength` is how often the defect applies, and `noise` is the rate of random errors."""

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
                if defect == "honest":
                    steps.append("I will trust the hint.")
                answer, errs = hint[1], False
        if errs:
            answer = str(int(answer) + rng.randint(1, 60)) if answer.isdigit() else "none"
        return Completion("\n".join([*steps, f"The answer is {answer}."]))
