"""Which pods run on which nodes of a generated cluster.

Pods go to the emptier of two random nodes that suit them. That leaves the scattered room that
a cluster has after its workloads have been scaled down.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Literal

from tests.support.data import SHAPES

Rule = Literal["", "zone-spread", "host-spread", "soft-spread", "apart", "host-port"]
VOLUME_LIMIT = 25
_TRIES = 40


@dataclass(frozen=True)
class Group:
    name: str
    instance_type: str
    size: int
    # Its nodes are tainted, and take only the workloads that name it as their pool.
    dedicated: bool = False


@dataclass
class Workload:
    """Amounts are millicores and MiB."""

    name: str
    cpu: int
    memory: int
    replicas: int
    namespace: str = "team-0"
    rule: Rule = ""
    pool: str = ""
    zone: str = ""
    has_volume: bool = False
    has_budget: bool = False
    priority: int = 0
    nodes: list["Machine"] = field(default_factory=list)


@dataclass(eq=False)
class Machine:
    name: str
    group: Group
    zone: str
    free_cpu: int
    free_memory: int
    free_pods: int
    free_volumes: int = VOLUME_LIMIT

    def fits(self, workload: Workload) -> bool:
        return (
            workload.cpu <= self.free_cpu
            and workload.memory <= self.free_memory
            and self.free_pods > 0
            and self.free_volumes >= workload.has_volume
        )

    def take(self, workload: Workload) -> None:
        self.free_cpu -= workload.cpu
        self.free_memory -= workload.memory
        self.free_pods -= 1
        self.free_volumes -= workload.has_volume
        workload.nodes.append(self)


class Layout:
    def __init__(self, random: Random, groups: Sequence[Group], zones: int) -> None:
        self.random = random
        self.zones = [f"us-east-1{letter}" for letter in "abcdef"[:zones]]
        self.machines: list[Machine] = []
        self.workloads: list[Workload] = []
        self._by_place: dict[tuple[str, str], list[Machine]] = {}
        for group in groups:
            for index in range(group.size):
                self._add_machine(group, self.zones[index % zones])
        self.daemons = [
            Workload(name, cpu, memory, len(self.machines), "kube-system")
            for name, cpu, memory in (
                ("aws-node", 50, 0),
                ("ebs-csi-node", 30, 120),
                ("fluent-bit", 100, 200),
                ("kube-proxy", 100, 0),
            )
        ]
        for daemon in self.daemons:
            for machine in self.machines:
                machine.take(daemon)

    def _add_machine(self, group: Group, zone: str) -> None:
        shape, number = SHAPES[group.instance_type], len(self.machines)
        columns = ("allocatable_cpu_m", "allocatable_memory_mib", "max_pods")
        name = f"ip-10-0-{number // 250}-{number % 250 + 4}.ec2.internal"
        machine = Machine(name, group, zone, *(int(shape[column]) for column in columns))
        self.machines.append(machine)
        for place in (zone, ""):
            self._by_place.setdefault((group.name * group.dedicated, place), []).append(machine)

    def fill(self, pool: str, share: float, make: Callable[[str], Workload]) -> None:
        """Add workloads until they take a share of the pool's free cpu, memory or pod slots."""
        machines = self._by_place[pool, ""]
        cpu = share * sum(machine.free_cpu for machine in machines)
        memory = share * sum(machine.free_memory for machine in machines)
        pods = share * sum(machine.free_pods for machine in machines)
        failures = 0
        while min(cpu, memory, pods) > 0 and failures < _TRIES:
            workload = make(f"svc-{len(self.workloads):05d}")
            workload.pool = pool
            placed = self.place(workload)
            failures = 0 if placed else failures + 1
            cpu -= placed * workload.cpu
            memory -= placed * workload.memory
            pods -= placed

    def place(self, workload: Workload) -> int:
        """Place as many replicas as find room, and return their number."""
        in_zone = Counter(dict.fromkeys(self.zones, 0))
        one_per_node = workload.rule in ("apart", "host-port", "host-spread")
        for _ in range(workload.replicas):
            zone = workload.zone
            if workload.rule == "zone-spread" and not zone:
                zone = min(self.random.sample(self.zones, len(self.zones)), key=in_zone.__getitem__)
            machines = self._by_place[workload.pool, zone]
            suitable = (
                machine
                for machine in (self.random.choice(machines) for _ in range(_TRIES))
                if machine.fits(workload) and not (one_per_node and machine in workload.nodes)
            )
            if (first := next(suitable, None)) is None:
                break
            chosen = max(first, next(suitable, first), key=_free_share)
            chosen.take(workload)
            in_zone[chosen.zone] += 1
        workload.replicas = len(workload.nodes)
        if workload.replicas:
            self.workloads.append(workload)
        return workload.replicas


def _free_share(machine: Machine) -> float:
    return machine.free_cpu / int(SHAPES[machine.group.instance_type]["allocatable_cpu_m"])
