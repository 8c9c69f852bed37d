"""The probe: its job, its design and its rounds."""

from reasonlab.cli.workflows.probe.job import ProbeJob

__all__ = ["ProbeJob"]
