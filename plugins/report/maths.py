"""Typesetting LaTeX as MathML, which browsers draw without extra scripts or fonts.

The converter's output is never used as markup. It becomes a tree of allowed elements and
attributes, whose text stays text.
"""

import re
from typing import Any
from xml.etree.ElementTree import Element

from markupsafe import Markup

from reasonlab.core import visible
from reasonlab.plugins.toolkit.text import shortened

Tree = list[Any]
"""A tag, its attributes, and then its children, which are trees or text."""
Rich = str | list[Any]
"""Plain text, or a list of texts and [source, tree] pairs."""

MAX_FORMULAS = 50_000
"""The most distinct formulas that one page typesets. The rest are shown as plain text."""

_FORMULA = re.compile(
    r"""
      ```.{0,20000}?(?:```|\Z) | `[^`\n]{1,300}`
    | \$\$(?P<block>[^$]{1,2000})\$\$
    | \\\[(?P<display>(?:(?!\\\[).){1,2000}?)\\\]
    | \\\((?P<inline>(?:(?!\\\().){1,2000}?)\\\)
    | (?P<environment>\\begin\{(?P<name>(?:align|equation|eqnarray|gather)\*?)\}
        .{1,2000}?\\end\{(?P=name)\})
    # Two prices are not a formula: the second $ has a space before it, or a digit after it.
    | (?<![\\\w])\$(?P<dollars>(?![\s$])(?:\\.|[^$\\\n]){1,1000}(?<![\s(+*/=-]))\$(?![\d$])
    # Nor does a price start with a command or a variable, so such a formula may end in any way.
    | (?<![\\\w])\$(?P<open_ended>\ ?(?:\\[a-z]|[a-zA-Z](?=[_^(]|\ [-+=<>\\]))
        (?:\\.|[^$\\\n]|\n(?!\n)){1,1000})\$(?![\d$])
    | (?P<box>\\boxed\{(?:[^{}]|\{(?:[^{}]|\{[^{}]{0,200}\}){0,200}\}){1,200}\})
    """,
    re.VERBOSE | re.DOTALL,
)
_EQUATIONS = re.compile(r"\\(begin|end)\{(?:align(?:ed)?|equation|eqnarray|gather)\*?\}")
_ENTITY = re.compile(r"&#x([0-9A-Fa-f]{1,5});")
_TAGS = frozenset(
    "mi mn mo mtext mspace mrow mfrac msqrt mroot mstyle mpadded mphantom menclose msub msup "
    "msubsup munder mover munderover mtable mtr mtd".split()
)
_ATTRIBUTES = frozenset(
    "mathvariant stretchy fence form accent linethickness displaystyle notation columnalign".split()
)
# A macro can expand without end, and the converter drops the rest of a line after a comment sign.
_UNSUPPORTED = re.compile(
    r"\\(?:(?:re)?newcommand|newenvironment|def|let|Declare|\w?phantom)|(?<!\\)%"
)


class Typesetter:
    def __init__(self) -> None:
        self._trees: dict[tuple[str, bool], Tree | None] = {}
        self.hit_limit = False

    def rich(self, text: str) -> Rich:
        text = visible(text)
        if "$" not in text and "\\" not in text:
            return text
        parts: list[Any] = []
        end = 0
        for match in _FORMULA.finditer(text):
            block = match.lastgroup in ("block", "display", "environment")
            if match.lastgroup and (tree := self._tree(match[match.lastgroup], block)):
                parts += [text[end : match.start()], [match[0], tree]]
                end = match.end()
        return [*parts, text[end:]] if parts else text

    def html(self, text: str) -> Markup:
        rich = self.rich(text)
        parts = [rich] if isinstance(rich, str) else rich
        return Markup().join(part if isinstance(part, str) else _markup(part[1]) for part in parts)

    def shortened_html(self, text: str, length: int) -> Markup:
        """Return a long text without its middle, and with no formula cut in two."""
        formulas = (match.span() for match in _FORMULA.finditer(text) if match.lastgroup)
        return self.html(shortened(text, length, formulas))

    def _tree(self, latex: str, block: bool) -> Tree | None:
        if (latex, block) not in self._trees:
            if len(self._trees) >= MAX_FORMULAS:
                self.hit_limit = True
                return None
            self._trees[latex, block] = _convert(latex, block)
        return self._trees[latex, block]


def _convert(latex: str, block: bool) -> Tree | None:
    from latex2mathml.converter import convert_to_element

    if _UNSUPPORTED.search(latex):
        return None
    # The converter knows only one of these environments, and would number its lines.
    latex = _EQUATIONS.sub(r"\\\1{align*}", latex)
    try:
        children = [_sanitised(child) for child in convert_to_element(latex)]
    # The converter raises many unrelated exception types on bad LaTeX, which is left as text.
    except Exception:
        return None
    return ["math", {"display": "block"} if block else {}, *children]


def _sanitised(element: Element) -> Tree:
    text = _ENTITY.sub(lambda match: visible(chr(int(match[1], 16))), element.text or "")
    if element.tag not in _TAGS or re.match(r"\\[A-Za-z]", text):
        raise ValueError("a command that cannot be typeset")
    attributes = {name: value for name, value in element.items() if name in _ATTRIBUTES}
    if element.tag == "mspace":
        attributes["width"] = "0.25em"
    return [element.tag, attributes, *filter(None, [text]), *map(_sanitised, element)]


def _markup(tree: Tree) -> Markup:
    tag, attributes, *children = tree
    inner = Markup().join(child if isinstance(child, str) else _markup(child) for child in children)
    attribute_text = Markup().join(Markup(' {}="{}"').format(*pair) for pair in attributes.items())
    return Markup("<{0}{1}>{2}</{0}>").format(tag, attribute_text, inner)
