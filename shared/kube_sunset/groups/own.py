"""A configuration that the user gives, checked against the cluster and made complete."""

from collections import Counter
from difflib import get_close_matches

from kube_sunset.backtest.stock import POOL_SCALERS, Stock, present_spec
from kube_sunset.model.configuration import Configuration, GroupSpec
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import listed


def completed(
    situation: Situation, stock: Stock, own: Configuration, flags: dict[str, str]
) -> Configuration:
    """What it leaves out of a group or of the flags is as today."""
    if twice := [name for name, n in Counter(each.name for each in own.groups).items() if n > 1]:
        raise BadInputError(f"the configuration has the group {twice[0]!r} twice.")
    groups = tuple(_completed(situation, stock, each) for each in own.groups)
    return Configuration(
        groups=groups, cluster_autoscaler_flags=flags | own.cluster_autoscaler_flags
    )


def _completed(situation: Situation, stock: Stock, spec: GroupSpec) -> GroupSpec:
    def fault(text: str) -> BadInputError:
        return BadInputError(f"the group {spec.name!r} of the configuration {text}.")

    if spec.like not in situation.groups:
        known = listed([*situation.groups], 8)
        raise fault(f"is like {spec.like!r}, which has no node. The cluster's groups are {known}")
    present = present_spec(situation, situation.groups[spec.like])
    if spec.name in situation.groups and spec.name != spec.like:
        raise fault(f"has the name of a present group, and is like {spec.like!r}")
    if others := sorted({*spec.zones} - {*present.zones}):
        raise fault(
            f"has the zone {others[0]!r}, and {spec.like} has nodes to copy only in "
            f"{listed(present.zones, 8)}"
        )
    scaler = spec.scaled_by or present.scaled_by
    if scaler == "nobody" and not spec.scaled_by and spec.min_size != spec.max_size:
        scaler = "cluster-autoscaler"
    whole = GroupSpec(
        **{name: getattr(spec, name) for name in GroupSpec.model_fields}
        | {
            "zones": tuple(sorted({*spec.zones})) or present.zones,
            "scaled_by": scaler,
            "node_pool": (spec.node_pool or present.node_pool) if scaler in POOL_SCALERS else None,
        }
    )
    is_todays = (whole.name, whole.instance_type) == (present.name, present.instance_type)
    if scaler in POOL_SCALERS and not stock.of(whole) and whole.node_pool != present.node_pool:
        raise fault("has requirements that no type with a price meets")
    if scaler not in POOL_SCALERS and not is_todays and len(stock.of(whole)) < len(whole.zones):
        types = situation.catalog.types
        if spec.instance_type in types:
            raise fault(
                f"has the type {spec.instance_type}, which has no price or shape, is not offered "
                "in all its zones, or is too small for the DaemonSets"
            )
        nearest = get_close_matches(spec.instance_type.lower(), types, n=1)
        hint = f". The nearest is {nearest[0]}" if nearest else ""
        raise fault(f"has the type {spec.instance_type!r}, which the catalogue lacks{hint}")
    return whole
