"""Run the drain rules over a cluster."""

from collections.abc import Iterator

from kube_sunset.drain.allowances import over_allowance
from kube_sunset.drain.cohorts import LEAVING, Cohort, Fate, find_cohorts
from kube_sunset.drain.facts import Facts
from kube_sunset.drain.rules import RULES, admission, jobs, storage
from kube_sunset.drain.rules.availability import lasting_losses
from kube_sunset.drain.rules.controllers import KARPENTER, controller_exemption
from kube_sunset.drain.rules.unread_kinds import absence_warnings
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.reasons import Reason
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import listed

_RULES_BY_FATE = {fate: [rule for rule, fates in RULES if fate in fates] for fate in Fate}


def assess_drain(situation: Situation) -> DrainReport:
    """Find, for every node, the pods that must leave it and everything that blocks it."""
    cluster, facts = situation.cluster, Facts(situation)
    every_cohort = find_cohorts(situation)
    cohorts = [each for each in every_cohort if each.pod.node_name in cluster.node_by_name]
    leaving = [cohort for cohort in cohorts if cohort.fate in LEAVING]

    blocks: dict[str, list[Reason]] = {node.name: [] for node in cluster.nodes}
    for cohort in cohorts:
        for rule in _RULES_BY_FATE[cohort.fate]:
            for finding in rule(cohort, facts):
                for pod in cohort.pods:
                    blocks[pod.node_name].append(finding.about(pod))
    for name, reason in storage.idle_local_volumes(leaving, facts):
        blocks[name].append(reason)
    blocked = {name for name, reasons in blocks.items() if reasons}
    for allowance in (
        *lasting_losses(leaving, facts),
        *jobs.retries_left(leaving),
        *admission.quota_room(leaving, facts),
    ):
        for pod in over_allowance(allowance, blocked):
            blocks[pod.node_name].append(allowance.finding.about(pod))
    free = [each for each in leaving if not all(blocks[pod.node_name] for pod in each.pods)]

    staying = {id(pod) for each in cohorts if each.fate not in LEAVING for pod in each.pods}
    return DrainReport(
        leaving={
            name: tuple([pod for pod in pods if id(pod) not in staying])
            for name, pods in cluster.pods_by_node.items()
        },
        blocks={
            name: tuple(sorted(reasons, key=lambda reason: reason.pod or ""))
            for name, reasons in blocks.items()
        },
        budgets={
            pod.key: each.budgets for each in every_cohort if each.budgets for pod in each.pods
        },
        only_replicas=frozenset(cohort.pod.key for cohort in leaving if cohort.is_outage),
        implied_budgets={pod.key: each.implied_budgets for each in leaving for pod in each.pods},
        expendable=frozenset(
            pod.key for cohort in cohorts if cohort.fate is Fate.EXPENDABLE for pod in cohort.pods
        ),
        assumptions=(
            *absence_warnings(cohorts, facts),
            *storage.retained_local_volumes(facts),
            *_exemptions(free, facts),
            *admission.delays(free, facts),
        ),
    )


def _exemptions(cohorts: list[Cohort], facts: Facts) -> Iterator[str]:
    """Say what lets pods move that Cluster Autoscaler would not evict."""
    moving = [each for each in cohorts if each.fate is Fate.MOVES]
    volumes = {name for each in moving for name in storage.disk_volumes(each.pod, facts).values()}
    operators = {controller_exemption(each, facts) for each in moving}
    if names := sorted(filter(None, volumes - {KARPENTER})):
        yield f"The scratch volumes of {listed(names, 6)} are taken to hold no data."
    if names := sorted(filter(None, operators - {KARPENTER})):
        yield f"Evicted pods of {listed(names, 6)} are taken to be recreated by their operator."
    if KARPENTER in volumes | operators:
        yield (
            "On Karpenter's nodes, pods with local storage or a custom controller may be evicted, "
            "as Karpenter evicts them. Annotate one karpenter.sh/do-not-disrupt=true to keep it."
        )
