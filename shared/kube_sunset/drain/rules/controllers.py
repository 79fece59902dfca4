"""Rules on whether anything would recreate a pod."""

from collections.abc import Iterator

from kube_sunset.drain.cohorts import Cohort
from kube_sunset.drain.facts import Facts
from kube_sunset.drain.fate import REPLICA_KINDS
from kube_sunset.drain.finding import Finding
from kube_sunset.model.reasons import Code, ObjectRef
from kube_sunset.model.units import counted
from kube_sunset.model.workloads import Controller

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
    owner = cohort.pod.owner
    if owner is None:
        yield Finding(Code.NOT_REPLICATED, "has no controller, so nothing would recreate it")
    elif (
        owner.kind not in _REPLICATING_KINDS
        and facts.settings.skip_nodes_with_custom_controller_pods
    ):
        yield Finding(
            Code.NOT_REPLICATED,
            f"belongs to {owner.kind} {owner.name}, a kind that is not known to recreate its pods",
        )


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
