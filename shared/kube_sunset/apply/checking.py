"""Reads the cluster again, and puts what is left of the plan through the planner's own check."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from kube_sunset.apply.waiting import StoppedError, polls
from kube_sunset.model.catalog import Catalog
from kube_sunset.model.cloud import CloudFacts, CloudInstance
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.plan import Plan
from kube_sunset.model.policy import Policy
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted
from kube_sunset.planner.recheck import check_steps
from kube_sunset.planner.remaining import Remaining, find_remaining, surviving_nodes

# A budget's status follows its pods a moment later, so a fault may pass by itself.
_PATIENCE = timedelta(seconds=15)


@dataclass(frozen=True)
class Checker:
    plan: Plan
    read: Callable[[], Cluster]
    catalog: Catalog
    policy: Policy

    def remaining(self) -> Remaining:
        return find_remaining(self.plan, self.read(), datetime.now(UTC))

    def checked(self, timeout: timedelta) -> Remaining:
        """Check all the steps left, not only the next: a later fault is a reason not to start."""
        for _ in polls(min(timeout, _PATIENCE)):
            remaining = self.remaining()
            result = check_steps(self._for_now(remaining.cluster), remaining.steps)
            if unlisted := sorted(set(result.unlisted) - set(self.plan.displaced)):
                node = remaining.cluster.pod_by_key[unlisted[0]].node_name
                raise StoppedError(
                    "the cluster has changed: the nodes to retire run "
                    f"{counted(len(unlisted), 'pod')} that the plan does not know, such as "
                    f"{unlisted[0]} on {node}. Plan again"
                )
            if not result.faults:
                pods = remaining.cluster.pods
                return _pausing_before(remaining, {pods[i].key for i in result.need_empties_gone})
        others = f" (and {len(result.faults) - 1:,} more)" if len(result.faults) > 1 else ""
        raise StoppedError(
            f"the plan no longer holds: {result.faults[0].rstrip('.')}{others}. Plan again or, if "
            "it was made with --config or --catalog, pass the same here"
        )

    def _for_now(self, cluster: Cluster) -> Situation:
        """The plan's pods are all there still, so it has the room that it was made with."""
        settings = self.policy.plan.model_copy(update={"demand": "now"})
        policy = self.policy.model_copy(update={"plan": settings})
        return replace(self.situation(cluster), policy=policy)

    def situation(self, cluster: Cluster) -> Situation:
        """Only AWS knows a self-managed node's group, so that is taken from the plan."""
        groups = {group.name for group in self.plan.groups if group.owner == "auto-scaling-group"}
        instances = {
            node.instance_id: CloudInstance(group=node.node_group, instance_type=node.instance_type)
            for node in self.plan.nodes
            if node.instance_id and node.node_group in groups
        }
        cloud, now = CloudFacts(instances=instances), datetime.now(UTC)
        seed = self.plan.search.seed
        return Situation(cluster, self.catalog, now, self.policy, seed, None, cloud)


def _pausing_before(remaining: Remaining, pods: set[str]) -> Remaining:
    """The check may have passed only because, for these pods, it took drained nodes to be gone."""
    steps = (
        step.model_copy(update={"needs_retired_gone": True})
        if any(eviction.key in pods for eviction in step.evict)
        else step
        for step in remaining.steps
    )
    return replace(remaining, steps=tuple(steps))


def refuse_hypothetical(plan: Plan) -> None:
    if plan.hypothetical or plan.assumed_fixed:
        raise BadInputError(
            "the plan is hypothetical, as it was made with --assume-fixed: "
            "make the fix, and plan again"
        )


def refuse_other_cluster(plan: Plan, cluster: Cluster) -> None:
    """A dump may lack the kube-system namespace. Its plan is then known by its nodes."""
    if plan.cluster.uid and cluster.uid:
        if plan.cluster.uid != cluster.uid:
            raise BadInputError(
                f"the plan was made for another cluster: its kube-system namespace has UID "
                f"{plan.cluster.uid}, and this one's has {cluster.uid}"
            )
    elif not surviving_nodes(plan, cluster):
        raise BadInputError("the plan was made for another cluster: none of its nodes is here")
