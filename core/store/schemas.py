"""The schemas of stored files, so that a damaged file is refused before its numbers are used."""

from collections.abc import Mapping
from types import NoneType
from typing import Any

from reasonlab.core.api.cells import AXES

Shape = Any
"""A type or a tuple of types, a list of one shape, or a dict of shapes.

In a dict, the key `str` matches every key, and a key that ends in "?" is optional.
"""

_NUMBER, _OPTIONAL_TEXT = (int, float), (str, NoneType)
_COMPONENT = {"name": str, "options": dict}
_ESTIMATE = {**dict.fromkeys(("value", "low", "high"), (*_NUMBER, NoneType)), "n": int}

SPEC = {
    "description": str,
    "fingerprint": str,
    "versions": {str: str},
    "inputs": {str: str},
    **{kind: [_COMPONENT] for kind in ("judge", "verifier", "analysis")},
    "probe?": {
        "request": dict,
        "grid": [dict],
        "axes": [str],
        "tests": int,
        "whole": [str],
        "deepest?": {str: int},
        "ended?": {str: str},
    },
    "variant_shifts?": {str: {"axis": str}},
    "settled?": {str: dict},
    "changed_inputs?": [str],
    "input_warnings?": [str],
}
CELLS = {
    "scorers": {str: bool},
    "error_rates?": {str: {"false_alarms": _NUMBER, "misses": _NUMBER, "measured_on": str}},
    "glossary?": {"terms": {str: str}, "about": {str: {str: str}}},
    "cells": [
        {
            "cell_id": str,
            "label": str,
            "seed": int,
            "cell": dict.fromkeys(AXES, _COMPONENT),
            "labels": dict.fromkeys(AXES, str),
            "planned": int,
            "skipped": int,
            "reasoning": bool,
            "origins": [(*_NUMBER, NoneType)],
            "train_level": (list, NoneType),
            "training": [{"checkpoint": str}],
        }
    ],
}
SUMMARY = {"cells": [{"cell_id": str, "metrics": {str: _ESTIMATE}}], "analyses": dict}
TAGS = {"tags": {str: {str: [str]}}}
TRAINING = {"seconds": _NUMBER, "distinct_examples": int}
REPLY = {
    **dict.fromkeys(("text", "reasoning"), str),
    **dict.fromkeys(("prompt_tokens", "completion_tokens"), _NUMBER),
    "truncated": (bool, int),
    "error": NoneType,
}
TRACE = {
    **dict.fromkeys(("cell_id", "id", "question", "response", "status", "format"), str),
    **dict.fromkeys(("source_id", "answer", "error"), _OPTIONAL_TEXT),
    **dict.fromkeys(("factors", "details", "labels", "metrics"), dict),
    "gold": (*_OPTIONAL_TEXT, *_NUMBER),
    "gold_follows": bool,
    "channels?": list,
    "other_golds?": list,
    "correct": (bool, NoneType),
    **{key: [str] for key in ("steps", "gold_steps", "context")},
    "turns": [dict],
    "choices": {str: str},
    "usage": {str: _NUMBER},
    "verdicts": {
        str: {
            "status": str,
            "scores": list,
            "score": (*_NUMBER, NoneType),
            "first_error": (int, NoneType),
            "metrics": dict,
            "details": dict,
            "graph?": list,
        }
    },
}


def check_shape(value: Any, shape: Shape, where: str = "it") -> None:
    """Raise `ValueError`, naming the field, if `value` does not have that shape."""
    if isinstance(shape, list):
        check_shape(value, list, where)
        for item in value:
            if shape[0] is not type(item):
                check_shape(item, shape[0], where)
    elif isinstance(shape, dict):
        check_shape(value, dict, where)
        _check_mapping(value, shape, where)
    elif not isinstance(value, shape):
        raise ValueError(f"{where} has the wrong type of value, {value!r:.40}")


def _check_mapping(mapping: Mapping[str, Any], shape: Mapping[Any, Shape], where: str) -> None:
    for key, expected in shape.items():
        if key is str:
            for name, value in mapping.items():
                check_shape(value, expected, name)
        elif key in mapping:
            # This is the hot path for every field of every trace, so it avoids a function call.
            if type(expected) in (list, dict) or not isinstance(mapping[key], expected):
                check_shape(mapping[key], expected, key)
        elif not key.endswith("?"):
            raise ValueError(f"{where} lacks {key!r}")
        elif key[:-1] in mapping:
            check_shape(mapping[key[:-1]], expected, key[:-1])
