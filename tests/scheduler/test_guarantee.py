"""What `always_placed` promises holds for every order and every choice of node."""

import random
from collections import Counter

from kube_sunset.kube.snapshot import cluster_from_objects
from kube_sunset.scheduler.guarantee import always_placed
from tests.scheduler.reference.filters import feasible
from tests.scheduler.twin import Twin
from tests.support import objects as k8s


def tight_cluster(rng):
    """Return a few nearly full nodes, and pods that wait for them."""
    items = [k8s.storage_class()]
    for name in "abcd"[: rng.randint(2, 4)]:
        cpu, memory, slots = (rng.randint(2, 6) for _ in range(3))
        zone = rng.choice(["us-east-1a", "us-east-1b"])
        items += [k8s.node(name, cpu=cpu, memory=f"{memory}Gi", pods=slots, zone=zone)]
        items += [k8s.csi_node(name, rng.randint(1, 2))]
    for index in range(rng.randint(2, 4)):
        port = k8s.container("port", None, None, ports=[{"containerPort": 80, "hostPort": 80}])
        rules = [
            {"affinity": k8s.apart(rng.choice("xy"), rng.choice([k8s.HOSTNAME, k8s.ZONE]))},
            {"topologySpreadConstraints": [k8s.spread("x", k8s.ZONE)]},
            {"nodeSelector": {k8s.ZONE: "us-east-1a"}},
            {"initContainers": [port | {"restartPolicy": "Always"}]},
            {"claims": [rng.choice(["one", "two"])]},
        ]
        rule = rng.choice(rules + [{}] * 3)
        size = {"cpu": rng.randint(0, 3), "memory": f"{rng.randint(0, 3)}Gi"}
        items.append(k8s.pod(f"p{index}", labels={"app": rng.choice("xy")}, **size, **rule))
    return [*items, k8s.claim("one"), k8s.claim("two")]


def can_strand(world, seen):
    """Try every order and every node."""
    state = tuple(pod.node_name for pod in world.pods.values())
    if state in seen:
        return False
    seen.add(state)
    for pod in (pod for pod in world.pods.values() if not pod.node_name):
        nodes = feasible(world, pod)
        if not nodes or any(can_strand(world.place(pod.key, node.name), seen) for node in nodes):
            return True
    return False


def test_it_promises_only_what_an_exhaustive_search_confirms():
    promises = Counter()
    for seed in range(300):
        twin = Twin(cluster_from_objects(tight_cluster(random.Random(seed))))
        pods = [*twin.simulation.pod_index.values()]
        promised = always_placed(twin.simulation, pods, twin.simulation.usable)
        assert not (promised and can_strand(twin.world, set())), seed
        promises[promised] += 1
    assert min(promises[True], promises[False]) > 50
