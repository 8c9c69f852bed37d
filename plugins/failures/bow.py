"""A bag-of-words model, which is too weak to reason and so fails in predictable ways."""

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
_HELD_OUT = 1000
_MAX_CLASSES = 1000


@attrs.frozen
class BagOfWords:
    """Logistic regression on counts of words. It gives an answer seen in training, and no steps.

    A later stage is fitted on its own examples together with those of the stages before.
    """

    name = "bow"
    libraries = ("scikit-learn",)
    requires = ("scikit-learn",)
    batch_size = 1024

    examples: int = attrs.field(
        default=4000, validator=within(10), metadata=about("Examples in each stage.")
    )
    ngrams: int = attrs.field(
        default=1, validator=within(1, 6), metadata=about("The longest n-gram to count, in words.")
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

        drawn = islice(lesson.examples(), self.examples + _HELD_OUT)
        pairs = [[example.prompt, example.completion.rsplit("\n", 1)[-1]] for example in drawn]
        start = lesson.start or self.checkpoint
        earlier = read_versioned(start / MODEL_FILE, FORMAT)["examples"] if start else []
        examples, held_out = [*earlier, *pairs[_HELD_OUT:]], pairs[:_HELD_OUT]
        prompts, answers = zip(*examples, strict=True)
        if not 2 <= len(set(answers)) <= _MAX_CLASSES:
            raise InputError(
                f"Model 'bow' needs 2 to {_MAX_CLASSES:,} different answers to choose among, and "
                f"its examples have {len(set(answers)):,}. Use a task such as 'binary'."
            )
        vectoriser = _vectoriser(self.ngrams)
        fitted = LogisticRegression(max_iter=1000).fit(vectoriser.fit_transform(prompts), answers)
        model = {
            "format": FORMAT,
            "ngrams": self.ngrams,
            "words": vectoriser.get_feature_names_out().tolist(),
            "answers": fitted.classes_.tolist(),
            "weights": fitted.coef_.round(5).tolist(),
            "offsets": fitted.intercept_.round(5).tolist(),
            "examples": examples,
        }
        write_json(folder / MODEL_FILE, model)
        accuracy = fitted.score(
            vectoriser.transform([p for p, _ in held_out]), [a for _, a in held_out]
        )
        record = {"examples": len(examples), "parameters": fitted.coef_.size}
        return record | {"accuracy": accuracy, "checked": len(held_out), "weak_by_design": True}

    def trained(self, folder: Path) -> Backend:
        return attrs.evolve(self, checkpoint=folder)

    @cached_property
    def _model(self) -> tuple[Any, Any, Any, list[str]]:
        import numpy as np

        if self.checkpoint is None:
            raise InputError("An untrained 'bow' model cannot answer. Give it checkpoint=FOLDER.")
        model = read_versioned(path := self.checkpoint / MODEL_FILE, FORMAT)
        try:
            vectoriser = _vectoriser(int(model["ngrams"]), list(map(str.strip, model["words"])))
            weights, offsets = (np.array(model[key], float) for key in ("weights", "offsets"))
            answers = list(model["answers"])
            # This raises ValueError if the shapes of the stored arrays do not match.
            vectoriser.transform([""]) @ weights.T + offsets
            has_answers = len(answers) > 1 and all(isinstance(answer, str) for answer in answers)
            if not (has_answers and np.isfinite(weights.sum() + offsets.sum())):
                raise ValueError("it lacks a weight or an answer")
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is damaged ({error}). If it is in the cache, delete its folder and the "
                "model will be trained again."
            ) from error
        return vectoriser, weights.T, offsets, answers

    def complete(self, requests: Sequence[Request]) -> Sequence[Completion]:
        vectoriser, weights, offsets, answers = self._model
        prompts = [
            " ".join(message.content for message in request.messages) for request in requests
        ]
        scores = vectoriser.transform(prompts) @ weights + offsets
        chosen = scores.argmax(1) if len(answers) > 2 else (scores[:, 0] > 0).astype(int)
        return [Completion(answers[index]) for index in chosen]


def _vectoriser(ngrams: int, words: Sequence[str] | None = None) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(token_pattern=WORDS, ngram_range=(1, ngrams), vocabulary=words)
