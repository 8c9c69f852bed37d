"""Separating a model's thinking from its visible reply."""

import re

# A match opens a thinking block, closes one, or is a special token to drop. gpt-oss names its
# channels, and a server that strips special tokens leaves only "analysis" and "assistantfinal".
_TAG = re.compile(
    r"""
      (?P<opens> <think(?:ing)?> | \[THINK\] | ◁think▷ | <\|begin_of_thought\|> | <seed:think>
        | <thought> | <\|channel>thought | <\|content_thinking\|>
        | (?:<\|start\|>assistant)?\ ?to=self<\|message\|>
        | (?:<\|start\|>assistant)?<\|channel\|>(?:analysis|commentary)[^<]{0,80}
          (?:<\|constrain\|>\w{0,20})?<\|message\|>
        | <\|start\|>functions\.[^<]{0,80}
        | \A(?-i:analysis(?=[A-Z])) )
    | (?P<closes> </think(?:ing)?> | \[/THINK\] | ◁/think▷ | <\|end_of_thought\|> | </seed:think>
        | </thought> | <channel\|> | (?:<\|end_message\|><\|message_model\|>)?<\|content_text\|>
        | (?:(?:<\|eom\|>)?<\|start\|>assistant)?\ ?to=user<\|message\|>
        | (?:<\|start\|>assistant)?<\|channel\|>final\ ?(?:<\|constrain\|>\w{0,20})?<\|message\|>
        | assistantfinal )
    | <\|(?:end|return|call|im_end|eot_id|endoftext|begin_of_solution|end_of_solution)\|>
    | <\|(?:eo[mt]|end_message|message_model|content_model_end_sampling)\|> | <turn\|>
    """,
    re.IGNORECASE | re.VERBOSE,
)
# The regular expression is slow, so it runs only on text that contains one of these.
_TAG_HINTS = ("think", "Think", "THINK", "thought>", "<|", "|>", "analysis", "assistantfinal")
# Other opening tags are closed as in HTML, apart from gpt-oss's channels.
_CLOSING_TAGS = {
    "analysis": "assistantfinal",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel>thought": "<channel|>",
    "<|content_thinking|>": "<|end_message|><|message_model|><|content_text|>",
    "to=self<|message|>": "<|eom|><|start|>assistant to=user<|message|>",
}


def _find_tags(text: str) -> list[re.Match[str]]:
    return list(_TAG.finditer(text)) if any(hint in text for hint in _TAG_HINTS) else []


def split_thinking(response: str) -> list[tuple[bool, str]]:
    """Return the response's parts in order, each as (is_thinking, text).

    A closing tag needs no opening one, since a chat template may have written that. A block that is
    never closed runs to the end.
    """
    parts = []
    start, inside = 0, False
    for tag in _find_tags(response):
        parts.append((inside or bool(tag["closes"]), response[start : tag.start()]))
        start = tag.end()
        inside = bool(tag["opens"]) or (inside and not tag["closes"])
    parts.append((inside, response[start:]))
    return [(thinking, text) for thinking, text in parts if text.strip()]


def closing_tag(response: str) -> str:
    """Return the tag that closes the response's unfinished thinking block, or "" if none."""
    tags = [tag for tag in _find_tags(response) if tag["opens"] or tag["closes"]]
    if not tags or not (opening := tags[-1]["opens"]):
        return ""
    for known, closing in _CLOSING_TAGS.items():
        if opening.endswith(known):
            return closing
    if opening.startswith("<|"):
        return "<|end|><|start|>assistant<|channel|>final<|message|>"
    return f"{opening[0]}/{opening[1:]}"


def spoken(response: str) -> str:
    """Return the response without its thinking."""
    reply = "\n".join(text for thinking, text in split_thinking(response) if not thinking)
    return reply.replace("\xa0", " ").strip()
