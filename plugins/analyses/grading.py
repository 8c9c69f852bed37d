"""How the grades were reached, and how they compare with the scores in an imported log."""

import math
from collections import Counter

import attrs

from reasonlab.core import LOGGED_SCORE, BaseAnalysis, Column, Run, Section, Table

_MAX_SHOWN = 10
_MAX_GUESSED_SHARE = 0.05


@attrs.frozen
class Grading(BaseAnalysis):
    """How many grades are guesses, and where they disagree with the scores that a log came with."""

    name = "grading"
    automatic = True
    rank = 1

    def analyse(self, run: Run) -> Section | None:
        counts: Counter[str] = Counter()
        tagged: dict[str, list[tuple[str, str]]] = {"guessed": [], "disagrees": []}
        for cell in run.cells:
            scores = run.scores(cell.cell_id)
            columns = map(scores.column, ("guessed", "accuracy", LOGGED_SCORE))
            for trace_id, guessed, right, logged in zip(scores.rows, *columns, strict=True):
                has_grade = not math.isnan(right)
                compared = has_grade and not math.isnan(logged)
                counts.update(
                    graded=has_grade or not math.isnan(guessed),
                    ungraded=guessed == 1 and not has_grade,
                    compared=compared,
                    guessed_right=guessed == 1 and right == 1,
                    logged_right=compared and logged > 0.5,
                )
                if guessed == 1:
                    tagged["guessed"].append((cell.cell_id, trace_id))
                if compared and right != (logged > 0.5):
                    tagged["disagrees"].append((cell.cell_id, trace_id))
        guesses, disagreements = len(tagged["guessed"]), len(tagged["disagrees"])
        if not (guesses or counts["compared"]):
            return None
        sentences, tables, warnings = [], [], []
        if guesses:
            sentences.append(
                f"The grade is a guess for {guesses:,} of {counts['graded']:,} answers. "
                f"Of those, the grader passed {counts['guessed_right']:,}."
            )
            if counts["ungraded"]:
                sentences.append(f"{counts['ungraded']:,} could not be graded, and are left out.")
            sentences.append("`reasonlab show DIR --only guessed` lists them.")
            methods = Counter(run.trace(*key).graded_by for key in tagged["guessed"])
            tables.append(
                Table(
                    "Guesses",
                    [Column("Graded by"), Column("n")],
                    list(map(list, methods.most_common())),
                )
            )
            if guesses > _MAX_GUESSED_SHARE * counts["graded"]:
                warnings.append(
                    f"{guesses / counts['graded']:.0%} of the grades are guesses. Read some, or "
                    "let a model settle them with --format 'judged:[MODEL],when=unsure'."
                )
        if counts["compared"]:
            sentences.append(
                f"The file's own scores pass {counts['logged_right']:,} of {counts['compared']:,}, "
                f"and disagree with ours on {disagreements:,}."
            )
        if disagreements:
            traces = (run.trace(*key) for key in tagged["disagrees"][:_MAX_SHOWN])
            rows = [
                [
                    trace.id,
                    str(trace.answer)[:40],
                    str(trace.gold)[:40],
                    "right" if trace.correct else "wrong",
                    trace.graded_by,
                ]
                for trace in traces
            ]
            titles = ("Problem", "Answer", "Gold", "Ours", "Graded by")
            tables.append(
                Table(
                    "Disagreements",
                    list(map(Column, titles)),
                    rows,
                    "`reasonlab show DIR --only disagrees` lists them all.",
                )
            )
        data = {**counts, "guessed": guesses, "disagreements": disagreements}
        return Section(
            "Grading",
            data,
            " ".join(sentences),
            tables=tables,
            warnings=warnings,
            tags={"disagrees": tagged["disagrees"]},
        )
