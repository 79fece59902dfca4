"""The sizes of the groups that nobody scales. They are those that a plan would leave."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from kube_sunset.capacity.future import undone_groups
from kube_sunset.explain.demand import demand_summary
from kube_sunset.explain.summary import large_nodes
from kube_sunset.model.offers import Offers
from kube_sunset.model.plan import FinalGroup, NodeVerdict
from kube_sunset.model.requests import CPU
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.model.situation import Situation
from kube_sunset.planner.groups import final_groups
from kube_sunset.planner.pipeline import eventual_plan
from kube_sunset.planner.problem import prepare
from kube_sunset.planner.steps import write_steps
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.commitments import Instance


@dataclass(frozen=True)
class FixedSizes:
    # The groups that change or are new.
    changed: Collection[FinalGroup] = ()
    # By present group, how many more of each instance it and its copies have then.
    by_group: Mapping[str, Counter[Instance]] = field(default_factory=dict)
    added_nodes: int = 0
    added_cpus: float = 0
    # Fixed groups whose pods would only move to an autoscaler's.
    shared: Collection[str] = ()
    confidence: str = ""
    warnings: Sequence[str] = ()


def fixed_sizes(situation: Situation, offers: Offers, budget: SearchBudget) -> FixedSizes:
    fixed = {name for name, group in situation.groups.items() if group.scaled_by == "nobody"}
    if not fixed:
        return FixedSizes()
    problem = prepare(situation, Offers(tuple(o for o in offers.offers if o.group in fixed)))
    shared, group_of = fixed & undone_groups(situation, problem.simulation), situation.group_by_node
    names = (n for n in problem.names(problem.candidates) if group_of[n].name in fixed - shared)
    solution = eventual_plan(problem.among(names), budget)[0]
    steps, retired = write_steps(solution), solution.retired
    nodes = [
        NodeVerdict(
            name=node.name,
            verdict="keep",
            node_group=name,
            zone=node.zone,
            instance_type=situation.instance_type(node),
        )
        for name in sorted(fixed)
        for node in situation.groups[name].nodes
    ]
    added = [each for step in steps for each in step.add]
    touched = {*(group_of[name].name for name in retired), *(each.group for each in added)}
    today, by_group = Bill.today(problem.prices), {}
    for like in sorted({*(group_of[n].name for n in retired), *(a.node_group for a in added)}):
        gone = (name for name in retired if group_of[name].name == like)
        by_group[like] = today.after(gone, (a for a in added if a.node_group == like)).instances
        by_group[like].subtract(today.instances)
    cpu_gone = sum(situation.cluster.node_by_name[n].allocatable.get(CPU, 0) for n in retired)
    return FixedSizes(
        [group for group in final_groups(nodes, steps) if group.name in touched],
        by_group,
        len(added) - len(retired),
        (sum(each.allocatable.get(CPU, 0) for each in added) - cpu_gone) / 1000,
        shared,
        demand_summary(solution, solution).confidence if fixed - shared else "",
        [*large_nodes(situation, steps)],
    )
