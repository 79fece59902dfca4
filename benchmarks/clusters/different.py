"""A large cluster whose workloads all differ."""

from random import Random

from benchmarks.clusters.layout import Group, Layout, Rule, Workload

_PODS_PER_NODE = 30
# Name, instance type, share of the nodes, dedicated.
_GROUPS = (
    ("general", "m5.4xlarge", 0.42, False),
    ("large", "m5.8xlarge", 0.30, False),
    ("compute", "c5.4xlarge", 0.20, False),
    ("memory", "r5.4xlarge", 0.08, True),
)
_RULES: dict[Rule, int] = {"": 62, "zone-spread": 19, "soft-spread": 8, "apart": 11}


def different(nodes: int, seed: int = 0) -> Layout:
    """Lay out 30 pods a node. No two workloads request the same cpu and memory."""
    random = Random(seed)
    groups = [
        Group(name, instance_type, max(3, round(share * nodes)), dedicated)
        for name, instance_type, share, dedicated in _GROUPS
    ]
    layout = Layout(random, groups, zones=3)
    shapes: set[tuple[int, int]] = set()
    pods = len(layout.daemons) * len(layout.machines)
    while pods < _PODS_PER_NODE * nodes:
        pool = "memory" if random.random() < 0.05 else ""
        cpu = min(4000, max(20, round(random.lognormvariate(5.65, 0.9))))
        memory = max(64, round(cpu * random.uniform(*((5, 11) if pool else (1.2, 5)))))
        if (cpu, memory) in shapes:
            continue
        shapes.add((cpu, memory))
        replicas = min(60, 1 + round(random.lognormvariate(1.1, 0.9)))
        workload = Workload(
            f"svc-{len(shapes):05d}",
            cpu,
            memory,
            replicas,
            namespace=f"team-{random.randrange(max(1, nodes // 12))}",
            rule=random.choices(list(_RULES), list(_RULES.values()))[0],
            pool=pool,
            zone=random.choice(layout.zones) if random.random() < 0.03 else "",
            has_volume=replicas <= 6 and random.random() < 0.1,
            has_budget=replicas > 1 and random.random() < 0.3,
        )
        pods += layout.place(workload)
    return layout
