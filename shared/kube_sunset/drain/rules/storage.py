"""Rules on data that would be lost, or that could not follow a pod."""

import re
from collections.abc import Iterable, Iterator

from kube_sunset.drain.cohorts import Cohort
from kube_sunset.drain.facts import Facts
from kube_sunset.drain.rules.controllers import KARPENTER
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.drain import Finding
from kube_sunset.model.node import Node
from kube_sunset.model.pod import Pod, PodSpec
from kube_sunset.model.reasons import Code, ObjectRef, Reason
from kube_sunset.model.requests import requested
from kube_sunset.model.selectors import CORDON_TAINT, NodeSelector, selects_node, tolerated
from kube_sunset.model.storage import MIGRATED
from kube_sunset.model.units import counted, listed

SAFE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
CLAIM_KIND = "PersistentVolumeClaim"
VOLUME_KIND = "PersistentVolume"
_NODE_KEY = re.compile(r"(?:host|node|instance)-?(?:name|id)$|[/.]node$", re.IGNORECASE)
_MANY_NODES = frozenset({"ReadWriteMany", "ReadOnlyMany"})


def local_storage(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    names = [name for name, exemption in disk_volumes(cohort.pod, facts).items() if not exemption]
    # A storage system's pod has a reason of its own, which does not call its disks scratch.
    if names and not ((operator := facts.operator(cohort)) and operator.evicted == "holds-data"):
        yield Finding(
            Code.LOCAL_STORAGE,
            f"keeps data on its node's disk, in {counted(len(names), 'volume')} "
            f"({', '.join(names)})",
        )


def disk_volumes(pod: Pod, facts: Facts) -> dict[str, str | None]:
    """Return the volumes that block Cluster Autoscaler, each with what exempts it here."""
    if not (pod.spec.local_volumes and facts.settings.skip_nodes_with_local_storage):
        return {}
    # Cluster Autoscaler does not trim the names, and we must agree with it.
    safe = pod.annotations.get(SAFE_VOLUMES, "").split(",")
    scratch = facts.scratch_volumes(pod.spec)
    otherwise = KARPENTER if facts.follows_karpenter(pod) else None
    return {
        name: scratch.get(name, otherwise) for name in pod.spec.local_volumes if name not in safe
    }


def missing_driver(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    """The scheduler binds a pod to a node that lacks its volume's driver, and it never starts."""
    pod, spec = cohort.pod, cohort.pod.spec
    if not (pod.claims or spec.ephemeral_claims or spec.csi_drivers or spec.inline_disks):
        return
    if not (pod.owner and any(facts.nodes_without_driver.values())):
        return
    drivers, places = _drivers_and_places(pod, facts)
    # A volume that works here with no driver, as an in-tree one may, needs none.
    own = facts.cluster.node_by_name[pod.node_name].csi_drivers
    for driver in sorted(drivers if own is None else drivers & own):
        key = (driver, spec, places)
        if key not in facts.driverless_by_constraints:
            lacking = facts.nodes_without_driver.get(driver, ())
            suiting = (node for node in lacking if _may_receive(node, spec, places, facts))
            facts.driverless_by_constraints[key] = next(suiting, None)
        if node := facts.driverless_by_constraints[key]:
            yield Finding(
                Code.NO_DRIVER,
                f"needs the CSI driver {driver}, and could be scheduled to a node that lacks it, "
                f"such as {node.name}; run the driver there, or keep the pod off that node",
                ObjectRef(kind="CSINode", name=node.name),
            )


def _drivers_and_places(pod: Pod, facts: Facts) -> tuple[set[str], tuple[NodeSelector, ...]]:
    cluster, spec = facts.cluster, pod.spec
    drivers = {*spec.csi_drivers, *(MIGRATED.get(disk.kind, "") for disk in spec.inline_disks)}
    places: list[NodeSelector] = []
    classes = [claim.storage_class for claim in spec.ephemeral_claims]
    for name in pod.claims:
        if (claim := cluster.claim_by_key.get(f"{pod.namespace}/{name}")) is None:
            continue
        if volume := cluster.volume_by_name.get(claim.volume_name):
            drivers.add(volume.driver)
            places.append(volume.required_nodes)
        else:
            classes.append(claim.storage_class)
    for storage_class in filter(None, map(facts.storage_classes.get, classes)):
        drivers.add(storage_class.provisioner)
        places.append(storage_class.allowed_nodes)
    return drivers, tuple(places)


def _may_receive(node: Node, spec: PodSpec, places: tuple[NodeSelector, ...], facts: Facts) -> bool:
    """Free room is no protection, since pods come and go. A new node is like those of its group."""
    too_small = any(n > node.allocatable.get(name, 0) for name, n in requested(spec).items())
    if (node.unschedulable or too_small) and not facts.may_add_nodes:
        return False
    taints = (t for t in node.taints if t.effect != "PreferNoSchedule" and t != CORDON_TAINT)
    return (
        spec.node_selector.items() <= node.labels.items()
        and all(selects_node(p, node.name, node.labels) for p in (spec.required_nodes, *places))
        and all(tolerated(taint, spec.tolerations) for taint in taints)
    )


def idle_local_volumes(leaving: Iterable[Cohort], facts: Facts) -> Iterator[tuple[str, Reason]]:
    """Yield the nodes that alone can reach a bound volume. One in use pins its pod instead."""
    cluster = facts.cluster
    named = {each.required_nodes for each in cluster.volumes}
    tied = {selector: _only_node(selector, cluster) for selector in named}
    if not any(tied.values()):
        return
    settled = {f"{c.pod.namespace}/{name}" for c in leaving for name in c.pod.claims}
    settled |= {
        f"{pod.key}-{own.name}" for pod in cluster.pods for own in pod.spec.ephemeral_claims
    }
    for volume in cluster.volumes:
        claim, node = cluster.claim_by_key.get(volume.claim), tied[volume.required_nodes]
        wanted = not claim.deleting if claim else CLAIM_KIND in facts.unread_kinds
        if node and wanted and volume.phase == "Bound" and volume.claim not in settled:
            namespace, _, name = volume.claim.partition("/")
            ref = ObjectRef(kind=CLAIM_KIND, namespace=namespace, name=name)
            message = (
                f"{ref} is bound to {volume.name}, which exists only on this node. Its data would "
                "be lost, and its pod could never start again. Move the data or delete the claim."
            )
            yield node, Reason(code=Code.LOCAL_VOLUME, message=message, object=ref)


def retained_local_volumes(facts: Facts) -> Iterator[str]:
    """No pod can ask for a Released volume, but its data was kept on purpose."""
    cluster = facts.cluster
    found = [
        f"{each.name} on {node}"
        for each in cluster.volumes
        if each.phase == "Released" and (node := _only_node(each.required_nodes, cluster))
    ]
    if found:
        yield (
            "The data of Released local volumes is taken to be unwanted, and is lost if their "
            f"node goes: {listed(found, 3)}."
        )


def _only_node(selector: NodeSelector, cluster: Cluster) -> str | None:
    """A zone or a group that has one node today does not count: the selector must name a node."""
    found: set[str] = set()
    for term in selector or ():
        names = [each for each in term.expressions + term.fields if each.operator == "In"]
        for key, value in ((each.key, value) for each in names for value in each.values):
            if value in cluster.node_by_name or _NODE_KEY.search(key):
                found.update(cluster.nodes_by_label.get((key, value), ()))
                found.update({value} & cluster.node_by_name.keys())
    return found.pop() if len(found) == 1 else None


def unavailable_volume(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    for name in cohort.pod.claims:
        if fault := _fault(f"{cohort.pod.namespace}/{name}", facts):
            claim = ObjectRef(kind=CLAIM_KIND, namespace=cohort.pod.namespace, name=name)
            yield Finding(Code.VOLUME, f"uses {claim}, {fault}", claim)


def scarce_ephemeral_volume(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    """Each successor gets a new volume, and the simulation does not count those off a supply."""
    for claim in cohort.pod.spec.ephemeral_claims:
        if scarce := facts.scarce_storage_classes.get(claim.storage_class):
            yield Finding(
                Code.NOT_MODELLED,
                f"has the ephemeral volume {claim.name} of StorageClass {scarce}, "
                "whose limited supply is not simulated",
            )


def _fault(key: str, facts: Facts) -> str | None:
    """A kind that could not be listed has a rule of its own."""
    cluster = facts.cluster
    claim = cluster.claim_by_key.get(key)
    if claim is None:
        return None if CLAIM_KIND in cluster.forbidden_kinds else "which was not found"
    if claim.deleting:
        return "which is being deleted"
    if claim.phase == "Lost":
        return "which has lost its volume"
    volume = cluster.volume_by_name.get(claim.volume_name)
    if claim.volume_name and volume is None and VOLUME_KIND not in cluster.forbidden_kinds:
        return f"whose {VOLUME_KIND} {claim.volume_name} was not found"
    if volume and volume.deleting:
        return f"whose {VOLUME_KIND} {volume.name} is being deleted"
    users = len(facts.users_by_claim.get(key, ()))
    if users > 1 and _MANY_NODES.isdisjoint((volume or claim).access_modes):
        return f"which {users} pods share and only one node can mount (ReadWriteOnce)"
    return None
