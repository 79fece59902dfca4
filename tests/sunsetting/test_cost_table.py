import pytest

from kube_sunset.advisor import make_plan, node_table
from kube_sunset.sunsetting.cost_table import cost_table
from tests.support.objects import node, pod, situation, workload


def with_provider_id(provider_id, name="a", **fields):
    item = node(name, zone=None, **fields)
    item["spec"]["providerID"] = provider_id
    return item


def test_a_row_has_the_instance_its_memory_in_gib_and_its_daily_price():
    machine = with_provider_id("aws:///eu-west-1a/i-0abc", memory="8Gi", instance_type="m5.large")
    table = cost_table(situation([machine, pod("web", "a", memory="3Gi")]), ())
    [row] = table.nodes
    memory = [each.memory_gib for each in (row.requested, row.wasted, row.allocatable)]
    assert (row.zone, row.instance_id, memory) == ("eu-west-1a", "i-0abc", [3, 5, 8])
    assert (row.hourly_price, row.daily_price) == (0.096, 2.304)
    assert (table.status, row.sunset, table.warnings) == ("GREEN", False, ())


@pytest.mark.parametrize("provider_id", ["aws:////i-0abc", "i-0abc"])
def test_a_provider_id_need_not_have_a_zone(provider_id):
    [row] = cost_table(situation([with_provider_id(provider_id)]), ()).nodes
    assert (row.zone, row.instance_id) == (None, "i-0abc")


def test_a_foreign_node_is_unknown_and_stops_nothing():
    foreign = with_provider_id("gce://project/zone/vm", instance_type="n2-standard-4")
    table = cost_table(situation([foreign, node("b")]), ())
    assert [(row.instance_id is None, row.daily_price) for row in table.nodes] == [
        (True, None),
        (False, 4.608),
    ]
    assert "gce://project/zone/vm" in table.warnings[0]
    assert "n2-standard-4" in table.warnings[1]


def test_rows_go_by_wasted_memory_which_may_be_negative():
    items = [node("a", memory="4Gi"), node("b", memory="4Gi"), pod("big", "a", memory="5Gi")]
    table = cost_table(situation(items), {"b"})
    assert table.status == "YELLOW"
    assert [(row.name, row.wasted.memory_gib, row.sunset) for row in table.nodes] == [
        ("b", 4, True),
        ("a", -1, False),
    ]


@pytest.mark.parametrize(("replace", "large"), [(True, "swap"), (False, "keep")])
def test_a_node_that_needs_a_new_one_is_swapped_and_not_retired(replace, large):
    items = [node("held"), node("spare"), pod("debug", "held"), *workload("web", ["spare"])]
    items += [node("large", instance_type="m5.4xlarge", group="own", labels={"pool": "own"})]
    own = {"nodeSelector": {"pool": "own"}}
    cluster = situation([*items, *workload("db", ["large"], **own)], plan={"replace": replace})
    rows = node_table(cluster, make_plan(cluster)[0]).nodes
    assert {row.name: row.action for row in rows} == {
        "held": "keep",
        "spare": "retire",
        "large": large,
    }
    assert all(row.sunset == (row.action != "keep") for row in rows)
