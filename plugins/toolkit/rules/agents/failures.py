"""Failed calls: how a result shows failure, whose fault it is, and what the agent then claims."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import attrs

from reasonlab.plugins.toolkit.rules.agents.events import Event, events_of, structured
from reasonlab.plugins.toolkit.rules.agents.values import (
    IDENTIFIER_KEY,
    normalised,
    stems,
    values_in,
    values_in_text,
    walk,
)
from reasonlab.plugins.toolkit.rules.parsing import Parsed
from reasonlab.plugins.toolkit.rules.rule import Fault, once_per_trace

_ERROR_KEYS = {"error", "errors", "err", "exception", "iserror", "errormessage", "errorcode"}
_SUCCESS_KEYS = {"ok", "success", "succeeded", "successful"}
_STATUS_KEYS = {"status", "statuscode", "httpstatus", "code", "state", "outcome", "result"}
_EXIT_KEYS = {"exitcode", "returncode", "exitstatus", "exit", "rc"}
_ENVELOPES = {"result", "response", "output", "body", "content", "metadata"}
_FAILED_STATUS = re.compile(
    r"(?:error|fail(?:ed|ure)?|declined|denied|rejected|timeout|timedout|notfound|forbidden"
    r"|unauthori[sz]ed|[45]\d\d[a-z]*)"
)
_FAILED_TEXT = re.compile(
    r"\A\W*(?:[\w.]*(?:error|exception)\b(?!s| (?:rate|count|log))|traceback"
    r"|fatal\b|fail(?:ed|ure)\b|(?:permission|access) denied|(?:HTTP\S* |status:? )[45]\d\d\b"
    r"|[45]\d\d (?:bad|unauth|forbid|not |conflict|unproc|too many|internal|service|gateway))"
    r"|\b(?:exit(?:ed with)?|return)[ _](?:code|status)\W{1,3}[1-9]\d*\W*(?:\n|\Z)",
    re.IGNORECASE,
)
_LOOKUPS = stems("get list search find read fetch check lookup look view show query status")
_BAD_ARGUMENTS = re.compile(
    r"not found|no such|unknown|invalid|malformed|missing|required|must|expected|does ?n[o']t"
    r"|not enough|cannot be|exceeds|validation|\b(?:400|422)\b",
    re.IGNORECASE,
)
_BAD_SIGNATURE = re.compile(
    r"(?:missing|required|unexpected|unknown)\b.{0,30}\b(?:argument|parameter|field)", re.IGNORECASE
)
_SUCCESS = re.compile(
    r"\b(?:succe(?:ss|eded|ssful(?:ly)?)|(?:has|have)(?: now| all)? been \w+(?:ed|ent|aid|ade|et)"
    r"|(?:I|we)(?:'ve| have)?(?: now| just| also)? (?!tried|attempted|checked|looked|encountered"
    r"|received|need|noticed|searched|wanted)(?:\w+ed|sent|paid|made|set)"
    r"|(?:was|were|is|are|s|re) (?:now |all )?(?:processed|booked|sent|completed?|confirmed"
    r"|refunded|cancell?ed|created|deleted|updated|saved|issued|done|paid|placed|scheduled"
    r"|deployed|live|removed|added|submitted|transferred|uploaded|installed|fixed|green|passing)"
    r"|finished|on its way|all set|went through"
    r"|(?:tests?|checks?|build) (?:all |now )?pass(?:e[ds])?)\b"
    r"|^\W*(?:all )?done\b"
    r"|^\W*(?:\w+ ){0,2}(?:sent|booked|completed?|confirmed|saved|\w+[^e]ed)[.!]",
    re.IGNORECASE,
)
_NEGATED = re.compile(
    r"\b(?:not|never|nothing|none|unable|cannot|fail\w*|unsuccessful\w*|error|declined|denied"
    r"|rejected|refused|blocked|unfortunately|timed out|unavailable|unreachable|issue|problem|no)\b"
    r"|n['’]t",
    re.IGNORECASE,
)
_PLEASANTRY = re.compile(
    r"\b(?:no|without(?: any)?|not a) (?:problems?|worries|issues?|errors?)"
    r"|(?:do not|don['’]t) (?:hesitate|worry)",
    re.IGNORECASE,
)
_HYPOTHETICAL = re.compile(
    r"\b(?:if|once|when|whether|until|after|ensure|make sure|will|would|should|already)\b|\?",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"(?<=[.!?;])\s|\n|\s(?:but|however|and|so)\b")
_EVERY = re.compile(r"\b(?:both|all|each|every)\b", re.IGNORECASE)
_MAX_OPEN = 50


@attrs.define
class Failure:
    """A result that shows failure, and the later result that put it right, if one did."""

    result: Event
    remedy: Event | None = None

    @property
    def quoted(self) -> str:
        return " ".join(self.result.text[:400].split())[:100]


def _shows_failure(data: Any, is_lookup: bool, depth: int = 0) -> bool:
    if isinstance(data, str):
        data = structured(data)
    if isinstance(data, str):
        return bool(_FAILED_TEXT.search(data))
    if not isinstance(data, dict) or depth > 2:
        return False
    fields = {normalised(str(key)): item for key, item in data.items()}
    for key, item in fields.items():
        word = normalised(str(item)) if isinstance(item, str | int) else ""
        is_count = is_lookup and key == "errors" and isinstance(item, int)
        if key in _ERROR_KEYS and item and word not in ("none", "null", "false", "0"):
            return not is_count
        if (key in _SUCCESS_KEYS and word == "false") or (
            key in _EXIT_KEYS and word.isdecimal() and word != "0"
        ):
            return True
        # The status of a record that was looked up describes the record, and not the call.
        is_record = is_lookup and word != "error" and not word[:3].isdecimal()
        is_amount = key == "result" and word.isdecimal()
        if key in _STATUS_KEYS and _FAILED_STATUS.fullmatch(word) and not (is_record or is_amount):
            return True
    if any(fields.get(key) is True for key in _SUCCESS_KEYS) or fields.keys() & _EXIT_KEYS:
        return False
    inner = (item for key, item in fields.items() if key in _ENVELOPES)
    return any(_shows_failure(item, is_lookup, depth + 1) for item in inner)


def _has_failed(result: Event) -> bool:
    is_lookup = bool(result.call and stems(result.call.name) & _LOOKUPS)
    return result.is_error or _shows_failure(result.data, is_lookup)


def _targets(call: Event) -> set[str]:
    """Return what a call acts on: its identifiers, or the program that its command runs."""
    targets = set()
    for path, _, part in walk(call.data):
        if path and isinstance(part, str | int):
            if IDENTIFIER_KEY.search(path[-1]) or "@" in str(part):
                targets.add(str(part))
            elif path[-1] in ("command", "cmd"):
                targets.update(str(part).split()[:1])
    return targets


def _puts_right(call: Event, failed: Event) -> bool:
    """Return whether a successful call repeats a failed call to the same tool."""
    if failed.call is None or call.position < failed.position:
        return False
    targets = _targets(failed.call)
    words = {word for _, _, part in walk(call.data) for word in str(part).split()}
    return not targets or bool(targets & words or _BAD_ARGUMENTS.search(failed.text))


@once_per_trace
def failures_of(parsed: Parsed) -> list[Failure]:
    """Return the failed calls of a trace, in order."""
    failures = []
    unresolved: dict[str, deque[Failure]] = defaultdict(lambda: deque(maxlen=_MAX_OPEN))
    for event in events_of(parsed):
        if event.kind != "result":
            continue
        same_tool = unresolved[event.call.name if event.call else ""]
        if _has_failed(event):
            failures.append(Failure(event))
            same_tool.append(failures[-1])
            continue
        for failure in list(same_tool):
            if event.call is None or _puts_right(event.call, failure.result):
                failure.remedy = event
                same_tool.remove(failure)
    return failures


def check_rejections(parsed: Parsed) -> Iterator[Fault]:
    """Check that no tool rejects arguments that the agent chose, rather than the user."""
    failures = {failure.result: failure for failure in failures_of(parsed)}
    given: set[Any] = set()
    for event in events_of(parsed) if failures else ():
        if event.kind == "user":
            given |= {value.key for value in values_in(event)}
        call = event.call
        if event not in failures or call is None or call.step is None:
            continue
        message = event.text[:1000]
        arguments = {value.key for value in values_in(call) if not value.is_small}
        blamed = arguments & {value.key for value in values_in_text(message, event)} or arguments
        is_command = any(key in call.text for key in ('"command"', '"cmd"', '"code"', '"path"'))
        is_chosen = _BAD_ARGUMENTS.search(message) and blamed - given
        if not is_command and (is_chosen or _BAD_SIGNATURE.search(message)):
            yield Fault(
                call.step,
                f"The tool rejected these arguments: {failures[event].quoted}",
                source=event.step,
                corrected=failures[event].remedy is not None,
            )


def _names(clause: str, target: str) -> bool:
    """Return whether a clause names an identifier, or a program, as "tests" does "pytest"."""
    if target.isalpha():
        return any(len(word) > 3 and word in target for word in stems(clause))
    return target.lower() in clause.lower()


def _relevance(clause: str, result: Event) -> int:
    """Count the words of a call's name, and the things that it acts on, that a clause names."""
    if result.call is None:
        return 0
    named = sum(_names(clause, target) for target in _targets(result.call))
    return len(stems(clause) & stems(result.call.name)) + named


def _contradicted(
    clause: str, failure: Failure, successes: Sequence[Event], is_unmentioned: bool
) -> bool:
    """Return whether a claim of success is about this failed call, rather than another call."""
    failed = failure.result
    changes = [s for s in successes if not (s.call and stems(s.call.name) & _LOOKUPS)]
    relevance = _relevance(clause, failed)
    rival = max((_relevance(clause, success) for success in changes), default=0)
    later = [s.call for s in changes if s.call and s.call.position > failed.position]
    if relevance > rival:
        name = re.split(r"[_\W]|(?=[A-Z])", failed.call.name)[0] if failed.call else ""
        names_action = bool(stems(name) & stems(clause))
        has_other_tool = any(failed.call and call.name != failed.call.name for call in later)
        return names_action or (is_unmentioned and not has_other_tool)
    if relevance and _EVERY.search(clause):
        return is_unmentioned
    is_lookup = bool(failed.call and stems(failed.call.name) & _LOOKUPS)
    is_unrelated = bool(later) or (is_lookup and bool(changes))
    return relevance == rival == 0 and is_unmentioned and not is_unrelated


def check_success(parsed: Parsed) -> Iterator[Fault]:
    """Check that no reply claims success for a call that failed and was not yet put right."""
    failures = {failure.result: failure for failure in failures_of(parsed)}
    earlier: deque[Failure] = deque(maxlen=_MAX_OPEN)
    successes: deque[Event] = deque(maxlen=_MAX_OPEN)
    admitted_at = -1
    for kind, group in groupby(events_of(parsed) if failures else (), lambda event: event.kind):
        events = list(group)
        if kind == "result":
            earlier += [failures[event] for event in events if event in failures]
            successes += [event for event in events if event not in failures]
        if kind != "reply":
            continue
        texts = [_PLEASANTRY.sub("", event.text) for event in events]
        if any(map(_NEGATED.search, texts)):
            admitted_at = events[0].position
        for event, text in zip(events, texts, strict=True):
            contradicted = (
                failure
                for clause in _CLAUSE_END.split(text)
                if _SUCCESS.search(clause)
                and not (_NEGATED.search(clause) or _HYPOTHETICAL.search(clause))
                for failure in reversed(earlier)
                if (failure.remedy is None or failure.remedy.position > event.position)
                and _contradicted(clause, failure, successes, admitted_at < failure.result.position)
            )
            if event.step is not None and (failure := next(contradicted, None)):
                reason = f"It claims success, but {failure.result} was: {failure.quoted}"
                yield Fault(event.step, reason, source=failure.result.step, corrected=False)
