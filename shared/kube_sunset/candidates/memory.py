"""What earlier runs and scaling events say, and the cool-downs that follow from them."""

from datetime import datetime

from kube_sunset.candidates.reasons import group_reason
from kube_sunset.model.duration import after, duration_text, time_text
from kube_sunset.model.memory import GroupMemory, Memory
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.situation import Situation


def is_foreign(situation: Situation) -> bool:
    """Return whether the memory was made on another cluster."""
    remembered = situation.memory.cluster_uid if situation.memory else ""
    return bool(remembered and situation.cluster.uid and remembered != situation.cluster.uid)


def recall(situation: Situation) -> Memory:
    """Return the memory with this run's scaling events, and the last run's unneeded nodes."""
    earlier = Memory() if situation.memory is None or is_foreign(situation) else situation.memory
    nodes = situation.cluster.node_by_name
    return Memory(
        cluster_uid=situation.cluster.uid or earlier.cluster_uid,
        unneeded_since={
            name: since
            for name, since in earlier.unneeded_since.items()
            # EC2 reuses addresses, and so node names.
            if name in nodes and (nodes[name].created or since) <= since
        },
        groups=_groups_now(situation, earlier),
        observed_at=situation.now,
        evictions=earlier.evictions,
        last_plan=earlier.last_plan,
    )


def _groups_now(situation: Situation, earlier: Memory) -> dict[str, GroupMemory]:
    def changed_at(recorded: datetime | None) -> datetime:
        """An event since the last run dates a change of size. Otherwise it counts from now."""
        if recorded and earlier.observed_at and recorded > earlier.observed_at:
            return recorded
        return situation.now

    sizes = {name: group.desired_size or 0 for name, group in situation.cloud.groups.items()}
    sizes |= {name: group.size for name, group in situation.groups.items()}
    groups = {}
    failing = {each.node_group for each in situation.failed_launches}
    # A desired size that could not be launched is no growth.
    for name in failing & sizes.keys():
        group_now = situation.groups.get(name)
        sizes[name] = min(sizes[name], len(group_now.nodes) if group_now else 0)
    for name in sorted(sizes.keys() | earlier.groups.keys() | failing):
        size, known = sizes.get(name, 0), earlier.groups.get(name, GroupMemory())
        # A group that the last run did not count had no nodes then. A first run sees no change.
        before = known.size if known.size is not None else 0 if earlier.observed_at else size
        failed = tuple(each for each in situation.failed_launches if each.node_group == name)
        update: dict[str, object] = {"size": size, "failed_launches": failed}
        if size > before:
            update["last_scale_up"] = changed_at(known.last_scale_up)
        elif size < before:
            update["last_scale_down"] = changed_at(known.last_scale_down)
        group = known.model_copy(update=update)
        if name in sizes or failed or _may_cool_down(group, situation):
            groups[name] = group
    return groups


def _may_cool_down(group: GroupMemory, situation: Situation) -> bool:
    """A group that is gone is forgotten once none of its events can matter."""
    settings = situation.policy.scale_down
    delay = max(settings.delay_after_add, settings.delay_after_delete, settings.delay_after_failure)
    events = (group.last_scale_up, group.last_scale_down, group.last_failed_scale_down)
    return any(event and situation.now - event < delay for event in events)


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
