"""PodDisruptionBudgets, as the eviction API applies them (`storage/eviction.go` upstream)."""

from collections.abc import Sequence

from kube_sunset.model.drain import Finding, is_checked, spends
from kube_sunset.model.label_index import LabelIndex
from kube_sunset.model.pod import Pod
from kube_sunset.model.reasons import Code, ObjectRef, Reason
from kube_sunset.model.workloads import Budget

BUDGET_KIND = "PodDisruptionBudget"
_MOST_DISRUPTED_PODS = 2000


def match_budgets(pods: Sequence[Pod], budgets: Sequence[Budget]) -> list[tuple[Budget, ...]]:
    """Return the budgets that cover each pod."""
    matched: list[tuple[Budget, ...]] = [()] * len(pods)
    if budgets:
        index = LabelIndex((pod.namespace, pod.labels) for pod in pods)
        for budget in budgets:
            for position in index.matching(budget.namespace, budget.selector):
                matched[position] += (budget,)
    return matched


def refusal(pod: Pod, budgets: Sequence[Budget]) -> Reason | None:
    """Return why the API would refuse to evict a pod that these budgets cover, if it would."""
    finding = find_refusal(pod, budgets)
    return finding.about(pod) if finding else None


def find_refusal(pod: Pod, budgets: Sequence[Budget]) -> Finding | None:
    if not budgets or not is_checked(pod):
        return None
    budget = budgets[-1]
    if len(budgets) > 1:
        names = ", ".join(each.key for each in budgets)
        text = f"is covered by {len(budgets)} budgets ({names}); the eviction API allows only one"
    elif spends(pod, budget) and (fault := _fault(budget)):
        text = f"is covered by {BUDGET_KIND} {budget.key}, {fault}"
    else:
        return None
    return Finding(Code.BUDGET, text, budget_ref(budget))


def budget_ref(budget: Budget) -> ObjectRef:
    return ObjectRef(kind=BUDGET_KIND, namespace=budget.namespace, name=budget.name)


def _fault(budget: Budget) -> str | None:
    if budget.stale:
        return "whose status is missing or out of date"
    if budget.disrupted_pods > _MOST_DISRUPTED_PODS:
        return f"which has {budget.disrupted_pods:,} evictions under way, over the API's limit"
    if budget.disruptions_allowed < 1:
        return (
            f"which allows {budget.disruptions_allowed} disruptions: {budget.current_healthy} "
            f"healthy of {budget.expected_pods} expected, {budget.desired_healthy} required"
        )
    return None
