"""The answers that stand beside the plan: the cost table, right-sizing and expansion."""

from dataclasses import replace

from kube_sunset.advisor.planning import make_plan
from kube_sunset.expander.expansion import expand
from kube_sunset.model.node_table import NodeTable
from kube_sunset.model.plan import Plan
from kube_sunset.model.rightsizing import Rightsizing, RightsizingSaving
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import HOURS_PER_MONTH, counted
from kube_sunset.model.work import Work
from kube_sunset.rightsizing import notices
from kube_sunset.rightsizing.applied import with_specs
from kube_sunset.rightsizing.fit import unfit_pods
from kube_sunset.rightsizing.ranking import rank_pods
from kube_sunset.rightsizing.successors import recommended_specs
from kube_sunset.sunsetting.cost_table import cost_table

__all__ = ["expand", "node_table", "rightsize"]


def node_table(situation: Situation, plan: Plan) -> NodeTable:
    return cost_table(situation, {node.name for node in plan.nodes if node.verdict == "retire"})


def rightsize(situation: Situation, work: Work | None = None) -> Rightsizing:
    cluster = situation.cluster
    if not cluster.autoscalers:
        return Rightsizing(message=notices.no_autoscalers(cluster))
    pods = rank_pods(situation)
    specs = recommended_specs(cluster)
    warnings = list(notices.warnings(cluster))
    saving = None
    if specs:
        resized, stranded = with_specs(cluster, specs)
        saving = _saving(situation, replace(situation, cluster=resized), work or Work())
        if saving is None:
            warnings.append("The deadline came before the recommendations were priced.")
        elif stranded:
            warnings.append(
                f"With every recommendation applied, {counted(stranded, 'pod')} would be "
                "Pending. The saving leaves out the nodes that they need."
            )
    return Rightsizing(
        message=notices.summary(cluster, pods),
        autoscalers=len(cluster.autoscalers),
        pods=pods,
        unfit=unfit_pods(cluster, specs),
        saving=saving,
        warnings=tuple(warnings),
    )


def _saving(today: Situation, resized: Situation, work: Work) -> RightsizingSaving | None:
    """A search that was cut short compares with nothing."""
    plans = [_bare_plan(situation, work) for situation in (today, resized) if not work.cut_short]
    if work.cut_short:
        return None
    before, after = plans
    return RightsizingSaving(
        nodes=_nodes_freed(after) - _nodes_freed(before),
        monthly_saving=round(
            (before.cost.hourly_after - after.cost.hourly_after) * HOURS_PER_MONTH, 2
        ),
    )


def _bare_plan(situation: Situation, work: Work) -> Plan:
    """Plan with no waiting times, which would hide the nodes that the new sizes free."""
    settings = situation.policy.plan.model_copy(update={"priced_blockers": 0})
    policy = situation.policy.model_copy(update={"plan": settings})
    return make_plan(replace(situation, policy=policy, memory=None), work)[0]


def _nodes_freed(plan: Plan) -> int:
    return sum(len(step.retire) - len(step.add) for step in plan.steps)
