"""The cluster's workloads, each with the pods that it has and a way to make more."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from kube_sunset.model.autoscaling import HorizontalAutoscaler
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.frozen import FrozenMap, Resources
from kube_sunset.model.history import PastWorkload, WorkloadKey, workload_key
from kube_sunset.model.node import HOSTNAME, MANAGED_GROUP, NODE_POOL, Node
from kube_sunset.model.pod import Container, Owner, Pod, PodSpec
from kube_sunset.model.requests import CPU, requested
from kube_sunset.model.selectors import Toleration
from kube_sunset.model.situation import Situation
from kube_sunset.model.workloads import Controller
from kube_sunset.scheduler.new_node.labels import chosen_labels

# A pod with no node would count as Pending, and no node has this name.
_NOT_YET = "(not yet)"
# One of these that the snapshot lacks was deleted. Other owners come and go with their pods.
_LASTING_KINDS = (
    "Deployment",
    "StatefulSet",
    "ReplicaSet",
    "ReplicationController",
    "CronJob",
    "DaemonSet",
    "Node",
)
_REVISION_LABEL = "pod-template-hash"
# Up to this many replicas, the default maxUnavailable of 25% rounds down to none.
_MOST_THAT_MUST_SURGE = 3


@dataclass(slots=True)
class Workload:
    namespace: str
    kind: str
    name: str
    # What its next pod will be like.
    model: Pod
    # Positions in the cluster's pods.
    pods: list[int] = field(default_factory=list)
    controller: Controller | None = None
    autoscaler: HorizontalAutoscaler | None = None
    # Its row in the history.
    row: int | None = None
    # The replicas that its controller asks for, where those are not the pods that it has.
    wanted: int | None = None

    @property
    def replicas(self) -> int:
        return len(self.pods)

    @property
    def due(self) -> int:
        """Its replicas once its controller has caught up."""
        return self.replicas if self.wanted is None else self.wanted

    @property
    def requests(self) -> Resources:
        return requested(self.model.spec)

    @property
    def placement(self) -> Hashable:
        """Workloads that differ in this may have nodes of their own."""
        spec = self.model.spec
        tolerated = frozenset(each for each in spec.tolerations if each.effect != "NoExecute")
        return spec.node_selector, spec.required_nodes, tolerated

    @property
    def needs_own_node(self) -> bool:
        spec = self.model.spec
        shuns = any(term.topology_key == HOSTNAME for term in spec.anti_affinity)
        return shuns or any(container.host_ports for container in spec.containers)

    @property
    def rolls_out(self) -> bool:
        """In a dump with no ReplicaSets, only a label shows that a pod is a Deployment's."""
        if self.kind == "ReplicaSet" and self.controller is None:
            return _REVISION_LABEL in self.model.labels
        return self.kind in ("Deployment", "Rollout")

    def must_surge(self, replicas: int) -> bool:
        """Whether its rollout ends only if a new pod can run before any old one stops."""
        if not (replicas and self.rolls_out):
            return False
        if self.controller and self.controller.template:
            steps = self.controller.rollout_steps(replicas)
            return steps is not None and steps[1] == 0
        # The strategy is unknown. Argo starts a canary or a preview first, at any size.
        return self.kind == "Rollout" or replicas <= _MOST_THAT_MUST_SURGE

    def extra_pods(self, cluster: Cluster, count: int) -> list[Pod]:
        pod = replace(
            self.model, name=f"{self.name or self.kind} (a further replica)", node_name=_NOT_YET
        )
        controller = self.controller
        if not (controller and controller.claim_templates):
            return [pod] * count
        # A StatefulSet's replica gets the claims that it had before, or new ones.
        first, pods = controller.first_ordinal + self.replicas, []
        for ordinal in range(first, first + count):
            names = {
                each: f"{each.name}-{self.name}-{ordinal}" for each in controller.claim_templates
            }
            kept = {
                each: n
                for each, n in names.items()
                if f"{self.namespace}/{n}" in cluster.claim_by_key
            }
            fresh = (*pod.spec.ephemeral_claims, *(each for each in names if each not in kept))
            claims = (*controller.template_claims, *kept.values())
            pods.append(replace(pod, claims=claims, spec=replace(pod.spec, ephemeral_claims=fresh)))
        return pods

    def next_revision(self) -> Pod | None:
        """A pod of its next rollout, if its hard rules tell that apart from the present pods."""
        template = self.controller.template if self.controller else None
        if template is None:
            return None
        keys = [each.match_label_keys for each in template.anti_affinity]
        keys += [each.match_label_keys for each in template.spread if each.hard]
        if not any(_REVISION_LABEL in each for each in keys):
            return None
        # The API server has written the present revision into the pod's own selectors.
        spec = replace(
            self.model.spec, spread=template.spread, anti_affinity=template.anti_affinity
        )
        labels = FrozenMap({**self.model.labels, _REVISION_LABEL: "(next)"})
        return replace(
            self.model,
            name=f"{self.name} (a new replica)",
            node_name=_NOT_YET,
            spec=spec,
            labels=labels,
        )


def find_workloads(situation: Situation) -> list[Workload]:
    """Those that have pods, those that have a template, and those that only the history knows."""
    cluster, history = situation.cluster, situation.history
    found, on_fargate = _with_pods(cluster)
    for controller in cluster.controllers:
        key = controller.namespace, controller.kind, controller.name
        if key in found:
            found[key].controller = controller
        elif (
            controller.template
            and controller.kind in ("Deployment", "StatefulSet", "CronJob")
            and key not in on_fargate
        ):
            found[key] = Workload(
                *key, _from_template(controller, controller.template), [], controller
            )
    # An HPA may name an operator's object, which owns the workload.
    owned = {
        (each.namespace, owner.kind, owner.name): each
        for each in (found.values() if cluster.horizontal_autoscalers else ())
        if each.pods and (owner := cluster.workload_of(each.model))
    }
    for scaler in cluster.horizontal_autoscalers:
        key = scaler.namespace, scaler.target_kind, scaler.target_name
        if target := found.get(key) or owned.get(key):
            target.autoscaler = scaler
    outgoing = [
        old
        for key, each in found.items()
        if key not in on_fargate and (old := _catch_up(cluster, each))
    ]
    for row, past in enumerate(history.workloads if history else ()):
        if past.key not in found and past.periods and past.kind not in _LASTING_KINDS:
            found[past.key] = Workload(*past.key, _from_history(situation, past))
        if workload := found.get(past.key):
            workload.row = row
            # The pods of a row with no name differ, so a further one is of their mean size.
            if past.periods and not (past.name or workload.autoscaler):
                workload.model = _raised(_from_history(situation, past), past.periods[-1].requests)
            elif past.periods and not workload.pods:
                workload.model = _raised(workload.model, past.periods[-1].requests)
    live = (each for each in found.values() if not (each.controller and each.controller.deleting))
    return [*live, *outgoing]


def deleted_workloads(situation: Situation, found: Iterable[Workload]) -> list[Workload]:
    """Those that ran in the history and are gone for good. They count for the past alone."""
    history, rows = situation.history, {each.row for each in found}
    assert history
    last = int(history.observed.nonzero()[0][-1])
    return [
        Workload(*past.key, _in_any_copy(situation, past), row=row)
        for row, past in enumerate(history.workloads)
        if row not in rows
        and past.periods
        and past.kind not in ("DaemonSet", "Node")
        and not history.replicas[row, last]
        and not any(name.startswith("fargate") for name in past.nodes)
    ]


def _in_any_copy(situation: Situation, past: PastWorkload) -> Pod:
    """A pod that will not come back must not tie its group to its name."""
    pod = _raised(_from_history(situation, past), past.periods[-1].requests)
    node = next(nodes_like(situation, past), None)
    if not (pod.spec.node_selector and node and node.name in situation.group_by_node):
        return pod
    labels = chosen_labels(situation.group_by_node[node.name].nodes)
    return replace(pod, spec=replace(pod.spec, node_selector=FrozenMap(labels)))


def _catch_up(cluster: Cluster, workload: Workload) -> Workload | None:
    """Allow for the pods that its controller has yet to make, and return those that they replace.

    A rollout that is paused or under way matters if its pods are larger, or go to other nodes.
    """
    controller = workload.controller
    if not (controller and controller.template and controller.replicas) or controller.deleting:
        return None
    is_deployment = controller.kind == "Deployment" and cluster.has_read("ReplicaSet")
    if (is_deployment or controller.kind == "StatefulSet") and controller.replicas > workload.due:
        workload.wanted = controller.replicas
    if not is_deployment:
        return None
    new, old, needed = controller.template, set(), Counter[str]()
    for owner, pod in {cluster.pods[at].owner: cluster.pods[at] for at in workload.pods}.items():
        revision = cluster.controller(pod.namespace, owner)
        if not (revision and (was := revision.template)) or was == new:
            continue
        more = Counter(requested(new)) - Counter(requested(was))
        moves = new.node_selector != was.node_selector or new.required_nodes != was.required_nodes
        if more or moves:
            old.add(owner)
            # A running pod shows what webhooks add to a template.
            needed |= Counter(requested(pod.spec)) + more
    if not old:
        return None
    going = [at for at in workload.pods if cluster.pods[at].owner in old]
    workload.pods = [at for at in workload.pods if cluster.pods[at].owner not in old]
    workload.model = _raised(_from_template(controller, new), FrozenMap(needed))
    workload.wanted = controller.replicas
    return Workload(
        workload.namespace, "ReplicaSet", workload.name, cluster.pods[going[0]], going, wanted=0
    )


def _with_pods(cluster: Cluster) -> tuple[dict[WorkloadKey, Workload], set[WorkloadKey]]:
    """Those on Fargate need no node, and are returned apart."""
    by_owner: dict[tuple[str, Owner | None], list[int]] = defaultdict(list)
    for position, pod in enumerate(cluster.pods):
        if not pod.deleted:
            by_owner[pod.namespace, pod.owner].append(position)
    found: dict[WorkloadKey, Workload] = {}
    on_fargate = set()
    for pods in by_owner.values():
        pod = cluster.pods[pods[-1]]
        node = cluster.node_by_name.get(pod.node_name)
        if node and node.is_fargate:
            on_fargate.add(workload_key(cluster, pod))
        elif not pod.dies_with_node:
            key = workload_key(cluster, pod)
            model = (
                replace(pod, statuses=(), nominated_node="")
                if pod.statuses or pod.nominated_node
                else pod
            )
            found.setdefault(key, Workload(*key, model)).pods += pods
    return found, on_fargate


def _from_template(controller: Controller, spec: PodSpec) -> Pod:
    owner = Owner(controller.kind, controller.name)
    labels, claims = controller.template_labels, controller.template_claims
    return Pod(
        controller.namespace, controller.name, spec, labels=labels, owner=owner, claims=claims
    )


def _from_history(situation: Situation, past: PastWorkload) -> Pod:
    """Only its requests are known. If it ran on tainted nodes, it is taken to need their group."""
    owner = Owner(past.kind, past.name or "(various)")
    pod = Pod(past.namespace, owner.name, PodSpec((Container("main"),)), owner=owner)
    node = next(nodes_like(situation, past), None)
    if node and (taints := node.own_taints):
        tolerations = tuple(Toleration(each.key, "Exists") for each in taints)
        group = {key: node.labels[key] for key in (MANAGED_GROUP, NODE_POOL) if key in node.labels}
        pod = replace(
            pod, spec=replace(pod.spec, tolerations=tolerations, node_selector=FrozenMap(group))
        )
    return pod


def nodes_like(situation: Situation, past: PastWorkload) -> Iterator[Node]:
    """Yield the nodes that it ran on, and then a present node of each group of those that went."""
    assert situation.history
    nodes = situation.cluster.node_by_name
    yield from (nodes[name] for name in past.nodes if name in nodes)
    gone = (each.group for each in situation.history.nodes if each.name in past.nodes)
    yield from (situation.groups[name].nodes[0] for name in gone if name in situation.groups)


def _raised(pod: Pod, past: Resources) -> Pod:
    """Add what webhooks and LimitRanges gave its past pods beyond the template, as overhead."""
    asked, overhead = requested(pod.spec), dict(pod.spec.milli_overhead)
    for name, amount in past.items():
        if (more := amount - asked.get(name, 0)) > 0:
            overhead[name] = overhead.get(name, 0) + more * (1 if name == CPU else 1000)
    return replace(pod, spec=replace(pod.spec, milli_overhead=FrozenMap(overhead)))
