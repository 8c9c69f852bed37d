"""The rules by name, with the kinds of trace to which each applies.

docs/verifiers.md has each rule's measured precision. A rule is not applied to a kind of trace on
which it is imprecise.
"""

import attrs

from reasonlab.core import Trace
from reasonlab.plugins.toolkit.graph import Reading
from reasonlab.plugins.toolkit.rules import algebra, formulas, integers, sources
from reasonlab.plugins.toolkit.rules.agents import failures, provenance
from reasonlab.plugins.toolkit.rules.arithmetic import check_arithmetic
from reasonlab.plugins.toolkit.rules.corrections import is_corrected
from reasonlab.plugins.toolkit.rules.parsing import Parsed
from reasonlab.plugins.toolkit.rules.rule import Fault, Rule
from reasonlab.plugins.toolkit.rules.tables import check_tables
from reasonlab.plugins.toolkit.rules.times import check_times

_MAX_FAULTS_PER_RULE = 50


def _direct(parsed: Parsed) -> bool:
    """Return whether this is an English solution that goes straight to its answer.

    A trace that thinks aloud makes assumptions and reuses letters, which causes false positives.
    """
    return not parsed.deliberative and parsed.english


def _direct_in_words(parsed: Parsed) -> bool:
    return _direct(parsed) and not parsed.formal


def _has_formulas(parsed: Parsed) -> bool:
    return bool(parsed.statements)


def _direct_with_formulas(parsed: Parsed) -> bool:
    return _direct(parsed) and _has_formulas(parsed)


def _uses_tools(parsed: Parsed) -> bool:
    return parsed.uses_tools


def _is_conversation(parsed: Parsed) -> bool:
    questions = sum(turn.get("role") == "user" for turn in parsed.trace.turns)
    return parsed.uses_tools or questions > 1


RULES = (
    Rule("arithmetic", check_arithmetic),
    Rule("calculation", formulas.check_calculations, _has_formulas),
    Rule("comparison", formulas.check_comparisons, _direct_with_formulas),
    Rule("congruence", formulas.check_congruences, _has_formulas),
    Rule("division", integers.check_divisions),
    Rule("property", integers.check_properties),
    Rule("identity", algebra.check_identities, _direct_with_formulas),
    Rule("equation", algebra.check_equations, _direct_with_formulas),
    Rule("inequality", algebra.check_inequalities, _direct_with_formulas),
    Rule("modular_equation", algebra.check_congruence_steps, _direct_with_formulas),
    Rule("function_value", algebra.check_function_values, _direct_with_formulas),
    Rule("time", check_times),
    Rule("table", check_tables),
    Rule("misquoted_result", provenance.check_statements, _is_conversation),
    Rule("unsupported_argument", provenance.check_arguments, _uses_tools),
    Rule("false_success", failures.check_success, _uses_tools),
    Rule("rejected_call", failures.check_rejections, _uses_tools),
    Rule("wrong_carry", sources.reported("wrong_carry"), _direct_in_words),
    Rule("invented", sources.reported("invented"), _direct_in_words),
    Rule("contradiction", sources.reported("contradiction"), _direct),
    Rule("circular", sources.reported("circular"), _direct_in_words),
    Rule("final_answer", sources.reported("final_answer"), _direct),
    Rule("sign", sources.check_signs, _direct_in_words),
    Rule("stale_value", sources.check_stale_values, _direct_in_words),
    Rule("last_result", sources.check_last_result, _direct_in_words),
)


@attrs.frozen
class Checked:
    """The results of the rules on a trace. `faults` are the uncorrected faults, earliest first.

    `passed` holds the steps in which a check succeeded, and `applied` names the rules that ran.
    `sources` says where the values of a passed step come from.
    """

    parsed: Parsed
    faults: list[Fault]
    corrected: list[Fault]
    passed: set[int]
    applied: list[str]
    sources: dict[int, str] = attrs.field(factory=dict)

    @property
    def metrics(self) -> dict[str, float]:
        """The counts that describe an agent's run, whether or not any step is at fault."""
        if not self.parsed.uses_tools:
            return {}
        return {"failed_calls": len(failures.failures_of(self.parsed))}

    @property
    def reading(self) -> Reading:
        return self.parsed.reading


def apply_rules(trace: Trace, skip: frozenset[str] = frozenset()) -> Checked:
    """Run every rule that applies to a trace, except those named in `skip`."""
    parsed = Parsed(trace)
    checked = Checked(parsed, faults=[], corrected=[], passed=set(), applied=[])
    applies: dict[object, bool] = {}
    for rule in RULES:
        if rule.applies not in applies:
            applies[rule.applies] = rule.applies(parsed)
        if rule.name in skip or not applies[rule.applies]:
            continue
        checked.applied.append(rule.name)
        count = 0
        for result in rule.check(parsed):
            if not isinstance(result, Fault):
                checked.passed.add(result.step)
                if result.reason:
                    checked.sources[result.step] = result.reason
                continue
            fault = attrs.evolve(result, rule=rule.name)
            if is_corrected(parsed, fault) if fault.corrected is None else fault.corrected:
                checked.corrected.append(fault)
            else:
                checked.faults.append(fault)
            count += 1
            if count == _MAX_FAULTS_PER_RULE:
                break
    checked.faults.sort(key=lambda fault: fault.step)
    return checked
