"""Whole jobs, which the commands and the Python API both call. They print nothing."""
