"""A cluster as it would be if some causes were fixed."""

from collections.abc import Iterable, Sequence

from kube_sunset.explain.blockers.remedies import (
    annotations,
    budgets,
    group_sizes,
    requests,
    spreading,
    volumes,
)
from kube_sunset.explain.blockers.remedy import Remedy
from kube_sunset.explain.blockers.subjects import Inventory
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.situation import Situation

# Joins the IDs of a blocker's causes into its own.
JOINER = "+"

_KINDS: tuple[type[Remedy], ...] = (
    budgets.ExhaustedBudget,
    budgets.OverlappingBudget,
    budgets.ForbiddenOutage,
    annotations.PodOptOut,
    annotations.NodeOptOut,
    annotations.BarePod,
    annotations.LocalStorage,
    group_sizes.GroupMinimum,
    group_sizes.GroupMaximum,
    spreading.AntiAffinity,
    spreading.HardSpread,
    volumes.VolumeZone,
    requests.OversizedCpu,
    requests.OversizedMemory,
)


def assume_fixed(situation: Situation, ids: Sequence[str]) -> Situation:
    """Return the situation without these causes. Each ID is a blocker's or a cause's."""
    inventory = Inventory(situation)
    cause_ids = {cause_id.strip() for each in ids for cause_id in each.split(JOINER)}
    return with_fixes(situation, [_named(inventory, cause_id) for cause_id in sorted(cause_ids)])


def with_fixes(situation: Situation, remedies: Iterable[Remedy]) -> Situation:
    for remedy in sorted(remedies, key=lambda each: each.id):
        situation = remedy.fixed(Inventory(situation))
    return situation


def _named(inventory: Inventory, cause_id: str) -> Remedy:
    for kind in _KINDS:
        if cause_id.startswith(f"{kind.prefix}-") and (remedy := kind.named(inventory, cause_id)):
            return remedy
    raise BadInputError(
        f"--assume-fixed: this cluster has no cause {cause_id!r}; the IDs are in a plan's blockers"
    )
