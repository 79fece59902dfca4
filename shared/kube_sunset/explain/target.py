"""Why a node stays or goes, and where else a pod could run once the plan is done."""

from difflib import get_close_matches

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.explanation import Explanation, Placement, PodExplanation
from kube_sunset.model.plan import NodeVerdict, Plan
from kube_sunset.model.pod import Pod
from kube_sunset.model.reasons import ObjectRef
from kube_sunset.model.requests import requested
from kube_sunset.model.units import counted
from kube_sunset.planner.solution import Solution
from kube_sunset.pricing.bill import monthly
from kube_sunset.scheduler.plugins import node_unschedulable
from kube_sunset.scheduler.rejections import find_rejections
from kube_sunset.scheduler.simulation import Simulation

_STAYS = {
    "keep": "its room is needed",
    "blocked": "a rule or a pod holds it",
    "waiting": "only time stands in the way",
}
_NOT_USABLE = "NodeNotReady"


def explain_target(solution: Solution, plan: Plan, target: str) -> Explanation:
    """`target` is a node's name or instance ID, or a pod's `namespace/name`."""
    with solution.carried_out():
        return _explanation(solution.problem.simulation, plan, target)


def _explanation(after: Simulation, plan: Plan, target: str) -> Explanation:
    cluster = after.cluster
    pod, name = find_target(cluster, target)
    node = next((each for each in plan.nodes if each.name == name), None)
    step = next((n for n, each in enumerate(plan.steps, 1) if name in each.retire), None)
    blockers = tuple(blocker for blocker in plan.blockers if name in blocker.nodes)
    fates = _Fates(after, plan, node)
    if pod:
        ref = ObjectRef(kind="Pod", namespace=pod.namespace, name=pod.name)
        pods = [fates.of(pod)]
        summary = f"{ref}: {pods[0].summary}"
    else:
        assert node
        ref = ObjectRef(kind="Node", name=name)
        pods = sorted(map(fates.of, cluster.pods_by_node[name]), key=_stuck_first)
        summary = _node_summary(plan, node, step)
    return Explanation(
        target=ref, summary=summary, node=node, step=step, pods=tuple(pods), blockers=blockers
    )


def find_target(cluster: Cluster, target: str) -> tuple[Pod | None, str]:
    """Return the pod, if the target is one, and the name of the node concerned."""
    pod = cluster.pod_by_key.get(target)
    return pod, pod.node_name if pod else _node_name(cluster, target)


def _node_name(cluster: Cluster, target: str) -> str:
    name = target.removeprefix("node/")
    for node in cluster.nodes:
        if name in (node.name, node.instance_id):
            return node.name
    namespace, slash, pod_name = target.rpartition("/")
    close = [pod.key for pod in cluster.pods if pod.name == pod_name]
    if slash and name == target:
        keys = [pod.key for pod in cluster.pods if pod.namespace == namespace]
        close = close or get_close_matches(target, keys, 1)
        missing = f"no running or Pending pod {target!r}"
    else:
        close = close or get_close_matches(name, cluster.node_by_name, 1)
        missing = f"no node {name!r}"
    hint = f"did you mean {close[0]}?" if close else "give NODE or NAMESPACE/POD"
    raise BadInputError(f"the cluster has {missing}: {hint}")


def _node_summary(plan: Plan, node: NodeVerdict, step: int | None) -> str:
    price = node.hourly_price
    cost = "Its price is unknown." if price is None else f"It costs ${monthly(price):,.0f} a month."
    if node.verdict == "retire":
        return f"Node {node.name} is retired in step {step}. {cost}"
    arriving = sum(each.to == node.name for planned in plan.steps for each in planned.evict)
    takes = f" The plan expects {counted(arriving, 'pod')} to move onto it." if arriving else ""
    return f"Node {node.name} stays: {_STAYS[node.verdict]}. {cost}{takes}"


def _stuck_first(pod: PodExplanation) -> tuple[bool, bool, bool, str]:
    has_place = pod.placement is None or pod.placement.fits > 0
    return not pod.reasons, has_place, pod.fate == "goes-with-node", pod.pod


class _Fates:
    """What the plan does with the pods of one node, or with a Pending pod."""

    def __init__(self, after: Simulation, plan: Plan, node: NodeVerdict | None) -> None:
        self._cluster = after.cluster
        self._node = node
        self._evictions = {
            eviction.key: (number, eviction)
            for number, step in enumerate(plan.steps, 1)
            for eviction in step.evict
        }
        self._after = after

    def of(self, pod: Pod) -> PodExplanation:
        owner = self._cluster.workload_of(pod)
        reasons = self._node.reasons if self._node else ()
        known = PodExplanation(
            pod=pod.key,
            workload=owner and ObjectRef(kind=owner.kind, namespace=pod.namespace, name=owner.name),
            requests=dict(requested(pod.spec)),
            reasons=tuple(reason for reason in reasons if reason.pod == pod.key),
            fate="goes-with-node",
            summary="It needs no other place, and ends when its node does.",
        )
        if pod.key in self._evictions:
            step, eviction = self._evictions[pod.key]
            outage = (
                " That is a short outage: no other pod is Ready in its place." * eviction.outage
            )
            summary = (
                f"It is evicted in step {step}, and most likely goes to {eviction.to}.{outage}"
            )
            summary += " It is protected: such a pod goes last if it can." * eviction.protected
            moves = {"fate": "moves", "summary": summary, "step": step, "to": eviction.to}
            return known.model_copy(update=moves)
        if pod.dies_with_node or pod.deleted or (self._node and self._node.verdict == "retire"):
            return known
        placement, why = self._placement(pod)
        state = f"It stays on {pod.node_name}." if pod.node_name else "It is Pending."
        others = counted(placement.nodes, "other node" if pod.node_name else "node")
        if placement.fits:
            summary = f"{state} After the plan it fits on {placement.fits:,} of {others}."
        else:
            summary = f"{state} After the plan it fits on none of {others}: {why}"
        fate = "stays" if pod.node_name else "pending"
        return known.model_copy(update={"fate": fate, "summary": summary, "placement": placement})

    def _placement(self, pod: Pod) -> tuple[Placement, str]:
        simulation, position = self._after, self._after.pod_index[pod.key]
        others = simulation.present
        with simulation.tentatively():
            if (home := simulation.node_of(position)) >= 0:
                others[home] = False
                simulation.cordon(home)
            simulation.lift(position)
            feasible = simulation.feasible(position) & others
            rejections = find_rejections(simulation, position)
        excluded = {**rejections.by_plugin, _NOT_USABLE: int((feasible & ~simulation.usable).sum())}
        if home >= 0 and node_unschedulable.NAME in excluded:
            excluded[node_unschedulable.NAME] -= 1
        fits = int((feasible & simulation.usable).sum())
        nearest = rejections.nearest.removeprefix("The nearest miss is ")
        placement = Placement(
            nodes=int(others.sum()),
            fits=fits,
            excluded={k: n for k, n in sorted(excluded.items(), key=lambda e: -e[1]) if n},
            nearest_miss=None if fits else nearest or None,
        )
        return placement, str(rejections).removesuffix(rejections.nearest).strip()
