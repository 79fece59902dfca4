"""The drain rules, after Cluster Autoscaler's. Every rule that applies to a pod is run."""

from collections.abc import Callable, Iterable

from kube_sunset.drain.cohorts import LEAVING, Cohort, Fate
from kube_sunset.drain.facts import Facts
from kube_sunset.drain.rules import (
    admission,
    annotations,
    availability,
    controllers,
    jobs,
    storage,
    successors,
    unread_kinds,
)
from kube_sunset.model.drain import Finding

Rule = Callable[[Cohort, Facts], Iterable[Finding]]

_EVICTED_OR_AWAITED = (*LEAVING, Fate.FINISHES)

# Each rule with the pods that it applies to. The order is only that of the report.
RULES: tuple[tuple[Rule, tuple[Fate, ...]], ...] = (
    (controllers.controller_not_found, (*_EVICTED_OR_AWAITED, Fate.DAEMON)),
    (controllers.too_few_replicas, _EVICTED_OR_AWAITED),
    (controllers.not_replicated, (Fate.MOVES,)),
    (annotations.on_completion, (Fate.FINISHES,)),
    (annotations.not_safe_to_evict, (Fate.MOVES,)),
    (annotations.do_not_disrupt, (*_EVICTED_OR_AWAITED, Fate.DAEMON, Fate.MIRROR)),
    (availability.young_system_pod, (Fate.MOVES,)),
    (availability.refused_by_budget, LEAVING),
    (availability.forbidden_outage, LEAVING),
    (availability.shutting_down, (*_EVICTED_OR_AWAITED, Fate.GONE)),
    (jobs.no_successor, (Fate.MOVES,)),
    (admission.not_admitted, LEAVING),
    (storage.local_storage, (Fate.MOVES,)),
    (storage.unavailable_volume, LEAVING),
    (storage.missing_driver, LEAVING),
    (storage.scarce_ephemeral_volume, LEAVING),
    (successors.not_modelled, LEAVING),
    (successors.pinned_to_node, LEAVING),
    (successors.waits_for_earlier_replica, LEAVING),
    (unread_kinds.forbidden_kind, (*LEAVING, Fate.DAEMON)),
)
