from kube_sunset.model.plan import Eviction, Step
from kube_sunset.planner.recheck import check_steps
from tests.planning.plans import PINNED, plan
from tests.support import objects as k8s
from tests.support.data import case_path, read_items

TWO_NODES = [k8s.node("a"), k8s.node("b", annotations=PINNED)]


def drain(*names, cordon=("a",), retire=("a",)):
    evict = [Eviction(namespace="default", name=name, to="b") for name in names]
    return [Step(cordon=cordon, evict=evict, retire=retire)]


def faults(items, steps, **policy):
    return " ".join(check_steps(k8s.situation(items, **policy), steps).faults)


def test_the_order_that_strands_a_pod_fails_and_the_other_passes():
    items = read_items(case_path("order-matters"))
    assert "without a node" in faults(items, drain("large-0", "small-0", "small-1"))
    assert faults(items, drain("small-0", "large-0", "small-1")) == ""


def test_a_step_that_holds_under_only_one_tie_break_fails():
    # The nodes tie for the small pod, and the large one fits only on b.
    items = [k8s.node("a"), k8s.node("b", labels={"disk": "ssd"}), k8s.node("c")]
    items += k8s.workload("small", ["a"], cpu="1")
    items += k8s.workload("large", ["a"], cpu="3500m", nodeSelector={"disk": "ssd"})
    assert "large-0" in faults(items, drain("small-0", "large-0"))
    assert faults(items, drain("large-0", "small-0")) == ""


def test_each_rule_of_a_plan_is_enforced():
    items = TWO_NODES + k8s.workload("web", ["a"])
    assert "evicted twice" in faults(items, drain("web-0", "web-0"))
    assert "not cordoned" in faults(items, drain("web-0", cordon=()))
    assert "never retired" in faults(items, drain("web-0", cordon=("a", "b")))
    assert "scale-down-disabled" in faults(items, drain(cordon=("b",), retire=("b",)))
    assert "allows 0" in faults([*items, k8s.budget("web", allowed=0)], drain("web-0"))
    assert "minimum" in faults(items, drain("web-0"), groups={"general": {"min_size": 2}})


def test_a_pod_that_arrived_since_is_checked_with_its_node():
    steps = plan(TWO_NODES + k8s.workload("web", ["a"], cpu="2")).steps
    later = k8s.situation(TWO_NODES + k8s.workload("web", ["a", "a"], cpu="2"))
    result = check_steps(later, steps)
    assert result.unlisted == ("default/web-1",)
    assert result.faults == ("The successor of default/web-1 could be left without a node.",)


def test_steps_that_were_carried_out_pass():
    steps = plan(TWO_NODES + k8s.workload("web", ["a"])).steps
    assert faults(TWO_NODES[1:] + k8s.workload("web", ["b"]), steps) == ""
