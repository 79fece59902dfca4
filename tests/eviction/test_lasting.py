"""The queue from one run to the next."""

from dataclasses import replace
from datetime import timedelta

from msgspec import structs

from kube_sunset.advisor import advise_evictions, make_plan
from kube_sunset.model.cloud import CloudFacts, Departure
from kube_sunset.model.evictions import LastingQueue
from kube_sunset.model.memory import Memory
from tests.eviction.hot_clusters import CRITICAL, GIB, named, node, passed_over, with_usage
from tests.support.data import NOW
from tests.support.objects import namespace, situation, workload

SMALL = {f"web-{number}": 0.3 for number in range(5)}


def cluster(places="aaaaa", hog=8.4, minutes=0, more=(), **memory):
    items = [node("a"), node("b"), *workload("web", places), *more]
    items += workload("hog", "a", memory="8Gi", **CRITICAL)
    now = NOW + timedelta(minutes=minutes)
    return with_usage(items, memory=SMALL | {"hog-0": hog} | memory, now=now)


def run(situation, queue, **options):
    advice, queue = advise_evictions(situation, queue, **options)
    return advice, LastingQueue.model_validate_json(queue.model_dump_json())


def interrupted(situation, position):
    instance = situation.cluster.nodes[position].instance_id
    return replace(situation, cloud=CloudFacts(interrupted=(instance,)))


def test_a_batch_is_released_once_and_the_next_when_it_is_done():
    first, queue = run(cluster(), LastingQueue())
    assert [len(batch) for batch in first.batches] == [3, 2] and first.released == (0,)
    again, queue = run(cluster(minutes=1), queue)
    assert again.released == () and {move.status for move in again.moves} == {"kept"}
    # At 90% less a little the node is no longer hot, but its relief goes on.
    second, queue = run(cluster("bbbaa", hog=8.35, minutes=2), queue)
    assert named(second) == [[("web-3", "b", "memory"), ("web-4", "b", "memory")]]
    assert (second.released, second.withdrawn) == ((0,), ())
    done, queue = run(cluster("bbbbb", minutes=3), queue)
    assert not (done.batches or done.withdrawn or queue.entries)


def test_pressure_that_passes_withdraws_its_entries():
    _, queue = run(cluster(), LastingQueue())
    advice, queue = run(cluster(hog=2), queue)
    assert [each.was_released for each in advice.withdrawn] == [True] * 3 + [False] * 2
    assert advice.withdrawn[0].reason == "The pressure on the memory of node a has passed."
    assert not run(cluster(hog=2), queue)[0].withdrawn


def test_an_interruption_overrides_or_withdraws_only_what_it_touches():
    _, queue = run(cluster(), LastingQueue())
    own, _ = run(interrupted(cluster(), 0), queue, forced_only=True)
    assert {(m.scope, m.status) for m in own.moves[:5]} == {("force", "overridden")}
    assert own.released == (0, 1, 2) and not own.withdrawn
    destination, _ = run(interrupted(cluster(), 1), queue, forced_only=True)
    assert {each.reason for each in destination.withdrawn} == {"Its destination, node b, is going."}
    other, after = run(interrupted(cluster(more=[node("c")]), 2), queue, forced_only=True)
    assert not (other.batches or other.withdrawn) and after.entries == queue.entries


def test_a_pod_that_was_moved_is_not_moved_back():
    def swapped(minutes):
        items = [node("a"), node("b"), *workload("web", "bbbbb")]
        items += workload("hog", "b", memory="8Gi", **CRITICAL)
        now = NOW + timedelta(minutes=minutes)
        return with_usage(items, memory=SMALL | {"hog-0": 8.4}, now=now)

    _, queue = run(cluster(), LastingQueue())
    advice, queue = run(swapped(30), queue)
    assert not advice.batches and "rests until" in passed_over(advice)["web-0"]
    assert run(swapped(30 + 6 * 60), queue)[0].batches


def test_a_condition_that_lags_moves_no_more_pods():
    def short(places, minutes):
        items = [node("a", pressure=True), node("b"), *workload("api", "a")]
        now = NOW + timedelta(minutes=minutes)
        return situation([*items, *workload("aa", places)], now=now)

    first, queue = run(short("aa", 0), LastingQueue())
    assert [move.name for move in first.moves] == ["aa-0"]
    second, queue = run(short("ba", 1), queue)
    assert not second.batches and second.pressure[0].outcome == "waiting"
    assert len(run(short("ba", 11), queue)[0].moves) == 1


def reading(minutes, gib, **policy):
    """What metrics.k8s.io says of a's one large pod."""
    items = [node("a"), node("b"), *workload("web", "aa", memory="2Gi")]
    found = situation(items, now=NOW + timedelta(minutes=minutes), **policy)
    metrics = {
        "node_metrics": {"a": (500, int((gib + 5.5) * GIB)), "b": (100, GIB)},
        "pod_metrics": {"default/web-0": (100, gib * GIB), "default/web-1": (100, 5 * GIB)},
    }
    return replace(found, cluster=replace(found.cluster, **metrics))


def test_single_readings_must_stay_hot_over_runs():
    def moved(*readings):
        queue = LastingQueue()
        for each in readings:
            advice, queue = run(reading(*each), queue)
        return len(advice.moves)

    assert moved((0, 4), (5, 4), (10, 4)) == 1
    assert moved((0, 4), (9, 4)) == moved((0, 4), (5, 1), (10, 4)) == moved((0, 4), (600, 4)) == 0
    assert "--sustained 0" in advise_evictions(reading(0, 4))[0].pressure[0].message
    assert advise_evictions(reading(0, 4, eviction={"sustained": "0"}))[0].batches


def test_the_queue_of_another_cluster_is_dropped_and_a_plan_keeps_its_own():
    here = cluster(more=[namespace("kube-system")])
    _, queue = run(here, LastingQueue())
    assert make_plan(replace(here, memory=Memory(evictions=queue)))[1].evictions == queue
    advice, _ = run(here, queue.model_copy(update={"cluster_uid": "another"}))
    assert advice.released == (0,)


def changed(situation, name, **fields):
    pods = [structs.replace(p, **fields) if p.name == name else p for p in situation.cluster.pods]
    return replace(situation, cluster=replace(situation.cluster, pods=tuple(pods)))


def test_the_next_batch_waits_for_every_pod_of_the_last_and_for_its_successor():
    _, queue = run(cluster(), LastingQueue())
    partly, queue = run(cluster("bbaaa", minutes=1), queue)
    assert (len(partly.moves), partly.released) == (3, ())

    def starting(minutes):
        return changed(cluster("bbbaa", minutes=minutes), "web-2", ready=False)

    held, queue = run(starting(2), queue)
    assert (held.awaited, held.released, len(held.moves)) == (("default/web-2",), (), 2)
    assert run(cluster("bbbaa", minutes=3), queue)[0].released == (0,)
    assert run(starting(13), queue)[0].released == (0,)


def test_a_cordon_is_kept_for_later_batches_and_then_lifted():
    def drawing(places, minutes, hog=8.4, **a):
        items = [node("a", **a), node("b"), *workload("web", places)]
        items += [*workload("hog", "a", **CRITICAL), *workload("idle", "bb", memory="4Gi")]
        now = NOW + timedelta(minutes=minutes)
        return with_usage(items, memory=SMALL | {"hog-0": hog}, now=now)

    first, queue = run(drawing("aaaaa", 0), LastingQueue())
    assert [each.node for each in first.cordons] == ["a"]
    passed, _ = run(drawing("aaaaa", 1, hog=1, unschedulable=True), queue)
    assert passed.withdrawn and passed.uncordon == ("a",)
    second, queue = run(drawing("bbbaa", 1, unschedulable=True), queue)
    assert (second.cordons, second.uncordon) == (first.cordons, ()) and second.moves[0].cordon
    done, queue = run(drawing("bbbbb", 2, unschedulable=True), queue)
    assert (done.cordons, done.uncordon) == ((), ("a",))
    # Once it has been open, a later cordon is somebody else's.
    _, queue = run(drawing("bbbbb", 3), queue)
    assert not run(drawing("bbbbb", 4, unschedulable=True), queue)[0].uncordon


def test_usage_that_is_lost_is_not_called_relief():
    _, queue = run(cluster(), LastingQueue())
    advice, _ = run(replace(cluster(), history=None), queue)
    assert advice.withdrawn[0].reason == "The memory use of node a is no longer known."


def test_a_retirement_that_becomes_imminent_releases_every_batch_again():
    instance = cluster().cluster.nodes[0].instance_id
    later = CloudFacts(departures={instance: Departure(message="In May.", is_imminent=False)})
    first, queue = run(replace(cluster(), cloud=later), LastingQueue())
    assert (first.released, run(interrupted(cluster(), 0), queue)[0].released) == ((0,), (0, 1, 2))
