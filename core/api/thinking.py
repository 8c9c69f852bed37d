"""Telling a model's thinking from what it says aloud."""

import re

# A match opens thinking, or closes it, or is only a mark to drop. gpt-oss names its channels, and
# a server that drops special tokens leaves "analysis" and "assistantfinal" of them.
_TAG = re.compile(
    r"""
      (?P<opens> <think(?:ing)?> | \[THINK\] | ◁think▷ | <\|begin_of_thought\|> | <seed:think>
        | (?:<\|start\|>assistant)?<\|channel\|>(?:analysis|commentary)[^<]{0,80}
          (?:<\|constrain\|>\w{0,20})?<\|message\|>
        | <\|start\|>functions\.[^<]{0,80}
        | \A(?-i:analysis(?=[A-Z])) )
    | (?P<closes> </think(?:ing)?> | \[/THINK\] | ◁/think▷ | <\|end_of_thought\|> | </seed:think>
        | (?:<\|start\|>assistant)?<\|channel\|>final\ ?(?:<\|constrain\|>\w{0,20})?<\|message\|>
        | assistantfinal )
    | <\|(?:end|return|call|im_end|eot_id|endoftext|begin_of_solution|end_of_solution)\|>
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MARKS = ("think", "Think", "THINK", "<|", "analysis", "assistantfinal")


def split_thinking(response: str) -> list[tuple[bool, str]]:
    """The response's parts in order, each with whether it is thinking.

    A closing tag needs no opening one, since a chat template may have written that. A block that
    is never closed runs to the end.
    """
    parts = []
    start, inside = 0, False
    for tag in _TAG.finditer(response) if any(mark in response for mark in _MARKS) else ():
        parts.append((inside or bool(tag["closes"]), response[start : tag.start()]))
        start, inside = tag.end(), bool(tag["opens"]) or (inside and not tag["closes"])
    parts.append((inside, response[start:]))
    return [(thinking, text) for thinking, text in parts if text.strip()]


def closing_tag(response: str) -> str:
    """The tag that ends the thinking in which `response` breaks off, or "" if it is not in any."""
    tags = [tag for tag in _TAG.finditer(response) if tag["opens"] or tag["closes"]]
    if not tags or not (opening := tags[-1]["opens"]):
        return ""
    if opening == "analysis":
        return "assistantfinal"
    if opening == "<|begin_of_thought|>":
        return "<|end_of_thought|>"
    if opening.startswith("<|"):
        return "<|end|><|start|>assistant<|channel|>final<|message|>"
    return f"{opening[0]}/{opening[1:]}"


def spoken(response: str) -> str:
    """The response without its thinking."""
    said = "\n".join(text for thinking, text in split_thinking(response) if not thinking)
    return said.replace("\xa0", " ").strip()
