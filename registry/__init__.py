"""Finds plugins, resolves names and options, and turns a spec into an experiment. It runs nothing.

Private: programs use `reasonlab.run` and its siblings.
"""
