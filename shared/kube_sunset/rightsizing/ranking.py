"""The ranked advice: each due pod, with what may be done about it now."""

from collections import Counter
from functools import lru_cache

from msgspec.structs import replace

from kube_sunset.drain.budgets import match_budgets, refusal
from kube_sunset.model.autoscaling import Recommendation
from kube_sunset.model.drain import spends
from kube_sunset.model.frozen import Resources
from kube_sunset.model.pod import Container, Pod
from kube_sunset.model.requests import CPU
from kube_sunset.model.rightsizing import PodResize, RequestChange, ResizeAction
from kube_sunset.model.situation import Situation
from kube_sunset.model.workloads import Budget
from kube_sunset.rightsizing.admissions import Admission, DirectionAdmission, SequentialAdmission
from kube_sunset.rightsizing.calculator import DuePod, PriorityCalculator
from kube_sunset.rightsizing.capping import Capping
from kube_sunset.rightsizing.matching import controlled_pods, current_containers, is_live
from kube_sunset.rightsizing.modes import intended_action
from kube_sunset.rightsizing.priority import PriorityFunction, pod_priority
from kube_sunset.rightsizing.restriction import Restriction


def due_pods(
    situation: Situation,
    admission: Admission | None = None,
    priority_of: PriorityFunction = pod_priority,
) -> list[DuePod]:
    """Return the pods that are due and admitted, the most urgent first."""
    cluster = situation.cluster
    admission = admission or SequentialAdmission([DirectionAdmission()])
    if not cluster.autoscalers:
        admission.clean_up()
        return []
    controlled = controlled_pods(cluster)
    admission.loop_init([pod for pod in cluster.pods if is_live(pod)], controlled)
    calculator = PriorityCalculator(
        situation.policy.rightsizing, Capping(cluster.limit_ranges), situation.now, priority_of
    )
    for autoscaler, pods in controlled:
        for pod in pods:
            calculator.add_pod(pod, autoscaler)
    return calculator.sorted_pods(admission)


def rank_pods(situation: Situation) -> tuple[PodResize, ...]:
    cluster, settings = situation.cluster, situation.policy.rightsizing
    restrictions = {
        (autoscaler.namespace, autoscaler.name): Restriction(cluster, autoscaler, pods, settings)
        for autoscaler, pods in controlled_pods(cluster)
    }
    spent: Counter[str] = Counter()
    ranked = []
    every_due = due_pods(situation)
    covering = match_budgets([due.pod for due in every_due], cluster.budgets)
    for due, budgets in zip(every_due, covering, strict=True):
        pod, restriction = due.pod, restrictions[due.pod.namespace, due.autoscaler.name]
        action, note = intended_action(due, situation.now)
        if action in ("evict", "resize"):
            obstacle = restriction.refusal(pod)
            if obstacle is None and action == "evict":
                obstacle = _charge(pod, budgets, spent)
            if obstacle is None:
                restriction.take(pod)
            else:
                action, note = "wait", obstacle
        ranked.append(_advice(due, action, note))
    return tuple(ranked)


def _charge(pod: Pod, budgets: tuple[Budget, ...], spent: Counter[str]) -> str | None:
    """Spend the pod's disruption budget, or return why the eviction API would refuse."""
    left = tuple(_after(budget, spent[budget.key]) for budget in budgets)
    if reason := refusal(pod, left):
        if any(spent[budget.key] for budget in budgets) and len(budgets) == 1:
            return f"More urgent evictions use up PodDisruptionBudget {budgets[0].key}."
        return reason.message
    spent.update(budget.key for budget in left if spends(pod, budget))
    return None


def _after(budget: Budget, evictions: int) -> Budget:
    return replace(
        budget,
        disruptions_allowed=budget.disruptions_allowed - evictions,
        current_healthy=budget.current_healthy - evictions,
    )


def _advice(due: DuePod, action: ResizeAction, note: str) -> PodResize:
    priority = due.priority
    if due.quick_oom:
        why = "A container was killed for memory soon after it started."
    elif priority.request_missing:
        why = "A container has no request."
    elif priority.outside_recommended_range:
        why = "A request is outside the recommended range."
    else:
        why = "It has run long enough, and the change is large enough."
    return PodResize(
        namespace=due.pod.namespace,
        name=due.pod.name,
        node=due.pod.node_name,
        autoscaler=due.autoscaler.name,
        mode=due.autoscaler.mode,
        action=action,
        reason=f"{why} {note}".strip(),
        changes=_changes(current_containers(due.pod), tuple(due.recommendations.values())),
        scale_up=priority.scale_up,
        outside_range=priority.outside_recommended_range,
        quick_oom=due.quick_oom,
        resource_diff=None if priority.request_missing else priority.resource_diff,
    )


@lru_cache(maxsize=1 << 16)
def _changes(
    containers: tuple[Container, ...], recommendations: tuple[Recommendation, ...]
) -> tuple[RequestChange, ...]:
    requests = {container.name: container.milli_requests for container in containers}
    return tuple(
        RequestChange(
            container=advised.container,
            resource=resource,
            request=_shown(resource, requests[advised.container]),
            target=_shown(resource, advised.target) or 0,
            lower=_shown(resource, advised.lower),
            upper=_shown(resource, advised.upper),
        )
        for advised in recommendations
        for resource in advised.target
    )


def _shown(resource: str, amounts: Resources) -> int | None:
    milli = amounts.get(resource)
    return milli if milli is None or resource == CPU else -(-milli // 1000)
