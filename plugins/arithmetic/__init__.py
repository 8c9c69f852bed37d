"""Reading arithmetic in prose and LaTeX, at a cost that is linear in its length."""

from reasonlab.plugins.arithmetic.chains import calculate

__all__ = ["calculate"]
