"""A cluster's usual comings and goings, made to its objects with no control plane."""

import copy

from kube_sunset.kube.snapshot import cluster_from_objects
from kube_sunset.scheduler.simulation import Simulation
from tests.support.api import owner


def after_a_change(items, random):
    """Return the objects after a Deployment's pod has restarted, or it has scaled by one."""
    pods = [i for i in items if i["kind"] == "Pod" and owner(i).get("kind") == "ReplicaSet"]
    uid = random.choice(sorted({owner(pod)["uid"] for pod in pods}))
    family = [pod for pod in pods if owner(pod)["uid"] == uid]
    old, by = random.choice(family), random.choice((0, 0, 1, -1 if len(family) > 1 else 1))
    changed = [each for each in items if each is not old or by > 0]
    if by >= 0:
        new = copy.deepcopy(old)
        name = f"{owner(old)['name']}-{random.getrandbits(24):06x}"
        new["metadata"] |= {"name": name, "uid": name}
        new["spec"]["nodeName"] = _chosen_node(changed, new, random)
        if not new["spec"]["nodeName"]:
            return items
        changed.append(new)
    replica_set = next(each for each in items if each["metadata"].get("uid") == uid)
    scaled = {uid, owner(replica_set).get("uid", uid)}
    return [
        each | {"spec": each["spec"] | {"replicas": len(family) + by}}
        if each["metadata"].get("uid") in scaled
        else each
        for each in changed
    ]


def _chosen_node(items, pod, random):
    simulation = Simulation(cluster_from_objects([*items, pod]))
    position = simulation.pod_index[f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"]
    simulation.lift(position)
    scores = simulation.scores(position)
    best = [node for node, score in enumerate(scores) if score == scores.max() >= 0]
    return simulation.node_name(random.choice(best)) if best else None
