"""Changes to a NodePool: more families to choose from, and consolidation."""

from collections.abc import Iterator
from datetime import timedelta

from kube_sunset.backtest.stock import Stock
from kube_sunset.groups.edits import Edit
from kube_sunset.model.configuration import GroupSpec, PoolRequirement, PoolSettings
from kube_sunset.model.duration import duration_text
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import listed
from kube_sunset.pricing.prices import Prices
from kube_sunset.scheduler.new_node.permitted import permitted_types

# The requirements that choose families. Those about sizes and devices are the team's to keep.
_FAMILY_FACTS = ("type", "family", "category", "generation", "cpu-manufacturer")
# A pool that listed its types is opened up to this size, or to its largest.
_MOST_VCPUS = 16
# A longer wait moves fewer pods.
_CONSOLIDATE_AFTER = (timedelta(minutes=15), timedelta(hours=1), timedelta(minutes=5))
# Auto Mode's own NodePools cannot be edited.
_BUILT_IN = ("general-purpose", "system")


def pool_edits(situation: Situation, stock: Stock, spec: GroupSpec) -> Iterator[list[Edit]]:
    """Yield the rivals for its requirements, and those for its consolidation."""
    today = spec.node_pool
    if not today or (spec.scaled_by == "auto-mode" and spec.name in _BUILT_IN):
        return

    def edit(subject: str, words: str, **fields: object) -> Edit:
        summary = f"Let NodePool {spec.name} {words}."
        return Edit(f"{spec.name} {subject}", "node-pools", summary, {}, (spec.name,), (), fields)

    wider, families = _wider(situation, stock, spec, today)
    if families:
        words = f"launch {listed(families, 6)} as well"
        yield [edit("requirements", words, requirements=wider.requirements)]
    moves_pods = today.consolidation == "underutilized"
    yield [
        edit(
            "consolidation",
            f"consolidate a node whose pods have not changed for {duration_text(wait)}",
            consolidation="underutilized",
            consolidate_after_seconds=int(wait.total_seconds()),
        )
        for wait in _CONSOLIDATE_AFTER
        if not moves_pods or wait.total_seconds() < today.consolidate_after_seconds
    ]


def _wider(
    situation: Situation, stock: Stock, spec: GroupSpec, today: PoolSettings
) -> tuple[PoolSettings, list[str]]:
    """Return requirements that allow every type of today's, and the families that they add."""
    template, allowed = stock.template(spec.like), stock.allowed_types(spec)
    dropped = [r for r in today.requirements if r.key.partition("/instance-")[2] in _FAMILY_FACTS]
    is_priced = not any(map(Prices(situation).lacks_spot_price, template.nodes))
    if not (dropped and allowed and is_priced and situation.policy.plan.replace) or any(
        each.min_values for each in dropped
    ):
        return today, []
    prefix = "eks.amazonaws.com" if spec.scaled_by == "auto-mode" else "karpenter.k8s.aws"
    kept = [each for each in today.requirements if each not in dropped]
    if any(each.key.endswith("/instance-type") and each.operator == "In" for each in dropped):
        most = max(_MOST_VCPUS, *(each.vcpu or 0 for each in allowed))
        kept.append(
            PoolRequirement(key=f"{prefix}/instance-cpu", operator="Lt", values=(str(most + 1),))
        )
    # What a team has named as unwanted stays so.
    kept += [each for each in dropped if each.operator == "NotIn"]
    unbound = spec.model_copy(update={"node_pool": PoolSettings(requirements=tuple(kept))})
    arches, own = {node.arch for node in template.nodes}, {each.family for each in allowed}
    permitted = permitted_types(
        situation.catalog, situation.policy.replacements, template.own_types, arches
    )
    names = {each.name for each in (*permitted, *allowed) if each.baseline_cpu_m is None}
    open_to = (each for each in stock.allowed_types(unbound) if each.name in names)
    more = sorted({each.family for each in stock.worthwhile(spec.like, open_to)} - own)
    families = PoolRequirement(
        key=f"{prefix}/instance-family", operator="In", values=tuple(sorted({*own, *more}))
    )
    return today.model_copy(update={"requirements": (*kept, families)}), more
