"""Let the simulation run through time, and answer what an autoscaler would ask of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import TracebackType

import numpy as np
from numpy.typing import NDArray

from kube_sunset.scheduler.arrays import CPU, MEMORY, NOWHERE, Floats, Ints, Mask, ints
from kube_sunset.scheduler.kernel.native import Struct, call, lib, records
from kube_sunset.scheduler.simulation import Simulation

NO_BUDGET: int = lib.UNUSED
_STATE = ("allocatable", "free", "scored", "where", "state", "usable", "replaced", "live_bits")


@dataclass(frozen=True)
class Workloads:
    # By workload, every pod that it may have. Those that it has now come first.
    members: Sequence[Sequence[int]]
    # By workload, whether its last pod goes first.
    in_order: Sequence[bool]
    # By pod, a position in `budgets` or NO_BUDGET.
    budget_of: Ints
    # Each is an amount, whether that is a percentage, and whether it is a minimum.
    budgets: Sequence[tuple[int, bool, bool]]


@dataclass(frozen=True)
class Shelf:
    """One NodePool's offers that are of one node class, the cheapest first."""

    offers: Ints
    # Shelves of a lower rank are tried first.
    rank: int


@dataclass(frozen=True)
class Estimate:
    nodes: int
    # The Pending pods that would run on an empty node, and those that these nodes hold.
    suited: Ints
    hosted: Ints


class Replay:
    """A context in which the simulation changes for good. It is put back at the end.

    Pods of no workload are taken away, unless they die with their node. Times are in seconds.
    """

    def __init__(
        self,
        simulation: Simulation,
        workloads: Workloads,
        shelves: Sequence[Shelf],
        host_prices: Floats,
        seed: int,
    ) -> None:
        self.simulation, self._world = simulation, simulation._world
        count, lengths = len(simulation.pods), [*map(len, workloads.members)]
        self._members = members = ints([pod for each in workloads.members for pod in each])
        self.workload_of = np.full(count, -1, np.int32)
        self.workload_of[members] = np.repeat(range(len(lengths)), lengths)
        requests = simulation.requests
        by_size = ints(np.lexsort((simulation.class_of, -requests[:, MEMORY], -requests[:, CPU])))
        amount, is_percentage, is_minimum = np.reshape(workloads.budgets, (-1, 3)).T
        self._replay = Struct(
            "Replay",
            self._world,
            workloads=len(lengths),
            members=len(members),
            budgets=len(amount),
            shelves=len(shelves),
            stock=sum(len(each.offers) for each in shelves),
            random=seed * 2**40 % 2**64,
        )
        self._replay.point_to(
            {
                "first_member": ints(np.cumsum([0, *lengths])),
                "member": members,
                "in_order": np.array(workloads.in_order, np.bool_),
                "workload_of": self.workload_of,
                "by_size": by_size,
                "size_rank": ints(np.argsort(by_size)),
                "budget_of": workloads.budget_of,
                "budget": records(
                    "Budget",
                    len(amount),
                    amount=amount,
                    is_percentage=is_percentage,
                    is_minimum=is_minimum,
                ),
                "first_on_shelf": ints(np.cumsum([0, *(len(each.offers) for each in shelves)])),
                "on_shelf": np.concatenate([ints(), *(each.offers for each in shelves)]),
                "shelf_rank": ints([each.rank for each in shelves]),
                "shelf_open": np.ones(len(shelves), np.bool_),
                "prices": host_prices,
                "hint": np.full(count, NOWHERE, np.int32),
            }
        )
        arrays = self._replay.arrays
        # These four may be read, and the first two written, at any time.
        self.shelf_open: Mask = arrays["shelf_open"]
        self.shunned: Mask = arrays["shunned"]
        self.last_pod_event: NDArray[np.int64] = arrays["last_pod_event"]
        self.evictions: Ints = arrays["evictions"]
        self._fates = np.zeros(count, np.uint8)

    def __enter__(self) -> "Replay":
        simulation, world, arrays = self.simulation, self._world, self._replay.arrays
        self._saved = {name: world.arrays[name].copy() for name in _STATE}
        self._counts = world.fields.node_count, world.fields.live_count
        world.fields.cursor = 0
        running = (self.workload_of >= 0) & (simulation.where != NOWHERE)
        pods = ints(np.flatnonzero(~simulation.dies_with_node))
        places = np.where(running, simulation.where, NOWHERE)[pods]
        simulation._move_all(pods, places, np.ones(len(pods), np.bool_))
        arrays["live"][:] = running
        arrays["replicas"][:] = np.bincount(
            self.workload_of[running], minlength=len(arrays["replicas"])
        )
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        world = self._world
        for name, array in self._saved.items():
            world.arrays[name][...] = array
        world.arrays["memos"]["row"] = 0
        world.fields.node_count, world.fields.live_count = self._counts
        world.fields.open_stale = True
        world.fields.epoch += 1

    @property
    def now(self) -> int:
        return int(self._replay.fields.now)

    @now.setter
    def now(self, seconds: int) -> None:
        self._replay.fields.now = seconds

    @property
    def waiting(self) -> Ints:
        """The Pending pods."""
        queue: Ints = self._replay.arrays["queue"][: self._replay.fields.waiting]
        return queue

    @property
    def running(self) -> Ints:
        """By workload, its pods that have a node."""
        placed = self._members[self.simulation.where[self._members] != NOWHERE]
        return ints(np.bincount(self.workload_of[placed], minlength=len(self.evictions)))

    @property
    def outages(self) -> int:
        """How many evictions were of a workload's only replica."""
        return int(self._replay.fields.outages)

    def scale(self, replicas: Ints) -> bool:
        """Add and delete pods as their controllers would. Say whether anything changed."""
        if replicas.shape != self.evictions.shape:
            raise ValueError("There must be one count for each workload.")
        return self._call("scale_workloads", replicas) > 0

    def launch(self, offer: int) -> int:
        """Return the new node, or NOWHERE. It may take the position of one that has gone."""
        return self._call("launch_node", offer)

    def schedule_waiting(self) -> None:
        self._call("schedule_waiting")

    def drain(self, nodes: Ints) -> None:
        self._call("drain_nodes", nodes, len(nodes))

    def estimate(self, offer: int, most: int) -> Estimate:
        """How many nodes of an offer Cluster Autoscaler would ask for."""
        nodes, waiting = self._call("estimate_nodes", offer, most, self._fates), self.waiting
        fates = self._fates[waiting]
        return Estimate(nodes, waiting[fates != lib.UNSUITED], waiting[fates == lib.HOSTED])

    def find_unneeded(self, nodes: Ints, held: Mask, enough: int) -> Mask:
        """Cluster Autoscaler's verdicts on the first nodes, up to the `enough`th unneeded one."""
        unneeded = np.zeros(len(nodes), np.bool_)
        return unneeded[: self._call("find_unneeded", held, nodes, len(nodes), enough, unneeded)]

    def plan_claims(self) -> Ints:
        """The offers that Karpenter would launch for the Pending pods."""
        offers = np.empty(len(self.shunned), np.int32)
        return offers[: self._call("plan_claims", offers)]

    def find_consolidation(
        self, nodes: Ints, held: Mask, replaceable: Mask, most: int
    ) -> tuple[Ints, int]:
        """The nodes that Karpenter would remove next, and the offer in their place or NOWHERE."""
        nodes, found = nodes.copy(), np.zeros(2, np.int32)
        going = self._call("find_consolidation", held, replaceable, nodes, len(nodes), most, found)
        return nodes[found[0] : found[0] + going], int(found[1])

    def _call(self, name: str, *arguments: object) -> int:
        return call(name, self._world, self._replay, *arguments)
