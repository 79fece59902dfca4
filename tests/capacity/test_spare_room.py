"""What a plan says of the room that it keeps, and of what a flag gives up."""

from kube_sunset.advisor import make_plan
from kube_sunset.planner import tuning
from tests.planning.plans import half_empty, messages, plan, retired
from tests.support.objects import node, situation, workload

ZONES = [node(name, zone=f"us-east-1{name[0]}") for name in ("a1", "a2", "b1", "b2")]
ITEMS = ZONES + workload("web", ["a1", "b1"], cpu="3") + workload("small", ["a1"])
NODE_A_MONTH = 140.16


def test_the_room_is_priced_against_the_plan_without_it():
    room = plan(ITEMS, survive="zone", priced_blockers=1).spare_room
    assert (room.monthly_cost, room.estimated) == (2 * NODE_A_MONTH, False)
    assert [each.name for each in room.workloads] == ["web", "small"]
    assert plan(ITEMS).spare_room is None


def test_with_no_time_to_plan_again_it_is_estimated(monkeypatch):
    monkeypatch.setattr(tuning, "PODS_TO_REPLAN", 0)
    room = plan(ITEMS, survive="zone", priced_blockers=1).spare_room
    assert (room.monthly_cost, room.estimated) == (2 * NODE_A_MONTH, True)


def test_a_node_says_which_event_and_workload_it_is_kept_for():
    assert messages(plan(ITEMS, survive="zone"), "b2") == (
        "Its room is kept to survive a lost zone. Without it, the loss of zone us-east-1a could "
        "leave pods of ReplicaSet default/web with no place."
    )


def test_a_plan_with_no_outage_says_what_that_costs():
    def planned(allow):
        settings = {"plan": {"replace": False}, "drain": {"allow_outages": allow}}
        return make_plan(situation(half_empty(3), **settings))[0]

    assert len(retired(planned(True))) == 2
    assert (retired(planned(False)), planned(False).no_outage_monthly_cost) == (
        [],
        2 * NODE_A_MONTH,
    )
