"""Rules on data that would be lost, or that could not follow a pod."""

from collections.abc import Iterator

from kube_sunset.drain.cohorts import Cohort
from kube_sunset.drain.facts import Facts
from kube_sunset.drain.finding import Finding
from kube_sunset.model.reasons import Code, ObjectRef
from kube_sunset.model.units import counted

SAFE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
CLAIM_KIND = "PersistentVolumeClaim"
VOLUME_KIND = "PersistentVolume"
_MANY_NODES = frozenset({"ReadWriteMany", "ReadOnlyMany"})


def local_storage(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    pod = cohort.pod
    if pod.spec.local_volumes and facts.settings.skip_nodes_with_local_storage:
        # Cluster Autoscaler does not trim the names, and we must agree with it.
        safe = pod.annotations.get(SAFE_VOLUMES, "").split(",")
        if names := [name for name in pod.spec.local_volumes if name not in safe]:
            yield Finding(
                Code.LOCAL_STORAGE,
                f"keeps data on its node's disk, in {counted(len(names), 'volume')} "
                f"({', '.join(names)})",
            )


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
