"""Rules on whether a pod's workload can do without it for a while."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from kube_sunset.drain.allowances import Allowance
from kube_sunset.drain.budgets import BUDGET_KIND, budget_ref, find_refusal
from kube_sunset.drain.cohorts import SYSTEM_NAMESPACE, Cohort
from kube_sunset.drain.facts import Facts
from kube_sunset.drain.rules.controllers import is_recreated
from kube_sunset.model.drain import Finding, spends
from kube_sunset.model.duration import after, duration_text, time_text
from kube_sunset.model.pod import Pod
from kube_sunset.model.policy.software import matching
from kube_sunset.model.reasons import Code, ObjectRef
from kube_sunset.model.units import counted, listed
from kube_sunset.model.workloads import Budget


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


def forbidden_outage(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    if facts.settings.allow_outages or not cohort.is_outage:
        return
    pod, owner = cohort.pod, cohort.workload
    topmost = facts.cluster.workload_of(pod) or pod
    if matching(f"{pod.namespace}/{topmost.name}", facts.settings.allowed_outages):
        return
    if cohort.only_replica:
        lost = (
            ObjectRef(kind=owner.kind, namespace=pod.namespace, name=owner.name) if owner else None
        )
        role = f"replica of {lost or 'its workload'}"
    else:
        lost = ObjectRef(kind="Service", namespace=pod.namespace, name=cohort.only_endpoint_of[0])
        role = "endpoint of Service "
        role += listed([f"{pod.namespace}/{name}" for name in cohort.only_endpoint_of], 3)
    text = f"is the only Ready {role}, and drain.allow_outages is false"
    yield Finding(Code.ONLY_REPLICA, text, lost)


def shutting_down(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    """`deletionTimestamp` is the end of the grace period. On a dead node nothing shuts down."""
    pod = cohort.pod
    if pod.deleted is None or pod.deleted <= facts.now or pod.dies_with_node:
        return
    if "Ready" in facts.cluster.node_by_name[pod.node_name].conditions:
        text = f"is shutting down, and has until {time_text(pod.deleted)} to finish"
        yield Finding(Code.SHUTTING_DOWN, text, until=pod.deleted)


def lasting_losses(leaving: Iterable[Cohort], facts: Facts) -> Iterator[Allowance]:
    """Budget returns when a successor is Ready. A pod that has no successor spends it for good."""
    lost: dict[Budget, list[Pod]] = defaultdict(list)
    needed_later: set[str] = set()
    for cohort in leaving:
        if len(cohort.budgets) != 1 or (budget := cohort.budgets[0]).disruptions_allowed < 1:
            continue
        if is_recreated(cohort, facts):
            needed_later.add(budget.key)
        elif spends(cohort.pod, budget):
            lost[budget] += cohort.pods
    for budget, pods in lost.items():
        affordable = budget.disruptions_allowed - (budget.key in needed_later)
        text = (
            f"would not be recreated, and {BUDGET_KIND} {budget.key} can lose only "
            f"{counted(affordable, 'pod')} for good, of {len(pods)} such"
        )
        finding = Finding(Code.BUDGET, text, budget_ref(budget))
        yield Allowance(affordable, [(pod, 1) for pod in pods], finding)
