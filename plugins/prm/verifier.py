"""The verifier `prm`."""

import json
import os
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import attrs

from reasonlab.core import (
    Access,
    Backend,
    BaseScorer,
    Conversation,
    InputError,
    Request,
    Trace,
    Verdict,
    about,
    host_of,
    within,
)
from reasonlab.plugins.prm import layouts
from reasonlab.plugins.prm.local import QWEN_PRM, LocalModel
from reasonlab.plugins.prm.served import ServedModel
from reasonlab.plugins.toolkit.answers import is_prose
from reasonlab.plugins.toolkit.devices import check_device, is_device
from reasonlab.plugins.toolkit.hub import MODEL_CONFIG, absolute_if_local, accesses_of, locate

# A model's name often includes that of its base model, so the more specific words come first.
_LAYOUTS_BY_NAME = {
    "skywork": "lines",
    "shepherd": "tags",
    "rlhflow": "chat",
    "qwen": "separator",
    "llama": "chat",
}
_FORMATTERS = {
    "separator": layouts.separated,
    "chat": layouts.turn_by_turn,
    "lines": layouts.line_by_line,
    "tags": layouts.tagged,
}


def _is_address(_: Any, field: Any, url: str | None) -> None:
    if url is not None and not re.fullmatch(r"https?://[^/@?\s]+(?:/[^?\s]*)?", url):
        raise ValueError(f"{field.name} must look like http://127.0.0.1:8000/v1, with no key in it")


@attrs.frozen
class PRM(BaseScorer):
    """A published process reward model, on this machine or behind a server such as vLLM.

    The first error is the first step that it scores below the threshold. A trace that is longer
    than the model's context is left unchecked.
    """

    name = "prm"
    libraries = ("torch", "transformers")

    model: str = attrs.field(
        converter=absolute_if_local,
        metadata=about("A hub name, a folder, or its name on the server."),
    )
    layout: Literal["auto", "separator", "chat", "lines", "tags"] = attrs.field(
        default="auto",
        metadata=about(
            "`separator` is Qwen2.5-Math-PRM's, `chat` RLHFlow's, `lines` Skywork's and `tags` "
            "Math-Shepherd's. `auto` uses the model's name or files."
        ),
    )
    base_url: str | None = attrs.field(
        default=None,
        validator=_is_address,
        metadata=about("The server's address, if it is served."),
    )
    threshold: float = attrs.field(
        default=0.5, validator=within(0, 1), metadata=about("A step with a lower score is wrong.")
    )
    trust_remote_code: bool = attrs.field(
        default=False, metadata=about("Run Python code that comes with the model.")
    )
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = attrs.field(
        default="auto", metadata=about("`auto` is the checkpoint's dtype.")
    )
    device: str = attrs.field(
        default="auto",
        validator=is_device,
        metadata=about("cpu, mps, cuda or cuda:N; `auto` takes the best.", affects="nothing"),
    )
    api_key_env: str | None = attrs.field(
        default=None,
        metadata=about("The environment variable that holds the server's key.", affects="nothing"),
    )

    @cached_property
    def _config(self) -> dict[str, Any]:
        file = locate(self.model, None, (MODEL_CONFIG,)).config
        try:
            return dict(json.loads(file.read_bytes()))
        except (ValueError, TypeError) as error:
            raise InputError(f"{file} is damaged: {error}.") from error

    @cached_property
    def _layout(self) -> str:
        if self.layout != "auto":
            return self.layout
        name = "/".join(self.model.lower().split("/")[-2:])
        named = next((layout for word, layout in _LAYOUTS_BY_NAME.items() if word in name), None)
        if self.base_url is None:
            if any("CausalLM" in architecture for architecture in self._architectures):
                return named if named in ("lines", "tags") else "chat"
            is_skyworks = {"Qwen2ForRewardModel", "Qwen2ForPrmModel"} & {*self._architectures}
            return "lines" if is_skyworks else "separator"
        if named is None:
            raise InputError(
                f"The name {self.model!r} does not show its layout. Add layout=separator, "
                "layout=chat or layout=tags."
            )
        return named

    @property
    def _architectures(self) -> Sequence[str]:
        return self._config.get("architectures") or ()

    @cached_property
    def _backend(self) -> Backend:
        if self.base_url:
            return ServedModel(self.model, self._layout, self.base_url, self.api_key_env)
        return LocalModel(self.model, self._layout, self.dtype, self.device, self.trust_remote_code)

    def own_models(self) -> Sequence[Backend]:
        return [self._backend]

    def accesses(self) -> list[Access]:
        if self.base_url:
            return [Access(host=host_of(self.base_url), variable=self.api_key_env or "")]
        return accesses_of(self.model, self.trust_remote_code)

    @property
    def requires(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("torch", "transformers") if self.base_url is None else ()

    def check(self) -> None:
        if self.api_key_env and not os.environ.get(self.api_key_env):
            raise InputError("The variable that api_key_env names is not set.")
        if self.base_url is None:
            check_device(self.device)
            if (
                self._layout == "separator"
                and "auto_map" in self._config
                and QWEN_PRM not in self._architectures
                and not self.trust_remote_code
            ):
                raise InputError(
                    f"{self.model} scores steps with Python code of its own. If you trust it, add "
                    "trust_remote_code=true."
                )
        elif self._layout == "lines":
            raise InputError(
                f"{self.model} has Skywork's layout, which is scored at exact tokens, and cannot "
                "be used through a server. Leave out base_url to run it on this machine."
            )
        self.own_models()

    def score(self, trace: Trace) -> Conversation[Verdict]:
        steps, no_scores = trace.steps, [None] * len(trace.steps)
        if not is_prose(trace):
            return Verdict(status="unchecked", scores=no_scores)
        context = [text for text in trace.context if text not in trace.question]
        question = "\n\n".join([*context, trace.question])
        format_trace = _FORMATTERS[self._layout]
        if self._layout == "separator" or self.base_url is None:
            calls = [(format_trace(question, steps), len(steps))]
        else:
            # A server scores only the last step, and reuses the prefix that these calls share.
            calls = [(format_trace(question, steps[:end]), 1) for end in range(1, len(steps) + 1)]
        replies = yield [
            Request(turns, model=self._backend, stand_in=json.dumps([1] * count))
            for turns, count in calls
        ]
        if too_long := next((reply for reply in replies if reply.truncated), None):
            return Verdict(status="unchecked", scores=no_scores, details={"reason": too_long.text})
        scores = [score for reply in replies for score in json.loads(reply.text)]
        if len(scores) != len(steps):
            return Verdict(
                status="error",
                scores=no_scores,
                details={"reason": f"It gave {len(scores)} scores for {len(steps)} steps."},
            )
        first_error = next(
            (index for index, score in enumerate(scores) if score < self.threshold), None
        )
        details = (
            {}
            if first_error is None
            else {"reason": f"The reward model scores it {scores[first_error]:.2f}."}
        )
        return Verdict(
            scores=scores, score=sum(scores) / len(scores), first_error=first_error, details=details
        )
