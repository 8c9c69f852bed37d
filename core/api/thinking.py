"""Separating a model's thinking from its visible reply."""

import re

# A match opens a thinking block, closes one, or is a special token to drop. gpt-oss names its
# channels, and a server that strips special tokens leaves only "analysis" and "assistantfinal".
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
# The regular expression is slow, so it runs only on text that contains one of these.
_TAG_HINTS = ("think", "Think", "THINK", "<|", "analysis", "assistantfinal")


def split_thinking(response: str) -> list[tuple[bool, str]]:
    """Return the response's parts in order, each as (is_thinking, text).

    A closing tag needs no opening one, since a chat template may have written that. A block that is
    never closed runs to the end.
    """
    parts = []
    start, inside = 0, False
    may_have_tags = any(hint in response for hint in _TAG_HINTS)
    for tag in _TAG.finditer(response) if may_have_tags else ():
        parts.append((inside or bool(tag["closes"]), response[start : tag.start()]))
        start = tag.end()
        inside = bool(tag["opens"]) or (inside and not tag["closes"])
    parts.append((inside, response[start:]))
    return [(thinking, text) for thinking, text in parts if text.strip()]


def closing_tag(response: str) -> str:
    """Return the tag that closes the response's unfinished thinking block, or "" if none."""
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
    """Return the response without its thinking."""
    reply = "\n".join(text for thinking, text in split_thinking(response) if not thinking)
    return reply.replace("\xa0", " ").strip()
