"""Kinds that were not read. One that was refused holds a pod; one that a dump lacks warns."""

from collections.abc import Iterator

from kube_sunset.drain.budgets import BUDGET_KIND
from kube_sunset.drain.cohorts import LEAVING, Cohort, Fate
from kube_sunset.drain.facts import Facts
from kube_sunset.drain.rules.jobs import DEFAULT_BACKOFF_LIMIT
from kube_sunset.drain.rules.storage import CLAIM_KIND, VOLUME_KIND
from kube_sunset.model.drain import Finding, is_checked
from kube_sunset.model.reasons import Code, ObjectRef

# What is taken for granted of a dump that has none of a kind.
_ASSUMED = {
    BUDGET_KIND: "no budget limits an eviction",
    **dict.fromkeys(
        ("ReplicaSet", "ReplicationController", "StatefulSet", "Job"),
        "pods' controllers exist, and would recreate them unchanged",
    ),
    "DaemonSet": "the DaemonSets that own pods exist",
    "CSINode": "nodes can attach any number of volumes",
    "StorageClass": "a claim that is not bound yet has no class",
    "Namespace": "a namespaceSelector can match a namespace only by its name",
}


def forbidden_kind(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    for kind in sorted(_needed(cohort, facts, facts.cluster.forbidden_kinds)):
        yield Finding(
            Code.UNREADABLE,
            f"cannot be judged, because {kind} objects could not be listed",
            ObjectRef(kind="Kind", name=kind),
        )


def absence_warnings(cohorts: list[Cohort], facts: Facts) -> list[str]:
    absent = facts.cluster.absent_kinds.intersection(_ASSUMED)
    missed: set[str] = set()
    for cohort in cohorts:
        if cohort.fate in LEAVING or cohort.fate is Fate.DAEMON:
            missed |= _needed(cohort, facts, absent)
    assumed = {kind: _ASSUMED[kind] for kind in sorted(missed)}
    if leaving := [each for each in cohorts if each.fate in LEAVING]:
        assumed |= _of_newer_kinds(leaving, facts)
    if not assumed:
        return []
    *others, last = assumed
    kinds = f"{', '.join(others)} or {last}" if others else last
    clauses = "; that ".join(dict.fromkeys(assumed.values()))
    return [f"The snapshot has no {kinds} objects, so the plan assumes that {clauses}."]


def _of_newer_kinds(leaving: list[Cohort], facts: Facts) -> Iterator[tuple[str, str]]:
    """Yield what is assumed of the kinds that a snapshot of the first release lacks."""
    absent = facts.cluster.absent_kinds
    if "ResourceQuota" in absent:
        text = "no quota refuses an evicted pod's successor"
        jobs = (each.controller.retries for each in leaving if each.controller)
        if any(each and each.backoff_limit is None for each in jobs):
            text += f"; that a Job with no backoffLimit in it has {DEFAULT_BACKOFF_LIMIT} retries"
        yield "ResourceQuota", text
    if facts.estimates_peak and "HorizontalPodAutoscaler" in absent:
        yield "HorizontalPodAutoscaler", "no HPA adds replicas"


def _needed(cohort: Cohort, facts: Facts, kinds: frozenset[str]) -> frozenset[str]:
    """Return those of `kinds` that the verdict on a pod depends on."""
    if not kinds:
        return kinds
    pod = cohort.pod
    needed = [cohort.built_in_kind]
    if cohort.fate is Fate.DAEMON:
        checked = facts.settings.skip_nodes_with_custom_controller_pods
        return kinds.intersection(needed if checked else ())
    if is_checked(pod):
        needed.append(BUDGET_KIND)
    if pod.claims or pod.spec.ephemeral_claims:
        needed += CLAIM_KIND, VOLUME_KIND, "CSINode", "VolumeAttachment"
        if _needs_new_volume(cohort, facts):
            needed += "StorageClass", "CSIDriver", "CSIStorageCapacity"
    if "Namespace" in kinds and _needs_namespace_labels(cohort, facts):
        needed.append("Namespace")
    return kinds.intersection(needed)


def _needs_new_volume(cohort: Cohort, facts: Facts) -> bool:
    pod = cohort.pod
    claims = (facts.cluster.claim_by_key.get(f"{pod.namespace}/{name}") for name in pod.claims)
    return bool(pod.spec.ephemeral_claims) or any(c and not c.volume_name for c in claims)


def _needs_namespace_labels(cohort: Cohort, facts: Facts) -> bool:
    pod = cohort.pod
    return any(
        term.namespace_selector and term.namespace_selector.requirements
        for term in pod.spec.affinity + pod.spec.anti_affinity
    ) or any(selector.matches(pod.labels) for selector in facts.shunned_across_namespaces)
