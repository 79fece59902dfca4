"""The levers. The sample plan saves $1,095 of $5,840, and its blockers $820 more."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kube_sunset.advisor import make_plan
from kube_sunset.explain.overview import overview_of
from kube_sunset.model.plan import Cash, CommitmentUse, ConditionalSaving
from tests.planning.plans import half_empty
from tests.report.sample_plans import sample, with_demand, without_prices
from tests.report.test_summary import changed, shown
from tests.support.objects import situation

PLAN = sample()


def figures(overview):
    return {lever.name: lever.monthly_saving for lever in overview.levers}


def with_requests(plan, amount):
    saving = ConditionalSaving(kind="requests", monthly_saving=amount, condition="")
    return plan.model_copy(update={"conditional_savings": (saving,)})


def test_retire_and_swap_add_up_to_the_plan():
    found = figures(overview_of(PLAN, retiring_alone=400))
    assert found == {"retire": 400, "swap": 695, "requests": None, "groups": None, "blockers": 820}


def test_a_later_lever_counts_only_on_what_the_earlier_ones_leave():
    # The plan leaves $5,292.50. Requests take half of it, and groups 10% of the bill's other half.
    plan = with_requests(with_demand(PLAN, "nobody", "karpenter"), 2646.25)
    found = figures(overview_of(plan, groups_share=0.1))
    assert (found["requests"], found["groups"]) == (2646.25, 292)
    assert found["blockers"] == pytest.approx(820 * (1 - 292 / 2646.25), abs=0.01)


def test_the_reader_of_an_autoscaled_cluster_starts_with_its_groups():
    found = overview_of(with_demand(PLAN, "karpenter", "karpenter"), groups_share=0.1)
    assert (found.start_with, figures(found)["groups"]) == ("groups", 584)
    assert [lever.status for lever in found.levers[:2]] == ["none", "none"]


def test_the_command_that_saves_a_plan_with_no_swaps_keeps_them_out():
    retire, swap, *_ = make_plan(situation(half_empty(6), plan={"replace": False}))[
        0
    ].overview.levers
    assert retire.command == "kube-sunset plan --no-replace -o json > plan.json"
    assert swap.action == "The settings rule out new nodes."


def test_retiring_alone_promises_no_less_risk_than_is_known():
    assert PLAN.outages
    assert overview_of(PLAN, retiring_alone=400).levers[0].risk == "maybe short outages"


def test_blocked_nodes_with_no_fix_are_not_told_as_no_blockers():
    blocked = sum(node.verdict == "blocked" for node in PLAN.nodes)
    lever = overview_of(changed(blockers=())).levers[-1]
    assert lever.action == f"No fix is known for {blocked} blocked nodes."
    assert lever.command == "kube-sunset explain NODE"


def test_what_is_safe_to_commit_to_does_not_rest_on_a_plan_that_is_undone():
    def told(scaler):
        plan = changed(with_demand(PLAN, scaler, scaler), {"safe_to_commit_hourly": 5})
        return shown(plan, "table")

    assert "stays in use all week after the plan." in told("nobody")
    assert "stays in use all week." in told("karpenter")


def test_with_no_prices_no_lever_has_a_figure():
    found = overview_of(without_prices(PLAN))
    assert (found.monthly_bill, {*figures(found).values()}) == (None, {None})


@given(st.floats(0, 9000), st.floats(0, 9000), st.floats(0, 1), st.floats(0, 6.5))
def test_the_levers_never_add_up_to_more_than_can_be_saved(alone, requests, groups, committed):
    use = CommitmentUse(title="", hourly=committed, unused_hourly_before=0, unused_hourly_after=0)
    cash = Cash(
        hourly_before=8, hourly_after=6.5, list_monthly_saving=0, commitments=[use], assumption=""
    )
    plan = with_requests(with_demand(PLAN, "nobody", "karpenter"), requests)
    found = overview_of(changed(plan, {"cash": cash}), retiring_alone=alone, groups_share=groups)
    assert found.monthly_saving <= (8 - committed) * 730 + 0.05
    assert min(each or 0 for each in figures(found).values()) >= 0


@pytest.mark.parametrize("output", ["table", "markdown", "html"])
def test_the_bill_and_the_five_levers_come_before_the_plan(output):
    opening = shown(PLAN, output).partition("Retire 2 of 8")[0].lower()
    rest = opening.partition("$5,840")[2].partition("ways to lower the bill")[2]
    for name in ("retire", "swap", "requests", "groups", "blockers"):
        _, found, rest = rest.partition(name)
        assert found
    assert "kube-sunset plan --assume-fixed budget-0" in rest
