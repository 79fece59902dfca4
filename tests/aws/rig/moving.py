"""A cluster that lives on between readings: pods restart, workloads scale, and plans are done."""

import copy
import itertools

from kube_sunset.kube.snapshot import cluster_from_objects
from kube_sunset.scheduler.simulation import Simulation
from tests.support.objects import GROUP, HOSTNAME, INSTANCE_TYPE, ZONE


def name_of(item):
    return item["metadata"]["name"]


def owner_of(item):
    owner = (item["metadata"].get("ownerReferences") or [{}])[0]
    return owner.get("kind"), item["metadata"].get("namespace"), owner.get("name")


class MovingCluster:
    """The project's own simulation stands in for the scheduler."""

    def __init__(self, items):
        self.items, self._serial = copy.deepcopy(items), itertools.count()
        self._models = {owner_of(pod): copy.deepcopy(pod) for pod in self.of("Pod")}

    def of(self, kind):
        return [item for item in self.items if item["kind"] == kind]

    def replica_sets(self):
        keys = (
            ("ReplicaSet", s["metadata"]["namespace"], name_of(s)) for s in self.of("ReplicaSet")
        )
        return [key for key in keys if key in self._models]

    def pods_of(self, key):
        return [pod for pod in self.of("Pod") if owner_of(pod) == key]

    def scale(self, key, replicas):
        pods = self.pods_of(key)
        self._remove(pods[replicas:])
        self.items += [self._renamed(self._models[key]) for _ in range(replicas - len(pods))]
        (replica_set,) = self._named(key)
        for controller in (replica_set, *self._named(owner_of(replica_set))):
            controller["spec"]["replicas"] = replicas
            counts = ("replicas", "readyReplicas", "availableReplicas", "updatedReplicas")
            controller["status"] |= dict.fromkeys(counts, replicas)

    def restart(self, pod):
        self._remove([pod])
        self.items.append(self._renamed(pod))

    def change_a_little(self, random):
        """Restart a pod, or scale a workload by one."""
        key = random.choice(self.replica_sets())
        pods, change = self.pods_of(key), random.choice((-1, 0, 1))
        if change and len(pods) + change > 1:
            self.scale(key, len(pods) + change)
        else:
            self.restart(random.choice(pods))
        self.schedule()

    def schedule(self):
        """Return how many pods stay Pending."""
        simulation = Simulation(cluster_from_objects(self.items))
        waiting = [pod for pod in self.of("Pod") if not pod["spec"].get("nodeName")]
        for pod in waiting:
            position = simulation.pod_index[f"{pod['metadata']['namespace']}/{name_of(pod)}"]
            simulation.lift(position)
            if (scores := simulation.scores(position)).max() >= 0:
                simulation.place(position, int(scores.argmax()))
                self._bind(pod, simulation.node(int(scores.argmax())).name)
        return sum(not pod["spec"].get("nodeName") for pod in waiting)

    def add_node(self, like, name, **labels):
        node = copy.deepcopy(like)
        node["metadata"] |= {"name": name, "uid": f"uid-{name}"}
        node["metadata"]["labels"] |= {HOSTNAME: name, **labels}
        node["spec"]["providerID"] = f"aws:///{labels.get(ZONE, '')}/i-{next(self._serial):017}"
        self.items.append(node)
        for pod in self.pods_on(name_of(like)):
            if owner_of(pod)[0] == "DaemonSet":
                self.items.append(self._bind(self._renamed(pod), name))
        return node

    def pods_on(self, name):
        return [pod for pod in self.of("Pod") if pod["spec"].get("nodeName") == name]

    def carry_out(self, steps):
        """Pods that the steps do not list are left to the scheduler."""
        targets, suffix = {}, next(self._serial)
        for added in (each for step in steps for each in step["add"]):
            like = next(
                n for n in self.of("Node") if n["metadata"]["labels"][GROUP] == added["node_group"]
            )
            labels = {INSTANCE_TYPE: added["instance_type"], ZONE: added["zone"]}
            labels[GROUP] = added["new_group"] or added["node_group"]
            targets[added["name"]] = f"{added['name']}-{suffix}"
            node = self.add_node(like, targets[added["name"]], **labels)
            amounts = {k: f"{v}{'m' * (k == 'cpu')}" for k, v in added["allocatable"].items()}
            node["status"] |= {"allocatable": amounts, "capacity": amounts}
        homes = {(e["namespace"], e["name"]): e["to"] for step in steps for e in step["evict"]}
        for name in (name for step in steps for name in step["retire"]):
            self._remove([node for node in self.of("Node") if name_of(node) == name])
            for pod in self.pods_on(name):
                if owner_of(pod)[0] == "DaemonSet":
                    self._remove([pod])
                elif home := homes.get((pod["metadata"]["namespace"], name_of(pod))):
                    self._bind(pod, targets.get(home, home))
                else:
                    self.restart(pod)
        self.schedule()

    def _named(self, key):
        return [i for i in self.of(key[0]) if (i["metadata"]["namespace"], name_of(i)) == key[1:]]

    def _renamed(self, model):
        pod = copy.deepcopy(model)
        name = f"{owner_of(model)[2]}-n{next(self._serial):04}"
        pod["metadata"] |= {"name": name, "uid": f"uid-{name}"}
        pod["spec"].pop("nodeName", None)
        pod["status"] = {"phase": "Pending"}
        return pod

    def _bind(self, pod, node):
        pod["spec"]["nodeName"] = node
        pod["status"] = copy.deepcopy(self._models[owner_of(pod)]["status"])
        return pod

    def _remove(self, gone):
        ids = set(map(id, gone))
        self.items = [item for item in self.items if id(item) not in ids]
