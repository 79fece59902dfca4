"""Run the drain rules over a cluster."""

from kube_sunset.drain.cohorts import find_cohorts
from kube_sunset.drain.facts import Facts
from kube_sunset.drain.fate import LEAVING, Fate
from kube_sunset.drain.lasting_losses import unaffordable_losses
from kube_sunset.drain.rules import RULES
from kube_sunset.drain.rules.unread_kinds import absence_warnings
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.reasons import Reason
from kube_sunset.model.situation import Situation

_RULES_BY_FATE = {fate: [rule for rule, fates in RULES if fate in fates] for fate in Fate}


def assess_drain(situation: Situation) -> DrainReport:
    """Find, for every node, the pods that must leave it and everything that they hold it by."""
    cluster, facts = situation.cluster, Facts(situation)
    every_cohort = find_cohorts(situation)
    cohorts = [each for each in every_cohort if each.pod.node_name in cluster.node_by_name]
    leaving = [cohort for cohort in cohorts if cohort.fate in LEAVING]

    holds: dict[str, list[Reason]] = {node.name: [] for node in cluster.nodes}
    for cohort in cohorts:
        for rule in _RULES_BY_FATE[cohort.fate]:
            for finding in rule(cohort, facts):
                for pod in cohort.pods:
                    holds[pod.node_name].append(finding.about(pod))
    held_nodes = {name for name, reasons in holds.items() if reasons}
    for pod, finding in unaffordable_losses(leaving, facts, held_nodes):
        holds[pod.node_name].append(finding.about(pod))

    staying = {id(pod) for each in cohorts if each.fate not in LEAVING for pod in each.pods}
    return DrainReport(
        leaving={
            name: tuple([pod for pod in pods if id(pod) not in staying])
            for name, pods in cluster.pods_by_node.items()
        },
        holds={
            name: tuple(sorted(reasons, key=lambda reason: reason.pod or ""))
            for name, reasons in holds.items()
        },
        budgets={
            pod.key: each.budgets for each in every_cohort if each.budgets for pod in each.pods
        },
        only_replicas=frozenset(cohort.pod.key for cohort in leaving if cohort.only_replica),
        expendable=frozenset(
            pod.key for cohort in cohorts if cohort.fate is Fate.EXPENDABLE for pod in cohort.pods
        ),
        assumptions=tuple(absence_warnings(cohorts, facts)),
    )
