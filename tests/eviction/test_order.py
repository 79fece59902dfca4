from itertools import groupby, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kube_sunset.eviction import ranking
from kube_sunset.eviction.order import batch_numbers, eviction_order, release_order
from kube_sunset.eviction.queue import EvictionQueue, is_valid
from kube_sunset.eviction.ranking import QOS_ANNOTATION, Entry, qos_level
from kube_sunset.model.frozen import FrozenMap
from kube_sunset.model.pod import Pod, PodSpec
from kube_sunset.model.policy.tables import EvictionSettings
from kube_sunset.model.workloads import Budget

DEFAULTS = EvictionSettings()
CRITICAL = 2_000_000_000
RECLAIMED = "reclaimed_cores"


def pod(name="p", priority=None, qos=None, namespace="default", annotations=(), **fields):
    stated = FrozenMap({**dict(annotations), **({QOS_ANNOTATION: qos} if qos else {})})
    return Pod(namespace, name, PodSpec(priority=priority), annotations=stated, **fields)


def names(entries):
    return [entry.pod.name for entry in entries]


ENTRIES = [
    Entry(pod("web", 1000), scope="cpu"),
    Entry(pod("api", 1000), scope="memory"),
    Entry(pod("job"), scope="force"),
    Entry(pod("neg", -5), scope="soft"),
    Entry(pod("etl", 9000, RECLAIMED), scope="memory"),
    Entry(pod("x1", 0, RECLAIMED), scope="soft"),
    Entry(pod("x2", 0, RECLAIMED), scope="soft"),
]
PODS = st.lists(
    st.builds(
        pod,
        st.text("abB", min_size=1, max_size=2),
        st.sampled_from([None, -5, 0, 7, CRITICAL]),
        st.sampled_from([None, RECLAIMED, "system_cores", "gold"]),
        st.sampled_from(["one", "two"]),
    ),
    unique_by=lambda each: each.key,
    max_size=12,
)


def test_the_sort_puts_the_pod_most_worth_keeping_first():
    kept_first = names(ranking.candidate_sort(ENTRIES, DEFAULTS))
    assert kept_first == ["api", "web", "neg", "job", "etl", "x2", "x1"]


def test_forced_entries_lead_the_batches():
    pods = [entry.pod for entry in release_order(ENTRIES, DEFAULTS)]
    assert [each.name for each in pods] == ["job", "x1", "x2", "etl", "neg", "web", "api"]
    assert batch_numbers(pods, DEFAULTS, {}) == [1, 1, 1, 2, 2, 2, 3]


@pytest.mark.parametrize(
    ("key", "earlier", "later", "tied"),
    [
        (ranking.by_qos, pod(qos="dedicated_cores"), pod(qos=RECLAIMED), pod(qos="gold")),
        (ranking.by_priority, pod(priority=-5), pod(), pod("other", -5)),
        (ranking.by_priority, pod(priority=1), pod(priority=0), pod("other", 1)),
        (ranking.by_name, pod("a"), pod("B", namespace="z"), pod("a", 1)),
        (ranking.by_name, pod(namespace="b"), pod(namespace="a"), pod(priority=1, namespace="b")),
    ],
)
def test_each_key_is_a_comparison(key, earlier, later, tied):
    assert ranking.compare(key, Entry(earlier), Entry(later), DEFAULTS) == -1
    assert ranking.compare(key, Entry(later), Entry(earlier), DEFAULTS) == 1
    assert ranking.compare(key, Entry(earlier), Entry(tied), DEFAULTS) == 0


def test_scopes_compare_as_force_memory_cpu_and_the_rest():
    entries = [Entry(pod(), scope=scope) for scope in ("force", "memory", "cpu", "soft", "disk")]
    pairs = pairwise(entries)
    assert [ranking.compare(ranking.by_scope, *pair, DEFAULTS) for pair in pairs] == [-1, -1, -1, 0]


@pytest.mark.parametrize(
    ("candidate", "valid"),
    [
        (pod(priority=CRITICAL - 1), True),
        (pod(namespace="kube-system"), True),
        (pod(qos="gold"), True),
        (pod(annotations={"kubernetes.io/config.source": "api"}), True),
        (pod(labels=FrozenMap({QOS_ANNOTATION: "system_cores"})), True),
        (None, False),
        (pod(priority=CRITICAL), False),
        (pod(annotations={"kubernetes.io/config.source": "file"}), False),
        (pod(annotations={"kubernetes.io/config.mirror": ""}), False),
        (pod(qos="system_cores"), False),
        (pod(priority=CRITICAL, qos="gold"), False),
    ],
)
def test_validation(candidate, valid):
    assert is_valid(candidate, DEFAULTS) is valid


@pytest.mark.parametrize(
    ("annotations", "level"),
    [
        ({}, "shared_cores"),
        ({"tier": "batch"}, RECLAIMED),
        ({"tier": "web"}, "shared_cores"),
        ({"tier": "batch", "spot": "yes"}, RECLAIMED),
        ({"tier": "batch", "spot": "no"}, None),
        ({"tier": "batch", QOS_ANNOTATION: "system_cores"}, None),
        ({"tier": "web", QOS_ANNOTATION: "system_cores"}, "system_cores"),
    ],
)
def test_further_annotations_mean_a_level_unless_they_disagree(annotations, level):
    extra = EvictionSettings(qos_annotations={RECLAIMED: {"tier": "batch", "spot": "yes"}})
    assert qos_level(pod(annotations=annotations), extra) == level


def test_protected_pods_move_last_and_alone():
    pods = [pod("dns", CRITICAL), pod("agent", qos="system_cores"), pod("web", 5), pod("x")]
    ordered = eviction_order(pods, DEFAULTS)
    assert [each.name for each in ordered] == ["x", "web", "agent", "dns"]
    assert batch_numbers(ordered, DEFAULTS, {}) == [1, 1, 2, 3]


def test_a_batch_ends_where_a_budget_is_spent():
    pods = [pod("a"), pod("b", phase="Pending"), pod("c"), pod("d"), pod("e")]
    covered = {each.key: [Budget("default", "web", None, 2)] for each in pods}
    assert batch_numbers(pods, EvictionSettings(batch_limit=-1), covered) == [1, 1, 1, 2, 2]


def test_the_sort_and_the_queue_are_replaceable():
    def by_name(entries, settings):
        return sorted(entries, key=lambda entry: entry.pod.name)

    assert names(release_order(ENTRIES, DEFAULTS, by_name))[:4] == ["job", "x2", "x1", "web"]
    pods = [entry.pod for entry in ENTRIES[:3]]
    assert batch_numbers(pods, DEFAULTS, {}, lambda limit: EvictionQueue(2)) == [1, 1, 2]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(PODS, st.randoms())
def test_shuffled_pods_are_evicted_in_the_same_order(pods, random):
    ordered = eviction_order(pods, DEFAULTS)
    assert sorted(each.key for each in ordered) == sorted(each.key for each in pods)
    assert eviction_order(random.sample(pods, len(pods)), DEFAULTS) == ordered


@settings(max_examples=100, derandomize=True, deadline=None)
@given(PODS, st.integers(1, 4), st.integers(1, 3))
def test_no_batch_passes_the_limit_or_a_budget(pods, limit, allowed):
    budget = Budget("one", "all", None, allowed)
    covered = {each.key: [budget] for each in pods if each.namespace == "one"}
    numbers = batch_numbers(pods, EvictionSettings(batch_limit=limit), covered)
    batches = groupby(zip(numbers, pods, strict=True), key=lambda pair: pair[0])
    for expected, (number, pairs) in enumerate(batches, 1):
        batch = [each for _, each in pairs]
        assert number == expected
        assert len(batch) <= (limit if all(is_valid(each, DEFAULTS) for each in batch) else 1)
        assert sum(each.key in covered for each in batch) <= allowed
