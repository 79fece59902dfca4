"""The DaemonSet pods and static pods that start on a new node."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.frozen import FrozenMap
from kube_sunset.model.node import Node
from kube_sunset.model.pod import Owner, Pod, PodSpec
from kube_sunset.model.requests import CPU, requested
from kube_sunset.model.selectors import Taint, selects_node, tolerated
from kube_sunset.model.workloads import Controller

# Kind, namespace and name.
_Key = tuple[str, str, str]


@dataclass(frozen=True)
class Daemon:
    """`pod` is named after its DaemonSet, and is on no node."""

    pod: Pod
    # It is on a live node of the group, so it may start whatever its selector says.
    runs_in_group: bool

    @property
    def is_csi_driver(self) -> bool:
        containers = self.pod.spec.containers
        return any("driver-registrar" in each.name + each.image for each in containers)

    def selects(self, labels: Mapping[str, str]) -> bool:
        spec = self.pod.spec
        return self.pod.is_mirror or (
            spec.node_selector.items() <= labels.items()
            and selects_node(spec.required_nodes, "", labels)
        )


class Daemons:
    """Every DaemonSet and static pod of a cluster, from templates and from live pods."""

    def __init__(self, cluster: Cluster) -> None:
        self._sets = {
            (each.kind, each.namespace, each.name): each
            for each in cluster.controllers
            if each.kind == "DaemonSet"
        }
        self._on_node: dict[str, list[tuple[_Key, Pod]]] = defaultdict(list)
        self._example: dict[_Key, Pod] = {}
        for pod in cluster.pods:
            owner = pod.owner
            if (pod.annotations or (owner and owner.kind == "DaemonSet")) and pod.dies_with_node:
                key = _key(pod)
                self._on_node[pod.node_name].append((key, pod))
                self._example.setdefault(key, pod)

    def for_group(self, nodes: Sequence[Node], taints: Sequence[Taint]) -> list[Daemon]:
        """Return the daemons that start on a new node of the group if its labels suit them."""
        siblings: dict[_Key, dict[int, Pod]] = defaultdict(dict)
        for node in nodes:
            for key, pod in self._on_node.get(node.name, ()):
                siblings[key].setdefault(id(pod.spec), pod)
        found = []
        for key in sorted(self._sets.keys() | self._example.keys()):
            here = list(siblings[key].values())
            model = self._pod(key, here, nodes)
            if model and (here or _tolerates(model.spec, taints)):
                found.append(Daemon(model, runs_in_group=bool(here)))
        return found

    def _pod(self, key: _Key, siblings: list[Pod], nodes: Sequence[Node]) -> Pod | None:
        live = siblings[0] if siblings else self._example.get(key)
        daemon_set = self._sets.get(key)
        if daemon_set and (daemon_set.deleting or daemon_set.template_node_name):
            return None
        if daemon_set and daemon_set.template:
            pod = _from_template(daemon_set, daemon_set.template, live)
        elif live and (siblings or _may_select_another_type(live, nodes)):
            pod = Pod(live.namespace, key[2], live.spec, "", live.labels, live.annotations)
            pod = replace(pod, owner=live.owner, claims=live.claims)
        else:
            return None
        specs = [each.spec for each in siblings or filter(None, [live])]
        return replace(pod, spec=_raised(pod.spec, specs))


def _key(pod: Pod) -> _Key:
    if pod.is_mirror or pod.owner is None:
        return "Pod", pod.namespace, pod.name.removesuffix(f"-{pod.node_name}")
    return pod.owner.kind, pod.namespace, pod.owner.name


def _from_template(daemon_set: Controller, spec: PodSpec, live: Pod | None) -> Pod:
    return Pod(
        daemon_set.namespace,
        daemon_set.name,
        replace(spec, priority=live.spec.priority) if live else spec,
        labels=live.labels if live else daemon_set.template_labels,
        owner=Owner(daemon_set.kind, daemon_set.name, uid=daemon_set.uid),
        claims=live.claims if live else (),
    )


def _may_select_another_type(pod: Pod, nodes: Sequence[Node]) -> bool:
    """A live pod has lost its template's node affinity, and only its selector is left.

    If that suits a node of the group which has no such pod, the affinity keeps it away.
    """
    selector = pod.spec.node_selector.items()
    return not pod.is_mirror and not any(selector <= node.labels.items() for node in nodes)


def _tolerates(spec: PodSpec, taints: Iterable[Taint]) -> bool:
    return all(t.effect == "PreferNoSchedule" or tolerated(t, spec.tolerations) for t in taints)


def _raised(spec: PodSpec, live: Iterable[PodSpec]) -> PodSpec:
    """Add what a webhook, a LimitRange or an autoscaler gave the live pods, as overhead."""
    asked = requested(spec)
    extra: dict[str, int] = {}
    for amounts in set(map(requested, live)):
        for name, amount in amounts.items():
            if amount - asked.get(name, 0) > extra.get(name, 0):
                extra[name] = amount - asked.get(name, 0)
    if not extra:
        return spec
    overhead = dict(spec.milli_overhead)
    for name, amount in sorted(extra.items()):
        overhead[name] = overhead.get(name, 0) + amount * (1 if name == CPU else 1000)
    return replace(spec, milli_overhead=FrozenMap(overhead))
