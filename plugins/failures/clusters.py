"""The analysis that looks for structure in failures."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import attrs

from reasonlab.core import (
    Access,
    CellRecord,
    Chart,
    Column,
    Link,
    Run,
    Section,
    Table,
    Trace,
    about,
    derive_rng,
    wilson,
    within,
)
from reasonlab.plugins.failures.exporting import export
from reasonlab.plugins.toolkit.embeddings import MINILM, check_encoder
from reasonlab.plugins.toolkit.hub import accesses_of

_MIN_FAILURES = 20
_MAX_CLUSTERS = 10
_ALPHA = 0.01
_NOTE = "Similar problems are all those in a cluster's region, whether they failed or not."
_FACTOR_NOTE = (
    "p is from shuffling the factor. If any problems match it as well as the failures do, the "
    "match shows only that the wording gives the factor away."
)


@attrs.frozen
class Clusters:
    """Group each model's failures by K-means, and test whether the groups predict failure.

    A failure is a wrong answer or, without a gold, a flagged step. Hidden factors are used only
    to check the clusters afterwards. The shift `cluster` then draws fresh problems like them.
    """

    name = "clusters"
    libraries = ("scikit-learn",)
    rank = 15

    features: Literal["words", "embeddings"] = attrs.field(
        default="words", metadata=about("Words and pairs of words, or a sentence encoder.")
    )
    text: Literal["question", "response"] = attrs.field(
        default="question", metadata=about("What is clustered.")
    )
    k: int | None = attrs.field(
        default=None,
        validator=within(2, 50),
        metadata=about("Default: the best silhouette from 2 to 10."),
    )
    sample: int = attrs.field(
        default=6000,
        validator=within(100),
        metadata=about("The most traces to use for each model."),
    )
    encoder: str = attrs.field(default=MINILM, metadata=about("The model for `embeddings`."))
    method: Literal["contrast", "plain"] = attrs.field(
        default="contrast",
        metadata=about(
            "Weight words by how they set failures apart from successes, or use the TF-IDF of the "
            "failures alone. The other method's scores are reported too.",
            added=True,
        ),
    )

    def accesses(self) -> list[Access]:
        return accesses_of(self.encoder) if self.features == "embeddings" else []

    @property
    def requires(self) -> tuple[str, ...]:
        encoder = ("sentence-transformers",) if self.features == "embeddings" else ()
        return ("scikit-learn", *encoder)

    def check(self) -> None:
        if self.features == "embeddings":
            check_encoder(self.encoder)

    def analyse(self, run: Run) -> Section:
        groups: dict[tuple[str, str], list[CellRecord]] = {}
        for cell in run.cells:
            groups.setdefault((cell.labels["model"], cell.labels["train"]), []).append(cell)
        models: list[dict[str, Any]] = []
        stored, charts = [], []
        for (model, train), cells in groups.items():
            name = model if len({label for _, label in groups}) == 1 else f"{model} · {train}"
            traces = [t for t in self._sample(run, cells) if _failed(t) is not None]
            outcomes = [bool(_failed(trace)) for trace in traces]
            data: dict[str, Any] = {
                "model": name,
                "failure_rate": wilson(sum(outcomes), len(traces)),
                "failures": sum(outcomes),
                "clusters": [],
            }
            if sum(outcomes) >= _MIN_FAILURES:
                from reasonlab.plugins.failures.profiles import cluster

                ks = [self.k] if self.k else range(2, min(_MAX_CLUSTERS, sum(outcomes) // 10) + 1)
                texts = [getattr(trace, self.text) for trace in traces]
                first_number = 1 + sum(len(earlier["clusters"]) for earlier in models)
                encoder = self.encoder if self.features == "embeddings" else None
                methods = {
                    method: cluster(
                        traces, texts, outcomes, ks, encoder, first_number, method == "plain"
                    )
                    for method in ([self.method] if encoder else ["contrast", "plain"])
                }
                clustering = methods[self.method]
                data |= clustering.data
                data["methods"] = {
                    method: _scores(result.data) for method, result in methods.items()
                }
                stored.append(clustering.stored)
                note = f"It shows {len(clustering.marks):,} of {sum(outcomes):,} failures."
                charts.append(
                    Chart(f"Map of the failures of {name}", "scatter", clustering.marks, note=note)
                )
            p = data.get("structure_p")
            models.append(data | {"structured": p is not None and p < _ALPHA / len(groups)})
        exported = bool(stored) and self.text == "question"
        if exported:
            export(
                run,
                stored,
                [(cells, data) for cells, data in zip(groups.values(), models, strict=True)],
            )
        finding = "\n".join(_finding(summary, len(models) > 1) for summary in models)
        if (
            exported
            and (worst := _worst_cluster(models))
            and (run.path / f"clusters/{worst}.json").exists()
        ):
            finding += (
                f" To test cluster {worst} on fresh problems: reasonlab run "
                f"{run.path}/clusters/{worst}.json"
            )
        return Section(
            "Failure clusters",
            {"models": models},
            finding,
            tables=list(_tables(models)),
            charts=charts,
            tags={
                f"cluster:{entry['number']}": [
                    (cell_id, trace_id) for cell_id, trace_id in entry["members"]
                ]
                for model in models
                for entry in model["clusters"]
            },
        )

    def _sample(self, run: Run, cells: Sequence[CellRecord]) -> Iterator[Trace]:
        total = sum(len(run.scores(cell.cell_id).rows) for cell in cells)
        rng = derive_rng(self.name)
        for cell in cells:
            for name in run.scores(cell.cell_id).rows:
                if rng.random() * total < self.sample:
                    yield run.trace(cell.cell_id, name)


def _scores(data: Mapping[str, Any]) -> dict[str, Any]:
    return {"k": len(data["clusters"]), **{key: data[key] for key in ("structure_p", "factors")}}


def _failed(trace: Trace) -> bool | None:
    if trace.correct is not None:
        return not trace.correct
    checked = [verdict for verdict in trace.verdicts.values() if verdict.status == "ok"]
    return any(verdict.first_error is not None for verdict in checked) if checked else None


def _worst_cluster(models: Sequence[Mapping[str, Any]]) -> int | None:
    clusters = [cluster for model in models if model["structured"] for cluster in model["clusters"]]
    ranked = sorted(clusters, key=lambda cluster: cluster["similar_failure_rate"].low or 0)
    return int(ranked[-1]["number"]) if ranked else None


def _finding(model: Mapping[str, Any], named: bool) -> str:
    prefix = f"{model['model']}: " if named else ""
    count = model["failures"]
    if not model["clusters"]:
        return f"{prefix}Clustering takes {_MIN_FAILURES} failures, and this run has {count}."
    if (p := model["structure_p"]) is None:
        return (
            f"{prefix}Too few problems passed, or failed, to tell whether the failures have "
            "structure."
        )
    if not model["structured"]:
        return (
            f"{prefix}The {count:,} failures show no structure (p = {p:.3f}). The groups below are "
            "kinds of wording, on which the model is not shown to fail more or less."
        )
    worst = next(
        cluster for cluster in model["clusters"] if cluster["number"] == _worst_cluster([model])
    )
    return (
        f"{prefix}The {count:,} failures have structure (p = {p:.3f} on held-out problems). "
        f"Problems like cluster {worst['number']} ({', '.join(worst['telling_words'][:3])}) fail "
        f"{worst['similar_failure_rate'].value or 0:.0%} of the time, against "
        f"{model['failure_rate'].value:.0%} overall."
    )


def _tables(models: Sequence[Mapping[str, Any]]) -> Iterator[Table]:
    clusters = [cluster for model in models for cluster in model["clusters"]]
    if not clusters:
        return
    columns = [
        *map(Column, ("Cluster", "Size", "Words")),
        *(
            Column(title, percent=True)
            for title in ("Negation", "Symbols", "Similar problems fail")
        ),
        Column("Telling words"),
    ]
    rows = [
        [
            cluster["number"],
            cluster["size"],
            f"{cluster['mean_length']:.1f}",
            cluster["negation_rate"].value,
            cluster["symbol_rate"].value,
            cluster["similar_failure_rate"],
            ", ".join(cluster["telling_words"]),
        ]
        for cluster in clusters
    ]
    links = [Link(tag=f"cluster:{cluster['number']}") for cluster in clusters]
    yield Table("Clusters", columns, rows, _NOTE, links=links)
    match_keys = ("purity", "ami", "ami_of_any_problems")
    methods = [
        [
            model["model"],
            method,
            scores["k"],
            scores["structure_p"],
            name,
            *map(match.get, match_keys),
        ]
        for model in models
        if len(model.get("methods", ())) > 1
        for method, scores in model["methods"].items()
        for name, match in scores["factors"].items() or [(None, {})]
    ]
    if methods:
        titles = (
            "Model",
            "Method",
            "Clusters",
            "p",
            "Factor",
            "Purity",
            "AMI",
            "AMI of any problems",
        )
        yield Table("Both methods", list(map(Column, titles)), methods)
    if matches := [
        [model["model"], name, *match.values()]
        for model in models
        for name, match in model.get("factors", {}).items()
    ]:
        names = ("Model", "Factor", "Purity", "By chance", "AMI", "p", "AMI of any problems")
        yield Table("Against hidden factors", list(map(Column, names)), matches, _FACTOR_NOTE)
        counts = [
            [
                cluster["number"],
                name,
                ", ".join(f"{value} {count}" for value, count in values.items()),
            ]
            for cluster in clusters
            for name, values in cluster["factors"].items()
        ]
        yield Table(
            "Hidden factors in each cluster",
            list(map(Column, ("Cluster", "Factor", "Counts"))),
            counts,
        )
    examples = [[cluster["number"], text] for cluster in clusters for text in cluster["examples"]]
    yield Table("Typical members", [Column("Cluster"), Column("Text")], examples)
