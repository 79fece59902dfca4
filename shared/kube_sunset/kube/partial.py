"""Tells a dump that lacks pods from a cluster that is idle. In both, nodes look empty.

Kinds are listed at different moments, so a few pods that are counted and absent prove nothing.
Only counts of pods that exist are used: a controller that cannot create its pods raises no alarm.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from kube_sunset.kube.kinds import kubectl_line
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.frozen import Labels
from kube_sunset.model.selectors import Selector
from kube_sunset.model.units import counted, listed

# From this many nodes on, a fleet that runs nothing is less likely than a narrow dump.
LARGE_FLEET = 10

_SYSTEM = re.compile(r"kube-.*|openshift(-.*)?|amazon-.*")


@dataclass(frozen=True)
class Scope:
    """What the reader knows of how the input was taken."""

    # Those in which any object was seen, even a finished pod.
    namespaces: frozenset[str] = frozenset()
    # Pods are known to have been asked for in every namespace.
    all_namespaces: bool = False
    # What the input itself says about missing pods, as an error report does.
    admitted: str = ""


class Sign(NamedTuple):
    text: str
    # Otherwise it may have an innocent cause, and is worth only a warning.
    decisive: bool


def judged(cluster: Cluster, scope: Scope, *, allow_partial: bool) -> Cluster:
    """Return the cluster with warnings, and marked if pods are missing. Or refuse it."""
    index = _PodIndex(cluster)
    signs = [
        *_absent_replicas(cluster, index),
        *_absent_budget_pods(cluster, index),
        *_absent_system_pods(cluster, scope),
        *_volumes_without_pods(cluster, scope),
        *_unread_claims(cluster, scope),
        *_idle_fleet(cluster, scope),
    ]
    found = "; ".join([sign.text for sign in signs if sign.decisive][:2]) or scope.admitted
    if not found:
        doubts = (f"Pods may be missing, so check the plan: {sign.text}." for sign in signs)
        return replace(cluster, warnings=(*cluster.warnings, *doubts))
    if not allow_partial:
        raise BadInputError(
            f"pods are missing, so nodes would look emptier than they are: {found}. "
            "To plan anyway, add --allow-partial. For a whole dump, run `kube-sunset snapshot`, "
            f"or: {kubectl_line()}"
        )
    warning = f"Pods are missing, so the plan may retire nodes that are in use: {found}."
    return replace(cluster, partial=True, warnings=(warning, *cluster.warnings))


def _covers_all_namespaces(cluster: Cluster, scope: Scope) -> bool:
    """`kubectl get -n` lists every Namespace too, but the objects of only one."""
    names = cluster.namespace_labels.keys()
    # A must-gather has `default`, and of the other Namespaces only OpenShift's own.
    every_name = "kube-public" in names or (
        "default" in names and not any(name.startswith("openshift") for name in names)
    )
    return scope.all_namespaces or (
        every_name and (len(scope.namespaces) > 1 or not _of_users(frozenset(names)))
    )


def _of_users(namespaces: frozenset[str]) -> set[str]:
    return {name for name in namespaces if name != "default" and not _SYSTEM.fullmatch(name)}


def _is_narrow(cluster: Cluster, scope: Scope) -> bool:
    """Say whether nothing shows that the dump looked beyond the system's own namespaces."""
    return not _covers_all_namespaces(cluster, scope) and (
        not _of_users(scope.namespaces) or _is_cluster_info(cluster, scope)
    )


def _is_cluster_info(cluster: Cluster, scope: Scope) -> bool:
    """`kubectl cluster-info dump` has these kinds, of kube-system and the current namespace."""
    absent = cluster.absent_kinds
    return (
        absent.isdisjoint(("ReplicationController", "DaemonSet"))
        and absent.issuperset(("Namespace", "StatefulSet"))
        and len(scope.namespaces) <= 2
    )


class _PodIndex:
    def __init__(self, cluster: Cluster) -> None:
        self._counts = Counter((pod.namespace, pod.labels) for pod in cluster.pods)
        self._having: defaultdict[tuple[str, ...], list[Labels]] = defaultdict(list)
        for namespace, labels in self._counts:
            for label in ((), *labels.items()):
                self._having[namespace, *label].append(labels)

    def matching(self, namespace: str, selector: Selector) -> Iterator[int]:
        """Yield the number of pods for each set of labels that matches."""
        exact = (
            self._having[namespace, each.key, *each.values]
            for each in selector.requirements
            if each.operator == "In" and len(each.values) == 1
        )
        candidates = min(exact, key=len, default=self._having[namespace,])
        return (self._counts[namespace, each] for each in candidates if selector.matches(each))


def _absent_replicas(cluster: Cluster, index: _PodIndex) -> Iterator[Sign]:
    present = Counter(
        (pod.namespace, pod.owner.kind, pod.owner.name) for pod in cluster.pods if pod.owner
    )
    own: Counter[tuple[str, str, str]] = Counter()
    of_children: Counter[tuple[str, str, str]] = Counter()
    found: Counter[tuple[str, str, str]] = Counter()
    for each in cluster.controllers:
        key = each.namespace, each.kind, each.name
        if each.deleting:
            continue
        # By Deployment, since a rollout's newest ReplicaSet may be younger than the list of pods.
        if each.kind == "ReplicaSet" and each.owner:
            parent = each.namespace, each.owner.kind, each.owner.name
            of_children[parent] += each.counted_pods
            found[parent] += present[key]
        else:
            own[key] = each.counted_pods
    wanted = own | of_children
    found |= present
    # Owners may not tell, as when a dump has Deployments and no ReplicaSets.
    for each in cluster.controllers:
        key = each.namespace, each.kind, each.name
        if own[key] and not found[key] and each.selector:
            found[key] = sum(index.matching(each.namespace, each.selector))
    short = wanted - found
    if not short:
        return
    # A Job's pods come and go in seconds.
    gone = {key: n for key, n in short.items() if n == wanted[key] and key[1] != "Job"}
    inhabited = {pod.namespace for pod in cluster.pods}
    missing = short.total()
    decisive = (
        sum(gone.values()) >= max(2, len(cluster.pods) / 100)
        or sum(n for key, n in gone.items() if key[0] not in inhabited) >= 2
        or missing >= max(5, wanted.total() / 5)
    )
    if decisive or gone or missing >= max(3, wanted.total() / 20):
        key = max(gone or short, key=short.__getitem__)
        yield Sign(
            f"the snapshot lacks {counted(missing, 'pod')} that controllers count, such as "
            f"{short[key]:,} of the {wanted[key]:,} of {key[1]} {key[0]}/{key[2]}",
            decisive,
        )


def _absent_budget_pods(cluster: Cluster, index: _PodIndex) -> Iterator[Sign]:
    """`expectedPods` is what the owners want, and `currentHealthy` what there is."""
    empty = [
        each
        for each in cluster.budgets
        if each.current_healthy > 0
        and each.selector is not None
        and not each.stale
        and not any(index.matching(each.namespace, each.selector))
    ]
    if empty:
        most = max(empty, key=lambda each: each.current_healthy)
        yield Sign(
            f"PodDisruptionBudget {most.key} counts "
            f"{counted(most.current_healthy, 'healthy pod')}, and the snapshot has none of them",
            sum(each.current_healthy for each in empty) >= max(2, len(cluster.pods) / 100),
        )


def _absent_system_pods(cluster: Cluster, scope: Scope) -> Iterator[Sign]:
    """This is how a dump of one namespace, or by a label, looks."""
    namespaces = {pod.namespace for pod in cluster.pods}
    if scope.all_namespaces or any(map(_SYSTEM.fullmatch, namespaces)):
        return
    for node in cluster.nodes:
        # In Auto Mode the system's programs are not pods.
        if node.labels.get("eks.amazonaws.com/compute-type") != "auto" and any(
            "/kube-proxy" in image or "/amazon-k8s-cni" in image for image in node.images
        ):
            yield Sign(
                f"node {node.name} has the images of system pods, and the snapshot has no pod "
                f"of kube-system, only of {listed(sorted(namespaces), 3)}",
                True,
            )
            return


def _volumes_without_pods(cluster: Cluster, scope: Scope) -> Iterator[Sign]:
    attached = {each.node_name for each in cluster.attachments}
    # A dead node keeps its volumes after its pods are deleted.
    holders = [n for n in cluster.nodes if (n.volumes_in_use or n.name in attached) and n.is_ready]
    unexplained = [
        node
        for node in holders
        if not any(
            pod.claims or pod.spec.ephemeral_claims or pod.spec.inline_disks
            for pod in cluster.pods_by_node[node.name]
        )
    ]
    # Detaching takes a while, and sometimes sticks.
    least = 1 if _is_narrow(cluster, scope) and any(n.volumes_in_use for n in unexplained) else 2
    if len(unexplained) >= max(least, len(holders) / 2):
        yield Sign(
            f"volumes are attached to {counted(len(unexplained), 'node')} on which no pod uses "
            f"one, such as {unexplained[0].name}",
            not scope.all_namespaces,
        )


def _unread_claims(cluster: Cluster, scope: Scope) -> Iterator[Sign]:
    """A Bound volume's claim exists, so a namespace that shows nothing was not read."""
    if scope.all_namespaces or "PersistentVolumeClaim" in cluster.forbidden_kinds:
        return
    if "PersistentVolumeClaim" in cluster.absent_kinds and _of_users(scope.namespaces):
        return
    bound = (each.claim for each in cluster.volumes if each.phase == "Bound" and each.claim)
    if unread := sorted({claim.partition("/")[0] for claim in bound} - scope.namespaces):
        yield Sign(
            f"volumes are bound to claims in {counted(len(unread), 'namespace')} of which the "
            f"snapshot has nothing ({listed(unread, 3)})",
            True,
        )


def _idle_fleet(cluster: Cluster, scope: Scope) -> Iterator[Sign]:
    namespaces = sorted({pod.namespace for pod in cluster.pods})
    system = set(filter(_SYSTEM.fullmatch, namespaces))
    if not system or scope.all_namespaces:
        return
    busy = {p.node_name for p in cluster.pods if not (p.namespace in system or p.dies_with_node)}
    workers = [node for node in cluster.nodes if not node.is_control_plane]
    idle = sum(node.name not in busy for node in workers)
    narrow = _is_narrow(cluster, scope)
    cluster_info = narrow and _is_cluster_info(cluster, scope)
    large = len(workers) >= LARGE_FLEET and idle >= len(workers) * (0.5 if cluster_info else 0.9)
    unproven = large and not _covers_all_namespaces(cluster, scope)
    if cluster_info or unproven or len(system) == len(namespaces):
        yield Sign(
            f"every pod is in the namespace{'s' * (len(namespaces) > 1)} {listed(namespaces, 3)}, "
            "as in a dump taken without -A "
            f"(nodes with only system pods: {idle:,} of {len(workers):,})",
            narrow and large,
        )
