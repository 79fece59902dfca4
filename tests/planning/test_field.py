"""Each case that was made after a public report or a real dump gives its answer."""

import pytest

from kube_sunset.advisor import make_plan
from kube_sunset.service.loading import load_situation
from tests.support.data import CATALOG, DATA, NOW, read_rows

FIELD = DATA / "field"
ANSWERS = read_rows(FIELD / "answers.csv")


def retired(plan):
    return sorted(name for step in plan.steps for name in step.retire)


def added(plan):
    return [node.instance_type for step in plan.steps for node in step.add]


def says(plan, word):
    notes = [note for step in plan.steps for note in step.notes]
    return word in str([*plan.warnings, *notes]).lower()


def keeps_all(plan):
    return retired(plan) == []


def retires_a(plan):
    return retired(plan) == ["a"]


def swaps_a_cheaply(plan):
    return retires_a(plan) and plan.cost.hourly_after < 0.1


CHECKS = {
    "job-no-retries": keeps_all,
    "job-with-retries": retires_a,
    "quota-below-use": keeps_all,
    "local-volume-idle": lambda plan: keeps_all(plan) or says(plan, "ledger"),
    "local-volume-in-use": keeps_all,
    "auto-mode-other-driver": keeps_all,
    "efs-shared": retires_a,
    "istio-sidecar": retires_a,
    "cnpg-primary": lambda plan: (
        "pg-primary" not in str([cause.patch for each in plan.blockers for cause in each.causes])
    ),
    "spark-driver": keeps_all,
    "mirror-pod": lambda plan: retires_a(plan) and not plan.steps[0].evict,
    "static-pool": keeps_all,
    "pool-budget-zero": lambda plan: keeps_all(plan) or says(plan, "nodepool"),
    "pool-gte": swaps_a_cheaply,
    "pool-gt": lambda plan: swaps_a_cheaply(plan) and all(name[1] > "5" for name in added(plan)),
    "pool-at-limit": lambda plan: not added(plan),
    "spot-or-on-demand": retires_a,
    "pool-to-managed-group": retires_a,
    "daemon-after-initialized": lambda plan: (
        retires_a(plan) and not any(name.endswith(".large") for name in added(plan))
    ),
    "prefix-delegation": swaps_a_cheaply,
    "nano-node": lambda plan: not any(name.endswith(".nano") for name in added(plan)),
    "pool-prefers-spot": lambda plan: (
        not added(plan) or says(plan, "demand") or "demand" in str(plan.steps).lower()
    ),
    "only-kube-system": lambda plan: says(plan, "namespace kube-system"),
    "stuck-statefulset-pod": lambda plan: "b" not in retired(plan),
}


@pytest.mark.parametrize("case", sorted(ANSWERS.keys() | CHECKS.keys()))
def test_answer(case):
    mode = ANSWERS[case]["mode"]
    situation = load_situation(
        [str(FIELD / f"{case}.json.gz")],
        catalog=None if mode == "bundled-prices" else CATALOG,
        settings={"plan": {"replace": mode != "retire"}},
        now=NOW,
    )
    plan, _ = make_plan(situation)
    assert CHECKS[case](plan), ANSWERS[case]["why"]
