import attrs
from reasonlab.core import Chart, Column, Point, Run, Section, Table, estimate, hookimpl


@attrs.frozen
class OldanalysisAnalysis:
    """How many words each cell's responses have."""

    name = "oldanalysis"

    def analyse(self, run: Run) -> Section:
        words = {
            cell.label: estimate(len(trace.response.split()) for trace in run.traces(cell.cell_id))
            for cell in run.cells
        }
        bars = [Point(label, one.value or 0, one.low, one.high) for label, one in words.items()]
        return Section(
            title="Length of responses",
            data={"words": words},
            finding=f"The wordiest cell averages {max(bar.y for bar in bars):.1f} words.",
            tables=[Table("Words", [Column("Cell"), Column("Words")], list(words.items()))],
            charts=[Chart("Words in a response", "bar", bars)],
        )


REASONLAB_API = 1


@hookimpl
def reasonlab_analyses() -> list[type]:
    return [OldanalysisAnalysis]
