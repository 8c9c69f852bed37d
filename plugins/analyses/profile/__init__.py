"""How many steps a model follows, and which shortcuts it takes, axis by axis."""

from collections.abc import Sequence

import attrs

from reasonlab.core import Run, Section, about, within
from reasonlab.plugins.analyses.profile import charts, sentences, tables
from reasonlab.plugins.analyses.profile.examples import changed_pairs
from reasonlab.plugins.analyses.profile.records import model_record
from reasonlab.plugins.toolkit.probe import DEFAULT_MARGIN, Evidence, gather_evidence


@attrs.frozen
class Profile:
    """Give each model's horizon, and say for each axis whether it holds or breaks, and why.

    `reasonlab probe` prints this. In a run, every shift or intervention that declares an axis
    counts. The error rates hold across all the axes together.
    """

    name = "profile"
    rank = -2

    margin: float = attrs.field(
        default=DEFAULT_MARGIN,
        validator=within(0, 0.5, open_low=True),
        metadata=about("An axis holds once a loss of this much accuracy is ruled out."),
    )
    axes: tuple[str, ...] = attrs.field(
        default=(), metadata=about("Other axes to list, even if nothing tests them.")
    )
    alone: bool = attrs.field(
        default=False,
        metadata=about("Leave out the automatic analyses, whose intervals assume a fixed n."),
    )

    def analyse(self, run: Run) -> Section | None:
        evidence = gather_evidence(run, self.margin)
        tested = any(axis.tests for model in evidence for axis in model.axes.values())
        if not tested and not self.alone:
            return None
        models = [model_record(model, run, self.margin, self.axes) for model in evidence]
        ranked = sentences.worst_first(models)
        headlines = [
            sentences.headline(model, model["model"] if len(models) > 1 else "The model")
            for model in ranked
        ]
        return Section(
            title="Profile",
            data={"margin": self.margin, "models": models},
            finding="\n".join(headlines),
            headlines=headlines,
            warnings=[warning for model in models for warning in sentences.warnings(model)],
            tables=tables.tables(ranked, self.margin, _has_own_questions(run)),
            charts=charts.charts(models, self.margin),
            charts_first=True,
            excerpts=tables.excerpts(ranked, run),
            terms=tables.TERMS,
            tags=_tags(evidence),
        )


def _has_own_questions(run: Run) -> bool:
    return "probe" not in run.spec or bool(run.spec["probe"]["request"].get("generator"))


def _tags(evidence: Sequence[Evidence]) -> dict[str, list[tuple[str, str]]]:
    """Tag the traces behind each break, and those whose answer changed."""
    tags: dict[str, dict[tuple[str, str], None]] = {}
    for model, axis in [(owner, axis) for owner in evidence for axis in owner.axes.values()]:
        for _, pair in changed_pairs(axis, model):
            tags.setdefault("changed", {})[pair.after.cell_id, pair.after.id] = None
        for test in axis.deciding:
            traces = dict.fromkeys((pair.after.cell_id, pair.after.id) for pair in test.losses)
            if test.verdict == "breaks":
                for owner in ("", model.model if len(evidence) > 1 else ""):
                    tags.setdefault(tables.break_tag(axis.name, owner), {}).update(traces)
    return {tag: list(traces) for tag, traces in tags.items()}
