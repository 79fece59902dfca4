"""What a plan says of Savings Plans and reservations: those that there are, and a new one."""

from collections.abc import Iterator

from kube_sunset.model.plan import CommitmentUse, Plan
from kube_sunset.model.units import counted
from kube_sunset.pricing.amounts import monthly
from kube_sunset.report import overview
from kube_sunset.report.lasting import nothing_lasts
from kube_sunset.report.text import dollars, dollars_an_hour

HEADING = "Commitments, in dollars a month"
_OPENS_UP = (
    "What opens up is an estimate of how much more a new plan could save once the commitment has "
    "ended, beyond those above it."
)
_NAMED = 3


def rows(plan: Plan) -> list[dict[str, str]]:
    """Return each commitment's cells, by column."""
    return [
        {
            "Commitment": _title(each),
            "Ends": str(each.ends or "not known"),
            "Costs": dollars(monthly(each.hourly)),
            "Unused now": dollars(monthly(each.unused_hourly_before)),
            **({"Unused after": dollars(monthly(each.unused_hourly_after))} if plan.steps else {}),
            "Opens up": _opens_up(each),
        }
        for each in (plan.cost.cash.commitments if plan.cost.cash else ())
    ]


def notes(plan: Plan) -> list[str]:
    """Return what goes under `rows`."""
    return [_OPENS_UP, plan.cost.cash.assumption] if plan.cost.cash else []


def sentences(plan: Plan) -> Iterator[str]:
    """Say what `rows` has and what it assumes, for an output with no tables."""
    if not plan.cost.cash:
        return
    commitments = plan.cost.cash.commitments
    for each in commitments[:_NAMED]:
        unused = monthly(each.unused_hourly_after)
        text = f"{dollars(unused)} a month is unused" if unused else "all of it is used"
        text += " after the plan." if plan.steps else "."
        ends = f"ends on {each.ends}" if each.ends else "ends"
        if each.opens_up_monthly:
            text += f" When it {ends}, {_opens_up(each)} a month more can be saved."
        elif each.ends:
            text += f" It {ends}."
        yield f"{_title(each)}: {text}"
    if rest := commitments[_NAMED:]:
        yield f"The plan's page lists {counted(len(rest), 'more commitment')}."
    yield plan.cost.cash.assumption


def safe_to_commit(plan: Plan) -> Iterator[str]:
    steady, free = plan.cost.safe_to_commit_hourly, plan.cost.uncommitted_hourly
    if not steady or plan.hypothetical:
        return
    after = " after the plan" * bool(plan.steps and not nothing_lasts(plan.cost, plan.demand))
    text = (
        f"Safe to commit to: at most {dollars_an_hour(steady)} an hour at on-demand prices (less "
        f"the discount, for a Savings Plan), which stays in use all week{after}."
    )
    if plan.cost.cash and free is not None:
        but = f" but {dollars_an_hour(free)}" if free >= 0.005 else ""
        text += f" Your commitments already cover all{but} of it."
        if any(node.is_paid_for for node in plan.nodes):
            text += " Some nodes stay only because they are paid for, so renew for less."
    levers = overview.of(plan).levers
    if any(each.status != "none" for each in levers if each.name not in ("retire", "swap")):
        text += " Changes to requests, groups and blockers lower it, so make those first."
    yield text


def assumptions(plan: Plan) -> Iterator[str]:
    cost = plan.cost
    if not (cost.basis and cost.hourly_before):
        return
    if cost.cash is None:
        yield f"Costs use {cost.basis}. No Savings Plan or reservation is counted."
        return
    yield (
        f"Bills and savings are cash, with {counted(len(cost.cash.commitments), 'commitment')} "
        f"applied to {cost.basis}. The price of a single node is before any commitment."
    )


def _title(commitment: CommitmentUse) -> str:
    return commitment.title[:1].upper() + commitment.title[1:]


def _opens_up(commitment: CommitmentUse) -> str:
    amount = commitment.opens_up_monthly
    if amount is None:
        return "not known"
    return f"about {dollars(amount)}" if amount else "nothing"
