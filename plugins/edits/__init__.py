"""Shifts that edit a problem's text, on any generator."""

from reasonlab.core import Shift, hookimpl
from reasonlab.plugins.edits.distractor import Distractor
from reasonlab.plugins.edits.layout import Layout
from reasonlab.plugins.edits.noise import Noise
from reasonlab.plugins.edits.noop import NoOp, Placebo
from reasonlab.plugins.edits.numbers import Numbers
from reasonlab.plugins.edits.omit import Omit
from reasonlab.plugins.edits.options import Options
from reasonlab.plugins.edits.paraphrase import Paraphrase
from reasonlab.plugins.edits.rename import Rename
from reasonlab.plugins.edits.reorder import Reorder
from reasonlab.plugins.edits.structural import Choices, Records, Relevant, Symbols, Twist


@hookimpl
def reasonlab_shifts() -> list[type[Shift]]:
    return [
        Noise,
        Rename,
        Distractor,
        Numbers,
        Options,
        Reorder,
        NoOp,
        Omit,
        Layout,
        Paraphrase,
        Placebo,
        Relevant,
        Choices,
        Symbols,
        Records,
        Twist,
    ]
