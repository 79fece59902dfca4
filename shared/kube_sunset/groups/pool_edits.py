"""Changes to a NodePool: more families to choose from, and consolidation."""

from collections.abc import Iterable, Iterator
from datetime import timedelta

from kube_sunset.backtest.stock import Stock
from kube_sunset.groups.edits import Edit
from kube_sunset.model.catalog import InstanceType
from kube_sunset.model.configuration import GroupSpec, PoolRequirement, PoolSettings
from kube_sunset.model.duration import duration_text
from kube_sunset.model.instance_name import parse_instance_name
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import listed
from kube_sunset.pricing.prices import Prices
from kube_sunset.scheduler.new_node.labels import described_labels
from kube_sunset.scheduler.new_node.permitted import is_allowed, permitted_types

# The lists that choose families. Bounds, exclusions, sizes and devices are the team's to keep.
_FAMILY_FACTS = ("type", "family", "category", "generation", "cpu-manufacturer")
# Types are added for sizes up to this one, or to the pool's largest.
_MOST_VCPUS = 16
# A longer wait moves fewer pods.
_CONSOLIDATE_AFTER = (timedelta(minutes=15), timedelta(hours=1), timedelta(minutes=5))
# Auto Mode's own NodePools cannot be edited.
_BUILT_IN = ("general-purpose", "system")


def pool_edits(
    situation: Situation, stock: Stock, spec: GroupSpec, *, may_widen: bool
) -> Iterator[list[Edit]]:
    """Yield the rivals for its requirements, and those for its consolidation."""
    today = spec.node_pool
    if not today or (spec.scaled_by == "auto-mode" and spec.name in _BUILT_IN):
        return

    def edit(subject: str, words: str, **fields: object) -> Edit:
        summary = f"Let NodePool {spec.name} {words}."
        return Edit(f"{spec.name} {subject}", "node-pools", summary, {}, (spec.name,), (), fields)

    wider, families = _wider(situation, stock, spec, today) if may_widen else (today, [])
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
    """Return today's requirements with longer lists, and the worthwhile families that they add.

    Nothing is taken off a list: a pool also serves pods that need a type which it does not run now.
    """
    template, allowed = stock.template(spec.like), stock.allowed_types(spec)
    lists = [each for each in today.requirements if _lists_families(each)]
    if not (lists and allowed) or any(map(Prices(situation).lacks_spot_price, template.nodes)):
        return today, []

    def allowed_by(requirements: Iterable[PoolRequirement]) -> list[InstanceType]:
        settings = PoolSettings(requirements=tuple(requirements))
        return stock.allowed_types(spec.model_copy(update={"node_pool": settings}))

    settings, arches = situation.policy.replacements, {node.arch for node in template.nodes}
    permitted = permitted_types(situation.catalog, settings, template.own_types, arches)
    names = {each.name for each in (*permitted, *allowed) if each.baseline_cpu_m is None}
    own = {each.family for each in allowed}
    most = max(_MOST_VCPUS, *(each.vcpu or 0 for each in allowed))
    unbound = allowed_by(each for each in today.requirements if each not in lists)
    more = [
        each
        for each in stock.worthwhile(spec.like, (each for each in unbound if each.name in names))
        if each.family not in own and (each.vcpu or 0) <= most
    ]
    wider = [_with_values(each, more) if each in lists else each for each in today.requirements]
    # A longer list of categories or makers would also let in what the settings deny.
    if denied := {each.family for each in allowed_by(wider)} - own - _families(situation):
        prefix = "eks.amazonaws.com" if spec.scaled_by == "auto-mode" else "karpenter.k8s.aws"
        key, values = f"{prefix}/instance-family", tuple(sorted(denied))
        wider.append(PoolRequirement(key=key, operator="NotIn", values=values))
    added = {each.family for each in allowed_by(wider) if each in more}
    return today.model_copy(update={"requirements": tuple(wider)}), sorted(added)


def _lists_families(requirement: PoolRequirement) -> bool:
    fact = requirement.key.partition("/instance-")[2]
    return requirement.operator == "In" and fact in _FAMILY_FACTS


def _with_values(requirement: PoolRequirement, types: Iterable[InstanceType]) -> PoolRequirement:
    values = (described_labels(each).get(requirement.key) for each in types)
    more = sorted({*filter(None, values)} - {*requirement.values})
    return requirement.model_copy(update={"values": (*requirement.values, *more)})


def _families(situation: Situation) -> set[str]:
    """Those of which the settings allow some size."""
    names = map(parse_instance_name, situation.catalog.types)
    return {each.family for each in names if is_allowed(each, situation.policy.replacements)}
