import pytest

from kube_sunset.planner.problem import prepare
from tests.rightsizing.builders import advice, app, deployment, vpa
from tests.support.objects import node, situation, workload


def growing(mode, target=3000):
    """Web is due to grow from 1 cpu, and the pod on b fits beside it only until it does."""
    items = [node("a", cpu=4), node("b", cpu=4), *workload("other", ["b"], cpu="2")]
    items += deployment("web", app(cpu=1000))
    found = situation([*items, vpa("web", advice(cpu=(2000, target, None)), updateMode=mode)])
    problem = prepare(found)
    return problem.capacity, problem.simulation


def holds_with_b_retired(room, simulation):
    assert room.shortfall() is None
    simulation.place(simulation.pod_index["default/other-0"], simulation.node_index["a"])
    simulation.delete(simulation.node_index["b"])
    return room.shortfall() is None


@pytest.mark.parametrize(
    ("mode", "holds"),
    [("Recreate", False), ("InPlace", False), ("Initial", True), ("Off", True)],
)
def test_a_pod_that_stays_keeps_the_room_that_it_is_about_to_take(mode, holds):
    assert holds_with_b_retired(*growing(mode)) == holds


@pytest.mark.parametrize("mode", ["Recreate", "InPlace"])
def test_growth_that_still_fits_or_never_did_vetoes_nothing(mode):
    assert holds_with_b_retired(*growing(mode, 2000))
    assert holds_with_b_retired(*growing(mode, 9000))
