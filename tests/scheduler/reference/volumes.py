"""The four volume filters."""

from kube_sunset.model.node import BETA_REGION, BETA_ZONE, REGION, ZONE
from kube_sunset.model.selectors import selects_node
from kube_sunset.model.storage import Claim
from tests.scheduler.reference.matching import selects

EBS_DISK = "awsElasticBlockStore"
EBS_DRIVER = "ebs.csi.aws.com"
NO_PROVISIONER = "kubernetes.io/no-provisioner"
GA_KEY = {ZONE: ZONE, REGION: REGION, BETA_ZONE: ZONE, BETA_REGION: REGION}


def claims_of(world, pod):
    """Return a pod's claims, with None for a missing one, and new ones for ephemeral volumes."""
    default = next((c.name for c in world.cluster.storage_classes if c.is_default), None)
    fresh = [
        Claim(
            pod.namespace,
            f"{pod.name}-{template.name}",
            storage_class=default if template.storage_class is None else template.storage_class,
            access_modes=template.access_modes,
            size=template.size,
            phase="Pending",
        )
        for template in pod.spec.ephemeral_claims
    ]
    return [world.cluster.claim_by_key.get(f"{pod.namespace}/{n}") for n in pod.claims] + fresh


def class_of(world, claim):
    return next((c for c in world.cluster.storage_classes if c.name == claim.storage_class), None)


def volume_restrictions(world, pod, node):
    exclusive = [c for c in claims_of(world, pod) if c and "ReadWriteOncePod" in c.access_modes]
    if any(c in claims_of(world, other) for other, _ in world.residents() for c in exclusive):
        return False
    return not any(
        (mine.kind, mine.identity) == (theirs.kind, theirs.identity)
        and (mine.kind == EBS_DISK or not (mine.read_only and theirs.read_only))
        for mine in pod.spec.inline_disks
        for neighbour in world.on(node)
        for theirs in neighbour.spec.inline_disks
    )


def node_volume_limits(world, pod, node):
    volumes = world.cluster.volume_by_name

    def disks(pod):
        found = {(EBS_DRIVER, d.identity) for d in pod.spec.inline_disks if d.kind == EBS_DISK}
        for claim in filter(None, claims_of(world, pod)):
            if volume := volumes.get(claim.volume_name):
                found.add((volume.driver, volume.handle))
            elif storage_class := class_of(world, claim):
                found.add((storage_class.provisioner, f"{claim.namespace}/{claim.name}"))
        return found

    attached = {disk for neighbour in world.on(node) for disk in disks(neighbour)}
    attached |= {
        (attachment.driver, volumes[attachment.volume_name].handle)
        for attachment in world.cluster.attachments
        if attachment.node_name == node.name
    }
    after = [driver for driver, _ in attached | disks(pod)]
    return all(
        after.count(driver) <= node.volume_limits[driver]
        for driver, _ in disks(pod) - attached
        if driver in node.volume_limits
    )


def volume_binding(world, pod, node):
    claims = claims_of(world, pod)
    if any(claim is None or claim.deleting or claim.phase == "Lost" for claim in claims):
        return False
    free = sorted(world.cluster.volumes, key=lambda volume: volume.size)
    for claim in sorted(claims, key=lambda claim: claim.size):
        if claim.volume_name:
            volume = world.cluster.volume_by_name.get(claim.volume_name)
            if not (volume and _reaches(volume, node)):
                return False
            continue
        storage_class = class_of(world, claim)
        if not (storage_class and storage_class.waits_for_consumer):
            return False
        if claim.selected_node not in ("", node.name):
            return False
        match = next((v for v in free if _suits(v, claim) and _reaches(v, node)), None)
        if match and not claim.selected_node:
            free.remove(match)
        elif not _can_provision(world, storage_class, claim, node):
            return False
    return True


def _reaches(volume, node):
    return selects_node(volume.required_nodes, "", node.labels)


def _suits(volume, claim):
    reserved = volume.claim == f"{claim.namespace}/{claim.name}"
    return (
        (reserved or (volume.phase == "Available" and not volume.claim))
        and (volume.storage_class, volume.volume_mode) == (claim.storage_class, claim.volume_mode)
        and volume.size >= claim.size
        and set(claim.access_modes) <= set(volume.access_modes)
        and (claim.selector is None or claim.selector.matches(volume.labels))
    )


def _can_provision(world, storage_class, claim, node):
    has_room = storage_class.provisioner not in world.cluster.capacity_drivers or any(
        capacity.storage_class == storage_class.name
        and capacity.size >= claim.size
        and selects(capacity.nodes, node.labels)
        for capacity in world.cluster.storage_capacities
    )
    allowed = selects_node(storage_class.allowed_nodes, "", node.labels)
    return storage_class.provisioner != NO_PROVISIONER and allowed and has_room


def volume_zone(world, pod, node):
    if not any(key in node.labels for key in GA_KEY):
        return True
    names = [claim.volume_name for claim in claims_of(world, pod) if claim]
    return all(
        node.labels.get(key, node.labels.get(GA_KEY[key])) in values.split("__")
        for volume in filter(None, map(world.cluster.volume_by_name.get, names))
        for key, values in volume.labels.items()
        if key in GA_KEY
    )
