"""Our budget rules against a real API server's, in every combination of pod and status."""

from itertools import product

from kube_sunset.drain.assess import assess_drain
from kube_sunset.drain.budgets import refusal
from kube_sunset.model.drain import spends
from tests.support.api import url
from tests.support.objects import budget, node, pod, situation

PODS = {
    "ready": {},
    "unready": {"ready": False},
    "pending": {"phase": "Pending"},
    "terminating": {"metadata": {"deletionTimestamp": "2026-12-02T00:00:00Z"}},
}
STATUSES = {
    "spare": {"disruptionsAllowed": 1, "currentHealthy": 3, "desiredHealthy": 2},
    "spent": {"disruptionsAllowed": 0, "currentHealthy": 2, "desiredHealthy": 2},
    "short": {"disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 2},
    "lax": {"disruptionsAllowed": 1, "currentHealthy": 1, "desiredHealthy": 0},
    "void": {"disruptionsAllowed": 0, "currentHealthy": 0, "desiredHealthy": 0},
    "stale": {"observedGeneration": 0, "currentHealthy": 3, "desiredHealthy": 2},
}


def every_combination():
    yield node("a")
    for state, status, policy, count in product(
        PODS, STATUSES, ("IfHealthyBudget", "AlwaysAllow"), (1, 2)
    ):
        name = f"{state}-{status}-{policy.lower()}-{count}"
        yield pod(name, "a", labels={"app": name}, **PODS[state])
        for copy in (name, f"{name}-again")[:count]:
            yield budget(copy, name, status=STATUSES[status], unhealthyPodEvictionPolicy=policy)


def test_we_refuse_and_spend_exactly_when_the_api_does(plane):
    items = list(every_combination())
    plane.load(items)
    given = situation(items)
    covering = assess_drain(given).budgets
    ours, real = {}, {}
    for each in given.cluster.pods:
        first = covering[each.key][0]
        refused = refusal(each, covering[each.key]) is not None
        ours[each.name] = refused, not refused and spends(each, first)
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": each.name}}
        status, _ = plane.call("POST", url("Pod", "default", each.name) + "/eviction", eviction)
        after = plane.must("GET", url("PodDisruptionBudget", "default", first.name))["status"]
        real[each.name] = status >= 300, after["disruptionsAllowed"] < first.disruptions_allowed
    assert ours == real
    assert set(real.values()) == {(True, False), (False, True), (False, False)}
