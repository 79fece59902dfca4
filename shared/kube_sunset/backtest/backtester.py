"""Run configurations over one cluster's demand."""

from collections.abc import Collection, Iterable, Mapping
from datetime import timedelta
from functools import cached_property

import numpy as np

from kube_sunset.backtest.autoscaler import Autoscaler
from kube_sunset.backtest.cluster_autoscaler import ClusterAutoscaler, ScalingGroup
from kube_sunset.backtest.demand import Demand, for_replay
from kube_sunset.backtest.fleet import Fleet
from kube_sunset.backtest.held import HeldPods
from kube_sunset.backtest.karpenter import Karpenter, Pool, shelves_of
from kube_sunset.backtest.playback import WARM_UP, Playback
from kube_sunset.backtest.run import Pace, Run
from kube_sunset.backtest.settings import AutoscalerSettings
from kube_sunset.backtest.stock import POOL_SCALERS, Stock, present_spec
from kube_sunset.candidates.overrides import tagged_settings
from kube_sunset.model.configuration import Configuration, GroupSpec
from kube_sunset.model.situation import Situation
from kube_sunset.pricing.commitments import Usage, cash
from kube_sunset.pricing.prices import Prices
from kube_sunset.scheduler.arrays import CPU, NOWHERE, Floats, Ints, Mask, ints, positions
from kube_sunset.scheduler.replay import Replay
from kube_sunset.scheduler.simulation import Simulation

# The simulation has room for this many times the nodes of today's size that the peak takes.
_SPARE_FACTOR, _SPARE_NODES, _MOST_SPARE_NODES = 6, 256, 40_000


class Backtester:
    """`specs` are all the groups that it may be asked about, beside today's."""

    def __init__(
        self, situation: Situation, demand: Demand, stock: Stock, specs: Collection[GroupSpec]
    ) -> None:
        self.situation, self.demand, self.stock = situation, demand, stock
        self.prices = Prices(situation)
        self.present = {n: present_spec(situation, g) for n, g in situation.groups.items()}
        for spec in (*self.present.values(), *specs):
            stock.of(spec)
        growth = float(demand.cpu.max()) / max(float(demand.cpu[-1]), 1)
        spare = _SPARE_NODES + _SPARE_FACTOR * growth * len(situation.cluster.nodes)
        spare += sum(spec.min_size for spec in (*self.present.values(), *specs))
        self.simulation = Simulation(
            situation.cluster,
            offers=tuple(stock.offers),
            spare_nodes=int(min(spare, _MOST_SPARE_NODES)) if stock.offers else 0,
            future=demand.pods,
        )
        self.held = HeldPods(situation, demand)
        self._workloads = for_replay(
            demand.workloads, demand.members, self.held.drain, len(self.simulation.pods)
        )
        self._instances = self.prices.instances_with(stock.offers)

    def nodes_of(self, group: str) -> Ints:
        return self.simulation.nodes_named(node.name for node in self.situation.groups[group].nodes)

    def _fitting(self, hosts: Ints) -> Mask:
        """The pods that would run on one of these hosts if it were empty."""
        simulation, constraints = self.simulation, self.simulation.constraints
        examples, of_pod = self._examples
        kinds = np.column_stack([constraints.node_class[hosts], simulation.host_room[hosts]])
        fits = np.zeros(len(examples), np.bool_)
        asked, reach = simulation.requests[examples], constraints.reach[examples]
        for node_class, *room in np.unique(kinds, axis=0).tolist():
            has_room = ((asked <= room) | (asked == 0)).all(axis=1)
            fits |= has_room & constraints.admits[reach, node_class]
        return fits[of_pod]

    @cached_property
    def _examples(self) -> tuple[Ints, Ints]:
        _, examples, of_pod = np.unique(self.simulation.class_of, True, True)
        return ints(examples), ints(of_pod)

    def _hosts_of(self, groups: Iterable[GroupSpec]) -> Ints:
        first = len(self.situation.cluster.nodes)
        offers = (ints(self.stock.of(spec)) + first for spec in groups)
        return np.concatenate([ints(), *offers])

    def homeless_pod(self, groups: Collection[GroupSpec]) -> int:
        """A pod that a new node of today's groups would take and none of these, or NOWHERE.

        It may be of a workload that did not run in the history.
        """
        # A group that stays fixed launches no node for a pod, however large its type is.
        names = {s.name for s in groups if s.scaled_by == "nobody" and self._is_as_it_stands(s)}
        today, after = (
            self._fitting(self._hosts_of(spec for spec in specs if spec.name not in names))
            for specs in (self.present.values(), groups)
        )
        lost = today & ~after
        return int(next(iter(positions(lost & ~self.simulation.dies_with_node)), NOWHERE))

    @cached_property
    def anchored(self) -> Ints:
        """The nodes that stay in any run, for a pod that no new node would take."""
        simulation = self.simulation
        stuck = ~self._fitting(self._hosts_of(self.present.values())) & ~simulation.dies_with_node
        return np.unique(simulation.home[stuck & (simulation.home != NOWHERE)])

    def usage(self, run: Run) -> Usage:
        """Of the nodes whose price is known."""
        priced = [(self._instances[host], row) for row, host in enumerate(run.hosts.tolist())]
        kinds = sorted({instance for instance, _ in priced if instance})
        counts, position = (
            np.zeros((len(kinds), run.nodes.shape[1])),
            {k: n for n, k in enumerate(kinds)},
        )
        for instance, row in priced:
            if instance:
                counts[position[instance]] += run.nodes[row]
        return Usage(kinds, counts)

    def hourly_bill(self, run: Run) -> float:
        return cash(self.usage(run), self.prices.commitments)

    def cpus(self, run: Run) -> Floats:
        """The allocatable cpus, by span."""
        simulation = self.simulation
        whole = np.r_[simulation.allocatable[CPU], simulation.offer_allocatable[:, CPU]]
        cpus: Floats = whole[run.hosts] @ run.nodes / 1000
        return cpus

    def run(self, configuration: Configuration, pace: Pace, seed: int) -> Run:
        groups = [each for each in configuration.groups if not self._is_as_it_stands(each)]
        pools = [self._pool(each) for each in groups if each.scaled_by in POOL_SCALERS]
        shelves = [shelf for _, shelf in shelves_of(pools, self.simulation)]
        prices = np.array([each.price if each else 0.0 for each in self._instances])
        with Replay(self.simulation, self._workloads, shelves, prices, seed) as replay:
            fleet = Fleet(replay)
            fleet.remove(self._replaced(configuration, pools))
            names, autoscalers = self._autoscalers(
                fleet, groups, pools, configuration.cluster_autoscaler_flags, pace, seed
            )
            playback = Playback(self.demand, fleet, autoscalers, names)
            return playback.run(pace, self._node_start_time, seed)

    def _is_as_it_stands(self, spec: GroupSpec) -> bool:
        """A fixed group keeps its nodes, and so does one whose new nodes cannot be modelled."""
        present = self.present.get(spec.name)
        is_same = present and (spec.instance_type, spec.like) == (present.instance_type, spec.name)
        is_fixed = present and spec.scaled_by == "nobody" and spec.min_size == self._size(spec.name)
        return bool(is_same and (is_fixed or not self.stock.of(spec)))

    def _size(self, group: str) -> int:
        return len(self.situation.groups[group].nodes)

    def _pool(self, spec: GroupSpec) -> Pool:
        """At one moment, it consolidates the nodes that it has. With a history, it starts anew."""
        nodes = ints()
        if not self.demand.history and spec.name in self.present:
            allowed = {each.name for each in self.stock.allowed_types(spec)}
            own, situation = self.situation.groups[spec.name].nodes, self.situation
            kept = (node.name for node in own if situation.instance_type(node) in allowed)
            nodes = np.setdiff1d(self.simulation.nodes_named(kept), self.anchored)
        return Pool(self.stock.pool(spec), self.stock.of(spec), nodes)

    def _replaced(self, configuration: Configuration, pools: Iterable[Pool]) -> Ints:
        standing = {each.name for each in configuration.groups if self._is_as_it_stands(each)}
        going = [self.nodes_of(name) for name in self.present if name not in standing]
        kept = [self.anchored, *(pool.nodes for pool in pools)]
        return np.setdiff1d(np.concatenate([ints(), *going]), np.concatenate(kept))

    def _autoscalers(
        self,
        fleet: Fleet,
        groups: list[GroupSpec],
        pools: list[Pool],
        flags: Mapping[str, str],
        pace: Pace,
        seed: int,
    ) -> tuple[list[str], list[Autoscaler]]:
        """Return each owner's group, and the autoscalers. Karpenter is the first to see a pod."""
        names = [spec.name for spec in groups if spec.scaled_by in POOL_SCALERS]
        autoscalers: list[Autoscaler] = []
        if pools:
            start = self.demand.time_of(pace.first) - WARM_UP
            held, wait = self.held.by_karpenter, int(self._node_start_time.total_seconds())
            autoscalers.append(Karpenter(fleet, pools, held, start, wait, seed))
        settings, scaling = AutoscalerSettings.of(flags), []
        for spec in (each for each in groups if each.scaled_by not in POOL_SCALERS):
            tagged = tagged_settings(self.situation.groups[spec.like])
            scale_down = settings.scale_down.model_copy(update=tagged)
            for part in spec.parts():
                most = part.min_size if spec.scaled_by == "nobody" else part.max_size
                offers = self.stock.of(spec, part.zones)
                scaling.append(ScalingGroup(offers, part.min_size, most, scale_down))
                names.append(spec.name)
        if scaling:
            held = self.held.by_cluster_autoscaler(flags)
            autoscalers.append(ClusterAutoscaler(fleet, scaling, settings, held, seed))
        return names, autoscalers

    @property
    def _node_start_time(self) -> timedelta:
        return self.situation.policy.backtest.node_start_time
