"""The errors that reasonlab raises on purpose. Their messages are plain text for the user."""

from collections.abc import Iterable
from difflib import get_close_matches


class ReasonlabError(Exception):
    """A failure with a known cause. The command line prints it without a traceback."""


class InputError(ReasonlabError, ValueError):
    """The user's input cannot be used. The message names the cause and the fix."""


class RunStopped(ReasonlabError):
    """The run cannot usefully continue, as with a bad API key. Finished work stays saved."""


def suggest(given: str, known: Iterable[str]) -> str:
    """Return a message that names the closest match to `given` and lists the choices."""
    choices = sorted(known)
    matches = get_close_matches(given.lower(), choices, n=1)
    guess = f"Did you mean {matches[0]!r}? " if matches else ""
    return f"{guess}Choices: {', '.join(choices) or 'none'}."
