"""The one simulation of kube-scheduler that every component places pods through."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial

import numpy as np

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.frozen import EMPTY
from kube_sunset.model.node import Node
from kube_sunset.model.offers import Offer
from kube_sunset.model.pod import PodSpec
from kube_sunset.scheduler.compiler import Compiled
from kube_sunset.scheduler.kernel import native
from kube_sunset.scheduler.kernel.native import Amounts, Ints, Mask
from kube_sunset.scheduler.layout import lay_out
from kube_sunset.scheduler.rejections import Rejections, find_rejections


class Simulation:
    """A cluster whose pods and nodes can be changed, and changed back.

    Pods and nodes are positions in `cluster.pods` and `cluster.nodes`; added nodes come after.
    A pod that was placed stands for its successor. `successors` overrides what those ask for,
    and plans do not rely on the nodes in `avoid`.
    """

    def __init__(
        self,
        cluster: Cluster,
        *,
        offers: Sequence[Offer] = (),
        spare_nodes: int = 0,
        successors: Mapping[str, PodSpec] = EMPTY,
        avoid: Collection[str] = (),
    ) -> None:
        self.cluster = cluster
        self.offers = offers
        self.compiled = Compiled(cluster, offers, successors)
        self.world, self.arrays = lay_out(self.compiled, spare_nodes)
        self.resources = self.compiled.resources
        self.class_of: Ints = self.compiled.class_of
        self.node_index = {node.name: position for position, node in enumerate(cluster.nodes)}
        # Where each pod is in the snapshot, and where it is now.
        homes = (self.node_index.get(pod.node_name, native.NOWHERE) for pod in cluster.pods)
        self.home: Ints = np.fromiter(homes, dtype=np.int32)
        self.where: Ints = self.arrays["where"]
        self.waiting: Ints = np.empty(0, dtype=np.int32)
        self._log: list[Callable[[], None]] = []

        avoided = set(avoid)
        self.arrays["usable"][: len(cluster.nodes)] = [
            node.is_ready and not node.is_fargate and node.name not in avoided
            for node in cluster.nodes
        ]
        pods = np.arange(len(cluster.pods), dtype=np.int32)
        self._put_all(pods, self.home, np.zeros(len(pods), dtype=np.bool_))

    @cached_property
    def pod_index(self) -> dict[str, int]:
        return {pod.key: position for position, pod in enumerate(self.cluster.pods)}

    @cached_property
    def requests(self) -> Amounts:
        """[pod, resource]: what each pod's successor asks for."""
        compiled = self.compiled
        return compiled.amounts[compiled.class_asks[self.class_of], : len(self.resources)]

    @property
    def node_count(self) -> int:
        return int(self.world.node_count)

    @property
    def allocatable(self) -> Amounts:
        return self.arrays["allocatable"][:, : self.node_count]

    @property
    def free(self) -> Amounts:
        return self.arrays["free"][:, : self.node_count]

    @property
    def used(self) -> Amounts:
        return self.allocatable - self.free

    @property
    def usable(self) -> Mask:
        return self.arrays["usable"][: self.node_count]

    @property
    def present(self) -> Mask:
        """The nodes that were not deleted."""
        present: Mask = self.arrays["state"][: self.node_count] != native.GONE
        return present

    @property
    def schedulable(self) -> Mask:
        """The nodes that are neither cordoned nor deleted."""
        schedulable: Mask = self.arrays["state"][: self.node_count] == native.OPEN
        return schedulable

    def node(self, node: int) -> Node:
        """An added node has the name of its offer's node."""
        nodes = self.cluster.nodes
        return nodes[node] if node < len(nodes) else self.offers[self.arrays["offer_of"][node]].node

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
        return self._profiles_for(pod)[self.arrays["profile"][: self.node_count]]

    def static_offers(self, pod: int) -> Mask:
        return self._profiles_for(pod)[self.arrays["offer_profile"]]

    def feasible(self, pod: int) -> Mask:
        """The nodes that pass every filter. A pod that was not lifted is in its own way."""
        mask = np.zeros(self.node_count, dtype=np.bool_)
        mask[self.arrays["found"][: native.filter_all(self.world, pod)]] = True
        return mask

    def scores(self, pod: int) -> Amounts:
        """The weighted sum of every score, unsampled, and -1 where the pod may not go."""
        count = native.filter_all(self.world, pod)
        native.score_found(self.world, pod, count)
        scores = np.full(self.node_count, -1, dtype=np.int64)
        scores[self.arrays["found"][:count]] = self.arrays["totals"][:count]
        return scores

    def have_other_places(self, pods: Ints) -> Mask:
        """Whether each pod fits on a usable node if only its own is cordoned and only it moves."""
        by_node = np.argsort(self.where[pods], kind="stable")
        found = np.zeros(len(pods), dtype=np.bool_)
        native.find_other_places(self.world, pods[by_node].astype(np.int32), len(pods), found)
        result: Mask = found[np.argsort(by_node)]
        return result

    def explain(self, pod: int) -> Rejections:
        return find_rejections(self, pod)

    def lift(self, pod: int) -> None:
        replaced = bool(self.arrays["replaced"][pod])
        self._log.append(partial(self._put, pod, self.node_of(pod), replaced))
        native.lift_pod(self.world, pod)

    def place(self, pod: int, node: int) -> None:
        """Bind the pod's successor, whether or not it fits."""
        self.lift(pod)
        native.put_pod(self.world, pod, node, True)

    def place_all(self, pods: Ints, nodes: Ints) -> None:
        """Like `place` for each of these distinct pods."""
        self._note_places(pods)
        self._put_all(pods, nodes, np.ones(len(pods), dtype=np.bool_))

    def lift_all(self, pods: Ints) -> None:
        self._note_places(pods)
        self._put_all(pods, np.full(len(pods), native.NOWHERE), self.arrays["replaced"][pods])

    def pack(self, pods: Ints, nodes: Ints, choices: int) -> int:
        """Move each pod to the tightest of the first `choices` of these open nodes that take it.

        Return how many moved. The next one found no place, and is left lifted.
        """
        self._note_places(pods)
        return int(native.pack_pods(self.world, pods, len(pods), nodes, len(nodes), choices))

    def cordon(self, node: int) -> None:
        self._set_state(node, native.CORDONED)

    def delete(self, node: int) -> None:
        """Remove a node with whatever is still on it."""
        self._set_state(node, native.GONE)

    def add(self, offer: int) -> int:
        if self.node_count == self.world.room:
            raise IndexError("The simulation has no spare node left.")
        self._log.append(self._remove_last_node)
        return int(native.add_node(self.world, offer))

    def set_waiting(self, pods: Iterable[int], stuck: Sequence[int] = ()) -> None:
        """Name the Pending pods that trials place as soon as there is room for them.

        Those in `stuck` have no place now. A run fails if one lands on a node that it drains.
        """
        self.arrays["classes"][self.class_of[list(stuck)], 1] |= native.STUCK
        self.waiting = np.fromiter(pods, dtype=np.int32)
        self.world.point_to({"waiting": self.waiting})
        self.world.waiting_count = len(self.waiting)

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

    def _profiles_for(self, pod: int) -> Mask:
        return self.compiled.tables.mask_row(self.compiled.masks[self.class_of[pod]])

    def _note_places(self, pods: Ints) -> None:
        replaced = self.arrays["replaced"][pods]
        self._log.append(partial(self._put_all, pods, self.where[pods], replaced))

    def _put(self, pod: int, node: int, replaced: bool) -> None:
        native.lift_pod(self.world, pod)
        native.put_pod(self.world, pod, node, replaced)

    def _put_all(self, pods: Ints, nodes: Ints, replaced: Mask) -> None:
        native.put_all(
            self.world, pods.astype(np.int32), nodes.astype(np.int32), replaced, len(pods)
        )

    def _set_state(self, node: int, state: int) -> None:
        before = int(self.arrays["state"][node])
        self._log.append(partial(native.set_state, self.world, node, before))
        native.set_state(self.world, node, state)

    def _remove_last_node(self) -> None:
        native.set_state(self.world, self.node_count - 1, native.GONE)
        self.world.node_count -= 1
