"""The one simulation of kube-scheduler that every component places pods through."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial

import numpy as np

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.frozen import EMPTY
from kube_sunset.model.node import Node
from kube_sunset.model.offers import Offer
from kube_sunset.model.pod import Pod, PodSpec
from kube_sunset.scheduler.arrays import NOWHERE, Amounts, Ints, Mask, ints, read_only
from kube_sunset.scheduler.compiler import Compiled
from kube_sunset.scheduler.constraints import Constraints
from kube_sunset.scheduler.kernel.native import call, lib
from kube_sunset.scheduler.layout import lay_out

_UNLIMITED = 2**52


class Simulation:
    """A cluster whose pods and nodes can be changed, and changed back. Its arrays are read-only.

    Pods are positions in `pods`: the cluster's, then the `future` ones, which are on no node yet.
    Nodes are positions in `cluster.nodes`, and added nodes come after. A *host* is a node of the
    cluster or an offer, in that order. A pod that was placed stands for its successor.
    `successors` overrides what those ask for, and plans do not rely on the nodes in `avoid`.
    """

    def __init__(
        self,
        cluster: Cluster,
        *,
        offers: Sequence[Offer] = (),
        spare_nodes: int = 0,
        successors: Mapping[str, PodSpec] = EMPTY,
        avoid: Collection[str] = (),
        future: Sequence[Pod] = (),
    ) -> None:
        self.cluster = cluster
        self.offers = offers
        self.pods = cluster.pods + tuple(future)
        self._compiled = Compiled(cluster, self.pods, offers, successors)
        self._world = lay_out(self._compiled, spare_nodes)
        self._arrays = arrays = self._world.arrays
        self._log: list[Callable[[], object]] = []
        self.constraints = Constraints(self._compiled, arrays)
        self.resources = self._compiled.resources
        self.class_of: Ints = read_only(self._compiled.class_of)
        self.node_index = {node.name: position for position, node in enumerate(cluster.nodes)}
        homes = [self.node_index.get(pod.node_name, NOWHERE) for pod in cluster.pods]
        # Where each pod is in the snapshot, where it is now, and whether that is its successor.
        self.home: Ints = read_only(ints(homes + [NOWHERE] * len(future)))
        self.where: Ints = read_only(arrays["where"])
        self.moved: Mask = read_only(arrays["replaced"])
        avoided = set(avoid)
        arrays["usable"][: len(cluster.nodes)] = [
            node.is_ready and not node.is_fargate and node.name not in avoided
            for node in cluster.nodes
        ]
        everyone = np.arange(len(self.pods), dtype=np.int32)
        self._move_all(everyone, self.home, np.zeros(len(everyone), dtype=np.bool_))

    # What does not change

    @cached_property
    def pod_index(self) -> dict[str, int]:
        return {pod.key: position for position, pod in enumerate(self.cluster.pods)}

    @cached_property
    def requests(self) -> Amounts:
        """[pod, resource]: what each pod's successor asks for."""
        return read_only(self._amounts(self._compiled.class_asks[self.class_of]))

    def occupied(self, pods: Ints) -> Amounts:
        """[pod, resource]: what these pods take until they are replaced."""
        return self._amounts(self._compiled.occupies[pods])

    @cached_property
    def dies_with_node(self) -> Mask:
        flags = [each.pod.dies_with_node for each in self._compiled.classes.all]
        return read_only(np.array(flags, np.bool_)[self.class_of])

    @cached_property
    def terminating(self) -> Mask:
        return read_only(self._arrays["pods"]["terminating"].astype(np.bool_))

    @cached_property
    def offer_allocatable(self) -> Amounts:
        return read_only(self._arrays["offer_allocatable"])

    @cached_property
    def offer_room(self) -> Amounts:
        """[offer, resource]: what a new node has left once its DaemonSets run."""
        daemons: Amounts = self._arrays["offer_daemons"][:, :-2]
        return read_only(self.offer_allocatable - daemons)

    @cached_property
    def host_room(self) -> Amounts:
        """[host, resource]: what each host would have left with only its DaemonSets."""
        room = self._arrays["allocatable"][:, : len(self.cluster.nodes)].T.copy()
        fixed = ints(np.flatnonzero(self.dies_with_node & (self.home != NOWHERE)))
        np.subtract.at(room, self.home[fixed], self.occupied(fixed))
        return read_only(np.concatenate([room, self.offer_room]))

    def nodes_named(self, names: Iterable[str]) -> Ints:
        return ints([self.node_index[name] for name in names])

    # The present state

    @property
    def work(self) -> int:
        """What the kernel has spent so far. A unit is about what it takes to filter one node."""
        return int(self._world.fields.work)

    @property
    def node_count(self) -> int:
        return int(self._world.fields.node_count)

    @property
    def spare_nodes(self) -> int:
        """How many more nodes can be added."""
        return int(self._world.fields.room) - self.node_count

    @property
    def allocatable(self) -> Amounts:
        return read_only(self._arrays["allocatable"][:, : self.node_count])

    @property
    def free(self) -> Amounts:
        return read_only(self._arrays["free"][:, : self.node_count])

    @property
    def usable(self) -> Mask:
        return read_only(self._arrays["usable"][: self.node_count])

    @property
    def present(self) -> Mask:
        """The nodes that were not deleted."""
        present: Mask = self._arrays["state"][: self.node_count] != lib.GONE
        return present

    @property
    def schedulable(self) -> Mask:
        """The nodes that are neither cordoned nor deleted."""
        schedulable: Mask = self._arrays["state"][: self.node_count] == lib.OPEN
        return schedulable

    @property
    def open(self) -> Mask:
        """The nodes that a plan may count on to take pods."""
        return self.usable & self.schedulable

    @property
    def waiting(self) -> Ints:
        return read_only(self._arrays["waiting"])

    @property
    def hosts(self) -> Ints:
        """The host of each node: itself, or the offer that it was added from."""
        count, hosts = len(self.cluster.nodes), np.arange(self.node_count, dtype=np.int32)
        hosts[count:] = count + self._arrays["offer_of"][count : self.node_count]
        return hosts

    def node(self, node: int) -> Node:
        """An added node has the name of its offer's node."""
        nodes = self.cluster.nodes
        return (
            nodes[node] if node < len(nodes) else self.offers[self._arrays["offer_of"][node]].node
        )

    def node_name(self, node: int) -> str:
        count = len(self.cluster.nodes)
        return self.cluster.nodes[node].name if node < count else f"new-{node - count + 1}"

    def node_of(self, pod: int) -> int:
        return int(self.where[pod])

    def request(self, pod: int) -> Amounts:
        request: Amounts = self.requests[pod]
        return request

    def static_mask(self, pod: int) -> Mask:
        """The nodes whose labels, taints and zone admit the pod."""
        admitting: Mask = self._node_classes_for(pod)[self._arrays["profile"][: self.node_count]]
        return admitting

    def static_offers(self, pod: int) -> Mask:
        admitting: Mask = self._node_classes_for(pod)[self._arrays["offer_profile"]]
        return admitting

    def feasible(self, pod: int) -> Mask:
        """The nodes that pass every filter. A pod that was not lifted is in its own way."""
        mask = np.zeros(self.node_count, dtype=np.bool_)
        mask[self._arrays["found"][: call("filter_all", self._world, pod)]] = True
        return mask

    def scores(self, pod: int) -> Amounts:
        """The weighted sum of every score, unsampled, and -1 where the pod may not go."""
        count = call("filter_all", self._world, pod)
        call("score_found", self._world, pod, count)
        scores = np.full(self.node_count, -1, dtype=np.int64)
        scores[self._arrays["found"][:count]] = self._arrays["totals"][:count]
        return scores

    def have_other_places(self, pods: Ints) -> Mask:
        """Whether each pod fits on a usable node if only its own is cordoned and only it moves."""
        by_node = np.argsort(self.where[pods], kind="stable")
        if len(pods) and self.where[pods[by_node[0]]] == NOWHERE:
            raise ValueError("A pod that is on no node has no other place.")
        found = np.zeros(len(pods), dtype=np.bool_)
        call("find_other_places", self._world, pods[by_node], len(pods), found)
        result: Mask = found[np.argsort(by_node)]
        return result

    # Changes, which `undo` takes back

    def lift(self, pod: int) -> None:
        self._move(pod, NOWHERE, bool(self.moved[pod]))

    def place(self, pod: int, node: int) -> None:
        """Bind the pod's successor, whether or not it fits."""
        self._move(pod, node, True)

    def place_all(self, pods: Ints, nodes: Ints) -> None:
        """Like `place` for each of these distinct pods."""
        self._note_places(pods)
        self._move_all(pods, nodes, np.ones(len(pods), dtype=np.bool_))

    def lift_all(self, pods: Ints) -> None:
        self._note_places(pods)
        self._move_all(pods, np.full(len(pods), NOWHERE, np.int32), self.moved[pods])

    def cordon(self, node: int) -> None:
        self._set_state(node, lib.CORDONED)

    def lose(self, node: int) -> None:
        """An unreachable node takes no pod, and stays a topology domain until it is deleted."""
        self._set_state(node, lib.LOST)

    def delete(self, node: int) -> None:
        """Remove a node with whatever is still on it."""
        self._set_state(node, lib.GONE)

    def add(self, offer: int) -> int:
        if not self.spare_nodes:
            raise IndexError("The simulation has no spare node left.")
        node = call("add_node", self._world, offer)
        self._log.append(self._remove_last_node)
        return node

    def lift_limits(self) -> None:
        """Give every node endless room, of each resource that it has at all."""
        extra = np.where(self.allocatable > 0, _UNLIMITED, 0)
        self._enlarge(extra)
        self._log.append(partial(self._enlarge, -extra))

    def set_waiting(self, pods: Iterable[int], stuck: Sequence[int] = ()) -> None:
        """Name the Pending pods that trials place as soon as there is room for them.

        Those in `stuck` have no place now. A run fails if one lands on a node that it drains.
        """
        flags = self._arrays["classes"]["flags"]
        self._log.append(partial(self._wait, self._arrays["waiting"], flags.copy()))
        flags[self.class_of[list(stuck)]] |= lib.STUCK
        self._wait(ints([*pods]), flags)

    def mark(self) -> int:
        return len(self._log)

    def undo(self, mark: int) -> None:
        while len(self._log) > mark:
            self._log.pop()()

    @contextmanager
    def tentatively(self) -> Iterator[None]:
        mark = self.mark()
        try:
            yield
        finally:
            self.undo(mark)

    def _amounts(self, rows: Ints) -> Amounts:
        return self._compiled.amounts[rows, : len(self.resources)]

    def _node_classes_for(self, pod: int) -> Mask:
        return self._compiled.tables.mask_row(self._compiled.masks[self.class_of[pod]])

    def _note_places(self, pods: Ints) -> None:
        self._log.append(partial(self._move_all, pods, self.where[pods], self.moved[pods]))

    def _move(self, pod: int, node: int, replaced: bool) -> None:
        before = self.node_of(pod), bool(self.moved[pod])
        call("move_pod", self._world, pod, node, replaced)
        self._log.append(partial(call, "move_pod", self._world, pod, *before))

    def _move_all(self, pods: Ints, nodes: Ints, replaced: Mask) -> None:
        call("move_pods", self._world, ints(pods).copy(), ints(nodes).copy(), replaced, len(pods))

    def _set_state(self, node: int, state: int) -> None:
        before = int(self._arrays["state"][node])
        call("set_state", self._world, node, state)
        self._log.append(partial(call, "set_state", self._world, node, before))

    def _remove_last_node(self) -> None:
        call("set_state", self._world, self.node_count - 1, lib.GONE)
        self._world.fields.node_count -= 1

    def _enlarge(self, extra: Amounts) -> None:
        for name in ("allocatable", "free"):
            self._arrays[name][:, : extra.shape[1]] += extra
        self._arrays["memos"]["row"] = 0

    def _wait(self, pods: Ints, flags: Ints) -> None:
        self._arrays["classes"]["flags"] = flags
        self._world.fields.waiting_count = len(pods)
        self._world.point_to({"waiting": pods})
