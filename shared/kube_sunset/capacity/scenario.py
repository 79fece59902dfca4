"""What every scenario provides: a demand for the search, and events for the scheduler."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from kube_sunset.model.reasons import Code
from kube_sunset.scheduler.arrays import Ints, Mask, ints
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.trials import Scripts

# Above this many pods there is time only for each event's most hostile order.
MOST_PODS_FOR_EVERY_ORDER = 5000


@dataclass(frozen=True)
class Demand:
    """The pods that run at one moment. The search gives any fleet the room for them."""

    name: str
    running: Mask
    # The zone whose nodes are all lost, as `Constraints.zone` numbers it.
    lost_zone: int | None = None
    loses_node: bool = False
    # Any one of these pods needs a second place for a while.
    surging: Mask | None = None
    # No fleet can do with less, so the lower bound counts it too.
    exact: bool = False


@dataclass(frozen=True)
class Event:
    """One thing that may happen. Every pod that it places must find room, in every order."""

    # Such as "the loss of zone us-east-1a".
    name: str
    pods: Ints
    # Takes a seed, and whether there is time for many orders. Each batch of them is run at once.
    orders: Callable[[int, bool], Iterable[Scripts]]
    lost: Ints = field(default_factory=ints)
    lost_zone: int | None = None


class Scenario(ABC):
    """Is made while the simulation shows the cluster before the plan."""

    code: Code
    # Completes "Its room is kept ...".
    purpose: str
    # Where today's fleet lacks the room, its groups stay as they are. Otherwise those pods are
    # given up on.
    freezes: ClassVar[bool] = True
    # Or, if every one of those groups has offers, any plan that changes them must add that room.
    may_add_room: ClassVar[bool] = False
    # Which replica is left over depends on the order, so all are given up on if one is.
    replicas_are_alike: ClassVar[bool] = True

    # Validation tries it after this many runs of a plan, each with the pods somewhere else.
    # The fleet is cut until it only just passes, so with few runs it would pass by luck.
    outcomes = 320

    def __init__(self, simulation: Simulation, dependants: Mask) -> None:
        self.simulation = simulation
        # The pods that the room is for.
        self.dependants = dependants
        # [whether it is a surge, pod]: the placements that may fail.
        self.optional = np.zeros((2, len(dependants)), np.bool_)
        # Pods that it affects and that nothing would create again.
        self.unprotected = ints()

    @abstractmethod
    def events(self, pods: Mask) -> Iterator[Event]:
        """Yield what may happen to these pods on the fleet that the simulation shows now."""

    @abstractmethod
    def demands(self, excused: Mask) -> Iterator[Demand]:
        """`excused` is `optional`, with the placements that no amount of room would allow."""

    def running_now(self) -> Mask:
        simulation = self.simulation
        running: Mask = (simulation.where >= 0) & ~simulation.dies_with_node
        return running & ~simulation.terminating
