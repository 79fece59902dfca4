"""A configuration that the user gives, checked against the cluster and made complete."""

from collections import Counter
from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from kube_sunset.backtest.backtester import Backtester
from kube_sunset.backtest.settings import flag_value, is_modelled
from kube_sunset.backtest.stock import POOL_SCALERS, Stock, present_spec
from kube_sunset.model.configuration import MOST_NODES, Configuration, GroupSpec
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import listed
from kube_sunset.scheduler.arrays import NOWHERE


def completed(
    situation: Situation, stock: Stock, own: Configuration, flags: dict[str, str]
) -> Configuration:
    """What it leaves out of a group or of the flags is as today."""
    if twice := [name for name, n in Counter(each.name for each in own.groups).items() if n > 1]:
        raise BadInputError(f"the configuration has the group {twice[0]!r} twice.")
    groups = tuple(_completed(situation, stock, each) for each in own.groups)
    if (least := sum(each.min_size for each in groups)) > MOST_NODES:
        raise BadInputError(
            f"the configuration's minimums add up to {least:,} nodes, and a backtest takes at "
            f"most {MOST_NODES:,}."
        )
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
    least, most = _sizes(spec, present)
    scaler = spec.scaled_by or present.scaled_by
    if scaler == "nobody" and not spec.scaled_by and least != most:
        scaler = "cluster-autoscaler"
    whole = GroupSpec(
        **{name: getattr(spec, name) for name in GroupSpec.model_fields}
        | {
            "zones": tuple(sorted({*spec.zones})) or present.zones,
            "min_size": least,
            "max_size": least if scaler == "nobody" and most is None else most,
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


def _sizes(spec: GroupSpec, present: GroupSpec) -> tuple[int, int | None]:
    """A present group keeps those that are left out, as far as the stated one allows."""
    least, most = spec.min_size, spec.max_size
    if spec.name == present.name:
        if "min_size" not in spec.model_fields_set:
            least = present.min_size if most is None else min(present.min_size, most)
        if "max_size" not in spec.model_fields_set and present.max_size is not None:
            most = max(present.max_size, least)
    return least, most


def doubts(backtester: Backtester, own: Configuration, flags: Mapping[str, str]) -> Iterator[str]:
    """What its bill does not show. A search would have advised none of this."""
    if (pod := backtester.homeless_pod(own.groups)) != NOWHERE:
        key = backtester.simulation.pods[pod].key
        yield f"No group of this configuration would launch a node that suits pod {key}."
    for name, present in backtester.present.items():
        copies = [each for each in own.groups if each.like == name]
        if copies and (lost := sorted({*present.zones}.difference(*(c.zones for c in copies)))):
            yield f"No group that is like {name} has a node in {listed(lost, 8)} any more."
        for spec in (each for each in copies if each.instance_type != present.instance_type):
            yield from _of_another_type(backtester.situation, spec)
    for name, value in own.cluster_autoscaler_flags.items():
        if value != flag_value(flags, name) and not is_modelled(name, value):
            yield f"The backtest does not model --{name}={value}, so its bill shows no effect."


def _of_another_type(situation: Situation, spec: GroupSpec) -> Iterator[str]:
    name, entry = spec.instance_type, situation.catalog.types.get(spec.instance_type)
    if spec.scaled_by in POOL_SCALERS:
        yield f"{spec.name} goes by the requirements in its node_pool, and not by the type {name}."
    elif entry:
        if entry.arch and all(entry.arch != n.arch for n in situation.groups[spec.like].nodes):
            yield f"{name} is {entry.arch}, and the images that run on {spec.like} may not be."
        if entry.baseline_cpu_m is not None:
            yield f"{name} is burstable, and its price leaves out what CPU credits may cost."
