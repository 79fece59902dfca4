"""The one list of scenarios that a fleet must hold."""

from kube_sunset.capacity.future import Future
from kube_sunset.capacity.growth import Growth
from kube_sunset.capacity.losses import DeadNodes, NodeLoss, ZoneLoss
from kube_sunset.capacity.peaks import Peaks
from kube_sunset.capacity.scenario import Scenario
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.situation import Situation
from kube_sunset.scheduler.simulation import Simulation


def list_scenarios(
    situation: Situation, drain: DrainReport, simulation: Simulation, future: Future | None
) -> list[Scenario]:
    """Each kind says whether it applies. The first that a node is needed for is its reason."""
    found = (
        DeadNodes.of(simulation),
        Growth.of(situation, simulation),
        *Peaks.of(situation, simulation, future),
        NodeLoss.of(situation, drain, simulation),
        ZoneLoss.of(situation, drain, simulation),
    )
    return [scenario for scenario in found if scenario]
