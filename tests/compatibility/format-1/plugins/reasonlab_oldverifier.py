import attrs
from reasonlab.core import Trace, Verdict, hookimpl


@attrs.frozen
class OldverifierVerifier:
    """Flag a step that only repeats an earlier one."""

    name = "oldverifier"

    def score(self, trace: Trace) -> Verdict:
        if not trace.steps:
            return Verdict(status="unchecked")
        scores = [float(step not in trace.steps[:at]) for at, step in enumerate(trace.steps)]
        first = scores.index(0) if 0 in scores else None
        details = {} if first is None else {"reason": "It repeats an earlier step."}
        mean = sum(scores) / len(scores)
        return Verdict(scores=scores, score=mean, first_error=first, details=details)


REASONLAB_API = 1


@hookimpl
def reasonlab_verifiers() -> list[type]:
    return [OldverifierVerifier]
