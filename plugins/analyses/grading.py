"""How the grades were reached, and how they stand to a log's own."""

from collections import Counter

import attrs

from reasonlab.core import LOGGED_SCORE, BaseAnalysis, Column, Run, Section, Table

_SHOWN = 10
_WORTH_A_WARNING = 0.05


@attrs.frozen
class Grading(BaseAnalysis):
    """How many grades are guesses, and where they disagree with the scores that a log came with."""

    name = "grading"
    automatic = True
    rank = 1

    def analyse(self, run: Run) -> Section | None:
        counts: Counter[str] = Counter()
        listed: dict[str, list[tuple[str, str]]] = {"guessed": [], "disagrees": []}
        for cell in run.cells:
            scores = run.scores(cell.cell_id)
            columns = map(scores.column, ("guessed", "accuracy", LOGGED_SCORE))
            for id, guessed, right, logged in zip(scores.rows, *columns, strict=True):
                both = right == right and logged == logged
                counts.update(
                    graded=guessed == guessed or right == right,
                    ungraded=guessed == 1 and right != right,
                    compared=both,
                )
                counts.update(
                    guessed_right=guessed == 1 and right == 1, logged_right=both and logged > 0.5
                )
                for tag, holds in (
                    ("guessed", guessed == 1),
                    ("disagrees", both and right != (logged > 0.5)),
                ):
                    listed[tag] += [(cell.cell_id, id)] * holds
        guesses, disputes = len(listed["guessed"]), len(listed["disagrees"])
        if not (guesses or counts["compared"]):
            return None
        said, tables, warnings = [], [], []
        if guesses:
            said.append(
                f"The grade is a guess for {guesses:,} of {counts['graded']:,} answers. "
                f"Of those, it passed {counts['guessed_right']:,}."
            )
            said += [f"{counts['ungraded']:,} could not be graded, and are left out."] * bool(
                counts["ungraded"]
            )
            said.append("`reasonlab show DIR --only guessed` lists them.")
            routes = Counter(run.trace(*key).graded_by for key in listed["guessed"])
            tables.append(
                Table(
                    "Guesses",
                    [Column("Graded by"), Column("n")],
                    list(map(list, routes.most_common())),
                )
            )
            if guesses > _WORTH_A_WARNING * counts["graded"]:
                warnings.append(
                    f"{guesses / counts['graded']:.0%} of the grades are guesses. Read some, or "
                    "let a model settle them with --format 'judged:[MODEL],when=unsure'."
                )
        if counts["compared"]:
            said.append(
                f"The file's own scores pass {counts['logged_right']:,} of {counts['compared']:,}, "
                f"and disagree with ours on {disputes:,}."
            )
        if disputes:
            traces = (run.trace(*key) for key in listed["disagrees"][:_SHOWN])
            rows = [
                [
                    t.id,
                    str(t.answer)[:40],
                    str(t.gold)[:40],
                    "right" if t.correct else "wrong",
                    t.graded_by,
                ]
                for t in traces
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
        data = {**counts, "guessed": guesses, "disagreements": disputes}
        return Section(
            "Grading",
            data,
            " ".join(said),
            tables=tables,
            warnings=warnings,
            tags={"disagrees": listed["disagrees"]},
        )
