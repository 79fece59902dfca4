"""A plan as a shell script for a person to read and run."""

from kube_sunset.report.runbook.script import render_runbook

__all__ = ["render_runbook"]
