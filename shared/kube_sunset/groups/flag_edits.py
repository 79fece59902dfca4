"""The flags of Cluster Autoscaler that are worth a backtest. None lifts a safeguard of a pod."""

from collections.abc import Iterator, Mapping

from kube_sunset.backtest.settings import THRESHOLD, flag_value
from kube_sunset.groups.edits import Edit

_THRESHOLDS = ("0.8", "0.9", "0.95", "0.7", "0.6")


def flag_edits(flags: Mapping[str, str]) -> Iterator[list[Edit]]:
    """Yield the rivals for each flag, the likeliest first."""
    present = flag_value(flags, THRESHOLD)
    yield [
        _setting(
            THRESHOLD,
            value,
            f"Let Cluster Autoscaler remove nodes that are up to {float(value):.0%} requested, "
            f"and not only {float(present):.0%}.",
        )
        for value in _THRESHOLDS
        if float(value) > float(present)
    ]
    if flag_value(flags, "expander") in ("random", "most-pods", "least-nodes"):
        summary = "Let Cluster Autoscaler grow the group that the Pending pods fill best."
        yield [_setting("expander", "least-waste", summary)]


def _setting(name: str, value: str, summary: str) -> Edit:
    return Edit(f"--{name}", "flags", summary, {name: value})
