"""Changes to a NodePool: more families to choose from, and consolidation."""

from collections.abc import Iterator

from kube_sunset.backtest.stock import Stock
from kube_sunset.groups.edits import Edit
from kube_sunset.model.configuration import GroupSpec, PoolRequirement, PoolSettings
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import listed
from kube_sunset.pricing.prices import Prices
from kube_sunset.scheduler.new_node.permitted import permitted_types

# The requirements that choose families. Those about sizes and devices are the team's to keep.
_FAMILY_FACTS = ("type", "family", "category", "generation", "cpu-manufacturer")
# A pool that listed its types is opened up to this size, or to its largest.
_MOST_VCPUS = 16
_CONSOLIDATE_AFTER = 300


def pool_edits(situation: Situation, stock: Stock, spec: GroupSpec) -> list[Edit]:
    """The rivals for one pool, the likeliest first."""
    if not (today := spec.node_pool):
        return []
    wider, families = _wider(situation, stock, spec, today)
    widening = f"let it launch {listed(families, 6)} as well"
    choices = {widening: wider} if families else {}
    if today.consolidation != "underutilized":
        wait = today.consolidate_after_seconds if today.consolidation == "empty" else 0
        update = {
            "consolidation": "underutilized",
            "consolidate_after_seconds": wait or _CONSOLIDATE_AFTER,
        }
        words = "let it consolidate nodes that still have pods"
    elif today.consolidate_after_seconds > _CONSOLIDATE_AFTER:
        update = {"consolidate_after_seconds": _CONSOLIDATE_AFTER}
        words = f"let it consolidate after {_CONSOLIDATE_AFTER // 60} minutes"
    else:
        return [*_edits(spec, choices)]
    choices[words] = today.model_copy(update=update)
    if families:
        choices[f"{widening}, and {words}"] = wider.model_copy(update=update)
    return [*_edits(spec, choices)]


def _edits(spec: GroupSpec, choices: dict[str, PoolSettings]) -> Iterator[Edit]:
    for words, settings in choices.items():
        changed = spec.model_copy(update={"node_pool": settings})
        summary = f"NodePool {spec.name}: {words}."
        yield Edit(spec.name, "node-pools", summary, groups=(spec.name,), specs=(changed,))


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
