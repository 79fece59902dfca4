"""The decision core's front door."""

from collections.abc import Sequence

from kube_sunset.advisor.components import expand, node_table, rightsize
from kube_sunset.advisor.planning import make_plan
from kube_sunset.model.advice import Advice
from kube_sunset.model.situation import Situation
from kube_sunset.model.work import Work


def advise(
    situation: Situation, work: Work | None = None, assume_fixed: Sequence[str] = ()
) -> Advice:
    """Run all five components. The same situation always gives the same advice."""
    work = work or Work()
    plan, memory = make_plan(situation, work, assume_fixed)
    return Advice(
        plan, memory, node_table(situation, plan), rightsize(situation, work), expand(situation)
    )
