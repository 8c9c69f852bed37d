"""Why a variant is dropped."""

from enum import Enum

from reasonlab.core import Completion


class Reason(Enum):
    """A reason to drop a variant. The value explains it to the user."""

    NO_GOLD = "The original has no definite gold to check against."
    ORIGINAL_UNSOLVED = "The editor did not solve the original. Check that question's gold."
    UNREADABLE = "The editor's reply did not hold one usable edit in the form that was asked for."
    TRUNCATED = "A reply was cut off. Raise the editor's max_tokens."
    UNCHANGED_TEXT = "The editor returned the question as it was."
    UNCHANGED_ANSWER = "The edit should have changed the answer, and did not."
    LEAKED_ANSWER = "The new text gives the answer away."
    ANNOUNCED = "The new text says that a remark is irrelevant, or that a fact is missing."
    CHANGED_QUANTITY = "A quantity changed that should have stayed."
    CHANGED_OPTIONS = "The editor changed the options."
    CHANGED_TOO_MUCH = "The edit should have been small, and rewrote most of the question."
    CHANGED_LANGUAGE = "The new text is in another language or script."
    SOLUTIONS_DISAGREE = "An independent solution did not clearly reach the variant's gold."
    DUPLICATE = "Another row already asks the same question."
    FAILED_CALL = "A call to the editor failed. The same command tries it again."
    NOT_REACHED = "The command stopped first. The same command continues."

    @property
    def label(self) -> str:
        return self.name.lower()


class Dropped(Exception):
    """Raised by a check that a variant fails. `detail` is the evidence, for a person to read."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


def complete_text(reply: Completion) -> str:
    """Return a reply without its thinking. Raise `Dropped` if it failed or was cut off."""
    if reply.error is not None:
        raise Dropped(Reason.FAILED_CALL, reply.error)
    if reply.truncated:
        raise Dropped(Reason.TRUNCATED, reply.text[-200:])
    return "\n".join(text for channel, text in reply.parts if channel == "reply").strip()
