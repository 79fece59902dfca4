"""The one check of a whole plan. It knows nothing of how the plan was found."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kube_sunset.model.offers import Offer, Offers
from kube_sunset.model.plan import Step
from kube_sunset.model.situation import Situation
from kube_sunset.planner.arrivals import would_preempt
from kube_sunset.planner.check_rules import broken_rules
from kube_sunset.planner.groundwork import Groundwork
from kube_sunset.planner.search.repair import affordable_trials
from kube_sunset.planner.stages import Stage, script_for
from kube_sunset.planner.surviving import survives
from kube_sunset.scheduler.kernel.native import Ints
from kube_sunset.scheduler.new_node.daemons import Daemons
from kube_sunset.scheduler.new_node.template import GroupTemplate
from kube_sunset.scheduler.trials import Op, Script, follow, run_trials, script_of

# No search draws its seeds from this far up.
_FIRST_SEED = 2**62
_SAMPLE_RUNS = 16


def _no_pods() -> Ints:
    return np.empty(0, dtype=np.int32)


@dataclass(frozen=True)
class CheckResult:
    faults: tuple[str, ...] = ()
    # Keys of pods on a node to be retired that no step lists. They are checked as if listed.
    unlisted: tuple[str, ...] = ()
    stranded: Ints = field(default_factory=_no_pods)
    # Pods that are stranded if the empty nodes retired at the start linger.
    need_empties_gone: Ints = field(default_factory=_no_pods)
    trials: int = 0
    script: Script = field(default_factory=script_of)
    # [run, operation], for a few of the runs.
    landed: Ints = field(default_factory=_no_pods)


def check(ground: Groundwork, stages: Sequence[Stage]) -> CheckResult:
    """Apply the rules, then carry the stages out many times in the scheduler simulation."""
    if faults := broken_rules(ground, stages):
        return CheckResult(tuple(faults))
    simulation = ground.simulation
    seed = _FIRST_SEED + (ground.situation.seed % 2**30 << 30)
    script, need_gone = script_for(stages), _no_pods()
    work = simulation.world.work
    sample = run_trials(simulation, script, 2, seed, patience=2, keep=2)
    trials = affordable_trials((simulation.world.work - work) / 2)
    if sample.failures == 1 and stages[0].retire and not stages[0].evict:
        # Of those two runs, the first lets retired nodes linger and the second does not.
        lingering = run_trials(simulation, script, trials, seed, patience=trials)
        need_gone = script[lingering.strandings > 0, 1]
        script = script_for(stages, empties_gone=True)
        sample = run_trials(simulation, script, 2, seed, keep=2)
    # Room to spare is judged first, because a plan that lacks it would pass every run.
    if not sample.failures and not survives(ground, script, sample.landed):
        return CheckResult((f"The plan would take the room that is kept {ground.reserved_for}.",))
    outcome = sample
    if not sample.failures:
        kept = min(trials, _SAMPLE_RUNS)
        outcome = run_trials(simulation, script, trials - 2, seed + 2, keep=kept)
    if outcome.failures:
        stranded = script[(outcome.strandings > 0) & (script[:, 0] == Op.EVICT), 1]
        keys = (simulation.cluster.pods[pod].key for pod in stranded)
        faults = [f"The successor of {key} could be left without a node." for key in keys]
        return CheckResult(tuple(faults), stranded=stranded)
    if faults := _preemptions(ground, script, outcome.landed):
        return CheckResult(tuple(faults))
    return CheckResult(
        need_empties_gone=need_gone, trials=trials, script=script, landed=outcome.landed
    )


def _preemptions(ground: Groundwork, script: Script, landings: Ints) -> list[str]:
    """A moved peer or a lost domain may open full nodes to a Pending pod of high priority."""
    simulation, pods = ground.simulation, ground.arrivals.preemptors
    for landed in landings if pods else ():
        with simulation.tentatively():
            follow(simulation, script, landed)
            keys = [simulation.cluster.pods[p].key for p in pods if would_preempt(simulation, p)]
        if keys:
            return [f"Pending pod {key} could preempt running pods." for key in keys]
    return []


def check_steps(situation: Situation, steps: Sequence[Step]) -> CheckResult:
    """Check published steps against a later reading of the cluster.

    Pods and nodes that have gone since are passed over.
    """
    wanted = sorted({(a.node_group, a.instance_type, a.zone) for step in steps for a in step.add})
    offers = _model(situation, wanted)
    if missing := [each for each in wanted if each not in offers]:
        faults = (
            f"Group {group} can no longer add a {kind} in {zone}." for group, kind, zone in missing
        )
        return CheckResult(tuple(faults))
    adding = sum(len(step.add) for step in steps)
    ground = Groundwork(situation, Offers(tuple(offers.values())), adding)
    stages, unlisted = _stages_of(ground, steps, wanted)
    return replace(check(ground, stages), unlisted=tuple(unlisted))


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


def _stages_of(
    ground: Groundwork, steps: Sequence[Step], offers: Sequence[tuple[str, str, str]]
) -> tuple[list[Stage], list[str]]:
    nodes, pods = ground.simulation.node_index, ground.simulation.pod_index
    retiring = [name for step in steps for name in step.retire if name in nodes]
    leaving = {pod.key: name for name in retiring for pod in ground.drain.leaving[name]}
    listed = {
        each.key
        for step in steps
        for each in step.evict
        if each.key in leaving and each.node in ("", leaving[each.key])
    }
    stages, unlisted = [], []
    for step in steps:
        retire = [name for name in step.retire if name in nodes]
        extra = [
            p.key for name in retire for p in ground.drain.leaving[name] if p.key not in listed
        ]
        unlisted += extra
        stages.append(
            Stage(
                add=[offers.index((a.node_group, a.instance_type, a.zone)) for a in step.add],
                cordon=[nodes[name] for name in step.cordon if name in nodes],
                evict=[pods[key] for key in [e.key for e in step.evict if e.key in listed] + extra],
                retire=[nodes[name] for name in retire],
            )
        )
    return stages, unlisted
