"""Analysing a cluster: the only way from the command line and the API to the core."""

from collections.abc import Sequence

from kube_sunset import advisor
from kube_sunset.kube.assembly import collector_paused
from kube_sunset.model.advice import Advice, Expansion, NodeTable
from kube_sunset.model.configuration import Configuration, GroupAdvice
from kube_sunset.model.costs import Costs, DaemonSetCost, IdleCost
from kube_sunset.model.evictions import Evictions, LastingQueue
from kube_sunset.model.explanation import Explanation
from kube_sunset.model.memory import Memory
from kube_sunset.model.plan import Plan
from kube_sunset.model.rightsizing import Rightsizing
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.model.situation import Situation
from kube_sunset.pricing.caveats import price_warnings
from kube_sunset.pricing.prices import Prices


def analyse(situation: Situation, work: SearchBudget | None = None) -> Advice:
    with collector_paused():
        return advisor.advise(situation, work)


def plan(
    situation: Situation, work: SearchBudget, assume_fixed: Sequence[str] = ()
) -> tuple[Plan, Memory]:
    return advisor.make_plan(situation, work, assume_fixed)


def explain(situation: Situation, work: SearchBudget, target: str) -> tuple[Plan, Explanation]:
    return advisor.explain(situation, target, work)


def list_nodes(situation: Situation, work: SearchBudget) -> tuple[Plan, NodeTable]:
    found, _ = plan(situation, work)
    return found, advisor.node_table(situation, found)


def rightsize(situation: Situation, work: SearchBudget) -> Rightsizing:
    return advisor.rightsize(situation, work)


def groups(
    situation: Situation, work: SearchBudget | None = None, own: Configuration | None = None
) -> GroupAdvice:
    with collector_paused():
        return advisor.advise_groups(situation, work, own)


def expand(situation: Situation) -> Expansion:
    return advisor.expand(situation)


def costs(situation: Situation, by: str, idle: IdleCost, daemonsets: DaemonSetCost) -> Costs:
    return advisor.divide_bill(situation, by, idle=idle, daemonsets=daemonsets)


def evictions(
    situation: Situation, work: SearchBudget, *, forced_only: bool = False
) -> tuple[Evictions, Memory | None]:
    """Of the memory only the queue changes, since no node has been judged."""
    memory = situation.memory
    last = (memory.evictions or LastingQueue()) if memory else None
    advice, queue = advisor.advise_evictions(situation, last, work, forced_only=forced_only)
    return advice, memory and memory.model_copy(update={"evictions": queue})


def input_warnings(situation: Situation, *, priced: bool) -> list[str]:
    """Return what to say of the inputs beside advice that is not a plan."""
    past = situation.history.warnings if situation.history else ()
    return [
        *situation.cluster.warnings,
        *past,
        *(price_warnings(Prices(situation)) if priced else ()),
    ]
