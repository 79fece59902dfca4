"""`--state`: the unneeded clock and cool-downs, over several runs."""

import pytest

from tests.support import objects


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state.json"


@pytest.fixture
def node_a_at(cli, dump, state):
    def plan(time, items):
        flags = dump(items, now=f"2026-12-02T{time}Z")
        nodes = cli("plan", *flags, "--state", state, "-o", "json").json["nodes"]
        return nodes[0]["verdict"], nodes[0]["due"], [r["code"] for r in nodes[0]["reasons"]]

    return plan


def test_three_runs_take_a_node_from_waiting_to_retire(node_a_at, spare_node):
    waiting = ("waiting", "2026-12-02T09:10:00Z", ["NotUnneededLongEnough"])
    assert node_a_at("09:00:00", spare_node) == waiting
    assert node_a_at("09:10:00", spare_node) == waiting
    assert node_a_at("09:10:01", spare_node) == ("retire", None, [])


def test_a_scale_up_in_between_holds_it_back(node_a_at, spare_node):
    grown = [*spare_node, objects.node("c"), objects.pod("other", "c")]
    assert node_a_at("09:00:00", spare_node)[0] == "waiting"
    assert "RecentScalingEvent" in node_a_at("09:05:00", grown)[2]
    assert node_a_at("09:10:01", grown)[0] == "waiting"
    assert node_a_at("09:15:00", grown)[2] == ["NotUnneededLongEnough"]
    assert node_a_at("09:25:01", grown)[0] == "retire"


@pytest.mark.parametrize("content", ["", '{"schema_version": 1, "unne', '{"schema_version": 99}'])
def test_a_file_that_cannot_be_read_is_left_untouched(cli, dump, spare_node, state, content):
    state.write_text(content)
    assert str(state) in cli("plan", *dump(spare_node), "--state", state).refusal
    assert state.read_text() == content


def test_only_plan_writes_it(cli, dump, spare_node, state):
    assert "a: waiting until" in cli("explain", "a", *dump(spare_node), "--state", state).out
    assert not state.exists()
