"""Rules on whether it can be foreseen where a pod's successor goes."""

from collections.abc import Iterator
from functools import lru_cache

from kube_sunset.drain.cohorts import Cohort
from kube_sunset.drain.facts import Facts, ordinal_order
from kube_sunset.drain.rules.controllers import controller_ref
from kube_sunset.model.drain import Finding
from kube_sunset.model.pod import DEFAULT_SCHEDULER, PodSpec
from kube_sunset.model.reasons import Code, ObjectRef
from kube_sunset.model.selectors import CORDON_TAINT, tolerated


def not_modelled(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    if features := _unmodelled(cohort.pod.spec, cohort.template):
        yield Finding(Code.NOT_MODELLED, f"uses {' and '.join(features)}, which is not simulated")


def pinned_to_node(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    controller = cohort.controller
    if controller and controller.template_node_name:
        yield Finding(
            Code.PINNED,
            f"belongs to {controller.kind} {controller.name}, whose template sets "
            f"nodeName to {controller.template_node_name}",
            controller_ref(controller),
        )
    # A pod with no owner has no successor that could come back.
    if cohort.pod.owner and _ignores_cordon(cohort.pod.spec, cohort.template):
        yield Finding(
            Code.PINNED,
            f"tolerates {CORDON_TAINT.key}, so its successor could return to the cordoned node",
        )


def waits_for_earlier_replica(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    controller = cohort.controller
    if not (controller and controller.starts_in_order):
        return
    unready = facts.first_unready.get((controller.namespace, controller.name))
    if unready and ordinal_order(unready) < ordinal_order(cohort.pod):
        yield Finding(
            Code.OUT_OF_ORDER,
            f"would not be recreated by its StatefulSet until {unready.name} is Ready",
            ObjectRef(kind="Pod", namespace=unready.namespace, name=unready.name),
        )


# A successor is made from the template and then changed by webhooks as the pod was, so both count.
@lru_cache(maxsize=1 << 16)
def _unmodelled(*specs: PodSpec) -> tuple[str, ...]:
    features: set[str] = set()
    for spec in specs:
        features.update(spec.unmodelled)
        if spec.scheduler_name != DEFAULT_SCHEDULER:
            features.add(f"the scheduler {spec.scheduler_name}")
        if spec.gated:
            features.add("schedulingGates")
    return tuple(sorted(features))


@lru_cache(maxsize=1 << 16)
def _ignores_cordon(*specs: PodSpec) -> bool:
    return any(tolerated(CORDON_TAINT, spec.tolerations) for spec in specs)
