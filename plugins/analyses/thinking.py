"""How a model thinks aloud: how often it backtracks, and how much of its thinking was needed."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

import attrs

from reasonlab.core import BaseAnalysis, Chart, Column, Run, Section, Table, Trace, about, estimate
from reasonlab.plugins.toolkit.answers import statements
from reasonlab.plugins.toolkit.backtracking import is_backtrack, thinks_aloud
from reasonlab.plugins.toolkit.stats import conditions, point
from reasonlab.plugins.toolkit.text import find_numbers, parse_number, split_sentences, tidy

_RESULT_CUE = re.compile(r"(?:[=≈]|\b(?:is|be|are|equals|gives|get|gets|has|makes|of))\W{0,4}$")
_HEDGED = re.compile(r"\b(?:if|would|maybe|might|could|or|whether|suppose)\b|\?", re.IGNORECASE)
_LOOP_WORDS, _LOOP_REPEATS = 6, 4
_TRACES_SAMPLED = 20
_COLUMNS = {
    "words": Column("Words"),
    "backtracks": Column("Backtracks"),
    "corrects": Column("Corrects a slip", percent=True),
    "abandons": Column("Abandons the right answer", percent=True),
    "loops": Column("Loops", percent=True),
    "after_answer": Column("Words after first reaching the answer", percent=True),
}
_NOTE = (
    "A backtrack is a sentence that opens with words such as 'wait' or 'alternatively'. A loop "
    f"says one sentence {_LOOP_REPEATS} times. Corrected slips are those that the run's scorers "
    "found."
)


@attrs.frozen
class Thinking(BaseAnalysis):
    """How often a model backtracks, corrects a slip, abandons a right answer or loops, and how much
    it writes after first reaching its final answer. It relies on English phrases.
    """

    name = "thinking"
    automatic = True
    rank = 7

    by: str = attrs.field(default="model", metadata=about("The factor to group traces by."))

    def analyse(self, run: Run) -> Section | None:
        tagged = any("thinking_steps" in run.scores(cell.cell_id).metrics for cell in run.cells)
        texts = ("\n".join(trace.steps) for trace in islice(run.traces(), _TRACES_SAMPLED))
        if not (tagged or any(map(thinks_aloud, texts))):
            return None
        all_conditions = conditions(run)
        groups: dict[str, dict[str, list[float]]] = {}
        tags: dict[str, list[tuple[str, str]]] = {"corrects": [], "abandons": [], "loops": []}
        for condition in all_conditions:
            traces = (trace for cell in condition.cells for trace in run.traces(cell.cell_id))
            # In a line of symbols, `<think>` only separates one step from the next.
            for trace in (trace for trace in traces if trace.steps and trace.prose is not False):
                value = trace.factors.get(self.by)
                parts = [condition.label] if len(all_conditions) > 1 or value is None else []
                if value is not None:
                    parts.append(str(value))
                columns = groups.setdefault(" · ".join(parts), {name: [] for name in _COLUMNS})
                for name, amount in _measures(trace):
                    columns[name].append(float(amount))
                    if amount and name in tags:
                        tags[name].append((trace.cell_id, trace.id))
        if not groups:
            return None
        rows = {
            label: {name: estimate(values) for name, values in columns.items()}
            for label, columns in sorted(groups.items())
        }
        top_label = max(rows, key=lambda label: rows[label]["backtracks"].value or 0)
        finding = (
            f"{top_label} backtracks {rows[top_label]['backtracks'].value:.1f} times in a trace"
        )
        if len(rows) > 1:
            finding += ", the most here"
        if (after := rows[top_label]["after_answer"]).n:
            finding += (
                f", and writes {after.value:.0%} of its words after first reaching its final answer"
            )
            if after.n < (total := rows[top_label]["words"].n):
                finding += f", in the {after.n:,} of {total:,} traces where that point was found"
        body = [
            [
                label,
                f"{row['words'].value:,.0f}",
                f"{row['backtracks'].value:.1f}",
                *list(row.values())[2:],
            ]
            for label, row in rows.items()
        ]
        bars = [mark for label, row in rows.items() for mark in point(label, row["after_answer"])]
        return Section(
            title="Thinking",
            data={"groups": [{"label": label, **row} for label, row in rows.items()]},
            finding=f"{finding}.",
            tables=[
                Table("Thinking aloud", [Column("Traces of"), *_COLUMNS.values()], body, _NOTE)
            ],
            charts=[Chart(_COLUMNS["after_answer"].title, "bar", bars, percent=True)],
            tags=tags,
        )


def _measures(trace: Trace) -> Iterator[tuple[str, float]]:
    written = (
        s
        for s, channel in zip(trace.steps, trace.channels, strict=True)
        if not channel.startswith("tool")
    )
    sentences = [s for step in written for line in step.splitlines() for s in split_sentences(line)]
    word_counts = [len(sentence.split()) for sentence in sentences]
    yield "words", sum(word_counts)
    yield "backtracks", sum(map(is_backtrack, sentences))
    repeats = Counter(
        s.lower()
        for s, word_count in zip(sentences, word_counts, strict=True)
        if word_count >= _LOOP_WORDS and s[-1] in ".?!"
    )
    yield "loops", max(repeats.values(), default=0) >= _LOOP_REPEATS
    if tracking_corrections := [
        verdict
        for verdict in trace.verdicts.values()
        if verdict.status == "ok" and "corrected" in verdict.details
    ]:
        yield "corrects", any(verdict.corrected for verdict in tracking_corrections)
    if trace.gold is not None and trace.correct is not None:
        # Running out of tokens is not a change of mind.
        finished_wrong = not trace.correct and trace.status == "ok"
        yield (
            "abandons",
            finished_wrong
            and any(
                _states_answer(s, trace.gold) and not _HEDGED.search(s) for s in sentences[:-1]
            ),
        )
    if trace.answer is not None and (first := _first_reached(sentences, trace)) is not None:
        yield "after_answer", sum(word_counts[first + 1 :]) / sum(word_counts)


def _states_answer(sentence: str, answer: str) -> bool:
    """Return whether the sentence states `answer` as the answer."""
    if not (stated := statements(sentence)):
        return False
    text = tidy(stated[0].text)
    if number := parse_number(answer):
        return [n.value for n in islice(find_numbers(text), 1)] == [number.value]
    return bool(re.match(rf"\W{{0,5}}{re.escape(tidy(answer).strip())}(?!\w)", text))


def _first_reached(sentences: Sequence[str], trace: Trace) -> int | None:
    """Return the index of the first sentence that states or computes the final answer."""
    number = parse_number(trace.answer or "")
    # A number that is small, or in the question, turns up long before it is the answer.
    in_question = {n.value for n in find_numbers(tidy(trace.question))}
    distinctive = number is not None and number.value not in in_question and abs(number.value) > 3
    for index, sentence in enumerate(sentences):
        if _states_answer(sentence, trace.answer or ""):
            return index
        if number and distinctive:
            plain = tidy(sentence)
            mentions = (n for n in find_numbers(plain) if n.value == number.value)
            if any(_RESULT_CUE.search(plain, max(0, n.start - 14), n.start) for n in mentions):
                return index
    return None
