"""What a plan states about commitments: those that there are, and what is safe to add."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from datetime import date

from kube_sunset.model.plan import Cash, CommitmentUse, Cost, Step
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.caveats import outside_use
from kube_sunset.pricing.commitments import Terms, Usage, settle
from kube_sunset.pricing.cover import most_covered
from kube_sunset.pricing.lasting import lasting_bill
from kube_sunset.pricing.past import swing_of
from kube_sunset.pricing.prices import Prices

# The fleet that a plan would aim at under some of the commitments.
Aim = Callable[[Sequence[Terms]], Bill | None]
# After so many ends, the fleet for no commitment stands in for each further one.
_ENDS_PLANNED = 3


def with_cash(
    cost: Cost, prices: Prices, steps: Sequence[Step], undone: Collection[str], aim: Aim | None
) -> Cost:
    today = Bill.today(prices)
    if not today.list_hourly:
        return cost
    lasting = lasting_bill(today, steps, undone)
    steady = _on_demand_all_week(lasting)
    figures: dict[str, object] = {
        "safe_to_commit_hourly": _least(steady),
        "uncommitted_hourly": _least(settle(steady, today.terms).left),
    }
    if today.terms:
        figures["cash"] = Cash(
            hourly_before=round(today.hourly, 6),
            hourly_after=round(today.after_steps(steps).hourly, 6),
            hourly_lower_bound=_bound(today, cost.hourly_lower_bound),
            list_monthly_saving=today.under(()).monthly_saving(lasting.under(())),
            commitments=tuple(_uses(today, lasting, aim)),
            assumption=outside_use(prices, hour_by_hour=bool(today.swing)),
        )
    return cost.model_copy(update=figures)


def _least(usage: Usage) -> float:
    return round(float(usage.spend.min()), 6) if usage.instances else 0.0


def _on_demand_all_week(bill: Bill) -> Usage:
    """Without a history, an autoscaled group is sure to keep only its minimum."""
    prices, swing = bill.prices, swing_of(bill.prices)
    unsure = Counter(
        prices.instances[node.name]
        for group in prices.situation.groups.values()
        if group.scaled_by != "nobody" and not swing
        for node in group.nodes[group.min_size :]
    )
    kept = Counter({each: count - unsure[each] for each, count in bill.instances.items()})
    instances, counts = replace(bill, instances=kept, swing=swing).usage
    rows = [row for row, each in enumerate(instances) if not each.is_spot]
    return Usage([instances[row] for row in rows], counts[rows])


def _bound(today: Bill, at_list_prices: float | None) -> float | None:
    """No plan pays less than every fee, and what the commitments cannot cover of the least."""
    if at_list_prices is None or today.swing:
        return None
    covered = sum(most_covered(today.prices, each) for each in today.terms)
    fees = sum(each.fee for each in today.terms)
    return round(min(fees + max(at_list_prices - covered, 0), today.hourly), 6)


def _uses(today: Bill, after: Bill, aim: Aim | None) -> Iterator[CommitmentUse]:
    terms = sorted(today.terms, key=lambda each: each.commitment.ends or date.max)
    lapsed = zip(*(settle(bill.usage, terms).lapsed for bill in (today, after)), strict=True)
    # What the estimate finds under today's commitments is its own optimism, and opens up nothing.
    least = aim(terms) if aim else None
    opened = max(after.monthly_saving(least), 0) if least else 0.0
    for position, (each, units) in enumerate(zip(terms, lapsed, strict=True)):
        rest, opens = terms[position + 1 :], None
        if aim and position <= _ENDS_PLANNED:
            least = aim(rest if position < _ENDS_PLANNED else ())
        if least:
            opens = round(max(after.under(rest).monthly_saving(least.under(rest)) - opened, 0), 2)
            opened += opens
        yield CommitmentUse(
            title=each.commitment.title,
            ends=each.commitment.ends,
            hourly=round(each.fee, 6),
            unused_hourly_before=_dollars(each, units[0]),
            unused_hourly_after=_dollars(each, units[1]),
            opens_up_monthly=opens,
        )


def _dollars(terms: Terms, units: float) -> float:
    return round(terms.fee * units / terms.units, 6) if terms.units else 0.0
