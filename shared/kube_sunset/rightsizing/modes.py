"""What each `updateMode` does with a pod that is due, before any restriction."""

from datetime import datetime, timedelta

from kube_sunset.model.pod import ResizeCondition
from kube_sunset.model.rightsizing import ResizeAction
from kube_sunset.rightsizing.calculator import DuePod
from kube_sunset.rightsizing.restriction import is_pending

EVICTING_MODES = ("Recreate", "Auto")
UPDATING_MODES = (*EVICTING_MODES, "InPlaceOrRecreate", "InPlace")
_RESIZE_PENDING = "PodResizePending"
_DEFERRED_PATIENCE = timedelta(minutes=5)
_PROGRESS_PATIENCE = timedelta(hours=1)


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
