"""Answering with retrieved context."""

import heapq
import logging
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from random import Random
from typing import Literal

import attrs

from reasonlab.core import (
    Access,
    Cell,
    Conversation,
    Generator,
    InputError,
    Outcome,
    Passage,
    Problem,
    Request,
    about,
    draw,
    within,
)
from reasonlab.plugins.prompting.retrievers import BM25, Dense
from reasonlab.plugins.toolkit.answers import NumberFormat
from reasonlab.plugins.toolkit.data import read_rows
from reasonlab.plugins.toolkit.embeddings import MINILM, check_encoder
from reasonlab.plugins.toolkit.hub import accesses_of
from reasonlab.plugins.toolkit.text import find_numbers, parse_number, tidy

log = logging.getLogger("reasonlab")

_TEXT_COLUMNS = ("text", "passage", "content", "contents")


@attrs.frozen
class Retrieval:
    """Put context before the question: the oracle's, or what BM25 or embeddings retrieve.

    The oracle gives a problem's supporting passages, or else the steps of its worked solution that
    do not contain the answer. A retriever searches the passages and steps of the data set's first
    problems, or a corpus of your own. For a task with neither, such as `arc`, it searches the other
    questions and their answers.
    """

    name = "rag"
    shown_metrics = dict.fromkeys(("recall", "answer_in_context"), "share")
    needs = ("question",)

    retriever: Literal["auto", "oracle", "bm25", "embeddings"] = attrs.field(
        default="auto", metadata=about("`auto` is the oracle if the task has one, else bm25.")
    )
    k: int = attrs.field(default=3, validator=within(1), metadata=about("Passages to retrieve."))
    noise: float = attrs.field(
        default=0.0,
        validator=within(0, 1),
        metadata=about("The chance that each passage is swapped for an irrelevant one."),
    )
    reveal: bool = attrs.field(
        default=False, metadata=about("Use a worked solution whole, with its final answer.")
    )
    corpus: Path | None = attrs.field(
        default=None, metadata=about("Search these records, each with a `text`, instead.")
    )
    pool: int = attrs.field(
        default=200,
        validator=within(1),
        metadata=about("How many problems' passages are searched."),
    )
    encoder: str = attrs.field(default=MINILM, metadata=about("The model for `embeddings`."))

    def accesses(self) -> list[Access]:
        return accesses_of(self.encoder) if self.retriever == "embeddings" else []

    @property
    def requires(self) -> tuple[str, ...]:
        return ("sentence-transformers",) if self.retriever == "embeddings" else ()

    def check(self) -> None:
        if self.retriever == "embeddings":
            check_encoder(self.encoder)
        if self.corpus and self.retriever == "oracle":
            raise InputError(
                "The oracle of 'rag' reads no corpus. Use retriever=bm25 or embeddings."
            )
        if self.corpus:
            self.corpus_texts  # noqa: B018 - a fault in the file is found before the run

    def check_problems(self, sample: Sequence[Problem]) -> None:
        if self.corpus or any(map(_has_oracle, sample)):
            return
        if self.retriever == "oracle" or all(problem.gold is None for problem in sample):
            raise InputError(
                "Intervention 'rag' has no oracle context here: these problems have neither "
                "passages nor worked solutions. Use rag:bm25, with corpus=FILE if you have one."
            )
        log.info("A task has no oracle context, so 'rag' searches its other, solved questions.")

    @cached_property
    def corpus_texts(self) -> list[str]:
        rows = read_rows(self.corpus, _TEXT_COLUMNS) if self.corpus else ()
        return [row.text(*_TEXT_COLUMNS) for row in rows]

    def for_cell(self, cell: Cell) -> "_BoundRetrieval":
        return _BoundRetrieval(self, cell.generator, cell.seed)

    def converse(self, problem: Problem, rng: Random) -> Conversation[Outcome]:
        return _BoundRetrieval(self, None, 0).converse(problem, rng)

    def passages(self, problem: Problem) -> list[Passage]:
        """Return a problem's passages, relevant or not, or else its worked steps."""
        if problem.passages:
            return list(problem.passages)
        steps = problem.gold_steps if self.reveal else _steps_without_answer(problem)
        return [Passage(step, relevant=True) for step in steps]


def _has_oracle(problem: Problem) -> bool:
    return bool(problem.gold_steps) or any(passage.relevant for passage in problem.passages)


def _gives_answer(text: str, problem: Problem) -> bool:
    if problem.gold is None:
        return False
    if isinstance(problem.format, NumberFormat) and (gold := parse_number(problem.gold)):
        return any(abs(number.value) == abs(gold.value) for number in find_numbers(tidy(text)))
    return problem.choices.get(problem.gold, problem.gold).lower() in text.lower()


def _steps_without_answer(problem: Problem) -> list[str]:
    """Return the worked steps, except the last and any other that contains the answer."""
    return [step for step in problem.gold_steps[:-1] if not _gives_answer(step, problem)]


def _question_text(problem: Problem) -> str:
    return " ".join(segment.text for segment in problem.segments if segment.role == "question")


@lru_cache(maxsize=2)
def _index(texts: tuple[str, ...], encoder: str | None) -> BM25 | Dense:
    return Dense(texts, encoder) if encoder else BM25(texts)


@attrs.frozen
class _BoundRetrieval:
    """`Retrieval`, with the generator whose problems make up its library."""

    name = Retrieval.name
    options: Retrieval
    generator: Generator | None
    seed: int

    @cached_property
    def _library(self) -> dict[str, set[str]]:
        """Each passage, with the ids of the problems that it comes from."""
        library: dict[str, set[str]] = {text: set() for text in self.options.corpus_texts}
        if not library and self.generator:
            for problem in draw(self.generator, seed=self.seed, n=self.options.pool):
                texts = [passage.text for passage in self.options.passages(problem)]
                if not _has_oracle(problem) and problem.gold is not None:
                    texts.append(
                        f"{_question_text(problem)} Answer: "
                        f"{problem.choices.get(problem.gold, problem.gold)}"
                    )
                for text in texts:
                    library.setdefault(text, set()).add(problem.id)
        return library

    def converse(self, problem: Problem, rng: Random) -> Conversation[Outcome]:
        options = self.options
        own_passages = options.passages(problem)
        relevant = [passage.text for passage in own_passages if passage.relevant]
        oracle = options.retriever == "oracle" or (
            options.retriever == "auto" and not options.corpus and _has_oracle(problem)
        )
        retrieved = (
            relevant
            if oracle
            else self._search(problem, [passage.text for passage in own_passages])
        )
        if options.noise and retrieved:
            irrelevant = [passage.text for passage in own_passages if not passage.relevant]
            irrelevant += [
                text
                for text in self._library
                if text not in relevant and self._allowed(text, problem)
            ]
            # Always make both draws, so that a passage replaced at one noise level is also replaced
            # at every higher level.
            draws = [(rng.random(), rng.choice(irrelevant or [""])) for _ in retrieved]
            retrieved = [
                other if chance < options.noise else text
                for text, (chance, other) in zip(retrieved, draws, strict=True)
            ]
        context = tuple(filter(None, retrieved))
        prompt = problem.format.prompt(problem, reasoning=True)
        listed = "\n".join(f"- {text}" for text in context)
        reply = yield Request(
            f"Context, which may help:\n{listed}\n\nQuestion: {prompt}" if context else prompt
        )
        metrics = {"had_context": float(bool(context))}
        if problem.gold is not None:
            metrics["answer_in_context"] = any(_gives_answer(text, problem) for text in context)
        if relevant and not options.corpus:
            metrics["recall"] = sum(text in context for text in relevant) / len(relevant)
        return Outcome(reply, metrics, context=context)

    def _allowed(self, text: str, problem: Problem) -> bool:
        """Return whether a passage may be shown. It must not come from this problem's original."""
        sources = self._library[text]
        return not sources or not (
            (problem.source_id or problem.id) in sources or text.startswith(_question_text(problem))
        )

    def _search(self, problem: Problem, own_texts: list[str]) -> list[str]:
        options, texts = self.options, tuple(self._library)
        own_texts = [] if options.corpus else own_texts
        retriever = _index(texts, options.encoder if options.retriever == "embeddings" else None)
        scores = retriever.scores(_question_text(problem), own_texts)
        ranked = dict(zip(own_texts, scores[len(texts) :], strict=True))
        candidate_count, indices = len(own_texts) + 4 * options.k + 32, range(len(texts))
        for index in heapq.nlargest(candidate_count, indices, key=scores.__getitem__):
            if self._allowed(texts[index], problem):
                ranked.setdefault(texts[index], scores[index])
        return heapq.nlargest(options.k, ranked, key=ranked.__getitem__)
