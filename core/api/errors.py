"""The errors that reasonlab raises on purpose. Their messages are plain text for the user."""

from collections.abc import Iterable
from difflib import get_close_matches


class ReasonlabError(Exception):
    """A failure with a known cause. The command line prints it without a traceback."""


class InputError(ReasonlabError, ValueError):
    """Something the user gave cannot be used. The message names the cause and the fix."""


class RunStopped(ReasonlabError):
    """Going on would be pointless, as with a bad key. What is done stays saved."""


def suggest(given: str, known: Iterable[str]) -> str:
    """Say what `given` may have meant, then list the choices."""
    choices = sorted(known)
    close = get_close_matches(given.lower(), choices, n=1)
    guess = f"Did you mean {close[0]!r}? " if close else ""
    return f"{guess}Choices: {', '.join(choices) or 'none'}."
