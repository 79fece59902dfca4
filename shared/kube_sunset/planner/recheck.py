"""Validate a published plan again, against a later reading of the cluster."""

from collections.abc import Sequence
from dataclasses import replace

from kube_sunset.model.offers import Offer, Offers
from kube_sunset.model.plan import Addition, Step
from kube_sunset.model.situation import Situation
from kube_sunset.planner.problem import Problem, prepare
from kube_sunset.planner.search.partition import split
from kube_sunset.planner.steps import STEERED
from kube_sunset.planner.validate import PlannedStep, Validation, validate
from kube_sunset.scheduler.new_node.daemons import Daemons
from kube_sunset.scheduler.new_node.template import GroupTemplate

# A new node's group, instance type and zone.
Kind = tuple[str, str, str]


def check_steps(situation: Situation, steps: Sequence[Step]) -> Validation:
    """Check published steps against a later reading of the cluster.

    Pods and nodes that have gone since are passed over.
    """
    problem = prepare_for(situation, steps)
    offers = offer_positions(problem)
    if missing := sorted({kind_of(a) for step in steps for a in step.add} - offers.keys()):
        faults = (
            f"Group {group} can no longer add a {kind} in {zone}." for group, kind, zone in missing
        )
        return Validation(tuple(faults))
    planned, unlisted = planned_steps(problem, steps)
    changed = split(problem.among(problem.names(n for step in planned for n in step.retire)))
    return replace(validate(problem, planned, changed, again=True), unlisted=tuple(unlisted))


def prepare_for(situation: Situation, steps: Sequence[Step]) -> Problem:
    """Return the problem whose only offers are those that the steps add."""
    added = [kind_of(each) for step in steps for each in step.add]
    return prepare(situation, Offers(tuple(_model(situation, sorted({*added})))), len(added))


def kind_of(addition: Addition) -> Kind:
    return addition.node_group, addition.instance_type, addition.zone


def offer_positions(problem: Problem) -> dict[Kind, int]:
    offers = enumerate(problem.simulation.offers)
    return {(each.group, each.instance_type, each.zone): at for at, each in offers}


def _model(situation: Situation, wanted: Sequence[Kind]) -> list[Offer]:
    names = {name for name, _, _ in wanted} & situation.groups.keys()
    daemons = Daemons(situation.cluster) if names else None
    templates = {
        name: GroupTemplate(situation, situation.groups[name], daemons) for name in names if daemons
    }
    return [
        offer
        for name, instance_type, zone in wanted
        if name in templates and not templates[name].failed_to_launch(instance_type, zone)
        if (offer := templates[name].offer(instance_type, zone))
    ]


def planned_steps(problem: Problem, steps: Sequence[Step]) -> tuple[list[PlannedStep], list[str]]:
    """Return the steps by position, and the pods that they did not list, which go last."""
    offers = offer_positions(problem)
    nodes, pods = problem.simulation.node_index, problem.simulation.pod_index
    retiring = [name for step in steps for name in step.retire if name in nodes]
    leaving = {pod.key: name for name in retiring for pod in problem.drain.leaving[name]}
    listed = {
        each.key
        for step in steps
        for each in step.evict
        if each.key in leaving and each.node in ("", leaving[each.key])
    }
    planned, unlisted = [], []
    for step in steps:
        retire = [name for name in step.retire if name in nodes]
        extra = [
            p.key for name in retire for p in problem.drain.leaving[name] if p.key not in listed
        ]
        unlisted += extra
        planned.append(
            PlannedStep(
                add=[offers[kind] for kind in map(kind_of, step.add) if kind in offers],
                cordon=[nodes[name] for name in step.cordon if name in nodes],
                evict=[pods[key] for key in [e.key for e in step.evict if e.key in listed] + extra],
                retire=[nodes[name] for name in retire],
                steered=STEERED in step.notes,
            )
        )
    return planned, unlisted
