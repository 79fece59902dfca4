"""The pause after a group has grown, shrunk or failed to shrink."""

from kube_sunset.candidates.reasons import group_reason
from kube_sunset.model.duration import after, duration_text, time_text
from kube_sunset.model.memory import Memory
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.situation import Situation


def cool_downs(situation: Situation, memory: Memory) -> dict[str, Reason]:
    """Return, by group, the running cool-down that ends last. A one-off run has none."""
    if situation.memory is None:
        return {}
    settings = situation.policy.scale_down
    running = {}
    for name, group in memory.groups.items():
        events = (
            ("grew", group.last_scale_up, settings.delay_after_add),
            ("shrank", group.last_scale_down, settings.delay_after_delete),
            ("failed to shrink", group.last_failed_scale_down, settings.delay_after_failure),
        )
        ends = [(after(at, delay), at, what, delay) for what, at, delay in events if at and delay]
        if ends and max(ends)[0] > situation.now:
            until, at, what, delay = max(ends)
            message = (
                f"Node group {name} {what} at {time_text(at)}, and the cool-down of "
                f"{duration_text(delay)} runs until {time_text(until)}."
            )
            running[name] = group_reason(name, Code.COOL_DOWN, message, until)
    return running
