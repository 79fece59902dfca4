"""From a situation to its plan."""

from collections.abc import Sequence

import numpy as np

from kube_sunset.advisor import summary
from kube_sunset.advisor.blockers import fixes
from kube_sunset.advisor.blockers.pricing import price_blockers
from kube_sunset.advisor.curve import saving_curve
from kube_sunset.advisor.decision import Decision
from kube_sunset.advisor.groundwork import Groundwork
from kube_sunset.advisor.steps import write_steps
from kube_sunset.advisor.timing import decide_for_now, look_ahead, with_old_clocks
from kube_sunset.advisor.verdicts import limit_reasons, stuck_pod_reasons, write_verdicts
from kube_sunset.model.memory import Memory
from kube_sunset.model.plan import Plan, Search
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import HOURS_PER_MONTH
from kube_sunset.model.work import Work
from kube_sunset.optimizer.bound import lower_bound
from kube_sunset.optimizer.conditional import conditional_savings
from kube_sunset.scheduler.trials import follow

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
    cost = summary.cost_of(situation, steps, summary.hourly_saving(ground, decision), bound)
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
        _monthly(ground, eventual),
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
    return _monthly(ground, look_ahead(ground, work or Work()).decision)


def _monthly(ground: Groundwork, decision: Decision) -> float:
    return round(summary.hourly_saving(ground, decision) * HOURS_PER_MONTH, 2)


def _affordable_replans(ground: Groundwork) -> int:
    """Call it after the first search. The blockers are priced alone, and then once together."""
    settings, pods = ground.situation.policy.plan, len(ground.situation.cluster.pods)
    times = min(_PODS_TO_REPLAN / (pods + 1), _WORK_TO_REPLAN / (ground.simulation.world.work + 1))
    wanted = settings.priced_blockers + (settings.priced_blockers > 0)
    return min(wanted, int(times * max(settings.effort, 1) ** 2))
