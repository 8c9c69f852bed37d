"""Rendering a chat template, and checking that it keeps what it is given."""

import json
import logging
import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from jinja2 import TemplateError

from reasonlab.core import InputError
from reasonlab.plugins.hf.options import HuggingFaceOptions

log = logging.getLogger("reasonlab")

# Some templates write today's date. It is fixed, so that a prompt is the same on every day.
_FIXED_DATE = datetime(2026, 1, 1)
_DATE_CALL = re.compile(r"""strftime_now\(\s*(['"])([^'"]*)\1\s*\)""")


def render(options: HuggingFaceOptions, tokenizer: Any, turns: Sequence[tuple[str, str]]) -> str:
    """Return the prompt for (role, content) turns, up to where the reply begins."""
    try:
        typed = _needs_typed_parts(tokenizer, tuple(role for role, _ in turns), _variables(options))
        if typed is None:
            raise InputError(
                f"The chat template of {options.model} leaves a message out of the prompt, so the "
                "model would not see it. Leave out any system message, or add chat=false."
            )
        return _apply(tokenizer, turns, typed, _variables(options))
    except TemplateError as error:
        raise InputError(
            f"The chat template of {options.model} refuses a prompt: {error}."
        ) from error


def _variables(options: HuggingFaceOptions) -> str:
    return json.dumps(options.template)


def _with_fixed_date(template: str) -> str:
    return _DATE_CALL.sub(lambda call: json.dumps(_FIXED_DATE.strftime(call[2])), template)


def _apply(tokenizer: Any, turns: Sequence[tuple[str, str]], typed: bool, variables: str) -> str:
    messages = [
        {"role": role, "content": [{"type": "text", "text": text}] if typed else text}
        for role, text in turns
    ]
    settings = json.loads(variables)
    source = tokenizer.get_chat_template(settings.pop("chat_template", None), settings.get("tools"))
    settings["chat_template"] = _with_fixed_date(source)
    return str(
        tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, **settings
        )
    )


@lru_cache(maxsize=64)
def _needs_typed_parts(tokenizer: Any, roles: tuple[str, ...], variables: str) -> bool | None:
    """Return whether the template drops content that is plain text, or None if it drops both."""
    turns = [(role, f"(message {number})") for number, role in enumerate(roles)]
    errors = []
    for typed in (False, True):
        try:
            prompt = _apply(tokenizer, turns, typed, variables)
        except (TemplateError, TypeError) as error:
            errors.append(error)
            continue
        if all(text in prompt for _, text in turns):
            return typed
    if len(errors) == 2:
        raise TemplateError(str(errors[0]))
    return None


def key_additions(options: HuggingFaceOptions, tokenizer: Any, from_processor: bool) -> list[str]:
    """Return what a prompt depends on, beyond the messages and the tokenizer's own files."""
    additions = ["processor's template"] if from_processor else []
    if "strftime_now(" in (source := str(tokenizer.chat_template)):
        # A call whose format is a variable still reads the clock.
        date = datetime.now() if "strftime_now(" in _with_fixed_date(source) else _FIXED_DATE
        additions.append(date.date().isoformat())
    try:
        if _needs_typed_parts(tokenizer, ("user",), _variables(options)) is not False:
            additions.append("typed parts")
    except TemplateError:
        # `render` reports it.
        pass
    return additions


def warn_of_unread_variables(options: HuggingFaceOptions, tokenizer: Any) -> None:
    source = str(tokenizer.chat_template) if options.chat else ""
    for name in options.template:
        if not re.search(rf"\b{re.escape(name)}\b", source):
            log.warning(
                "No chat template of %s reads the variable %r, so it has no effect.",
                options.model,
                name,
            )
