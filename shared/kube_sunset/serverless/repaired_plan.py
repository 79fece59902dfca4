"""A repair as a plan of its own reading, which is the one form that every reader knows."""

from kube_sunset.explain import summary
from kube_sunset.explain.verdicts import write_verdicts
from kube_sunset.model.memory import Memory
from kube_sunset.model.plan import Plan
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.planner.groups import final_groups
from kube_sunset.planner.pipeline import Outcome
from kube_sunset.planner.repair import Repair, Repaired
from kube_sunset.pricing.bill import cost_of
from kube_sunset.pricing.cash import with_cash
from kube_sunset.pricing.lasting import split_saving

_NOT_ADVISED = Reason(code=Code.NOT_CHECKED, message="A repair retires no node that the plan kept.")


def repaired_plan(rest: Repair) -> Plan:
    """It has what is left to do, and none of the explanations that take a search."""
    first, solution, steps = rest.approval.plan, rest.solution, rest.steps
    problem, retiring = solution.problem, set(rest.retiring)
    situation, prices = problem.situation, problem.prices
    reasons = {
        node.name: rest.skipped.get(node.name, (_NOT_ADVISED,))
        for node in situation.cluster.nodes
        if node.name not in retiring
    }
    outcome = Outcome(problem, solution, solution, reasons, Memory())
    # A node that is already drained is cordoned, which would keep it out of a new plan.
    going = {"verdict": "retire", "reasons": (), "due": None}
    nodes = [
        each.model_copy(update=going) if each.name in retiring else each
        for each in write_verdicts(outcome, cut_short=False)
    ]
    undone = {group.name for group in first.groups if not group.saving_lasts}
    cost = split_saving(cost_of(prices, steps, None), prices, steps, undone, ())
    pending = summary.pending_pods(problem)
    stale = {"capacity_before": None, "capacity_after": None, "monthly_cost": None}
    return Plan(
        cost=with_cash(cost, prices, steps, undone, None),
        steps=steps,
        nodes=nodes,
        warnings=summary.warnings_of(solution, steps, pending),
        assumptions=summary.assumptions_of(solution),
        pending=pending,
        demand=first.demand and first.demand.model_copy(update=stale),
        kept_room=first.kept_room,
        groups=summary.group_summaries(situation, undone),
        final_groups=final_groups(nodes, steps),
        cluster=first.cluster,
        generated_at=situation.now,
        search=first.search,
        contents=summary.contents_of(situation.cluster),
    )


def as_repair(repaired: Plan, first: Plan) -> Repaired:
    advised = {name for step in first.steps for name in step.retire}
    skipped = {n.name: n.reasons for n in repaired.nodes if n.name in advised and n.reasons}
    return Repaired(repaired.steps, skipped)
