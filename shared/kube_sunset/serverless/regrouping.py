"""The advice on node groups. It takes minutes and rests on days, so it is made once a week."""

from collections.abc import Iterator
from datetime import timedelta
from math import fsum

from kube_sunset.explain.overview import overview_of
from kube_sunset.model.configuration import GroupAdvice
from kube_sunset.model.overview import Overview
from kube_sunset.model.plan import Plan
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.model.situation import Situation
from kube_sunset.report.groups import manifests, terraform, wording
from kube_sunset.report.groups.page import render_groups_html
from kube_sunset.serverless.journal import GroupsReview, Journal
from kube_sunset.serverless.notifications import Announcer
from kube_sunset.serverless.runs import GROUPS, GROUPS_PAGE, Run
from kube_sunset.service import analysis

_EVERY, _AFTER_A_FAILURE = timedelta(days=7), timedelta(days=1)
# Advice from less would stand for a week without having seen a peak.
_LEAST_HISTORY_DAYS = 3


def is_due(journal: Journal, situation: Situation) -> bool:
    history, due = situation.history, journal.state.groups.due
    has_past = history is not None and history.days >= _LEAST_HISTORY_DAYS
    return has_past and bool(situation.groups) and (due is None or due <= situation.now)


def review_groups(
    journal: Journal, announcer: Announcer, run: Run, situation: Situation, budget: SearchBudget
) -> None:
    # Committed first, so that a search which Lambda has to end is not tried in every run.
    postponed = {"due": situation.now + _AFTER_A_FAILURE}
    journal.update(groups=journal.state.groups.model_copy(update=postponed))
    journal.commit()
    advice = analysis.groups(situation, budget)
    run.store(GROUPS, advice)
    run.store_text(GROUPS_PAGE, render_groups_html(advice))
    code = dict(_as_code(advice))
    for name, text in code.items():
        run.store_text(name, text)
    # Fixed sizes are the plan's saving again.
    scaled = fsum(c.monthly_saving or 0 for c in advice.changes if c.kind != "fixed-sizes")
    is_precise = advice.monthly_saving is not None and advice.monthly_bill_now > 0
    share = scaled / advice.monthly_bill_now if is_precise else None
    journal.update(groups=GroupsReview(due=situation.now + _EVERY, saving=scaled, share=share))
    announcer.announce_groups(advice, [*code])


def overview_with_groups(plan: Plan, review: GroupsReview) -> Overview | None:
    """A large cluster's plan takes no look at its groups, so the weekly figure stands in."""
    if not plan.overview or review.share is None:
        return plan.overview
    retire, _, _, groups, _ = plan.overview.levers
    if groups.status != "unknown":
        return plan.overview
    alone = 0 if retire.status == "none" else retire.monthly_saving
    return overview_of(plan, retiring_alone=alone, groups_share=review.share)


def _as_code(advice: GroupAdvice) -> Iterator[tuple[str, str]]:
    if wording.with_status(advice, "new"):
        yield "groups.eksctl.yaml", manifests.render_eksctl(advice)
        yield "groups.tf", terraform.render_terraform(advice)
    if wording.with_status(advice, "changed", pools=True):
        yield "groups.karpenter.yaml", manifests.render_karpenter(advice)
