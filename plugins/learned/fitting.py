"""Training, calibrating and testing a verifier, with each question on one side of every split."""

import copy
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

import attrs
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional as F

from reasonlab.core import (
    Column,
    ErrorRates,
    InputError,
    Section,
    Table,
    Trace,
    derive_seed,
    write_json,
    write_text,
)
from reasonlab.plugins.learned.domain import domain_of
from reasonlab.plugins.learned.models import Model
from reasonlab.plugins.learned.storage import (
    CONFIG_FILE,
    FORMAT,
    QUESTIONS_FILE,
    WEIGHTS_FILE,
    normalised,
    question_hash,
)
from reasonlab.plugins.toolkit.embeddings import check_encoder, embed
from reasonlab.plugins.toolkit.stats import TITLES, detection

_FOLDS = 10
_TEST = _FOLDS - 1
_BATCH = 40
_CHECKS, _PATIENCE = 20, 6
_FEWEST = 5
_PREPARING = 0.4


@attrs.frozen
class _Example:
    trace: Trace
    source: str
    fold: int
    inputs: Any = None

    @property
    def first(self) -> int:
        first: int | None = self.trace.labels["first_error"]
        return -1 if first is None else first


def fit(
    options: Any,
    sources: Mapping[str, Sequence[Trace]],
    folder: Path,
    seed: int,
    progress: Callable[[float], None],
) -> Section:
    """A tenth of the questions is kept for the test. Each member stops early on a tenth of its
    own."""
    examples = list(_distinct(sources, seed))
    # Labels that were derived by rule teach, and labels from people or judges decide.
    trusted = {e.source for e in examples if "derived" not in e.trace.labels} or set(sources)
    _check_enough([e for e in examples if e.source in trusted], options.members)
    network = {"layers": options.layers} if options.name == "gnn" else _encoder(options.encoder)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model, done = Model(network, options.members), 0

        def prepared(count: int) -> None:
            nonlocal done
            done += count
            progress(_PREPARING * done / len(examples))

        inputs = model.inputs([example.trace for example in examples], prepared)
        examples = [attrs.evolve(e, inputs=one) for e, one in zip(examples, inputs, strict=True)]
        unseen: list[tuple[Tensor, int]] = []
        for fold, member in enumerate(model.members):
            held = [e for e in examples if e.fold == fold and e.source in trusted]
            training = [e for e in examples if e.fold not in (fold, _TEST)]
            for share in _train(
                member, training, held or training[:200], options, Random(derive_seed(seed, fold))
            ):
                progress(_PREPARING + (1 - _PREPARING) * (fold + share) / options.members)
            with torch.no_grad():
                unseen += [(member.odds([e.inputs])[0], e.first) for e in held]
    model.scale, model.shift, best = _calibrate(unseen)
    threshold = best if options.threshold is None else options.threshold
    config = {
        "format": FORMAT,
        "verifier": options.name,
        "network": network,
        "members": options.members,
    }
    config |= {"scale": model.scale, "shift": model.shift, "threshold": threshold, "seed": seed}
    config["trained_on"] = {
        name: sum(e.source == name and e.fold != _TEST for e in examples) for name in sources
    }
    config["domain"] = domain_of([example.trace for example in examples])
    save_file(model.members.state_dict(), folder / WEIGHTS_FILE)
    hashes = sorted({question_hash(example.trace.question) for example in examples})
    write_text(folder / QUESTIONS_FILE, "\n".join(hashes) + "\n")
    write_json(folder / CONFIG_FILE, config)
    fitted = attrs.evolve(options, weights=folder, threshold=None)
    section = _test(fitted, [e for e in examples if e.fold == _TEST], trusted, config)
    passed, recall = (section.data["test"][name].value for name in ("on_clean", "recall"))
    if passed is not None and recall is not None:
        rates = ErrorRates(1 - passed, 1 - recall, "the questions held out when it was fitted")
        write_json(folder / CONFIG_FILE, {**config, "error_rates": attrs.asdict(rates)})
    return section


def _encoder(name: str) -> dict[str, Any]:
    check_encoder(name)
    return {"encoder": name, "embedding": embed([""], name).shape[1], "pooling": "own"}


def _distinct(sources: Mapping[str, Sequence[Trace]], seed: int) -> Iterator[_Example]:
    seen = set()
    for name, traces in sources.items():
        for trace in traces:
            question = normalised(trace.question)
            if (
                trace.steps
                and (key := (question, trace.steps, trace.labels["first_error"])) not in seen
            ):
                seen.add(key)
                yield _Example(trace, name, derive_seed(seed, question) % _FOLDS)


def _check_enough(examples: Sequence[_Example], members: int) -> None:
    held = [example.first < 0 for example in examples if example.fold < members]
    if min(held.count(True), held.count(False)) < _FEWEST or not any(
        e.fold == _TEST for e in examples
    ):
        clean = sum(example.first < 0 for example in examples)
        raise InputError(
            f"{clean:,} clean and {len(examples) - clean:,} flawed traces are too few to fit on "
            f"and still hold questions out. Give at least {2 * _FEWEST * _FOLDS // members} of "
            "each, on different questions."
        )


def _firsts(examples: Sequence[_Example]) -> Tensor:
    return torch.tensor([example.first for example in examples])


def _train(
    member: Any, training: Sequence[_Example], held: Sequence[_Example], options: Any, rng: Random
) -> Iterator[float]:
    pools: dict[str, list[_Example]] = {}
    for example in training:
        pools.setdefault(example.source, []).append(example)
    # By the root of its size, so that a large made-up source does not drown a small real one.
    weights = [math.sqrt(len(pool)) for pool in pools.values()]
    steps = min(options.steps, 30 * math.ceil(len(training) / _BATCH))
    rate = 3e-3 if options.name == "gnn" else 5e-4
    optimizer = torch.optim.AdamW(member.parameters(), rate, weight_decay=0.05)
    best, kept, waited = math.inf, None, 0
    for step in range(1, steps + 1):
        optimizer.param_groups[0]["lr"] = rate * min(
            10 * step / steps, (1 + math.cos(math.pi * (step - 1) / steps)) / 2
        )
        batch = [rng.choice(pool) for pool in rng.choices(list(pools.values()), weights, k=_BATCH)]
        optimizer.zero_grad()
        member.train().loss([example.inputs for example in batch], _firsts(batch)).backward()
        torch.nn.utils.clip_grad_norm_(member.parameters(), 1.0)
        optimizer.step()
        if step % math.ceil(steps / _CHECKS) == 0 or step == steps:
            with torch.no_grad():
                loss = (
                    member.eval().loss([example.inputs for example in held], _firsts(held)).item()
                )
            # A held-out tenth is small, so a later network is kept unless it is clearly worse.
            waited = 0 if loss < 1.03 * best else waited + 1
            best, kept = min(best, loss), kept if waited else copy.deepcopy(member.state_dict())
            yield step / steps
            if waited == _PATIENCE:
                break
    member.load_state_dict(kept)


def _calibrate(unseen: Sequence[tuple[Tensor, int]]) -> tuple[float, float, float]:
    """Platt's scale and shift, with clean and flawed traces weighted alike, and then the threshold
    with the best first-error F1. Decisions are softened, so that no one trace picks it."""
    odds = torch.nn.utils.rnn.pad_sequence(
        [one for one, _ in unseen], batch_first=True, padding_value=-70
    )
    firsts = torch.tensor([first for _, first in unseen])
    clean = firsts < 0
    weights = torch.where(clean, 0.5 / clean.sum(), 0.5 / (~clean).sum())
    fitted = torch.zeros(2, requires_grad=True)
    optimizer = torch.optim.Adam([fitted], 0.05)
    for _ in range(300):
        optimizer.zero_grad()
        logits = F.pad(odds * fitted[0].exp() + fitted[1], (1, 0))
        (
            (F.cross_entropy(logits, firsts + 1, reduction="none") * weights).sum()
            + 1e-3 * fitted.square().sum()
        ).backward()
        optimizer.step()
    scale, shift = math.exp(fitted[0].item()), fitted[1].item()
    top, places = (odds * scale + shift).max(1)
    cuts = torch.linspace(-3, 3, 121)
    flagged = torch.sigmoid((top - cuts[:, None]) * 5)
    passed, found = 1 - flagged[:, clean].mean(1), (flagged * (places == firsts))[:, ~clean].mean(1)
    return (
        scale,
        shift,
        round(cuts[(passed * found / (passed + found + 1e-9)).argmax()].sigmoid().item(), 4),
    )


def _test(
    fitted: Any, examples: Sequence[_Example], trusted: set[str], config: Mapping[str, Any]
) -> Section:
    pairs: dict[str, list[Any]] = {}
    seconds = []
    for example in examples:
        if example.source in trusted or len(pairs.get(example.source, ())) < 500:
            began = time.perf_counter()
            found = fitted.score(example.trace.as_seen_by(fitted)).first_error
            seconds.append(time.perf_counter() - began)
            pairs.setdefault(example.source, []).append(
                (example.trace.labels["first_error"], found)
            )
    overall = detection(pair for name in trusted for pair in pairs.get(name, ()))
    results = {name: detection(some) for name, some in pairs.items()}
    columns = [
        Column("Held-out questions of"),
        Column("n"),
        *(Column(title, percent=True) for title in TITLES.values()),
    ]
    listed = {"all that is labelled": overall} if len(trusted) > 1 else {}
    rows = [
        [name, one["n"], *(one[key] for key in TITLES)] for name, one in (listed | results).items()
    ]
    latency = 1000 * median(seconds)
    score = " ".join(columns[-1].show(overall["first_error_f1"]))
    return Section(
        title=f"Verifier {fitted.name}",
        data={**config, "test": overall, "by_source": results, "latency_ms": latency},
        finding=(
            f"First-error F1 is {score} on held-out questions, at {latency:.1f} ms a trace. Use "
            f"it with --verifier {fitted.name}:{fitted.weights}"
        ),
        tables=[Table("Test", columns, rows)],
    )
