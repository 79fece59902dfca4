from datetime import timedelta

import pytest

from kube_sunset.rightsizing.priority import Admission, PodPriority, SequentialAdmission
from kube_sunset.rightsizing.ranking import due_pods, rank_pods
from tests.rightsizing.builders import (
    advice,
    ago,
    amounts,
    app,
    deployment,
    oom_killed,
    pods_of,
    situation,
    vpa,
)
from tests.support import objects

EXAMPLES = {
    "p": ([app(cpu=200, memory=400)], [advice(cpu=(250, 300, 400), memory=(200, 300, 600))]),
    "q": ([app(cpu=1000, memory=1000)], [advice(cpu=(100, 200, 500), memory=(200, 400, 800))]),
    "r": ([app(cpu=500)], [advice(cpu=(400, 560, 800))]),
    "s": ([app(cpu=500)], [advice(cpu=(400, 520, 800))]),
    "t": (
        [app(cpu=300), app("other", cpu=300)],
        [advice(cpu=(100, 400, 600)), advice("other", cpu=(100, 200, 600))],
    ),
    "u": ([app()], [advice(cpu=(100, 250, 400))]),
}


def example(name, hours=13, annotations=None, **fields):
    containers, recommendations = EXAMPLES[name]
    workload = deployment(name, *containers, hours=hours, annotations=annotations)
    return [*workload, vpa(name, *recommendations, **fields)]


def every_example(hours=13):
    return [item for name in EXAMPLES for item in example(name, hours)]


def due(items, admission=None, **settings):
    found = due_pods(situation(*items, **settings), admission)
    return [each.pod.name.removesuffix("-0") for each in found]


@pytest.mark.parametrize(
    ("name", "outside", "scale_up", "diff"),
    [
        ("p", True, True, 0.75),
        ("q", True, False, 1.4),
        ("r", False, True, 0.12),
        ("s", False, True, 0.04),
        ("t", False, True, 0),
        ("u", True, True, 249),
    ],
)
def test_the_priority_of_each_reference_pod(name, outside, scale_up, diff):
    [found] = due_pods(situation(*example(name), min_change_priority=0))
    assert found.priority.outside_recommended_range == outside
    assert found.priority.scale_up == scale_up
    assert found.priority.resource_diff == pytest.approx(diff)


@pytest.mark.parametrize(("hours", "order"), [(13, "uprq"), (11, "upq"), (12, "uprq")])
def test_a_pod_within_its_range_waits_for_the_lifetime_threshold(hours, order):
    assert due(every_example(hours)) == [*order]


def test_the_thresholds_are_settings():
    assert due(every_example(2), lifetime_threshold=timedelta(hours=2)) == [*"uprq"]
    assert due(every_example(), min_change_priority=0.04) == [*"uprsq"]
    killed = oom_killed(example("s", 1), 15)
    assert due(killed, quick_oom_threshold=timedelta(minutes=16)) == ["s"]


def test_a_pod_that_never_started_is_not_long_lived():
    items = example("r")
    del pods_of(items)[0]["status"]["startTime"]
    assert due(items) == []


@pytest.mark.parametrize(
    ("settings", "is_due"),
    [
        ({}, True),
        ({"min_cpu_change": 0.2}, False),
        ({"min_cpu_change": 0.06}, True),
        ({"min_cpu_change": 0.2, "min_memory_change": 0.08}, True),
        ({"min_cpu_change": 0.2, "min_change_priority": 0.08}, True),
        ({"min_memory_change": 0.09}, False),
    ],
)
def test_with_a_minimum_for_one_resource_each_is_judged_alone(settings, is_due):
    items = deployment("w", app(cpu=100, memory=100))
    items.append(vpa("w", advice(cpu=(50, 106, 200), memory=(50, 108, 200))))
    assert bool(due(items, **settings)) == is_due


def test_a_quick_oom_makes_a_young_pod_due():
    assert due(oom_killed(example("s", 1), 9)) == ["s"]
    assert due(oom_killed(example("s", 1), 10)) == []
    assert due(oom_killed(example("s", 1), 9, reason="Error")) == []
    assert due(oom_killed(example("t"), 9)) == []


def test_a_quick_oom_with_nothing_to_change_is_skipped_even_outside_the_range():
    items = [*deployment("w", app(cpu=300)), vpa("w", advice(cpu=(400, 300, 500)))]
    assert due(items) == ["w"]
    assert due(oom_killed(items, 1)) == []


def test_the_autoscaler_may_set_its_own_oom_threshold():
    assert due(oom_killed(example("s", 1, evictAfterOOMSeconds=60), 9)) == []
    assert due(oom_killed(example("s", 1, evictAfterOOMSeconds=3600), 30)) == ["s"]


def test_the_oom_of_a_container_in_mode_off_does_not_count():
    def items(policies):
        workload = oom_killed(deployment("w", app(cpu=500), app("log"), hours=1), 1, "log")
        return [*workload, vpa("w", advice(cpu=(400, 520, 800)), policies=policies)]

    assert due(items([])) == ["w"]
    assert due(items([{"containerName": "log", "mode": "Off"}])) == []


@pytest.mark.parametrize(
    ("observed", "diff"),
    [("app", 1 / 3), ("other", 1 / 3), ("app, other", 0), ("", 0), ("app,Bad Name", 0)],
)
def test_only_observed_containers_count(observed, diff):
    items = example("t", annotations={"vpaObservedContainers": observed})
    [found] = due_pods(situation(*items, min_change_priority=0))
    assert found.priority.resource_diff == pytest.approx(diff)
    assert found.priority.scale_up == (observed not in ("other", ""))


def test_the_kubelets_report_wins_over_the_spec():
    items = example("s")
    reported = {"name": "app", "resources": {"requests": amounts(cpu=260)}}
    pods_of(items)[0]["status"]["containerStatuses"] = [reported]
    [found] = due_pods(situation(*items))
    assert found.priority.resource_diff == 1


def requirement(change, *resources):
    return {"resources": [*resources], "changeRequirement": change}


HIGHER, LOWER = "TargetHigherThanRequests", "TargetLowerThanRequests"


@pytest.mark.parametrize(
    ("requirements", "admitted"),
    [
        ([requirement(HIGHER, "cpu", "memory")], "up"),
        ([requirement(HIGHER, "cpu"), requirement(HIGHER, "memory")], "u"),
        ([requirement(LOWER, "cpu")], "uq"),
        ([requirement("Sideways", "cpu")], "u"),
    ],
)
def test_eviction_requirements_admit_by_direction(requirements, admitted):
    items = [i for name in "pqu" for i in example(name, evictionRequirements=requirements)]
    assert due(items) == [*admitted]


def test_the_difference_is_relative():
    items = [
        *deployment("large", app(memory=100)),
        vpa("large", advice(memory=(None, 150, None))),
        *deployment("small", app(memory=10)),
        vpa("small", advice(memory=(None, 20, None))),
    ]
    found = [(each.pod.name, each.priority.resource_diff) for each in due_pods(situation(*items))]
    assert found == [("small-0", 1), ("large-0", 0.5)]


def test_a_missing_request_is_never_shown_as_a_percentage():
    [pod] = rank_pods(situation(*example("u")))
    assert (pod.resource_diff, pod.diff_text) == (None, "no request")
    assert [str(change) for change in pod.changes] == ["app cpu no request -> 250m"]


def test_growth_outranks_any_difference_and_the_range_plays_no_part():
    assert PodPriority(False, True, 9).less(PodPriority(True, False, 0.1))
    assert PodPriority(True, True, 0.1).less(PodPriority(True, False, 0.2))
    assert not PodPriority(True, False, 0.1).less(PodPriority(True, True, 0.1))


def test_the_priority_function_is_replaceable():
    table = dict(zip("pqrstu", (1, 3, 3, 5, 0, 2), strict=True))
    found = due_pods(
        situation(*every_example()),
        priority_of=lambda pod, _: PodPriority(resource_diff=table[pod.name[0]]),
    )
    assert [each.pod.name[0] for each in found] == [*"sqrup"]


class Recording(Admission):
    def __init__(self, refused=""):
        self.refused, self.calls = refused, []

    def loop_init(self, live_pods, controlled):
        self.calls.append((len(live_pods), len(controlled)))

    def admit(self, pod, recommendations):
        self.calls.append(pod.name[0])
        return pod.name[0] not in self.refused

    def clean_up(self):
        self.calls.append("clean up")


def test_sequential_admissions_stop_at_the_first_refusal():
    first, second = Recording(refused="q"), Recording()
    both = SequentialAdmission([first, second])
    assert due([*example("p"), *example("q"), objects.pod("bare", "a")], both) == ["p"]
    assert due([], both) == []
    assert first.calls == [(3, 2), "p", "q", "clean up"]
    assert second.calls == [(3, 2), "p", "clean up"]
    assert due(example("q"), SequentialAdmission([])) == due(example("q"), Admission()) == ["q"]


def test_the_oldest_autoscaler_wins_and_then_the_lowest_name():
    def winner(**ages):
        rivals = [
            vpa("w", advice(cpu=(200, 300, 400)), name=name, created=ago(days=days))
            for name, days in ages.items()
        ]
        return due_pods(situation(*deployment("w", app(cpu=100)), *rivals))[0].autoscaler.name

    assert winner(a=1, b=2) == "b"
    assert winner(c=2, b=2) == "b"


def test_a_pod_belongs_only_to_the_autoscaler_of_its_topmost_controller():
    workload, wanted = deployment("w", app(cpu=100)), advice(cpu=(200, 300, 400))
    assert due([*workload, vpa("w", wanted)]) == ["w"]
    assert due([*workload, vpa("w-rs", wanted, kind="ReplicaSet")]) == []
    assert due([*deployment("w", app(cpu=100), namespace="other"), vpa("w", wanted)]) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda pod: pod["metadata"].update(deletionTimestamp=ago(seconds=1)),
        lambda pod: pod["metadata"].update(labels={"app": "relabelled"}),
        lambda pod: pod["spec"].pop("nodeName"),
    ],
)
def test_terminating_unbound_and_unselected_pods_are_left_out(change):
    items = example("p")
    change(pods_of(items)[0])
    assert due(items) == []
