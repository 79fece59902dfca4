"""Checking open advice against the cluster as it is now."""

from collections.abc import Sequence
from dataclasses import replace

from kube_sunset.apply.remaining import find_remaining
from kube_sunset.drain.settling import once_settled
from kube_sunset.model.plan import Plan
from kube_sunset.model.situation import Situation
from kube_sunset.planner.check import check_steps
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.prices import Prices
from kube_sunset.report.messages.compose import withdrawn_message
from kube_sunset.serverless.outbox import Outbox
from kube_sunset.serverless.resizing import allow_for_resizing
from kube_sunset.serverless.runs import PLAN, Run


def review_open_advice(outbox: Outbox, run: Run, situation: Situation) -> float:
    """Close advice that is done, withdraw what is unsafe, and return what is left to save.

    A withdrawal goes out at once, so that neither a long search nor a failed one delays it.
    """
    journal = outbox.journal
    journal.note_departures(situation.cluster, situation.now)
    advice = journal.open_advice
    if advice is None:
        return 0.0
    if not advice.remaining:
        journal.close(advice, "done")
        return 0.0
    earlier = replace(run, id=advice.advice_id)
    if advice.cluster_uid != situation.cluster.uid:
        faults: Sequence[str] = ("It was made for another cluster of the same name.",)
    elif (plan := earlier.read_plan()) is None:
        faults = ("Its files have expired, so it can no longer be checked.",)
    else:
        faults, saving = recheck(plan, situation)
        if not faults:
            return saving
    origin = earlier.origin(PLAN, situation.now)
    journal.close(advice, "withdrawn")
    outbox.add(run, withdrawn_message(origin, advice.advised_at, faults, advice.remaining))
    outbox.commit_and_send()
    return 0.0


def recheck(plan: Plan, situation: Situation) -> tuple[Sequence[str], float]:
    """Return the faults of what is left of a plan, and what that saves a month.

    What only makes a step wait, as carrying out the one before does, is no fault.
    """
    steps = find_remaining(plan, situation.cluster, situation.now).steps
    bill = Bill.today(Prices(situation))
    resized = allow_for_resizing(situation, plan, steps)
    # Timers say when to advise, and not whether the advice holds.
    settled = replace(resized, cluster=once_settled(situation.cluster, situation.now), memory=None)
    faults = check_steps(settled, steps).faults
    return faults, bill.monthly_saving(bill.after_steps(steps))
