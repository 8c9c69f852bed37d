"""Training, calibrating and testing a verifier. All splits are by question."""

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
_TEST_FOLD = _FOLDS - 1
_BATCH_SIZE = 40
_VALIDATIONS, _PATIENCE = 20, 6
_MIN_PER_CLASS = 5
_PREPARATION_SHARE = 0.4  # The share of the progress bar that computing the inputs takes.


@attrs.frozen
class _Example:
    trace: Trace
    source: str
    fold: int
    inputs: Any = None

    @property
    def first_error(self) -> int:
        first_error: int | None = self.trace.labels["first_error"]
        return -1 if first_error is None else first_error


def fit(
    options: Any,
    sources: Mapping[str, Sequence[Trace]],
    folder: Path,
    seed: int,
    progress: Callable[[float], None],
) -> Section:
    """Train a verifier, save it in `folder`, and return a report of its test results.

    A tenth of the questions is held out for the test. Each member of the ensemble uses a different
    tenth for early stopping.
    """
    examples = list(_distinct(sources, seed))
    # Labels derived by rule are used only for training, if any come from people or judges.
    trusted = {
        example.source for example in examples if "derived" not in example.trace.labels
    } or set(sources)
    _check_enough([example for example in examples if example.source in trusted], options.members)
    network = {"layers": options.layers} if options.name == "gnn" else _encoder(options.encoder)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model, done = Model(network, options.members), 0

        def prepared(count: int) -> None:
            nonlocal done
            done += count
            progress(_PREPARATION_SHARE * done / len(examples))

        inputs = model.inputs([example.trace for example in examples], prepared)
        examples = [
            attrs.evolve(example, inputs=features)
            for example, features in zip(examples, inputs, strict=True)
        ]
        validation_odds: list[tuple[Tensor, int]] = []
        for fold, member in enumerate(model.members):
            validation = [
                example
                for example in examples
                if example.fold == fold and example.source in trusted
            ]
            training = [example for example in examples if example.fold not in (fold, _TEST_FOLD)]
            for share in _train(
                member,
                training,
                validation or training[:200],
                options,
                Random(derive_seed(seed, fold)),
            ):
                progress(
                    _PREPARATION_SHARE + (1 - _PREPARATION_SHARE) * (fold + share) / options.members
                )
            with torch.no_grad():
                validation_odds += [
                    (member.odds([example.inputs])[0], example.first_error)
                    for example in validation
                ]
    model.scale, model.shift, best_threshold = _calibrate(validation_odds)
    threshold = best_threshold if options.threshold is None else options.threshold
    config = {
        "format": FORMAT,
        "verifier": options.name,
        "network": network,
        "members": options.members,
    }
    config |= {"scale": model.scale, "shift": model.shift, "threshold": threshold, "seed": seed}
    config["trained_on"] = {
        name: sum(example.source == name and example.fold != _TEST_FOLD for example in examples)
        for name in sources
    }
    config["domain"] = domain_of([example.trace for example in examples])
    save_file(model.members.state_dict(), folder / WEIGHTS_FILE)
    hashes = sorted({question_hash(example.trace.question) for example in examples})
    write_text(folder / QUESTIONS_FILE, "\n".join(hashes) + "\n")
    write_json(folder / CONFIG_FILE, config)
    fitted = attrs.evolve(options, weights=folder, threshold=None)
    section = _test(
        fitted, [example for example in examples if example.fold == _TEST_FOLD], trusted, config
    )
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
    is_clean = [example.first_error < 0 for example in examples if example.fold < members]
    has_test = any(example.fold == _TEST_FOLD for example in examples)
    if min(is_clean.count(True), is_clean.count(False)) < _MIN_PER_CLASS or not has_test:
        clean = sum(example.first_error < 0 for example in examples)
        needed = 2 * _MIN_PER_CLASS * _FOLDS // members
        raise InputError(
            f"{clean:,} clean and {len(examples) - clean:,} flawed traces are too few to fit on "
            f"and still hold questions out. Give at least {needed} of each, on different questions."
        )


def _first_errors(examples: Sequence[_Example]) -> Tensor:
    return torch.tensor([example.first_error for example in examples])


def _train(
    member: Any,
    training: Sequence[_Example],
    validation: Sequence[_Example],
    options: Any,
    rng: Random,
) -> Iterator[float]:
    pools: dict[str, list[_Example]] = {}
    for example in training:
        pools.setdefault(example.source, []).append(example)
    # Weight each source by the square root of its size, so that large ones do not dominate.
    weights = [math.sqrt(len(pool)) for pool in pools.values()]
    steps = min(options.steps, 30 * math.ceil(len(training) / _BATCH_SIZE))
    rate = 3e-3 if options.name == "gnn" else 5e-4
    optimizer = torch.optim.AdamW(member.parameters(), rate, weight_decay=0.05)
    best_loss, best_state, bad_validations = math.inf, None, 0
    for step in range(1, steps + 1):
        optimizer.param_groups[0]["lr"] = rate * min(
            10 * step / steps, (1 + math.cos(math.pi * (step - 1) / steps)) / 2
        )
        batch = [
            rng.choice(pool) for pool in rng.choices(list(pools.values()), weights, k=_BATCH_SIZE)
        ]
        optimizer.zero_grad()
        member.train().loss([example.inputs for example in batch], _first_errors(batch)).backward()
        torch.nn.utils.clip_grad_norm_(member.parameters(), 1.0)
        optimizer.step()
        if step % math.ceil(steps / _VALIDATIONS) == 0 or step == steps:
            with torch.no_grad():
                loss = (
                    member.eval()
                    .loss([example.inputs for example in validation], _first_errors(validation))
                    .item()
                )
            # The validation set is small, so a later checkpoint is kept unless it is clearly worse.
            if loss < 1.03 * best_loss:
                best_state, bad_validations = copy.deepcopy(member.state_dict()), 0
            else:
                bad_validations += 1
            best_loss = min(best_loss, loss)
            yield step / steps
            if bad_validations == _PATIENCE:
                break
    member.load_state_dict(best_state)


def _calibrate(validation_odds: Sequence[tuple[Tensor, int]]) -> tuple[float, float, float]:
    """Return the scale and shift of Platt scaling, and the threshold with the best first-error F1.

    Clean and flawed traces get equal total weight. The F1 is computed from soft decisions, so that
    no single trace determines the threshold.
    """
    odds = torch.nn.utils.rnn.pad_sequence(
        [trace_odds for trace_odds, _ in validation_odds], batch_first=True, padding_value=-70
    )
    first_errors = torch.tensor([first_error for _, first_error in validation_odds])
    clean = first_errors < 0
    weights = torch.where(clean, 0.5 / clean.sum(), 0.5 / (~clean).sum())
    fitted = torch.zeros(2, requires_grad=True)
    optimizer = torch.optim.Adam([fitted], 0.05)
    for _ in range(300):
        optimizer.zero_grad()
        logits = F.pad(odds * fitted[0].exp() + fitted[1], (1, 0))
        losses = F.cross_entropy(logits, first_errors + 1, reduction="none")
        loss = (losses * weights).sum() + 1e-3 * fitted.square().sum()
        loss.backward()
        optimizer.step()
    scale, shift = math.exp(fitted[0].item()), fitted[1].item()
    top_odds, top_steps = (odds * scale + shift).max(1)
    cutoffs = torch.linspace(-3, 3, 121)
    flagged = torch.sigmoid((top_odds - cutoffs[:, None]) * 5)
    passed = 1 - flagged[:, clean].mean(1)
    located = (flagged * (top_steps == first_errors))[:, ~clean].mean(1)
    half_f1 = passed * located / (passed + located + 1e-9)
    return scale, shift, round(cutoffs[half_f1.argmax()].sigmoid().item(), 4)


def _test(
    fitted: Any, examples: Sequence[_Example], trusted: set[str], config: Mapping[str, Any]
) -> Section:
    pairs: dict[str, list[Any]] = {}
    seconds = []
    for example in examples:
        if example.source in trusted or len(pairs.get(example.source, ())) < 500:
            began = time.perf_counter()
            predicted = fitted.score(example.trace.as_seen_by(fitted)).first_error
            seconds.append(time.perf_counter() - began)
            pairs.setdefault(example.source, []).append(
                (example.trace.labels["first_error"], predicted)
            )
    overall = detection(pair for name in trusted for pair in pairs.get(name, ()))
    results = {name: detection(source_pairs) for name, source_pairs in pairs.items()}
    columns = [
        Column("Held-out questions of"),
        Column("n"),
        *(Column(title, percent=True) for title in TITLES.values()),
    ]
    total_row = {"all that is labelled": overall} if len(trusted) > 1 else {}
    rows = [
        [name, result["n"], *(result[key] for key in TITLES)]
        for name, result in (total_row | results).items()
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
