"""Where Cluster Autoscaler ends up if demand stands still, and why it leaves each node."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from kube_sunset.backtest.cluster_autoscaler import ClusterAutoscaler, ScalingGroup
from kube_sunset.backtest.demand import for_replay
from kube_sunset.backtest.fleet import Fleet
from kube_sunset.backtest.settings import AutoscalerSettings
from kube_sunset.backtest.timeline import Timeline
from kube_sunset.candidates.group_limits import minimum_reached
from kube_sunset.candidates.overrides import Overrides
from kube_sunset.candidates.selection import Selection
from kube_sunset.capacity.workloads import find_workloads
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.plan import Settling
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.situation import Situation
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.prices import Prices
from kube_sunset.scheduler.arrays import Ints, ints, positions
from kube_sunset.scheduler.packing import empty_node
from kube_sunset.scheduler.rejections import no_place
from kube_sunset.scheduler.replay import Replay
from kube_sunset.scheduler.simulation import Simulation

# Chance decides much, so the run with the middle bill is taken. A large cluster needs only one.
_RUNS, _PODS_IN_ALL_RUNS = 15, 50_000
_LONGEST, _MOST_WORK = 365 * 86_400, 2e10
_WHEN = " once the autoscaler is done"


@dataclass(frozen=True)
class Settled:
    # In the order in which they go.
    nodes: tuple[str, ...]
    # Of the candidates that are left.
    rejected: Mapping[str, tuple[Reason, ...]]
    settling: Settling


def settle(
    situation: Situation, drain: DrainReport, selection: Selection, simulation: Simulation
) -> Settled:
    """Leaves the simulation as it was."""
    model, bill = _Model(situation, drain, selection, simulation), Bill.today(Prices(situation))
    count = int(np.clip(_PODS_IN_ALL_RUNS // (len(simulation.pods) + 1), 1, _RUNS))
    seeds = [situation.seed * _RUNS + turn for turn in range(count)]
    if count > 1:
        seeds.sort(key=lambda seed: bill.after(model.run(seed, explain=False).nodes).list_hourly)
    return model.run(seeds[count // 2], explain=True)


class _Model:
    def __init__(
        self, situation: Situation, drain: DrainReport, selection: Selection, simulation: Simulation
    ) -> None:
        self._situation, self._drain, self._simulation = situation, drain, simulation
        pods, workloads = situation.cluster.pods, find_workloads(replace(situation, history=None))
        members = [
            [p for p in each.pods if pods[p].key not in drain.expendable] for each in workloads
        ]
        self._workloads = for_replay(workloads, members, drain, len(simulation.pods))
        self._replicas = ints([*map(len, members)])
        self._candidates = simulation.nodes_named(node.name for node in selection.ordered)
        free = simulation.nodes_named(n.name for n in selection.ordered if not drain.blocks[n.name])
        self._kept = np.setdiff1d(np.arange(len(situation.cluster.nodes), dtype=np.int32), free)
        overrides = Overrides(situation)
        self._groups = {
            name: ScalingGroup(
                (),
                len(group.nodes) - max(selection.spare.get(name, 0), 0),
                None,
                overrides.settings_for(group.nodes[0]),
                simulation.nodes_named(node.name for node in group.nodes),
            )
            for name, group in situation.groups.items()
        }

    def run(self, seed: int, *, explain: bool) -> Settled:
        simulation = self._simulation
        settings = AutoscalerSettings(self._situation.policy.scale_down)
        prices, held = np.zeros(len(simulation.host_room)), np.zeros(len(simulation.pods), np.bool_)
        with Replay(simulation, self._workloads, (), prices, seed) as replay:
            fleet = Fleet(replay)
            groups = [*self._groups.values()]
            autoscaler = ClusterAutoscaler(fleet, groups, settings, held, seed, self._kept)
            timeline = Timeline(replay, [autoscaler])
            timeline.live(self._replicas, _LONGEST, _MOST_WORK)
            gone = np.array([life for life in fleet.lives().tolist() if life[2] < _LONGEST], int)
            left = np.intersect1d(self._candidates, fleet.nodes).tolist() * explain
            return Settled(
                tuple(simulation.node_name(life[0]) for life in gone.tolist()),
                {simulation.node_name(n): (*self._reasons(n, autoscaler),) for n in left},
                Settling(
                    minutes=round(int(gone[:, 2].max()) / 60) if len(gone) else 0,
                    nodes=len(gone),
                    evictions=int(replay.evictions.sum()),
                ),
            )

    def _reasons(self, node: int, autoscaler: ClusterAutoscaler) -> Iterator[Reason]:
        simulation, name = self._simulation, self._simulation.node_name(node)
        group = self._situation.group_by_node[name]
        scaling = self._groups[group.name]
        going = int((~simulation.present[scaling.nodes]).sum())
        if self._drain.blocks[name]:
            yield from self._drain.blocks[name]
        elif len(scaling.nodes) - going <= scaling.min_size:
            yield minimum_reached(group, going)
        elif autoscaler.is_busy(node):
            yield self._too_busy(node, scaling)
        else:
            pods: Ints = positions((simulation.where == node) & ~simulation.dies_with_node)
            with simulation.tentatively():
                stuck = next(empty_node(simulation, node, pods, choices=1), None)
                reason = None if stuck is None else no_place(simulation, stuck, _WHEN)
            message = "Its pods would fit elsewhere only in an order that the autoscaler misses."
            yield reason or Reason(code=Code.NO_PLACE, message=message)

    def _too_busy(self, node: int, group: ScalingGroup) -> Reason:
        simulation, settings = self._simulation, group.scale_down
        is_gpu = bool(simulation.node(node).gpu_resource)
        threshold = settings.gpu_utilization_threshold if is_gpu else settings.utilization_threshold
        message = (
            "It takes pods from the nodes that go before it, and is then above the threshold "
            f"of {threshold * 100:g}% requested."
        )
        return Reason(code=Code.BUSY, message=message)
