"""What `apply` says of an outcome that may be only a part of the plan."""

import pytest

from kube_sunset.apply.narration import Narrator
from kube_sunset.kube.snapshot import cluster_from_objects
from kube_sunset.model.plan import Cash, Cost
from kube_sunset.planner.remaining import find_remaining
from tests.apply.plans import PLAN, plan_of
from tests.support.data import NOW
from tests.support.objects import node, pod


@pytest.mark.parametrize(
    ("gone", "drained", "warns"),
    [("", "a1 a2 b1 b2", False), ("", "a1 a2", True), ("a1", "a2", True), ("a1 a2", "", True)],
)
def test_it_warns_of_rebalancing_when_skipped_nodes_leave_zones_uneven(gone, drained, warns):
    nodes = [node(f"{zone}{n}", zone=f"us-east-1{zone}") for zone in "ab" for n in range(3)]
    plan, said = plan_of(nodes, [{"retire": ["a1", "a2", "b1", "b2"]}]), []
    there = [each for each in nodes if each["metadata"]["name"] not in gone.split()]
    remaining = find_remaining(plan, cluster_from_objects([*there, pod("p", "a0")]), NOW)
    Narrator(plan, said.append).drained(drained.split(), remaining)
    assert ("1 in us-east-1a, 3 in us-east-1b. Zone rebalancing" in "".join(said)) == warns


@pytest.mark.parametrize(
    ("saved", "expected"),
    [(438, "In cash, that is $146 a month."), (292, "The whole plan saves $146 a month in cash.")],
)
def test_it_states_the_cash_only_of_the_whole_plan(saved, expected):
    cash = Cash(
        hourly_before=0.6, hourly_after=0.4, list_monthly_saving=438, commitments=(), assumption=""
    )
    cost, said = Cost(hourly_before=0.8, hourly_after=0.2, cash=cash), []
    narrator = Narrator(PLAN.model_copy(update={"cost": cost}), said.append)
    narrator.saved(saved, is_whole=saved == 438)
    assert said[0] == f"That saves ${saved} a month before commitments, of $438 planned."
    assert said[1].startswith(expected)
