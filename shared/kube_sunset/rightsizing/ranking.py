"""Each pod that its VerticalPodAutoscaler is due to update, with what may be done about it now."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from msgspec.structs import replace

from kube_sunset.drain.budgets import match_budgets, refusal
from kube_sunset.model.autoscaling import Recommendation, VerticalAutoscaler
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.drain import spends
from kube_sunset.model.frozen import Resources
from kube_sunset.model.pod import Container, Owner, Pod, ResizeCondition
from kube_sunset.model.policy.rightsizing import RightsizingSettings
from kube_sunset.model.requests import CPU
from kube_sunset.model.rightsizing import PodResize, RequestChange, ResizeAction
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted
from kube_sunset.model.workloads import Budget
from kube_sunset.rightsizing.priority import (
    Admission,
    DirectionAdmission,
    DuePod,
    PriorityCalculator,
    PriorityFunction,
    SequentialAdmission,
    pod_priority,
)
from kube_sunset.rightsizing.targets import Capping, controlled_pods, current_containers, is_live

EVICTING_MODES = ("Recreate", "Auto")
UPDATING_MODES = (*EVICTING_MODES, "InPlaceOrRecreate", "InPlace")
_RESIZE_PENDING = "PodResizePending"
_DEFERRED_PATIENCE = timedelta(minutes=5)
_PROGRESS_PATIENCE = timedelta(hours=1)
_STATED_SCALE = ("ReplicaSet", "StatefulSet", "ReplicationController", "DaemonSet")
_KIND = "VerticalPodAutoscaler"


def intended_action(due: DuePod, now: datetime) -> tuple[ResizeAction, str]:
    """Return the action, and a sentence if it needs explaining."""
    pod, mode = due.pod, due.autoscaler.mode
    if mode not in UPDATING_MODES:
        return "none", f"updateMode {mode} changes no running pod."
    if mode not in EVICTING_MODES and is_pending(pod):
        return "wait", "A Pending pod cannot be resized."
    if not pod.resizing:
        return "evict" if mode in EVICTING_MODES else "resize", ""
    if mode != "InPlace":
        if any(_is_stuck(condition, now) for condition in pod.resizing):
            return "evict", "Its resize is stuck."
    elif any(c.type == _RESIZE_PENDING and c.reason == "Infeasible" for c in pod.resizing):
        if _a_target_dropped(due):
            return "resize", "A target has dropped since its infeasible resize."
        return "wait", "Its last resize was infeasible, and no target has dropped since."
    return "wait", "A resize is under way."


def _is_stuck(condition: ResizeCondition, now: datetime) -> bool:
    elapsed = now - (condition.since or now)
    if condition.type == _RESIZE_PENDING:
        return condition.reason != "Deferred" or elapsed > _DEFERRED_PATIENCE
    return bool(condition.reason or condition.message) or elapsed > _PROGRESS_PATIENCE


def _a_target_dropped(due: DuePod) -> bool:
    """The spec still holds the requests of the attempt that failed."""
    return any(
        target < container.milli_requests.get(resource, 0)
        for container in due.pod.spec.containers
        if container.name in due.recommendations
        for resource, target in due.recommendations[container.name].target.items()
    )


def is_pending(pod: Pod) -> bool:
    return pod.phase == "Pending"


@dataclass
class _Replicas:
    name: str
    configured: int
    running: int
    tolerance: int
    # Why none of them may be touched.
    untouchable: str | None
    taken: int = 0


class Restriction:
    """The restriction of one autoscaler, which counts its pods by their direct controller."""

    def __init__(
        self,
        cluster: Cluster,
        autoscaler: VerticalAutoscaler,
        pods: Iterable[Pod],
        settings: RightsizingSettings,
    ) -> None:
        by_owner = defaultdict(list)
        for pod in pods:
            if pod.owner:
                by_owner[pod.owner].append(pod)
        required = autoscaler.min_replicas or settings.min_replicas
        self._replicas: dict[Owner | None, _Replicas] = {
            owner: _count(cluster, owner, live, required, settings.eviction_tolerance)
            for owner, live in by_owner.items()
        }

    def refusal(self, pod: Pod) -> str | None:
        """Return why the pod may not be taken now, or None if it may."""
        replicas = self._replicas[pod.owner]
        if replicas.untouchable or is_pending(pod):
            return replicas.untouchable
        must_run = replicas.configured - replicas.tolerance
        lone_turn = (
            replicas.tolerance == replicas.taken == 0 and replicas.running == replicas.configured
        )
        if replicas.running - replicas.taken > must_run or lone_turn:
            return None
        return (
            f"{replicas.name} has {replicas.running} of {replicas.configured} pods running and "
            f"{replicas.taken} chosen already, and may have {max(replicas.tolerance, 1)} down."
        )

    def take(self, pod: Pod) -> None:
        self._replicas[pod.owner].taken += not is_pending(pod)


def _count(
    cluster: Cluster, owner: Owner, live: list[Pod], required: int, tolerance: float
) -> _Replicas:
    name = f"{owner.kind} {owner.name}"
    configured, untouchable = len(live), None
    if owner.kind in _STATED_SCALE:
        controller = cluster.controller(live[0].namespace, owner)
        configured = (controller.replicas or 0) if controller else 0
        if not configured:
            untouchable = f"{name} has 0 replicas." if controller else f"{name} was not found."
    if len(live) < required:
        untouchable = f"{name} has {counted(len(live), 'live pod')}, and minReplicas is {required}."
    running = sum(not is_pending(pod) for pod in live)
    return _Replicas(name, configured, running, int(configured * tolerance), untouchable)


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


def no_autoscalers(cluster: Cluster) -> str:
    if _KIND in cluster.forbidden_kinds:
        return f"The API server refused to list {_KIND}s, so right-sizing is unknown."
    return (
        f"No {_KIND} was found: the cluster has none, its CRD is not installed, or the dump "
        "leaves them out."
    )


def summary(cluster: Cluster, pods: Sequence[PodResize]) -> str:
    autoscalers = counted(len(cluster.autoscalers), _KIND)
    if not pods:
        return f"No pod is due for an update under {autoscalers}."
    actions: Counter[str] = Counter(pod.action for pod in pods)
    parts = [
        f"{action} {counted(actions[action], 'pod')} now"
        for action in ("resize", "evict")
        if actions[action]
    ] or ["change no pod now"]
    if actions["wait"]:
        parts.append(f"{actions['wait']:,} must wait")
    modes = Counter(pod.mode for pod in pods if pod.action == "none")
    parts += (
        f"{count:,} {'is' if count == 1 else 'are'} in mode {mode}"
        for mode, count in sorted(modes.items())
    )
    text = "; ".join(parts)
    return f"{text[0].upper()}{text[1:]}."


def warnings(cluster: Cluster) -> Iterator[str]:
    controlled = controlled_pods(cluster)
    idle = [f"{each.namespace}/{each.name}" for each, pods in controlled if not pods]
    if idle:
        yield (
            f"{counted(len(idle), _KIND)} with no running pod, such as {idle[0]}: the target is "
            "absent or scaled to 0, or an older autoscaler has it."
        )
    blank = [f"{each.namespace}/{each.name}" for each, _ in controlled if not each.recommendations]
    if blank:
        yield f"{counted(len(blank), _KIND)} with no recommendation yet, such as {blank[0]}."
    namespaces = {autoscaler.namespace for autoscaler in cluster.autoscalers}
    for limit_range in cluster.limit_ranges:
        if limit_range.type == "Pod" and limit_range.namespace in namespaces:
            yield (
                f"LimitRange {limit_range.namespace}/{limit_range.name} limits whole pods. VPA "
                "scales its targets to fit, and this advice does not."
            )
