"""A Python function as the model, so that a whole application can be tested."""

import hashlib
import inspect
import logging
import os
import re
import threading
import traceback
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from types import CodeType
from typing import Any

import attrs

from reasonlab.core import (
    Completion,
    Feed,
    InputError,
    Message,
    Request,
    about,
    complete_by_stream,
    within,
)
from reasonlab.plugins.toolkit.data import read_messages

log = logging.getLogger("reasonlab")

_CONTINUE_PROMPT = "Continue your reply from exactly where it stops. Do not repeat any of it."
_EXPECTED_REPLY = 'text or a message such as {"role": "assistant", "content": "..."}'
_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_MIN_SECRET_LENGTH = 8
_MAX_ERROR_LENGTH = 500
_loop_lock = threading.Lock()


class _Callable:
    """Holds the function, so that the fields of a callable object are not taken for options."""

    def __init__(self, function: Any) -> None:
        self.function = function
        self.has_failed = False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Callable) and bool(self.function == other.function)

    def __hash__(self) -> int:
        return hash(type(self.function))


def _as_callable(value: Any) -> _Callable | None:
    if value is None or isinstance(value, _Callable):
        return value
    if not callable(value):
        raise ValueError(f"call must be a Python function, but is {value!r:.60}")
    return _Callable(value)


@attrs.frozen
class Function:
    """A Python function from a list of messages to a reply, given through the Python API.

    What a function calls cannot be hashed, so its replies are never cached, and its run resumes
    only if it has a `version`.
    """

    name = "function"
    # A function may hold state that cannot be copied, so it stays in the caller's process.
    served = True

    title: str = attrs.field(default="", metadata=about("Its label. Default: its name."))
    call: Any = attrs.field(
        default=None,
        converter=_as_callable,
        repr=False,
        metadata=about("The function. It is never stored.", secret=True),
    )
    version: str = attrs.field(
        default="",
        metadata=about(
            "Any text, which you change whenever the function or what it calls changes. It lets a "
            "run resume."
        ),
    )
    concurrency: int = attrs.field(
        default=1,
        validator=within(1, 1024),
        metadata=about("Calls at once. Above 1, they are made from threads.", affects="nothing"),
    )

    def check(self) -> None:
        if self.call is None:
            raise InputError(
                "Model 'function' needs a Python function, which is not stored with a run. Give "
                "it from Python, as in reasonlab.run(..., model=my_function)."
            )
        try:
            signature = inspect.signature(self.call.function, follow_wrapped=False)
        except (TypeError, ValueError):
            return
        try:
            signature.bind([])
        except TypeError as error:
            raise InputError(
                f"Function {self.title!r} must take one argument, the list of messages: {error}."
            ) from None

    def settle(self, recorded: Mapping[str, Any] | None) -> Mapping[str, Any]:
        """Refuse to resume a run whose replies may have come from a different function."""
        code = _code_hash(self.call.function)
        if recorded is not None and not self.version:
            raise InputError(
                f"The folder already holds a run, and function {self.title!r} may have changed "
                "since. Choose another `out`. To make a run that can resume, start it with "
                '{"name": "function", "call": my_function, "version": "1"} as the model.'
            )
        if recorded is not None and recorded.get("code") != code:
            raise InputError(
                f"The folder holds a run that was not made with this code and version of function "
                f"{self.title!r}. Restore them to resume, or choose another `out`."
            )
        return {"code": code}

    def complete(self, requests: Sequence[Request]) -> Sequence[Completion]:
        return complete_by_stream(self, requests)

    def stream(self, feed: Feed) -> Iterator[tuple[Any, Completion]]:
        self.check()
        if self.concurrency == 1:
            while batch := feed(1):
                ((ticket, request),) = batch
                yield ticket, self._answer(request)
            return
        from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

        pool = ThreadPoolExecutor(self.concurrency)
        running: dict[Future[Completion], Any] = {}
        try:
            while True:
                for ticket, request in feed(self.concurrency - len(running)):
                    running[pool.submit(self._answer, request)] = ticket
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _answer(self, request: Request) -> Completion:
        messages = [message.to_openai() for message in request.messages]
        if messages[-1]["role"] == "assistant":
            if request.must_continue:
                reason = f"Function {self.title!r} cannot continue a begun reply."
                return Completion(error=reason, unsupported=True)
            messages.append({"role": "user", "content": _CONTINUE_PROMPT})
        try:
            reply = self.call.function(messages)
            reply = _wait_for(reply) if inspect.isawaitable(reply) else reply
        except (Exception, SystemExit) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{Path(frame.filename).name}, line {frame.lineno}"
            return self._failed(f"raised {type(error).__name__} ({place}): {error}")
        try:
            completion = _as_completion(reply)
        except (ValueError, TypeError):
            completion = None
        if completion is None:
            shown = _without_secrets(repr(reply))
            return self._failed(f"should return {_EXPECTED_REPLY}, but returned {shown:.80}")
        return completion

    def _failed(self, cause: str) -> Completion:
        error = _without_secrets(f"Function {self.title!r} {cause}")[:_MAX_ERROR_LENGTH]
        if not self.call.has_failed:
            self.call.has_failed = True
            log.warning("A call failed. %s", error)
        return Completion(error=error)


def _as_completion(reply: Any) -> Completion | None:
    """Read text, a message, or a response of OpenAI's chat API. Return None for anything else."""
    if isinstance(reply, str):
        return Completion(str(reply))
    if isinstance(reply, Completion):
        return reply
    if isinstance(reply, Message):
        reply = reply.to_json()
    elif hasattr(reply, "model_dump"):
        reply = reply.model_dump()
    match reply:
        case {"choices": [{"message": {**fields}} as choice, *_]}:
            finish_reason = choice.get("finish_reason")
        case {**fields}:
            finish_reason = fields.get("finish_reason") or fields.get("stop_reason")
        case _:
            return None
    truncated = finish_reason in ("length", "max_tokens")
    if not (isinstance(fields.get("content"), str | list) or fields.get("tool_calls") or truncated):
        return None
    messages = read_messages([{"role": "assistant", **fields}])
    if len(messages) != 1 or messages[0].role != "assistant":
        return None
    usage = reply["usage"] if isinstance(reply.get("usage"), Mapping) else {}
    return Completion(
        messages[0].content,
        messages[0].reasoning,
        truncated,
        int(usage.get("prompt_tokens") or usage.get("input_tokens") or 0),
        int(usage.get("completion_tokens") or usage.get("output_tokens") or 0),
        tool_calls=messages[0].tool_calls,
    )


def _wait_for(awaitable: Awaitable[Any]) -> Any:
    """Return the result of an `async def`. This works where a loop is running, as in Jupyter."""
    import asyncio

    async def outcome() -> tuple[Any, SystemExit | None]:
        try:
            return await awaitable, None
        except SystemExit as error:
            # It would end the loop that the other calls share.
            return None, error

    with _loop_lock:
        loop = _event_loop(os.getpid())
    future = asyncio.run_coroutine_threadsafe(outcome(), loop)
    try:
        result, error = future.result()
    finally:
        future.cancel()
    if error:
        raise error
    return result


@cache
def _event_loop(_process_id: int) -> Any:
    """Return the process's one loop for functions, whose clients may stay bound to their first."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _without_secrets(text: str) -> str:
    """Mask the environment's API keys, which an exception may quote."""
    for variable, value in os.environ.items():
        if len(value) >= _MIN_SECRET_LENGTH and _SECRET_VARIABLE.search(variable):
            text = text.replace(value, "***")
    return text


def _code_hash(function: Any) -> str:
    """Return a hash of the function's own code, which catches an edit under an old `version`."""
    while isinstance(function := inspect.unwrap(function), partial):
        function = function.func
    code = getattr(function, "__code__", getattr(type(function).__call__, "__code__", None))
    return hashlib.sha256(_describe_code(code).encode()).hexdigest()[:16]


def _describe_code(value: Any) -> str:
    """Describe code without its file and line numbers, which change with each notebook cell."""
    if isinstance(value, CodeType):
        return repr((value.co_code, value.co_names, [*map(_describe_code, value.co_consts)]))
    return repr(sorted(map(repr, value)) if isinstance(value, frozenset) else value)
