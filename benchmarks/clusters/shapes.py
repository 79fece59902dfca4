"""Small clusters of shapes that the sample clusters do not have."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from random import Random

from benchmarks.clusters.layout import Group, Layout, Rule, Workload


@dataclass(frozen=True)
class Shape:
    types: tuple[str, ...]
    cpus: tuple[int, ...]
    mib_per_millicore: tuple[float, ...] = (1, 2, 3, 4, 6)
    zones: int = 3
    # The share of workloads with each rule.
    rules: dict[Rule, float] = field(default_factory=lambda: {"zone-spread": 0.1, "apart": 0.1})
    volumes: float = 0.05
    pinned_to_zone: float = 0.0
    priorities: tuple[int, ...] = (0,)
    # The last group is tainted, and has workloads of its own.
    dedicated: bool = False


SHAPES = {
    "small-nodes": Shape(("m5.large", "c5.xlarge"), (100, 200, 250, 400, 500)),
    "big-pods": Shape(("m5.4xlarge", "m5.8xlarge"), (3000, 4500, 6000, 7000, 9000), (2, 3, 4)),
    "many-zones": Shape(
        ("m5.2xlarge",), (250, 500, 1000, 2000), zones=6, volumes=0.15, pinned_to_zone=0.2
    ),
    "hard-spread": Shape(
        ("m5.2xlarge", "c5.2xlarge"),
        (250, 500, 1000, 1500),
        rules={"zone-spread": 0.65, "host-spread": 0.1},
    ),
    "volumes": Shape(("r5.xlarge", "m5.2xlarge"), (250, 500, 1000, 1500), volumes=0.6),
    "host-ports": Shape(("c5.2xlarge",), (300, 500, 1000, 2000), (1, 2), rules={"host-port": 0.4}),
    "priorities": Shape(
        ("m5.xlarge", "m5.4xlarge"), (500, 1000, 1500, 2500), priorities=(0, 100, 1000, 100_000)
    ),
    "anti-affinity": Shape(
        ("m5.2xlarge",), (250, 500, 1000, 2000), rules={"apart": 0.6, "soft-spread": 0.2}
    ),
    "memory-bound": Shape(("m5.2xlarge", "c5.4xlarge"), (250, 400, 600, 1000), (4, 6, 8, 12)),
    "mixed-pools": Shape(
        ("c5.4xlarge", "m5.xlarge", "r5.2xlarge"), (250, 700, 1200, 3000), zones=2, dedicated=True
    ),
}


def shaped_clusters(count: int, seed: int = 0) -> Iterator[tuple[str, Layout]]:
    """Yield named clusters of 15 to 40 nodes, taking the shapes in turn."""
    for index in range(count):
        turn, position = divmod(index, len(SHAPES))
        name = list(SHAPES)[position]
        yield f"{name}-{turn + 1}", _cluster(SHAPES[name], Random(f"{name}/{turn}/{seed}"))


def _cluster(shape: Shape, random: Random) -> Layout:
    size = -(-random.randint(15, 38) // len(shape.types))
    groups = [
        Group(f"pool-{index}", name, size, shape.dedicated and name == shape.types[-1])
        for index, name in enumerate(shape.types)
    ]
    layout = Layout(random, groups, shape.zones)
    for pool in sorted({group.name * group.dedicated for group in groups}):
        layout.fill(pool, random.uniform(0.4, 0.62), partial(_workload, shape, layout))
    return layout


def _workload(shape: Shape, layout: Layout, name: str) -> Workload:
    random = layout.random
    cpu, replicas = random.choice(shape.cpus), random.choice((1, 2, 2, 3, 3, 4, 5, 6, 8))
    rules: dict[Rule, float] = {"": 1 - sum(shape.rules.values()), **shape.rules}
    return Workload(
        name,
        cpu,
        round(cpu * random.choice(shape.mib_per_millicore)),
        replicas,
        namespace=f"team-{random.randrange(3)}",
        rule=random.choices(list(rules), list(rules.values()))[0],
        zone=random.choice(layout.zones) if random.random() < shape.pinned_to_zone else "",
        has_volume=random.random() < shape.volumes,
        has_budget=random.random() < 0.4,
        priority=random.choice(shape.priorities),
    )
