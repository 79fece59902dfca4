"""The decision core's front door."""

from collections.abc import Sequence
from functools import partial

from kube_sunset.candidates.eligibility import about_to_go
from kube_sunset.capacity.future import undone_groups
from kube_sunset.capacity.kept import kept_room
from kube_sunset.expander.expansion import expand
from kube_sunset.explain import rightsizing, summary
from kube_sunset.explain.blockers import fixes
from kube_sunset.explain.blockers.pricing import price_blockers
from kube_sunset.explain.conditional import conditional_savings
from kube_sunset.explain.costs import divide_bill
from kube_sunset.explain.curve import retiring_alone, saving_curve
from kube_sunset.explain.demand import demand_summary
from kube_sunset.explain.overview import overview_of
from kube_sunset.explain.replanning import Replanner
from kube_sunset.explain.spare_room import bill_under, spare_room
from kube_sunset.explain.target import explain_target, find_target
from kube_sunset.explain.verdicts import write_verdicts
from kube_sunset.groups.advice import advise_groups, share_saved
from kube_sunset.model.advice import Advice, NodeTable
from kube_sunset.model.explanation import Explanation
from kube_sunset.model.memory import Memory
from kube_sunset.model.plan import Plan, Search
from kube_sunset.model.rightsizing import ALL_REQUESTS, SHORTLIST, Rightsizing
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.model.situation import Situation
from kube_sunset.planner import pipeline
from kube_sunset.planner.bound import lower_bound
from kube_sunset.planner.evictions import advise_evictions
from kube_sunset.planner.groups import final_groups
from kube_sunset.planner.repair import repair
from kube_sunset.planner.steps import write_steps
from kube_sunset.planner.timers import with_old_clocks
from kube_sunset.pricing.bill import cost_of
from kube_sunset.pricing.cash import with_cash
from kube_sunset.pricing.lasting import split_saving
from kube_sunset.scheduler.arrays import positions
from kube_sunset.sunsetting.cost_table import cost_table, swapped_nodes


def advise(
    situation: Situation, work: SearchBudget | None = None, assume_fixed: Sequence[str] = ()
) -> Advice:
    """Run all five components. The same situation always gives the same advice."""
    work = work or SearchBudget()
    plan, memory = make_plan(situation, work, assume_fixed)
    return Advice(
        plan, memory, node_table(situation, plan), rightsize(situation, work), expand(situation)
    )


def make_plan(
    situation: Situation, work: SearchBudget | None = None, assume_fixed: Sequence[str] = ()
) -> tuple[Plan, Memory]:
    work = work or SearchBudget()
    if assume_fixed:
        causes = [each for each in assume_fixed if each not in (ALL_REQUESTS, SHORTLIST)]
        situation = rightsizing.assume_resized(situation, assume_fixed, work)
        situation = fixes.assume_fixed(situation, causes)
    outcome = pipeline.plan(situation, work)
    plan = _described(outcome, work, assume_fixed)
    return plan, with_old_clocks(situation, outcome.memory, plan.nodes)


def explain(
    situation: Situation, target: str, work: SearchBudget | None = None
) -> tuple[Plan, Explanation]:
    """Return the plan, and why a node or a pod stays or where it goes."""
    work = work or SearchBudget()
    find_target(situation.cluster, target)  # a typo should not wait for the search
    outcome = pipeline.plan(situation, work)
    plan = _described(outcome, work)
    return plan, explain_target(outcome.eventual, plan, target)


def _described(
    outcome: pipeline.Outcome, work: SearchBudget, assumed_fixed: Sequence[str] = ()
) -> Plan:
    problem, now, eventual = outcome.problem, outcome.now, outcome.eventual
    situation, simulation = problem.situation, problem.simulation
    replanner = Replanner(eventual, work, floor := lower_bound(problem))
    work.progress("Explaining the verdicts")
    steps = write_steps(now)
    nodes = write_verdicts(outcome, cut_short=work.cut_short)
    curve = saving_curve(now, cut_short=work.cut_short)
    pending = summary.pending_pods(problem)
    work.progress("Pricing what holds the other nodes")
    demand = demand_summary(now, eventual)
    with eventual.carried_out():
        fleet = [simulation.node(node) for node in positions(simulation.present).tolist()]
        blockers = price_blockers(situation, nodes, simulation, replanner, demand)
    room, no_outage = spare_room(eventual, replanner), replanner.cost_of_no_outage()
    gone, pod_by_key = (
        set(now.retired),
        situation.cluster.pod_by_key if problem.drain.expendable else {},
    )
    undone = undone_groups(situation, simulation)
    moot = about_to_go(situation, problem.drain, gone) if undone else ()
    cost = cost_of(problem.prices, steps, floor)
    cost = split_saving(cost, problem.prices, steps, undone, moot)
    aim = None if work.cut_short else partial(bill_under, problem, undone)
    from_requests, request_changes = rightsizing.further_saving(problem, work, replanner)
    plan = Plan(
        cost=with_cash(cost, problem.prices, steps, undone, aim),
        demand=demand,
        steps=steps,
        nodes=nodes,
        warnings=summary.warnings_of(now, steps, pending),
        assumptions=summary.assumptions_of(now),
        pending=pending,
        spare_room=room,
        settling=eventual.settling,
        kept_room=kept_room(situation, problem.future.forecast if problem.future else None),
        no_outage_monthly_cost=no_outage,
        blockers=blockers,
        curve=curve,
        conditional_savings=(*from_requests, *conditional_savings(situation, fleet, eventual.bill)),
        request_changes=request_changes,
        displaced=tuple(
            sorted(k for k in problem.drain.expendable if pod_by_key[k].node_name in gone)
        ),
        assumed_fixed=tuple(assumed_fixed),
        hypothetical=bool(assumed_fixed),
        groups=summary.group_summaries(situation, undone),
        final_groups=final_groups(nodes, steps),
        cluster=summary.cluster_ref(situation),
        generated_at=situation.now,
        search=Search(
            strategy=situation.policy.plan.strategy,
            seed=situation.seed,
            effort=situation.policy.plan.effort,
            work_done=work.done,
            cut_short=work.cut_short,
            trials=now.validation.runs,
        ),
        costs=divide_bill(situation),
        contents=summary.contents_of(situation.cluster),
    )
    swaps = plan.cost.monthly_saving > 0 and any(step.add for step in steps)
    alone = retiring_alone(now, undone) if swaps and not work.cut_short else None
    share = share_saved(situation, work) if undone and replanner.affordable else None
    may_add = situation.policy.plan.replace
    overview = overview_of(plan, retiring_alone=alone, groups_share=share, may_add=may_add)
    return plan.model_copy(update={"overview": overview})


__all__ = [
    "advise",
    "advise_evictions",
    "advise_groups",
    "divide_bill",
    "expand",
    "explain",
    "make_plan",
    "node_table",
    "repair",
    "rightsize",
]


def node_table(situation: Situation, plan: Plan) -> NodeTable:
    retired = {node.name for node in plan.nodes if node.verdict == "retire"}
    return cost_table(situation, retired, swapped_nodes(plan))


def rightsize(situation: Situation, work: SearchBudget | None = None) -> Rightsizing:
    return rightsizing.rightsize(situation, work or SearchBudget())
