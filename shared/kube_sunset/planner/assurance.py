"""Which steps are proven: they hold in any order, whatever nodes the scheduler picks."""

from collections.abc import Sequence

import numpy as np

from kube_sunset.planner.stages import Stage
from kube_sunset.scheduler.guarantee import always_placed
from kube_sunset.scheduler.simulation import Simulation

# Proofs are attempted for this many evictions. A longer plan's later steps stay `simulated`.
_MOST_EVICTIONS = 2000


def proven_stages(simulation: Simulation, stages: Sequence[Stage]) -> list[bool]:
    """Every earlier pod may have landed anywhere, except on nodes that came after it."""
    waiting = simulation.waiting.tolist()
    moved: list[int] = []
    first_fresh, moved_before_fresh = simulation.node_count, 0
    proven = []
    with simulation.tentatively():
        for stage in stages:
            if len(moved) > _MOST_EVICTIONS:
                proven.append(not stage.evict)
                continue
            if stage.add:
                first_fresh, moved_before_fresh = simulation.node_count, len(moved)
            for offer in stage.add:
                simulation.add(offer)
            for node in stage.cordon:
                simulation.cordon(node)
            nodes = simulation.usable & simulation.schedulable
            fresh = nodes & (np.arange(len(nodes)) >= first_fresh)
            proven.append(
                always_placed(simulation, stage.evict, fresh, moved[moved_before_fresh:] + waiting)
                or always_placed(simulation, stage.evict, nodes, moved + waiting)
            )
            moved += stage.evict
    return proven
