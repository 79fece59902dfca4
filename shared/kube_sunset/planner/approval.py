"""What a person approves of a plan: an outcome and its limits."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from kube_sunset.model.plan import Addition, Plan
from kube_sunset.planner.remaining import Remaining
from kube_sunset.pricing.bill import known_total, monthly

# The default limits, which leave room for a cluster's usual comings and goings.
_LEAST_SHARE = 0.7
_MORE_DISRUPTION, _MORE_EVICTIONS = 1.25, 10


@dataclass(frozen=True)
class Approval:
    """The plan's nodes may go and come, and no others. Its pods' names mean nothing."""

    plan: Plan
    # Dollars a month, as `planned_saving` counts them.
    least_saving: float
    most_evictions: int
    most_outages: int
    # How many of the plan's nodes may stay, where list prices do not show what it saves.
    most_staying: int | None = None

    @classmethod
    def of(cls, plan: Plan) -> "Approval":
        evictions, saving = sum(len(step.evict) for step in plan.steps), planned_saving(plan)
        nodes = sum(len(step.retire) for step in plan.steps)
        # A swap to a type that a commitment covers may save cash at a higher list price.
        is_understated = round(planned_cash(plan)) > round(saving)
        return cls(
            plan,
            round(saving - (1 - _LEAST_SHARE) * abs(saving), 2),
            math.ceil(_MORE_DISRUPTION * evictions) + _MORE_EVICTIONS,
            math.ceil(_MORE_DISRUPTION * len(plan.outages)),
            nodes - math.ceil(_LEAST_SHARE * nodes) if is_understated else None,
        )

    def is_met(self, saving: float, staying: int) -> bool:
        enough_go = self.most_staying is None or staying <= self.most_staying
        return enough_go and saving >= self.least_saving


def planned_saving(plan: Plan) -> float:
    """Dollars a month at the plan's list prices, whether or not an autoscaler undoes it later."""
    return monthly(plan.cost.hourly_before - plan.cost.hourly_after)


def planned_cash(plan: Plan) -> float:
    """The same under the commitments. A plan has no such figure for a part of itself."""
    return monthly(plan.cost.paid_before - plan.cost.paid_after)


def saving_of(
    plan: Plan, remaining: Remaining, retired: Collection[str], added: Sequence[Addition] = ()
) -> float:
    """The plan's saving, less that of what is left of it, if only these nodes still go and come."""
    staying = remaining.retiring.keys() - {*retired}
    forgone = known_total(node.hourly_price for node in plan.nodes if node.name in staying)
    unbought = known_total(each.hourly_price for step in remaining.steps for each in step.add)
    unbought -= known_total(each.hourly_price for each in added)
    return round(planned_saving(plan) - monthly(forgone - unbought), 2)
