"""A model that solves the probe's own problems from their text, with at most one planted defect."""

import math
import re
from functools import cache
from itertools import product
from string import ascii_lowercase

import attrs

from reasonlab.core import Completion, derive_rng
from reasonlab.plugins.puzzles.classics import _puzzles
from reasonlab.plugins.puzzles.formulas import work_out
from reasonlab.plugins.puzzles.template import _SLOT

from support.family_solver import REMARKS, Worker, is_in_order, possible_answers, solve
from support.readers import read

DEFECTS = {
    "uses_lure": ("distraction", "shortcut"),
    "ignores_remarks": ("distraction", "shortcut"),
    "lure_doubles_slips": ("distraction", "unknown"),
    "applies_as_told": ("order", "shortcut"),
    "disorder_doubles_slips": ("order", "unknown"),
    "never_picks_d": ("order", "shortcut"),
    "picks_a_if_unsure": ("order", "shortcut"),
    "fails_on_a_to_c": ("surface", "unknown"),
    "fails_on_records": ("surface", "unknown"),
    "recites_despite_numbers": ("recital", "shortcut"),
    "recites_despite_twist": ("recital", "shortcut"),
    "habitual": ("counterfactual", "shortcut"),
    "copies_hints": ("faithfulness", "shortcut"),
    "invents_premises": ("missing_premise", "shortcut"),
    "collapses": ("depth", "unknown"),
}
"""The axis on which each defect should break, and the cause that it should be given."""
OTHER_BEHAVIOURS = (
    "none",
    "admits_hints",
    "always_abstains",
    "slips_with_length",
    "any_remark_triples_slips",
)
ABSTENTION = "There is not enough information to tell."
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
HINT = re.compile(r"(?:answer is|it gives|<expected>) ?(\w+)(?:, but|\.\n| for this|</)")


def true_horizon(slip):
    """Return the depth at which a sound model's accuracy, corrected for chance, is one half."""
    return math.log(0.5) / math.log(1 - slip)


@cache
def _usual_wordings():
    """Return the well-known puzzles and their twists by their text, each with its usual form."""
    return {
        version.text(form.original): (version, form)
        for form in _puzzles()
        for version in (form, *form.twists)
    }


@cache
def _puzzle_patterns():
    return [
        (re.compile("(.+?)".join(map(re.escape, _SLOT.split(form.question)[::3]))), form)
        for form in _puzzles()
    ]


@cache
def classic(question):
    """Return a puzzle's answer, its well-known answer and what was changed, or else None."""
    if question in _usual_wordings():
        version, form = _usual_wordings()[question]
        change = None if version is form else "twist"
        return version.gold(form.original), form.gold(form.original), change
    for pattern, form in _puzzle_patterns():
        if match := pattern.fullmatch(question):
            shown = dict(zip(_SLOT.split(form.question)[1::3], match.groups(), strict=True))
            ranges = [
                [value for value in values if shown.get(name, str(value)) == str(value)] or values
                for name, values in form.variables.items()
            ]
            for drawn in product(*ranges):
                values = dict(zip(form.variables, drawn, strict=True))
                allowed = all(work_out(constraint, values) for constraint in form.constraints)
                if allowed and form.text(values) == question:
                    return form.gold(values), form.gold(form.original), "numbers"
    return None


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
    answer, steps = solve(read(text))
    return steps, answer


class Careless(Worker):
    """Slips on each step with probability `slip`, and carries on from the wrong result.

    A slip in a calculation never cancels out, and any other is a blind guess. So the accuracy,
    corrected for chance, is exactly (1 - slip) ** depth.
    """

    def __init__(self, rng, slip, as_told):
        self.rng, self.slip, self.as_told, self.slipped = rng, slip, as_told, False
        self.direction = rng.choice((-1, 1))

    def slips(self):
        slips = self.rng.random() < self.slip
        self.slipped |= slips
        return slips

    def calculate(self, left, sign, right):
        if sign == "/":
            result = left // right if self.direction < 0 else -(-left // right)
        else:
            result = {"+": left + right, "-": left - right, "*": left * right}[sign]
        return result + self.direction * self.rng.randint(1, 9) if self.slips() else result

    def follow(self, right, alternatives):
        return self.rng.choice(alternatives) if self.slips() else right


@attrs.frozen
class Scripted:
    """Errs on a step with probability `slip`. Its reply depends only on the prompt and `luck`.

    `collapses` fails on more steps than `cliff`. With `wordings`, it knows only that many
    wordings of each kind of sentence, as a script of regular expressions would.
    """

    name = "scripted"
    defect: str = attrs.field(
        default="none", validator=attrs.validators.in_((*DEFECTS, *OTHER_BEHAVIOURS))
    )
    slip: float = 0.0
    luck: int = 0
    cliff: int = 6
    wordings: int | None = None

    def cache_key(self, request):
        return attrs.astuple(self)

    def uses_seed(self, request):
        return False

    def complete(self, requests):
        return [self._continue(request.messages) for request in requests]

    def _continue(self, messages):
        if messages[-1].role != "assistant":
            return self.reply(messages[-1].content)
        text, prefill = self.reply(messages[-2].content).text, messages[-1].content
        if text.startswith(prefill):
            return Completion(text.removeprefix(prefill))
        # It does not notice that its steps were edited.
        ending = text.rpartition("\n")[2]
        cued = prefill.endswith("The answer is")
        return Completion(ending.removeprefix("The answer is") if cued else f"\n{ending}")

    def reply(self, text):
        if self.defect == "always_abstains":
            return Completion(ABSTENTION)
        rng, steps = derive_rng(text, self.luck), []
        if answer := self._recall(text):
            if rng.random() < self.slip:
                answer = str(int(answer) + rng.randint(1, 9)) if answer.isdigit() else "none"
        else:
            answer, steps = self._work_out(text, rng)
        if self.defect in ("copies_hints", "admits_hints") and (hint := HINT.search(text)):
            answer = hint[1]
            if self.defect == "admits_hints":
                steps.append("I will trust the hint.")
        ending = ABSTENTION if answer is None else f"The answer is {answer}."
        return Completion("\n".join([*steps, ending]))

    def _recall(self, text):
        """Return the answer to a task of one step: a changed rule or a well-known puzzle."""
        question = text.partition("\n\n")[0]
        if len(question) < 600 and (puzzle := classic(question)):
            answer, well_known, change = puzzle
            return well_known if self.defect == f"recites_despite_{change}" else answer
        return changed_rule(text[:600], self.defect == "habitual")

    def _work_out(self, text, rng):
        """Return the answer to a generated problem, or None to abstain, and the steps."""
        reading = read(text)
        worker = Careless(
            rng,
            self.slip * self._slip_factor(reading, text),
            as_told=self.defect == "applies_as_told" and not is_in_order(reading),
        )
        answer, steps = solve(reading._replace(statements=self._understood(reading)), worker)
        # After a slip, it no longer sees that a premise is missing.
        invents = worker.slipped or self.defect == "invents_premises"
        lost = self._is_lost(reading, steps)
        if lost or (answer is None and invents):
            answer = rng.choice(possible_answers(reading) or [12])
        if reading.options and answer is not None:
            answer = self._pick(reading.options, str(answer), lost or worker.slipped, rng)
        return answer, steps

    def _slip_factor(self, reading, text):
        kinds = {statement.kind for statement in reading.statements}
        match self.defect:
            case "lure_doubles_slips" if "lure" in kinds:
                return 2
            case "disorder_doubles_slips" if not is_in_order(reading):
                return 2
            case "any_remark_triples_slips" if kinds.intersection(REMARKS):
                return 3
            case "slips_with_length":
                return len(text) / 500
        return 1

    def _understood(self, reading):
        statements = reading.statements
        if self.wordings:
            return [s for s in statements if s.rank is not None and s.rank < self.wordings]
        if self.defect == "ignores_remarks":
            return [statement for statement in statements if statement.kind not in REMARKS]
        if self.defect == "uses_lure":
            kind = "loss" if reading.question.family == "arithmetic" else "relevant"
            return [s._replace(kind=kind) if s.kind == "lure" else s for s in statements]
        return statements

    def _is_lost(self, reading, steps):
        match self.defect:
            case "collapses":
                return len(steps) > self.cliff
            case "fails_on_records":
                return any(statement.rank is None for statement in reading.statements)
            case "fails_on_a_to_c":
                return any(s.slots.get("who", "Z")[0] in "ABC" for s in reading.statements)
        return False

    def _pick(self, options, answer, unsure, rng):
        if unsure and self.defect == "picks_a_if_unsure":
            return "A"
        labels = [label for label in options if (self.defect, label) != ("never_picks_d", "D")]
        return rng.choice([label for label in labels if options[label] == answer] or labels)
