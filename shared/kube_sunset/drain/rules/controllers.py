"""Rules on whether anything would recreate a pod."""

from collections.abc import Iterator

from kube_sunset.drain.cohorts import REPLICA_KINDS, Cohort
from kube_sunset.drain.facts import Facts
from kube_sunset.model.drain import Finding
from kube_sunset.model.reasons import Code, ObjectRef
from kube_sunset.model.units import counted
from kube_sunset.model.workloads import Controller

KARPENTER = "Karpenter"
_REPLICATING_KINDS = (*REPLICA_KINDS, "Job", "StatefulSet")


def controller_not_found(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    owner = cohort.pod.owner
    if owner and facts.settings.skip_nodes_with_custom_controller_pods and _orphaned(cohort, facts):
        state = "is being deleted" if _deleting(cohort) else "no longer exists"
        yield Finding(Code.NO_CONTROLLER, f"belongs to {owner.kind} {owner.name}, which {state}")


def too_few_replicas(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    controller, fewest = cohort.controller, facts.settings.min_replica_count
    if not (fewest and facts.settings.skip_nodes_with_custom_controller_pods):
        return
    if controller and controller.kind in REPLICA_KINDS and (controller.replicas or 0) < fewest:
        yield Finding(
            Code.MIN_REPLICAS,
            f"belongs to {controller.kind} {controller.name}, which has "
            f"{counted(controller.replicas or 0, 'replica')}; drain.min_replica_count is {fewest}",
            controller_ref(controller),
        )


def not_replicated(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    pod, owner = cohort.pod, cohort.pod.owner
    operator = facts.operator(cohort)
    if operator and operator.evicted == "fatal":
        yield Finding(Code.FATAL, f"runs work for {operator.name} that its eviction would end")
    elif operator and operator.evicted == "holds-data":
        text = f"serves {operator.name}'s volumes, whose data may be on this node's disks"
        yield Finding(Code.LOCAL_VOLUME, f"{text}. {operator.budget_fix}".rstrip(". "))
    elif (pod.namespace, pod.name) in facts.pod_owners:
        yield Finding(Code.FATAL, "owns other pods, which would be deleted with it")
    elif owner is None:
        # Karpenter would evict it, but nothing would bring it back there either.
        yield Finding(Code.NOT_REPLICATED, "has no controller, so nothing would recreate it")
    elif _has_custom_controller(cohort, facts) and not controller_exemption(cohort, facts):
        yield Finding(
            Code.NOT_REPLICATED,
            f"belongs to {owner.kind} {owner.name}, a kind that is not known to recreate its pods",
        )


def controller_exemption(cohort: Cohort, facts: Facts) -> str | None:
    """Return the operator that lets a custom controller's pod move, or else KARPENTER."""
    if not _has_custom_controller(cohort, facts):
        return None
    operator = facts.operator(cohort)
    if operator and operator.evicted == "recreated":
        return operator.name
    # A ConfigMap or the like owns a pod only to have it collected. A Spark driver makes new ones.
    if (owner := cohort.pod.owner) and owner.api_version == "v1" and owner.kind != "Pod":
        return None
    # An unknown operator may not start a task again, though it would replace a server.
    is_task = cohort.pod.spec.runs_once and not (owner and owner.kind == "Pod")
    return KARPENTER if facts.follows_karpenter(cohort.pod) and not is_task else None


def _has_custom_controller(cohort: Cohort, facts: Facts) -> bool:
    owner, checked = cohort.pod.owner, facts.settings.skip_nodes_with_custom_controller_pods
    return checked and owner is not None and owner.kind not in _REPLICATING_KINDS


def is_recreated(cohort: Cohort, facts: Facts) -> bool:
    return cohort.pod.owner is not None and not _orphaned(cohort, facts)


def controller_ref(controller: Controller) -> ObjectRef:
    return ObjectRef(kind=controller.kind, namespace=controller.namespace, name=controller.name)


def _orphaned(cohort: Cohort, facts: Facts) -> bool:
    owner, controller = cohort.pod.owner, cohort.controller
    if owner is None or cohort.built_in_kind is None:
        return False
    if controller is None:
        return owner.kind not in facts.unread_kinds
    return controller.deleting or bool(owner.uid and controller.uid and owner.uid != controller.uid)


def _deleting(cohort: Cohort) -> bool:
    return cohort.controller is not None and cohort.controller.deleting
