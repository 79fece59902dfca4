"""How much of an account's commitments is left for one cluster.

Other usage takes its part first. That is not the order in which AWS bills, but it gives the right
saving: whatever the cluster frees, usage that is uncovered today takes up.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from statistics import median

import numpy as np

from kube_sunset.model.policy.commitments import Commitment
from kube_sunset.pricing.commitments import Instance, Terms, Usage, settle

# Its count is dollars an hour. Only a Compute plan covers it, at its typical discount.
_ELSEWHERE = Instance("elsewhere.other", "", 1.0)


def left_for_cluster(
    commitments: Sequence[Commitment],
    own: Counter[Instance],
    others: Counter[Instance],
    eligible_hourly: float | None,
    on_demand: Callable[[str], float | None],
) -> tuple[Commitment, ...]:
    """`others` are the account's other instances in the region.

    `eligible_hourly` is all that Savings Plans could cover in the account, at on-demand prices.
    """
    stated = (Terms.of(_with_discount(each, on_demand), on_demand) for each in commitments)
    terms = [each for each in stated if each]
    reservations = [each for each in terms if each.commitment.kind == "reserved"]
    here = float(settle(_usage(own + others), reservations).left.spend.sum())
    outside = {**others, _ELSEWHERE: max((eligible_hourly or 0) - here, 0)}
    left = []
    for (commitment, fee, units), lapsed in zip(
        terms, settle(_usage(outside), terms).lapsed, strict=True
    ):
        if commitment.kind != "reserved":
            left.append(commitment.model_copy(update={"outside_hourly": round(units - lapsed, 6)}))
        elif count := round(lapsed, 6):
            share = {"count": count, "hourly": round(fee * lapsed / units, 6)}
            left.append(commitment.model_copy(update=share))
    return tuple(left)


def _usage(counts: Mapping[Instance, float]) -> Usage:
    return Usage([*counts], np.array([*counts.values()], np.float64).reshape(-1, 1))


def _with_discount(plan: Commitment, on_demand: Callable[[str], float | None]) -> Commitment:
    shares = [rate / price for name, rate in plan.rates.items() if (price := on_demand(name))]
    percent = round(100 * (1 - median(shares)), 2) if shares else 0
    return plan.model_copy(update={"discount": percent}) if 1 <= percent < 100 else plan
