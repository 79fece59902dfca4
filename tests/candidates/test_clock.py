from datetime import UTC, datetime

import pytest

from kube_sunset.candidates.clock import apply_clock
from kube_sunset.candidates.overrides import TAG_PREFIX
from kube_sunset.candidates.selection import select_candidates
from kube_sunset.drain.assess import assess_drain
from kube_sunset.model.cloud import CloudFacts, CloudGroup
from kube_sunset.model.memory import GroupMemory, Memory
from kube_sunset.model.reasons import Code
from tests.support.objects import namespace, node, pod, situation, workload

TWO_GROUPS = [node("a", group="g1"), node("b", group="g2")]


def at(clock):
    return datetime.fromisoformat(f"2026-12-02T{clock}").replace(tzinfo=UTC)


def run(items, clock, memory, *, needed=(), observers=(), **options):
    """Treat as unneeded every candidate but those in `needed`."""
    given = situation(items, now=at(clock), memory=memory, **options)
    drain = assess_drain(given)
    selection = select_candidates(given, drain)
    unneeded = [each.name for each in selection.ordered if each.name not in needed]
    return selection, apply_clock(given, drain, unneeded, observers)


def timing(*arguments, **options):
    return run(*arguments, **options)[1]


def codes(reasons):
    return {name: [reason.code for reason in each] for name, each in reasons.items()}


def since_nine(names="ab", **groups):
    return Memory(unneeded_since=dict.fromkeys(names, at("09:00")), groups=groups)


@pytest.mark.parametrize(
    ("ready", "code", "due", "later"),
    [
        (True, Code.UNNEEDED_CLOCK, "09:10:00", "09:10:01"),
        (False, Code.UNREADY_CLOCK, "09:20:00", "09:20:01"),
    ],
)
def test_a_node_is_removable_strictly_after_its_time(ready, code, due, later):
    items = [node("a", ready=ready)]
    memory = timing(items, "09:00:00", Memory()).memory
    waiting = timing(items, due, memory)
    (reason,) = waiting.waiting["a"]
    assert (waiting.removable, reason.code, reason.until) == ((), code, at(due))
    assert timing(items, later, waiting.memory).removable == ("a",)


def test_the_clock_restarts_after_a_run_that_needs_the_node():
    items = [node("a")]
    memory = timing(items, "09:00", Memory()).memory
    memory = timing(items, "09:05", memory, needed=["a"]).memory
    assert memory.unneeded_since == {}
    assert timing(items, "09:06", memory).memory.unneeded_since == {"a": at("09:06")}


def test_no_time_applies_to_a_one_off_run_or_with_a_wait_of_zero():
    assert timing(TWO_GROUPS, "09:00", None).removable == ("a", "b")
    no_wait = {"g2": {"unneeded_time": "0"}}
    assert timing(TWO_GROUPS, "09:00", Memory(), groups=no_wait).removable == ("b",)


@pytest.mark.parametrize(
    ("ready", "tag"), [(True, "scaledownunneededtime"), (False, "scaledownunreadytime")]
)
def test_a_tag_sets_a_group_s_time(ready, tag):
    group = CloudGroup(name="general", desired_size=1, tags={TAG_PREFIX + tag: "1h30m"})
    facts = CloudFacts(groups={"general": group})
    waiting = timing([node("a", ready=ready)], "09:00", Memory(), cloud=facts).waiting
    assert waiting["a"][0].until == at("10:30")


@pytest.mark.parametrize(
    ("event", "during", "over", "settings"),
    [
        ("last_scale_up", "12:09:59", "12:10:00", {}),
        ("last_failed_scale_down", "12:02:59", "12:03:00", {}),
        ("last_scale_down", "12:00:59", "12:01:00", {"delay_after_delete": "1m"}),
    ],
)
def test_a_local_cool_down_drops_the_group_and_resets_its_clocks(event, during, over, settings):
    memory = since_nine(g1=GroupMemory(**{event: at("12:00")}))
    selection, held = run(TWO_GROUPS, during, memory, scale_down=settings)
    (reason,) = selection.rejected["a"]
    assert (reason.code, reason.until) == (Code.COOL_DOWN, at(over))
    assert (held.removable, list(held.memory.unneeded_since)) == (("b",), ["b"])
    assert run(TWO_GROUPS, over, held.memory, scale_down=settings)[0].rejected == {}


@pytest.mark.parametrize(
    ("settings", "removable"), [({}, ("b",)), ({"delay_after_add": "0s"}, ("a", "b"))]
)
def test_a_group_that_grows_every_20_minutes_needs_its_cool_down_off(settings, removable):
    memory = Memory()
    for launch, clock in (("12:00", "12:05"), ("12:00", "12:15"), ("12:20", "12:25")):
        groups = memory.groups | {"g1": GroupMemory(size=1, last_scale_up=at(launch))}
        grown = memory.model_copy(update={"groups": groups})
        memory = timing(TWO_GROUPS, clock, grown, scale_down=settings).memory
    assert timing(TWO_GROUPS, "12:35", memory, scale_down=settings).removable == removable


def test_a_global_cool_down_holds_every_group_while_the_clocks_run():
    memory = since_nine(g1=GroupMemory(last_scale_up=at("12:00")))
    held = timing(TWO_GROUPS, "12:09:59", memory, preset="cluster-autoscaler")
    assert codes(held.waiting) == {"a": [Code.COOL_DOWN], "b": [Code.COOL_DOWN]}
    after = timing(TWO_GROUPS, "12:10", held.memory, preset="cluster-autoscaler")
    assert after.removable == ("a", "b")


def test_a_change_of_size_between_runs_is_an_event():
    first = timing([*TWO_GROUPS, node("old", group="g3")], "09:00", Memory()).memory
    assert first.groups["g1"] == GroupMemory(size=1)
    grown = [*TWO_GROUPS, node("c", group="g1"), node("new", group="g4")]
    selection, second = run(grown, "09:30", first)
    assert set(selection.rejected) == {"a", "c", "new"}
    assert second.memory.groups == {
        "g1": GroupMemory(size=2, last_scale_up=at("09:30")),
        "g2": GroupMemory(size=1),
        "g3": GroupMemory(size=0, last_scale_down=at("09:30")),
        "g4": GroupMemory(size=1, last_scale_up=at("09:30")),
    }
    assert list(timing(grown, "09:40", second.memory).memory.groups) == ["g1", "g2", "g4"]


@pytest.mark.parametrize(("recorded", "dated"), [("09:05", "09:05"), ("08:00", "10:00")])
def test_an_event_since_the_last_run_dates_the_change_of_size(recorded, dated):
    groups = {"general": GroupMemory(size=1, last_scale_up=at(recorded))}
    memory = Memory(observed_at=at("09:00"), groups=groups)
    after = timing([node("a"), node("b")], "10:00", memory).memory
    assert after.groups["general"].last_scale_up == at(dated)


def test_a_new_node_does_not_inherit_the_clock_of_its_name():
    reborn = node("a")
    reborn["metadata"]["creationTimestamp"] = at("09:30").isoformat()
    assert timing([reborn, node("b")], "10:00", since_nine()).removable == ("b",)


def test_another_cluster_s_memory_is_not_used():
    memory = since_nine().model_copy(update={"cluster_uid": "another"})
    system = namespace("kube-system")
    selection, result = run([*TWO_GROUPS, system], "10:00", memory)
    assert result.removable == ()
    assert result.memory.cluster_uid == system["metadata"]["uid"]
    assert "another cluster" in selection.warnings[-1]


def test_a_pod_that_must_finish_holds_the_node_while_its_clock_runs():
    waits = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "on-completion"}
    held = timing([node("a"), pod("batch", "a", annotations=waits)], "10:00", since_nine())
    assert codes(held.waiting) == {"a": [Code.ON_COMPLETION]}
    assert timing([node("a")], "10:01", held.memory).removable == ("a",)


@pytest.mark.parametrize(
    ("options", "removable"),
    [
        ({}, "cdab"),
        ({"preset": "cluster-autoscaler"}, "cda"),
        ({"scale_down": {"max_drain_parallelism": 1}}, "cda"),
        ({"scale_down": {"max_scale_down_parallelism": 1}}, "c"),
    ],
)
def test_parallelism_caps_how_many_go_with_empty_nodes_first(options, removable):
    items = [*map(node, "abcd"), *workload("web", "ab")]
    result = timing(items, "10:00", since_nine("abcd"), **options)
    assert result.removable == tuple(removable)
    assert codes(result.waiting) == {n: [Code.PARALLELISM] for n in set("abcd") - set(removable)}


def test_observers_are_told_in_order_and_the_list_replaces_the_previous_one():
    told = []
    observers = [lambda nodes, turn=turn: told.append((turn, nodes)) for turn in (1, 2)]
    result = timing(TWO_GROUPS, "10:00", since_nine("a"), needed=["a"], observers=observers)
    assert told == [(1, ["b"]), (2, ["b"])]
    assert result.memory.unneeded_since == {"b": at("10:00")}
