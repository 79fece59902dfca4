"""Cluster Autoscaler 1.36 through time. It looks again only when something may have changed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from kube_sunset.backtest.autoscaler import NEVER, Autoscaler
from kube_sunset.backtest.expanders import Expanders, Expansion
from kube_sunset.backtest.fleet import Fleet
from kube_sunset.backtest.settings import AutoscalerSettings
from kube_sunset.model.policy.tables import ScaleDownSettings
from kube_sunset.scheduler.arrays import CPU, MEMORY, NOWHERE, Floats, Ints, Mask, ints, positions
from kube_sunset.scheduler.replay import Estimate

_SCAN_INTERVAL = 10
# What a drain is taken to last, and how long a node that could not go is left alone.
_DRAIN_TIME, _RECHECK_TIME = 60, 300
_MOST_NODES_IN_SCALE_UP = 1000
# It stops looking once it has this many unneeded nodes beyond those that it had.
_MOST_NEWLY_UNNEEDED = 20
# Among more nodes than this, the backtest drains several before it simulates again.
_NODES_FOR_EACH_DRAIN = 100


@dataclass(frozen=True)
class ScalingGroup:
    """One Auto Scaling group. It launches in whichever of its zones has the fewest nodes."""

    # One for each zone. With none, the group only shrinks.
    offers: Sequence[int]
    min_size: int
    max_size: int | None
    scale_down: ScaleDownSettings
    # The nodes of the snapshot that it starts with.
    nodes: Ints = field(default_factory=ints)


class ClusterAutoscaler(Autoscaler):
    """`held` are the pods that it does not evict, and `kept` the snapshot's nodes that stay."""

    def __init__(
        self,
        fleet: Fleet,
        groups: Sequence[ScalingGroup],
        settings: AutoscalerSettings,
        held: Mask,
        seed: int,
        kept: Ints | None = None,
    ) -> None:
        self._fleet, self._replay, self._simulation = fleet, fleet.replay, fleet.simulation
        self._groups, self._settings, self._held = groups, settings, held
        self._owners = ints([fleet.new_owner(group.nodes) for group in groups])
        self._expanders = Expanders(settings.expanders, self._simulation, seed)
        room, resources = len(fleet.owner), len(self._simulation.resources)
        # By node: its group, what must be free for it to be a candidate, and its timers.
        self._group_of = np.full(room, NOWHERE, np.int32)
        self._least_free = np.full((resources, room), np.inf)
        self._unneeded_since = np.full(room, NEVER, np.int64)
        self._recheck_at = np.zeros(room, np.int64)
        self._least_free_by_host: dict[tuple[int, int], Floats] = {}
        for position, group in enumerate(groups):
            for node in group.nodes.tolist():
                self._adopt(node, position)
        self._least_free[:, ints() if kept is None else kept] = np.inf
        # By group.
        self._min_sizes = ints([group.min_size for group in groups])
        self._unneeded_times = np.array(
            [int(group.scale_down.unneeded_time.total_seconds()) for group in groups], np.int64
        )
        self._cool_at = np.zeros(len(groups), np.int64)
        self._changed_at, self._look_at, self._remove_at, self._busy_until = 0, 0, NEVER, 0
        self._fill_to_minimums()

    @property
    def due(self) -> int:
        return min(self._look_at, self._remove_at) if self._settings.scales_down else NEVER

    def notice_change(self) -> None:
        self._changed_at = self._replay.now
        self._look_at = min(self._look_at, max(self._replay.now, self._busy_until))

    # Scale-up

    def scale_up(self) -> bool:
        offers, cluster_size = self._simulation.offers, len(self._fleet.nodes)
        left = _MOST_NODES_IN_SCALE_UP
        if self._settings.most_nodes:
            left = min(left, self._settings.most_nodes - cluster_size)
        room = self._room_to_grow(left)
        estimates = {
            (position, offer): self._replay.estimate(offer, room[position])
            for position, group in enumerate(self._groups)
            if room[position] > 0
            for offer in group.offers
        }
        options = [
            Expansion(position, offers[offer], estimate)
            for (position, offer), estimate in estimates.items()
            if estimate.nodes
        ]
        if not options:
            return False
        best = self._expanders.choose(options, cluster_size)
        similar = [key for key, own in estimates.items() if self._is_similar(best, *key, own)]
        return self._launch_evenly(similar, best.estimate.nodes, room)

    def _room_to_grow(self, most: int) -> list[int]:
        sizes = self._fleet.sizes()[self._owners].tolist()
        return [
            most if group.max_size is None else min(most, group.max_size - size)
            for group, size in zip(self._groups, sizes, strict=True)
        ]

    def _is_similar(self, best: Expansion, group: int, offer: int, estimate: Estimate) -> bool:
        """Whether the new nodes are shared with this zone: its nodes must suit all their pods."""
        own = self._simulation.offers[offer]
        return own is best.offer or (
            (group == best.group or self._settings.balances)
            and own.instance_type == best.offer.instance_type
            and own.is_spot == best.offer.is_spot
            and {*estimate.suited.tolist()}.issuperset(best.estimate.hosted.tolist())
        )

    def _launch_evenly(self, where: list[tuple[int, int]], count: int, room: list[int]) -> bool:
        fleet, launched = self._fleet, False
        hosts = fleet.host[self._group_of != NOWHERE]
        sizes = {key: int((hosts == fleet.first_offer + key[1]).sum()) for key in where}
        for _ in range(count):
            smallest = min(
                (k for k in sizes if room[k[0]] > 0), key=sizes.__getitem__, default=None
            )
            if smallest is None or not self._launch(*smallest):
                break
            sizes[smallest] += 1
            room[smallest[0]] -= 1
            launched = True
        return launched

    def _launch(self, group: int, offer: int) -> bool:
        if (node := self._fleet.launch(offer, self._owners[group])) == NOWHERE:
            return False
        self._adopt(node, group)
        self._cool_down(group, self._settings.scale_down.delay_after_add.total_seconds())
        return True

    def _fill_to_minimums(self) -> None:
        """Each zone starts with a node, so that spread constraints know of it."""
        for position, group in enumerate(self._groups):
            least = max(group.min_size, len(group.offers))
            least = least if group.max_size is None else min(least, group.max_size)
            for turn in range(len(group.nodes), least) if group.offers else ():
                self._launch(position, group.offers[turn % len(group.offers)])

    def _adopt(self, node: int, group: int) -> None:
        key = int(self._fleet.host[node]), group
        if key not in self._least_free_by_host:
            self._least_free_by_host[key] = self._free_at_threshold(node, group)
        self._group_of[node], self._least_free[:, node] = group, self._least_free_by_host[key]
        self._unneeded_since[node], self._recheck_at[node] = NEVER, 0

    def is_busy(self, node: int) -> bool:
        return bool((self._simulation.free[:, node] < self._least_free[:, node]).any())

    def _free_at_threshold(self, node: int, group: int) -> Floats:
        simulation, settings = self._simulation, self._groups[group].scale_down
        whole = simulation.allocatable[:, node]
        if settings.ignore_daemonsets_utilization:
            whole = simulation.host_room[self._fleet.host[node]]
        judged, threshold = [CPU, MEMORY], settings.utilization_threshold
        if gpu := simulation.node(node).gpu_resource:
            judged = [at for at, name in enumerate(simulation.resources) if name == gpu]
            threshold = settings.gpu_utilization_threshold
        least = np.full(len(whole), -np.inf)
        least[judged] = (1 - threshold) * whole[judged] - 1e-6
        return least

    def _cool_down(self, group: int | Ints, seconds: float) -> None:
        where = group if self._settings.scale_down.delay_type_local else slice(None)
        self._cool_at[where] = np.maximum(self._cool_at[where], self._replay.now + int(seconds))

    # Scale-down

    def scale_down(self) -> bool:
        if self._look_at <= self._replay.now:
            self._find_unneeded()
        unneeded = positions(self._unneeded_since != NEVER)
        self._remove_at = NEVER
        if not len(unneeded):
            return False
        groups = self._group_of[unneeded]
        times = self._unneeded_since[unneeded] + self._unneeded_times[groups]
        times = np.maximum(times, self._cool_at[groups]).clip(min=self._busy_until)
        self._remove_at = int(times.min())
        if self._remove_at > self._replay.now:
            return False
        self._remove(unneeded[times <= self._replay.now])
        return True

    def _find_unneeded(self) -> None:
        now, free = self._replay.now, self._simulation.free
        idle = positions((free >= self._least_free[:, : free.shape[1]]).all(axis=0))
        spare = self._fleet.sizes()[self._owners] > self._min_sizes
        idle = idle[spare[self._group_of[idle]]]
        recheck_at = self._recheck_at[idle]
        nodes, resting = idle[recheck_at <= now], recheck_at[recheck_at > now]
        # A node that was judged before the last change gets another look when its rest ends.
        stale = resting[resting - _RECHECK_TIME <= self._changed_at]
        self._look_at = int(stale.max()) if len(stale) else NEVER
        since = self._unneeded_since[nodes]
        self._unneeded_since[:] = NEVER
        if len(nodes):
            order = np.lexsort((since == NEVER, ~self._fleet.are_empty(nodes)))
            nodes, since = nodes[order], since[order]
            enough = int((since != NEVER).sum()) + _MOST_NEWLY_UNNEEDED * self._drains_at_a_look
            unneeded = self._replay.find_unneeded(nodes, self._held, enough)
            judged = nodes[: len(unneeded)]
            self._unneeded_since[judged[unneeded]] = since[: len(unneeded)][unneeded].clip(max=now)
            self._recheck_at[judged[~unneeded]] = now + _RECHECK_TIME
            if len(judged) < len(nodes):
                self._look_at = now + _DRAIN_TIME * self._drains_at_a_look
        self._replay.shunned[:] = self._unneeded_since != NEVER

    @property
    def _drains_at_a_look(self) -> int:
        return 1 + self._fleet.first_offer // _NODES_FOR_EACH_DRAIN

    def _remove(self, due: Ints) -> None:
        """Empty nodes go first. It takes so many in all, and drains only some of them."""
        settings, turns = self._settings.scale_down, self._drains_at_a_look
        most = (settings.max_scale_down_parallelism or len(due)) * turns
        at_once = settings.max_drain_parallelism or len(due)
        spare = (self._fleet.sizes()[self._owners] - self._min_sizes).tolist()
        going, drains = list[int](), 0
        for is_full, node in sorted(
            zip((~self._fleet.are_empty(due)).tolist(), due.tolist(), strict=True)
        ):
            group = self._group_of[node]
            if len(going) < most and spare[group] > 0 and drains + is_full <= at_once * turns:
                going.append(node)
                spare[group] -= 1
                drains += is_full
        nodes, seconds = ints(going), _DRAIN_TIME * -(-drains // at_once) or _SCAN_INTERVAL
        self._cool_down(self._group_of[nodes], settings.delay_after_delete.total_seconds())
        self._group_of[nodes], self._least_free[:, nodes] = NOWHERE, np.inf
        self._unneeded_since[nodes], self._replay.shunned[nodes] = NEVER, False
        self._look_at = self._remove_at = self._busy_until = self._replay.now + seconds
        self._fleet.remove(nodes, max(seconds // 2, min(seconds, _DRAIN_TIME)))
