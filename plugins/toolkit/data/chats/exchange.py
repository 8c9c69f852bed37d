"""Dividing a chat into its question, its context and the model's work."""

from collections.abc import Sequence

import attrs

from reasonlab.core import Completion, InputError, Message, Outcome
from reasonlab.plugins.toolkit.answers import steps_of_turns


@attrs.frozen
class Exchange:
    """A chat, with the user's message that counts as its question."""

    turns: Sequence[Message]
    asked: int
    """The index of the question in `turns`."""
    given: int | None = attrs.field(default=None, kw_only=True)
    """How many leading turns are not the model's work. By default, all before the question."""

    @classmethod
    def of(cls, turns: Sequence[Message]) -> "Exchange":
        """Return the last exchange: the user's last message, and all that follows it."""
        users = [index for index, turn in enumerate(turns) if turn.role == "user"]
        if not users:
            raise InputError("the messages have none from the user")
        return cls(turns, users[-1])

    @classmethod
    def whole(cls, turns: Sequence[Message], given: int = 0) -> "Exchange":
        """Return the whole chat. Its question is the last message that the model replied to."""
        replies = [index for index, turn in enumerate(turns) if turn.role == "assistant"]
        answered = turns[: replies[-1]] if replies and replies[-1] >= given else turns
        # An agent may have its task in the system prompt, and a user may send only an image.
        for role, among in (("user", answered), ("user", turns), ("system", turns)):
            for index in reversed(range(len(among))):
                if among[index].role == role and among[index].content.strip():
                    return cls(turns, index, given=given)
        raise InputError("the messages have none from the user")

    @property
    def question(self) -> str:
        return self.turns[self.asked].content

    @property
    def earlier(self) -> tuple[str, ...]:
        """The texts and calls that come before the question, apart from the model's own work."""
        texts = (
            text
            for index, turn in enumerate(self.turns[: self.asked])
            if index < self._start or turn.role in ("system", "user")
            for text in (turn.content, *map(str, turn.tool_calls))
        )
        return tuple(filter(None, texts))

    @property
    def reply(self) -> Completion:
        """All that the model wrote in answer to the question."""
        work = self._work(max(self.asked, self._start)) or self._work(self._start)
        replies = [turn for turn in work if turn.role == "assistant"]
        return Completion(
            "\n\n".join(filter(None, (turn.content for turn in replies))),
            "\n\n".join(filter(None, (turn.reasoning for turn in replies))),
        )

    @property
    def outcome(self) -> Outcome | None:
        """The last reply, if there is one. Its steps hold all of the model's turns and results."""
        work = self._work(self._start)
        if not any(turn.role == "assistant" for turn in work):
            return None
        outcome = Outcome(self.reply, context=self.earlier, turns=tuple(self.turns))
        if len(work) == 1 and not work[0].tool_calls:
            return outcome
        steps, channels = steps_of_turns(work)
        return attrs.evolve(outcome, steps=steps, channels=channels)

    def _work(self, start: int) -> list[Message]:
        return [turn for turn in self.turns[start:] if turn.role in ("assistant", "tool")]

    @property
    def _start(self) -> int:
        return self.asked if self.given is None else self.given
