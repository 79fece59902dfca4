"""Validate a published plan again, against a later reading of the cluster."""

from collections.abc import Sequence
from dataclasses import replace

from kube_sunset.model.offers import Offer, Offers
from kube_sunset.model.plan import Step
from kube_sunset.model.situation import Situation
from kube_sunset.planner.problem import Problem, prepare
from kube_sunset.planner.search.partition import split
from kube_sunset.planner.validate import PlannedStep, Validation, validate
from kube_sunset.scheduler.new_node.daemons import Daemons
from kube_sunset.scheduler.new_node.template import GroupTemplate


def check_steps(situation: Situation, steps: Sequence[Step]) -> Validation:
    """Check published steps against a later reading of the cluster.

    Pods and nodes that have gone since are passed over.
    """
    wanted = sorted({(a.node_group, a.instance_type, a.zone) for step in steps for a in step.add})
    offers = _model(situation, wanted)
    if missing := [each for each in wanted if each not in offers]:
        faults = (
            f"Group {group} can no longer add a {kind} in {zone}." for group, kind, zone in missing
        )
        return Validation(tuple(faults))
    adding = sum(len(step.add) for step in steps)
    problem = prepare(situation, Offers(tuple(offers.values())), adding)
    planned, unlisted = _planned_steps(problem, steps, wanted)
    changed = split(problem.among(problem.names(n for step in planned for n in step.retire)))
    return replace(validate(problem, planned, changed, again=True), unlisted=tuple(unlisted))


def _model(
    situation: Situation, wanted: Sequence[tuple[str, str, str]]
) -> dict[tuple[str, str, str], Offer]:
    names = {name for name, _, _ in wanted} & situation.groups.keys()
    daemons = Daemons(situation.cluster) if names else None
    templates = {
        name: GroupTemplate(situation, situation.groups[name], daemons) for name in names if daemons
    }
    return {
        (name, instance_type, zone): offer
        for name, instance_type, zone in wanted
        if name in templates and (offer := templates[name].offer(instance_type, zone))
    }


def _planned_steps(
    problem: Problem, steps: Sequence[Step], offers: Sequence[tuple[str, str, str]]
) -> tuple[list[PlannedStep], list[str]]:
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
                add=[offers.index((a.node_group, a.instance_type, a.zone)) for a in step.add],
                cordon=[nodes[name] for name in step.cordon if name in nodes],
                evict=[pods[key] for key in [e.key for e in step.evict if e.key in listed] + extra],
                retire=[nodes[name] for name in retire],
            )
        )
    return planned, unlisted
