"""Budget returns when a successor is Ready. A pod that has no successor spends it for good."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from kube_sunset.drain.budgets import BUDGET_KIND, budget_ref
from kube_sunset.drain.cohorts import Cohort
from kube_sunset.drain.facts import Facts
from kube_sunset.drain.finding import Finding
from kube_sunset.drain.rules.controllers import is_recreated
from kube_sunset.model.drain import spends
from kube_sunset.model.pod import Pod
from kube_sunset.model.reasons import Code
from kube_sunset.model.units import counted
from kube_sunset.model.workloads import Budget


def unaffordable_losses(
    leaving: Iterable[Cohort], facts: Facts, held_nodes: Collection[str]
) -> Iterator[tuple[Pod, Finding]]:
    """Hold enough pods that no choice of nodes, in any order, uses up a budget too early."""
    lost: dict[str, dict[str, list[Pod]]] = defaultdict(lambda: defaultdict(list))
    budgets: dict[str, Budget] = {}
    needed_later: set[str] = set()
    for cohort in leaving:
        if len(cohort.budgets) != 1 or (budget := cohort.budgets[0]).disruptions_allowed < 1:
            continue
        if is_recreated(cohort, facts):
            needed_later.add(budget.key)
        elif spends(cohort.pod, budget):
            budgets[budget.key] = budget
            for pod in cohort.pods:
                lost[budget.key][pod.node_name].append(pod)
    for key, budget in budgets.items():
        affordable = budget.disruptions_allowed - (key in needed_later)
        finding = Finding(
            Code.BUDGET,
            f"would not be recreated, and {BUDGET_KIND} {key} can lose only "
            f"{counted(affordable, 'pod')} for good, of "
            f"{sum(map(len, lost[key].values()))} such",
            budget_ref(budget),
        )
        # The allowance frees the most nodes if it goes to the cheapest of those not held anyway.
        for node, pods in sorted(lost[key].items(), key=lambda item: (len(item[1]), item[0])):
            if len(pods) > affordable:
                yield from ((pod, finding) for pod in pods)
            elif node not in held_nodes:
                affordable -= len(pods)
