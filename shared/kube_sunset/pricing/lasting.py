"""How much of a saving lasts all month, where autoscalers add and remove nodes as well."""

from collections.abc import Collection, Sequence
from datetime import timedelta

import numpy as np

from kube_sunset.model.history import History
from kube_sunset.model.plan import Cost, Step
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.prices import Prices


def lasting_saving(prices: Prices, steps: Sequence[Step], undone: Collection[str]) -> float:
    """Return dollars a month, leaving out the changes to the `undone` groups."""
    bill = Bill.today(prices)
    return bill.monthly_saving(lasting_bill(bill, steps, undone))


def split_saving(
    cost: Cost,
    prices: Prices,
    steps: Sequence[Step],
    undone: Collection[str],
    moot: Collection[str],
) -> Cost:
    """`moot` are the retired nodes that their autoscaler would have removed anyway."""
    if not undone:
        return cost
    today = Bill.today(prices)
    lasting = lasting_bill(today, steps, undone)
    rest = lasting.hourly_saving(today.after_steps(steps))
    anyway = min(today.hourly_saving(today.after(moot)), max(rest, 0))
    passing, history = round(rest - anyway, 6), prices.situation.history
    parts = {
        "monthly_saving": today.monthly_saving(lasting),
        "passing_hourly_saving": passing,
        "passing_hours": _hours_to_scale_up(history, undone) if history and passing else None,
        "moot_hourly_saving": anyway,
    }
    return cost.model_copy(update=parts)


def lasting_bill(today: Bill, steps: Sequence[Step], undone: Collection[str]) -> Bill:
    groups = today.prices.situation.group_by_node
    retired = (name for step in steps for name in step.retire)
    return today.after(
        (name for name in retired if name not in groups or groups[name].name not in undone),
        (node for step in steps for node in step.add if node.node_group not in undone),
    )


def _hours_to_scale_up(history: History, groups: Collection[str]) -> float | None:
    """The median wait for a new node, from this time of day on each past day."""
    steps = {n.first_step for n in history.nodes if n.group in groups or not n.group}
    # A node that is first seen after a gap may have started at any time in it.
    launches = np.array(sorted(step for step in steps if step and history.observed[step - 1]))
    a_day = max(timedelta(days=1) // history.step, 1)
    starts = np.arange(len(history.observed) - 1 - a_day, 0, -a_day)
    following = np.searchsorted(launches, starts)
    if not (known := following < len(launches)).any():
        return None
    wait = float(np.median(launches[following[known]] - starts[known]))
    return round(wait * history.step / timedelta(hours=1), 1)
