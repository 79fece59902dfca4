import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kube_sunset.eviction.queue import EvictionQueue
from kube_sunset.eviction.ranking import Entry
from kube_sunset.model.pod import Pod, PodSpec


def entries(names, reason=""):
    return [Entry(Pod("default", name, PodSpec(), uid=name), reason) for name in names]


def names(found):
    return "".join(entry.pod.name for entry in found)


def test_add_withdraw_pop_and_override():
    queue = EvictionQueue(2)
    queue.add(entries("abc"))
    queue.add(entries("bd"))
    assert names(queue.entries()) == "abcd"
    queue.withdraw(entries("cz"))
    assert names(queue.entries()) == "abd"
    assert names(queue.pop()) == "ab"
    queue.add(entries("a"))
    assert names(queue.entries()) == "da"
    queue.add(entries("ed"), override=True)
    assert names(queue.entries()) == "ed"
    queue.add([], override=True)
    assert queue.entries() == []


@pytest.mark.parametrize(("limit", "popped"), [(0, ""), (-1, "abc"), (5, "abc")])
def test_the_limit(limit, popped):
    queue = EvictionQueue(limit)
    queue.add(entries("abc"))
    assert names(queue.pop()) == popped


def test_pods_are_known_by_uid_or_else_by_name():
    pods = [
        ("n", "a", "1"),
        ("n", "b", "1"),
        ("n", "a", "2"),
        *[("n", "c", "")] * 2,
        ("m", "c", ""),
    ]
    queue = EvictionQueue(-1)
    queue.add(Entry(Pod(namespace, name, PodSpec(), uid=uid)) for namespace, name, uid in pods)
    queue.entries().clear()
    assert names(queue.pop()) == "aacc"


OPERATIONS = st.tuples(
    st.sampled_from(["add", "add", "override", "withdraw", "pop"]), st.text("abcdef", max_size=5)
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.integers(-2, 4), st.lists(OPERATIONS, max_size=20))
def test_the_queue_agrees_with_a_plain_list(limit, operations):
    queue, plain = EvictionQueue(limit), []
    for turn, (operation, letters) in enumerate(operations):
        batch = entries(letters, reason=str(turn))
        if operation == "pop":
            count = len(plain) if limit < 0 else limit
            assert queue.pop() == plain[:count]
            del plain[:count]
        elif operation == "withdraw":
            queue.withdraw(batch)
            plain = [entry for entry in plain if entry.pod.name not in letters]
        else:
            queue.add(batch, override=operation == "override")
            plain = [] if operation == "override" else plain
            for entry in batch:
                if entry.pod.name not in names(plain):
                    plain.append(entry)
        assert queue.entries() == plain
