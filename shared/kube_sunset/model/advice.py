"""Everything that one run of the core has to say."""

from dataclasses import dataclass

from kube_sunset.model.expansion import Expansion
from kube_sunset.model.memory import Memory
from kube_sunset.model.node_table import NodeTable
from kube_sunset.model.plan import Plan
from kube_sunset.model.rightsizing import Rightsizing


@dataclass(frozen=True)
class Advice:
    plan: Plan
    memory: Memory
    node_table: NodeTable
    rightsizing: Rightsizing
    expansion: Expansion
