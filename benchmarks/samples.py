"""The sample clusters: cost and evictions against the autoscalers, time and memory."""

from argparse import Namespace

from benchmarks.measure import MODES, plan
from benchmarks.replays import replayed
from benchmarks.report import Report
from tests.support.data import FIGURES, cluster_path

_PEERS = {
    "ca_default": "Cluster Autoscaler",
    "ca_tuned": "Cluster Autoscaler, tuned",
    "karpenter": "Karpenter",
}
# For each mode: its cost target, the peer whose evictions it must not exceed, and seconds.
_TARGETS = {
    "--no-replace": ("target_retire", "ca_tuned", 10),
    "--replace": ("target_replace", "karpenter", 20),
}
_TIMED, _MOST_MIB = "platform", 500


def run(report: Report, options: Namespace) -> None:
    columns = ("$/h left", "Lower bound", "Evictions", "Seconds", "MiB", "Faults in replays")
    report.table("Sample clusters", "Cluster", "Planner", *columns)
    for name, figures in FIGURES.items():
        report.row(name, "As it is", figures["before"], *[""] * 5)
        for peer, title in _PEERS.items():
            if figures[peer]:
                report.row(name, title, figures[peer], "", figures[f"{peer}_evictions"], *[""] * 3)
        for mode in MODES:
            report.row(name, f"kube-sunset `{mode}`", *_ours(report, name, mode, options.replays))


def _ours(report: Report, name: str, mode: str, replays: int) -> list[object]:
    figures, (target, peer, most_seconds) = FIGURES[name], _TARGETS[mode]
    label, found = f"{name} {mode}", plan("--snapshot", cluster_path(name), mode)
    cost = report.judged(f"{label}, cost", found.cost, "at most", float(figures[target]), "{:.3f}")
    evictions, seconds, mib = str(found.evictions), f"{found.seconds:.1f}", f"{found.mib:.0f}"
    if most := figures[f"{peer}_evictions"]:
        evictions = report.judged(
            f"{label}, evictions", found.evictions, "at most", int(most), "{}"
        )
    if name == _TIMED:
        seconds = report.judged(f"{label}, time", found.seconds, "under", most_seconds, "{:.1f}")
        mib = report.judged(f"{label}, memory", found.mib, "under", _MOST_MIB, "{:.0f}")
    faults = replayed(report, label, cluster_path(name), found, replays)
    return [cost, f"{found.bound:.3f}", evictions, seconds, mib, faults]
