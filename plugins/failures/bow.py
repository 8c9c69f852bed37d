"""A model that cannot reason at all."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core import (
    Backend,
    Completion,
    InputError,
    Lesson,
    Request,
    about,
    read_versioned,
    within,
    write_json,
)

FORMAT = 1
MODEL_FILE = "bow.json"
WORDS = r"\w+|[<>=+*/-]"
_CHECKED = 1000
_MOST_CLASSES = 1000


@attrs.frozen
class BagOfWords:
    """Logistic regression on counts of words. It gives an answer seen in training, and no steps.

    A later stage is fitted on its own examples together with those of the stages before.
    """

    name = "bow"
    libraries = ("scikit-learn",)
    batch_size = 1024

    examples: int = attrs.field(
        default=4000, validator=within(10), metadata=about("Examples in each stage.")
    )
    ngrams: int = attrs.field(
        default=1, validator=within(1, 6), metadata=about("Count runs of up to this many words.")
    )
    checkpoint: Path | None = attrs.field(default=None, metadata=about("Test this saved model."))

    @property
    def needs_training(self) -> bool:
        return self.checkpoint is None

    def check(self) -> None:
        if self.checkpoint is not None:
            read_versioned(self.checkpoint / MODEL_FILE, FORMAT)

    def train(self, lesson: Lesson, folder: Path) -> Mapping[str, Any]:
        from sklearn.linear_model import LogisticRegression

        drawn = islice(lesson.examples(), self.examples + _CHECKED)
        pairs = [[one.prompt, one.completion.rsplit("\n", 1)[-1]] for one in drawn]
        start = lesson.start or self.checkpoint
        earlier = read_versioned(start / MODEL_FILE, FORMAT)["examples"] if start else []
        examples, held = [*earlier, *pairs[_CHECKED:]], pairs[:_CHECKED]
        prompts, answers = zip(*examples, strict=True)
        if not 2 <= len(set(answers)) <= _MOST_CLASSES:
            raise InputError(
                f"Model 'bow' needs 2 to {_MOST_CLASSES:,} different answers to choose among, and "
                f"its examples have {len(set(answers)):,}. Use a task such as 'binary'."
            )
        counter = _counter(self.ngrams)
        fitted = LogisticRegression(max_iter=1000).fit(counter.fit_transform(prompts), answers)
        model = {
            "format": FORMAT,
            "ngrams": self.ngrams,
            "words": counter.get_feature_names_out().tolist(),
            "answers": fitted.classes_.tolist(),
            "weights": fitted.coef_.round(5).tolist(),
            "offsets": fitted.intercept_.round(5).tolist(),
            "examples": examples,
        }
        write_json(folder / MODEL_FILE, model)
        accuracy = fitted.score(counter.transform([p for p, _ in held]), [a for _, a in held])
        record = {"examples": len(examples), "parameters": fitted.coef_.size}
        return record | {"accuracy": accuracy, "checked": len(held), "weak_by_design": True}

    def trained(self, folder: Path) -> Backend:
        return attrs.evolve(self, checkpoint=folder)

    @cached_property
    def _model(self) -> tuple[Any, Any, Any, list[str]]:
        import numpy as np

        if self.checkpoint is None:
            raise InputError("An untrained 'bow' model cannot answer. Give it checkpoint=FOLDER.")
        model = read_versioned(path := self.checkpoint / MODEL_FILE, FORMAT)
        try:
            counter = _counter(int(model["ngrams"]), list(map(str.strip, model["words"])))
            weights, offsets = (np.array(model[key], float) for key in ("weights", "offsets"))
            answers = list(model["answers"])
            counter.transform([""]) @ weights.T + offsets
            whole = len(answers) > 1 and all(isinstance(one, str) for one in answers)
            if not (whole and np.isfinite(weights.sum() + offsets.sum())):
                raise ValueError("it lacks a weight or an answer")
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is damaged ({error}). If it is in the cache, delete its folder and the "
                "model will be trained again."
            ) from error
        return counter, weights.T, offsets, answers

    def complete(self, requests: Sequence[Request]) -> Sequence[Completion]:
        counter, weights, offsets, answers = self._model
        prompts = [" ".join(message.content for message in one.messages) for one in requests]
        scores = counter.transform(prompts) @ weights + offsets
        chosen = scores.argmax(1) if len(answers) > 2 else (scores[:, 0] > 0).astype(int)
        return [Completion(answers[place]) for place in chosen]


def _counter(ngrams: int, words: Sequence[str] | None = None) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(token_pattern=WORDS, ngram_range=(1, ngrams), vocabulary=words)
