"""Rules on whether a pod's workload can do without it for a while."""

from collections.abc import Iterator

from kube_sunset.drain.budgets import find_refusal
from kube_sunset.drain.cohorts import SYSTEM_NAMESPACE, Cohort
from kube_sunset.drain.facts import Facts
from kube_sunset.drain.finding import Finding
from kube_sunset.model.duration import after, duration_text
from kube_sunset.model.reasons import Code, ObjectRef


def young_system_pod(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    pod, settings = cohort.pod, facts.settings
    if pod.namespace != SYSTEM_NAMESPACE or cohort.budgets:
        return
    until = pod.created and after(pod.created, settings.blocking_system_pod_timeout)
    if settings.skip_nodes_with_system_pods and (until is None or facts.now <= until):
        timeout = duration_text(settings.blocking_system_pod_timeout)
        age = f"is not yet {timeout} old" if until else "is of unknown age"
        yield Finding(
            Code.SYSTEM_POD,
            f"is a system pod that has no PodDisruptionBudget and {age}",
            None,
            until,
        )


def refused_by_budget(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    if finding := find_refusal(cohort.pod, cohort.budgets):
        yield finding


def only_ready_replica(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    if cohort.only_replica and not facts.settings.allow_outages:
        pod, owner = cohort.pod, cohort.workload
        workload = (
            ObjectRef(kind=owner.kind, namespace=pod.namespace, name=owner.name) if owner else None
        )
        yield Finding(
            Code.ONLY_REPLICA,
            f"is the only Ready replica of {workload or 'its workload'}, "
            "and drain.allow_outages is false",
            workload,
        )
