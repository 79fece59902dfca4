"""The decision core's front door."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kube_sunset.expander.expansion import expand
from kube_sunset.explain import summary
from kube_sunset.explain.blockers import fixes
from kube_sunset.explain.blockers.pricing import price_blockers
from kube_sunset.explain.conditional import conditional_savings
from kube_sunset.explain.curve import saving_curve
from kube_sunset.explain.verdicts import limit_reasons, stuck_pod_reasons, write_verdicts
from kube_sunset.model.advice import Advice
from kube_sunset.model.memory import Memory
from kube_sunset.model.node_table import NodeTable
from kube_sunset.model.plan import Plan, Search
from kube_sunset.model.rightsizing import Rightsizing, RightsizingSaving
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted
from kube_sunset.model.work import Work
from kube_sunset.planner.bound import lower_bound
from kube_sunset.planner.groundwork import Groundwork
from kube_sunset.planner.steps import write_steps
from kube_sunset.planner.timing import decide_for_now, look_ahead, with_old_clocks
from kube_sunset.pricing.bill import cost_of, monthly
from kube_sunset.rightsizing import notices
from kube_sunset.rightsizing.applied import with_specs
from kube_sunset.rightsizing.fit import unfit_pods
from kube_sunset.rightsizing.ranking import rank_pods
from kube_sunset.rightsizing.successors import recommended_specs
from kube_sunset.scheduler.trials import follow
from kube_sunset.sunsetting.cost_table import cost_table


def advise(
    situation: Situation, work: Work | None = None, assume_fixed: Sequence[str] = ()
) -> Advice:
    """Run all five components. The same situation always gives the same advice."""
    work = work or Work()
    plan, memory = make_plan(situation, work, assume_fixed)
    return Advice(
        plan, memory, node_table(situation, plan), rightsize(situation, work), expand(situation)
    )


# Pricing a blocker repeats the search. At an effort of 1 or less, all the repeats together may
# cover this many pods and take this much of the kernel's work.
_PODS_TO_REPLAN, _WORK_TO_REPLAN = 6000, 1.6e9


def make_plan(
    situation: Situation, work: Work | None = None, assume_fixed: Sequence[str] = ()
) -> tuple[Plan, Memory]:
    work = work or Work()
    if assume_fixed:
        situation = fixes.assume_fixed(situation, assume_fixed)
    work.progress("Applying the drain rules")
    ground = Groundwork(situation)
    simulation, settings = ground.simulation, situation.policy.plan
    work.progress("Searching for the cheapest plan")
    outlook = look_ahead(ground, work)
    replans = _affordable_replans(ground)
    timed = decide_for_now(ground, outlook, work)
    decision = timed.decision

    work.progress("Explaining the verdicts")
    steps = write_steps(ground, decision)
    bound = lower_bound(situation, simulation, ground.drain, ground.candidates, simulation.offers)
    cost = cost_of(ground.prices, steps, bound)
    curve = saving_curve(ground, decision, cost.monthly_saving, cut_short=work.cut_short)
    known = {**outlook.rejected, **timed.waiting, **ground.held}
    for name, reasons in stuck_pod_reasons(ground).items():
        known[name] = (*known[name], *reasons)
    # Nodes stay, and blockers cost money, for reasons that waiting will not change.
    eventual = outlook.decision
    limits = limit_reasons(ground, eventual)
    if eventual.stages:
        follow(simulation, eventual.result.script, eventual.result.landed[0])
    ground.arrivals.settle()
    nodes = write_verdicts(ground, eventual, known, limits, cut_short=work.cut_short)
    fleet = [simulation.node(node) for node in np.flatnonzero(simulation.present).tolist()]

    def replan(fixed: Situation) -> float | None:
        work.progress("Pricing what holds the other nodes")
        saving = monthly_saving(fixed, work)
        return None if work.cut_short else saving

    blockers = price_blockers(
        situation,
        nodes,
        summary.monthly_saving(ground, eventual),
        replan,
        0 if work.cut_short else replans,
        simulation,
    )
    gone = {node.name for node in nodes if node.verdict == "retire"}
    pod_by_key = situation.cluster.pod_by_key if ground.drain.expendable else {}
    plan = Plan(
        cost=cost,
        steps=steps,
        nodes=nodes,
        warnings=summary.warnings_of(ground, decision, steps),
        assumptions=summary.assumptions_of(ground, decision),
        blockers=blockers,
        curve=curve,
        conditional_savings=conditional_savings(situation, fleet),
        displaced=tuple(
            sorted(k for k in ground.drain.expendable if pod_by_key[k].node_name in gone)
        ),
        assumed_fixed=tuple(assume_fixed),
        hypothetical=bool(assume_fixed),
        groups=summary.group_summaries(situation),
        cluster=summary.cluster_ref(situation),
        generated_at=situation.now,
        search=Search(
            strategy=settings.strategy,
            seed=situation.seed,
            effort=settings.effort,
            work_done=work.done,
            cut_short=work.cut_short,
            trials=decision.result.trials,
        ),
    )
    return plan, with_old_clocks(ground, timed.memory, nodes)


def monthly_saving(situation: Situation, work: Work | None = None) -> float:
    """Return what `make_plan` would save once nothing has to wait."""
    ground = Groundwork(situation)
    return summary.monthly_saving(ground, look_ahead(ground, work or Work()).decision)


def _affordable_replans(ground: Groundwork) -> int:
    """Call it after the first search. The blockers are priced alone, and then once together."""
    settings, pods = ground.situation.policy.plan, len(ground.situation.cluster.pods)
    times = min(_PODS_TO_REPLAN / (pods + 1), _WORK_TO_REPLAN / (ground.simulation.world.work + 1))
    wanted = settings.priced_blockers + (settings.priced_blockers > 0)
    return min(wanted, int(times * max(settings.effort, 1) ** 2))


__all__ = ["advise", "expand", "make_plan", "node_table", "rightsize"]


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
        monthly_saving=monthly(before.cost.hourly_after - after.cost.hourly_after),
    )


def _bare_plan(situation: Situation, work: Work) -> Plan:
    """Plan with no waiting times, which would hide the nodes that the new sizes free."""
    settings = situation.policy.plan.model_copy(update={"priced_blockers": 0})
    policy = situation.policy.model_copy(update={"plan": settings})
    return make_plan(replace(situation, policy=policy, memory=None), work)[0]


def _nodes_freed(plan: Plan) -> int:
    return sum(len(step.retire) - len(step.add) for step in plan.steps)
