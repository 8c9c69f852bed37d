"""Converting between words and token ids. Each atom or marker is one token."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

PAD, END, UNKNOWN = 0, 1, 2
SPECIAL = ("<pad>", "<eos>", "<unk>")
GLUE = "##"
"""Marks a piece that follows the one before it without a space, as in WordPiece."""

_PIECE = re.compile(r"\[\w+\]|</?\w+>|[^\W\d]+|.", re.DOTALL)
_MAX_NEW_PIECES = 8000


def _pieces(word: str) -> list[str]:
    first, *rest = _PIECE.findall(word)
    return [first, *(GLUE + piece for piece in rest)]


class Vocabulary:
    def __init__(self, words: Sequence[str] = SPECIAL) -> None:
        self.words = list(words)
        self._ids = {word: token_id for token_id, word in enumerate(self.words)}

    def extended(self, declared: Iterable[str], texts: Iterable[str]) -> "Vocabulary":
        """Return this vocabulary plus the declared words and the commonest pieces of `texts`."""
        words = dict.fromkeys([*self.words, *declared])
        unknown = (word for text in texts for word in text.split(" ") if word and word not in words)
        pieces = Counter(piece for word in unknown for piece in _pieces(word))
        new_pieces = sorted(piece for piece, _ in pieces.most_common(_MAX_NEW_PIECES))
        return Vocabulary(list(words | dict.fromkeys(new_pieces)))

    def encode(self, text: str) -> list[int]:
        ids = self._ids
        words = text.split(" ")
        try:
            return [ids[word] for word in words]
        except KeyError:
            split = ([word] if word in ids else _pieces(word) for word in words if word)
            return [ids.get(piece, UNKNOWN) for pieces in split for piece in pieces]

    def decode(self, ids: Iterable[int]) -> str:
        words = self.words
        return " ".join([words[token_id] for token_id in ids]).replace(" " + GLUE, "")
