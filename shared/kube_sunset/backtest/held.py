"""The pods that an autoscaler does not evict, by its own drain rules."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from kube_sunset.backtest.demand import Demand
from kube_sunset.backtest.settings import drain_settings
from kube_sunset.drain.assess import assess_drain
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.node import Node
from kube_sunset.model.policy.tables import DrainSettings
from kube_sunset.model.reasons import Code
from kube_sunset.model.situation import Situation
from kube_sunset.scheduler.arrays import Mask, positions

# Our other rules guard against harm that the autoscalers do not look for.
_CLUSTER_AUTOSCALER_CODES = (
    Code.NO_CONTROLLER,
    Code.NOT_REPLICATED,
    Code.NOT_SAFE,
    Code.LOCAL_STORAGE,
    Code.ON_COMPLETION,
)
# An eviction would lose such a pod's work or data, or its successor would not start.
_HARMS = (
    *_CLUSTER_AUTOSCALER_CODES,
    Code.JOB_FAILS,
    Code.FATAL,
    Code.NOT_ADMITTED,
    Code.OUT_OF_ORDER,
)


class HeldPods:
    """A further replica is held if one that runs now is."""

    def __init__(self, situation: Situation, demand: Demand) -> None:
        self._situation, self._demand = situation, demand
        self._by_settings: dict[tuple[bool, bool], Mask] = {}

    @cached_property
    def drain(self) -> DrainReport:
        return assess_drain(self._situation)

    @cached_property
    def by_karpenter(self) -> Mask:
        return self._held(self.drain, (Code.DO_NOT_DISRUPT,))

    def by_cluster_autoscaler(self, flags: Mapping[str, str]) -> Mask:
        rules = drain_settings(flags)
        key = rules.skip_nodes_with_local_storage, rules.skip_nodes_with_custom_controller_pods
        if key not in self._by_settings:
            self._by_settings[key] = self._held(self._under(rules), _CLUSTER_AUTOSCALER_CODES)
        return self._by_settings[key]

    def exposed(self, nodes: Iterable[Node], held: Mask) -> list[str]:
        """The pods on these nodes that an eviction would harm, and that are not among `held`."""
        pods = self._situation.cluster.pods
        blocks = (each for node in nodes for each in self.drain.blocks[node.name])
        harmed = {each.pod for each in blocks if each.pod and each.code in _HARMS}
        return sorted(harmed - {pods[at].key for at in positions(held[: len(pods)]).tolist()})

    def _under(self, rules: DrainSettings) -> DrainReport:
        policy = self._situation.policy.model_copy(update={"drain": rules})
        return assess_drain(replace(self._situation, policy=policy))

    def _held(self, drain: DrainReport, codes: Collection[Code]) -> Mask:
        demand, pods = self._demand, self._situation.cluster.pods
        keys = {each.pod for own in drain.blocks.values() for each in own if each.code in codes}
        # The eviction API refuses a pod that two budgets cover.
        keys |= {key for key, budgets in drain.budgets.items() if len(budgets) > 1}
        held = np.zeros(len(pods) + len(demand.pods), np.bool_)
        for workload, members in zip(demand.workloads, demand.members, strict=True):
            own = [pods[at].key in keys for at in workload.pods]
            held[members] = any(own) or workload.model.key in keys
            if not workload.name:  # its pods have nothing to do with each other
                held[workload.pods] = own
        return held
