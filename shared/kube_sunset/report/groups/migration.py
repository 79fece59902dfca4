"""The order in which to change the groups, so that room comes before any drain."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kube_sunset.model.configuration import AdvisedGroup, CloudNodeGroup, GroupAdvice, PresentGroup
from kube_sunset.model.node import MANAGED_GROUP, NODE_POOL
from kube_sunset.model.units import counted
from kube_sunset.report.groups import wording
from kube_sunset.report.groups.pool_patches import patch_command, patched_spec
from kube_sunset.report.groups.refusals import refusals
from kube_sunset.report.runbook.shell import operand, quoted


@dataclass(frozen=True)
class Stage:
    text: str
    commands: Sequence[str] = ()


# A drain packs less tightly than the backtest, and the autoscaler removes what is left over.
_SPARE = 1.2
_INSTALL = Stage(
    "Install Cluster Autoscaler, which the backtest assumes for each group with a range of sizes."
)


def parts(group: AdvisedGroup) -> Sequence[CloudNodeGroup]:
    return group.node_groups or [*group.parts()]


def first_size(group: AdvisedGroup, part: CloudNodeGroup) -> int:
    """A group for each zone cannot tell which zone needs an odd node, so each gets one."""
    wanted = group.nodes_now * (_SPARE if group.scaled_by == "cluster-autoscaler" else 1)
    size = max(part.min_size, math.ceil(wanted / len(parts(group))))
    return size if part.max_size is None else min(size, part.max_size)


def region_option(advice: GroupAdvice) -> str:
    return f" --region={quoted(advice.cluster.region)}" if advice.cluster.region else ""


def migration(advice: GroupAdvice, create: Sequence[str] = ()) -> list[Stage]:
    """`create` has the commands that make the new groups."""
    if refused := [*refusals(advice)]:
        return [*map(Stage, refused)]
    old = [wording.present(advice, name) for name in advice.removed_groups]
    resized = wording.with_status(advice, "changed")
    today = {group.scaled_by for group in advice.present_groups}
    if today == {"nobody"} and not advice.is_users_own and wording.changes_anything(advice):
        return [*_by_plan(advice, create, old, resized)]
    likes = (wording.present(advice, group.like) for group in wording.with_status(advice, "new"))
    paused = bool(old) and any(g.scaled_by == "cluster-autoscaler" for g in (*old, *likes))
    installed = "cluster-autoscaler" in {group.scaled_by for group in advice.groups} - today
    shrinking = [
        group
        for group in resized
        if group.max_size is not None and group.max_size < wording.present(advice, group.name).size
    ]
    return [
        *([_pause(advice)] if paused else []),
        *_creating(advice, create),
        *(Stage(f"In your own code, {_limits(g)}.") for g in resized if g not in shrinking),
        *_creating_pools(advice),
        *_draining(advice, old),
        *([_deleting(old)] if old else []),
        *([_INSTALL] if installed else []),
        *([_flags(advice)] if advice.changed_flags else []),
        *([_resume(advice)] if paused else []),
        *(_shrink(advice, group) for group in shrinking),
        *_changing_pools(advice),
    ]


def _by_plan(
    advice: GroupAdvice,
    create: Sequence[str],
    old: Sequence[PresentGroup],
    resized: Sequence[AdvisedGroup],
) -> Iterator[Stage]:
    """With no autoscaler to make up for a bad drain, the pods move in a plan's checked order."""
    yield Stage(
        "Before any change, save a plan from the same inputs and settings, and check that it ends "
        "with these groups. It has a simulated order for the drains.",
        ["kube-sunset plan -o json > plan.json"],
    )
    yield from _creating(advice, create)
    yield Stage(
        "Widen the limits of the present groups so that they allow both today's size and the new "
        "one. Do not lower a maximum or a desired size: that terminates nodes without a drain."
    )
    yield Stage(
        "Carry out the plan. It counts the nodes that you created, and waits for any that a drain "
        "needs. AWS chooses which zone gets an odd node, so if it waits for a node in "
        "another zone, raise that group's maximum and add one there, or make a new plan.",
        ["kube-sunset apply --terminate plan.json"],
    )
    if old:
        yield _deleting(old)
    if resized:
        yield Stage(f"In your own code, {'; '.join(map(_limits, resized))}.")
    yield from _changing_pools(advice)


def _deployment(advice: GroupAdvice) -> str:
    namespace, _, name = (advice.autoscaler_deployment or "").partition("/")
    return f"deployment --namespace={quoted(namespace)} {operand(name)}" if name else ""


def _pause(advice: GroupAdvice) -> Stage:
    text = (
        "At a quiet hour, pause Cluster Autoscaler, which would remove the new nodes while they "
        "are empty and grow the old groups again. Set REPLICAS to the number that it has."
    )
    if not (deployment := _deployment(advice)):
        return Stage(text)
    return Stage(text, [f"kubectl get {deployment}", f"kubectl scale --replicas=0 {deployment}"])


def _resume(advice: GroupAdvice) -> Stage:
    deployment = _deployment(advice)
    return Stage(
        "Start Cluster Autoscaler again, and check that its status lists every new group. If it "
        "names its groups with --nodes, change those first.",
        [f'kubectl scale --replicas="${{REPLICAS:?}}" {deployment}'] if deployment else [],
    )


def _creating(advice: GroupAdvice, commands: Sequence[str]) -> Iterator[Stage]:
    if not (new := wording.with_status(advice, "new")):
        return
    sizes = (
        f"{part.name} with {counted(first_size(group, part), 'node')}"
        for group in new
        for part in parts(group)
    )
    yield Stage(
        f"Create {', '.join(sizes)}. That suits the cluster as it was read, so start with more "
        "if demand has risen since.",
        commands,
    )
    yield Stage(
        "Wait until the new nodes are Ready. Check that they have the old nodes' labels and "
        "taints, and are healthy in each target group and load balancer that has the old nodes. "
        "Give each new Auto Scaling group any lifecycle hook of the old one that it lacks.",
        ["kubectl get nodes --label-columns=node.kubernetes.io/instance-type," + MANAGED_GROUP],
    )


def _limits(group: AdvisedGroup) -> str:
    return "; ".join(
        f"give {part.name} a minimum of {part.min_size:,}"
        + ("" if part.max_size is None else f" and a maximum of {part.max_size:,}")
        for part in parts(group)
    )


def _shrink(advice: GroupAdvice, group: AdvisedGroup) -> Stage:
    now = wording.present(advice, group.name).size
    return Stage(
        f"Shrink {group.name} from {now:,} to {counted(group.max_size or 0, 'node')}. Lower only "
        "its minimum at first: a lower maximum or desired size terminates nodes without a drain. "
        "Then retire nodes with `kube-sunset plan --no-replace` and `kube-sunset apply`. "
        f"Last, in your own code, {_limits(group)}."
    )


def _creating_pools(advice: GroupAdvice) -> Iterator[Stage]:
    for pool in wording.with_status(advice, "new", pools=True):
        spec = json.dumps(patched_spec(pool))
        yield Stage(
            f"Create NodePool {pool.name} with the labels and taints of {pool.like}, and with "
            f"these fields in its spec: {spec}"
        )


def _changing_pools(advice: GroupAdvice) -> Iterator[Stage]:
    for pool in wording.with_status(advice, "changed", pools=True):
        if pool.scaled_by == "nobody":
            yield Stage(f"In its source, give NodePool {pool.name} {pool.min_size:,} replicas.")
    yield from (_patch(advice, pool) for pool in wording.patched_pools(advice))


def _patch(advice: GroupAdvice, group: AdvisedGroup) -> Stage:
    before, after = group.node_pool_before, group.node_pool
    drifts = (
        " Karpenter then replaces each node that the requirements no longer allow, as fast as the "
        "NodePool's disruption budgets let it."
        if before and after and before.requirements != after.requirements
        else ""
    )
    return Stage(
        f"Patch NodePool {group.name}, and make the same change in its source.{drifts}",
        [patch_command(advice, group)],
    )


def _draining(advice: GroupAdvice, old: Sequence[PresentGroup]) -> Iterator[Stage]:
    if not old:
        return
    names = ", ".join(group.name for group in old)
    yield Stage(
        f"Cordon every node of {names}, so that no pod moves twice.",
        [command for group in old for command in _cordon(advice, group)],
    )
    yield Stage(
        "Drain those nodes one at a time, and wait each time until the pods are Ready elsewhere. "
        "If a pod stays Pending, stop, and grow its new group or uncordon the old nodes. "
        "`kube-sunset explain NODE` names the pods that a drain would harm.",
        ['kubectl drain --ignore-daemonsets "${NODE:?}"'],
    )


def _deleting(old: Sequence[PresentGroup]) -> Stage:
    return Stage(
        f"Delete {', '.join(group.name for group in old)} from your own code, once no node is "
        "left to drain. Keep any role, security group or launch template that a new group shares."
    )


def _cordon(advice: GroupAdvice, group: PresentGroup) -> Iterator[str]:
    if group.node_pool or group.owner == "managed-group":
        label = (
            f"{NODE_POOL}={group.node_pool}" if group.node_pool else f"{MANAGED_GROUP}={group.name}"
        )
        yield f"kubectl cordon --selector={quoted(label)}"
    elif group.owner == "auto-scaling-group":
        members = quoted(
            json.dumps(
                [
                    {"Name": "tag:aws:autoscaling:groupName", "Values": [group.name]},
                    {"Name": "instance-state-name", "Values": ["running"]},
                ]
            )
        )
        yield (
            f"aws ec2 describe-instances{region_option(advice)} --filters={members} --output=text "
            "--query='Reservations[].Instances[].PrivateDnsName' | xargs kubectl cordon"
        )


def _flags(advice: GroupAdvice) -> Stage:
    flags = " ".join(f"--{name}={value}" for name, value in advice.changed_flags.items())
    where = f", Deployment {advice.autoscaler_deployment}" if advice.autoscaler_deployment else ""
    return Stage(
        f"Set these flags on Cluster Autoscaler{where}, and keep its others: {flags}. In its Helm "
        "chart they go under extraArgs, without the dashes."
    )
