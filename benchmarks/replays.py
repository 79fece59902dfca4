"""Plans carried out on a real control plane."""

from pathlib import Path

from benchmarks.measure import Planned
from benchmarks.report import Report
from tests.support.data import read_items
from tests.support.replay import replay


def replayed(report: Report, name: str, snapshot: Path, planned: Planned, times: int) -> str:
    """Return a cell with the number of faults. The scheduler breaks ties anew each time."""
    if not times:
        return "not replayed"
    items = read_items(snapshot)
    faults = [fault for _ in range(times) for fault in replay(items, planned.plan)["faults"]]
    report.missed += (f"{name}: {fault}" for fault in faults)
    return f"{len(faults)} in {times}"
