"""Cluster Autoscaler's settings: read from the cluster as flags, and turned into ours."""

from collections.abc import Mapping
from dataclasses import dataclass

from kube_sunset.model.autoscaler_flags import FLAGS, UNKNOWN
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.duration import parse_duration
from kube_sunset.model.policy.tables import DrainSettings, ScaleDownSettings
from kube_sunset.model.units import listed

BALANCE = "balance-similar-node-groups"
THRESHOLD = "scale-down-utilization-threshold"
_UNMODELLED_EXPANDERS = ("priority", "grpc")
_UNMODELLED_FLAGS = ("expendable-pods-priority-cutoff", "skip-nodes-with-system-pods")


@dataclass(frozen=True)
class PresentFlags:
    flags: dict[str, str]
    # `namespace/name`, or None if the flags were not read.
    deployment: str | None
    warnings: tuple[str, ...]


def present_flags(cluster: Cluster) -> PresentFlags:
    found = [
        each
        for each in cluster.controllers
        if each.autoscaler_flags is not None and each.kind == "Deployment"
    ]
    if not found:
        warning = "Cluster Autoscaler's Deployment was not read, so its defaults are assumed."
        return PresentFlags({}, None, (warning,))
    own = max(found, key=lambda each: each.replicas or 0)
    stated = dict(own.autoscaler_flags or {})
    warnings = []
    if unknown := sorted(name for name, value in stated.items() if value == UNKNOWN):
        warnings.append(
            f"The value of Cluster Autoscaler's {listed(unknown, 5)} cannot be read from its "
            "Deployment, so the default is assumed."
        )
    if not is_modelled("expander", stated.get("expander", "")):
        warnings.append(
            "The priority and grpc expanders are not modelled. The backtest lets the next "
            "expander in the list choose among all groups, or else chance."
        )
    flags = {name: value for name, value in stated.items() if value != UNKNOWN}
    return PresentFlags(flags, f"{own.namespace}/{own.name}", tuple(warnings))


def is_modelled(name: str, value: str) -> bool:
    return name not in _UNMODELLED_FLAGS and {*value.split(",")}.isdisjoint(_UNMODELLED_EXPANDERS)


def flag_value(flags: Mapping[str, str], name: str) -> str:
    return flags.get(name, FLAGS[name][1])


@dataclass(frozen=True)
class AutoscalerSettings:
    scale_down: ScaleDownSettings
    scales_down: bool = True
    balances: bool = False
    expanders: tuple[str, ...] = ()
    most_nodes: int = 0

    @classmethod
    def of(cls, flags: Mapping[str, str]) -> "AutoscalerSettings":
        value = {name: flag_value(flags, name) for name in FLAGS}
        scale_down = ScaleDownSettings(
            utilization_threshold=float(value[THRESHOLD]),
            gpu_utilization_threshold=float(value["scale-down-gpu-utilization-threshold"]),
            ignore_daemonsets_utilization=value["ignore-daemonsets-utilization"] == "true",
            unneeded_time=parse_duration(value["scale-down-unneeded-time"]),
            delay_after_add=parse_duration(value["scale-down-delay-after-add"]),
            delay_after_delete=parse_duration(value["scale-down-delay-after-delete"]),
            delay_type_local=value["scale-down-delay-type-local"] == "true",
            max_scale_down_parallelism=int(value["max-scale-down-parallelism"]),
            max_drain_parallelism=int(value["max-drain-parallelism"]),
        )
        return cls(
            scale_down,
            scales_down=value["scale-down-enabled"] == "true",
            balances=value[BALANCE] == "true",
            expanders=tuple(value["expander"].split(",")),
            most_nodes=int(value["max-nodes-total"]),
        )


def drain_settings(flags: Mapping[str, str]) -> DrainSettings:
    """A young kube-system pod holds its node for an hour only, which a backtest passes over."""
    return DrainSettings(
        builtin_exemptions=False,
        skip_nodes_with_system_pods=False,
        skip_nodes_with_local_storage=flag_value(flags, "skip-nodes-with-local-storage") == "true",
        skip_nodes_with_custom_controller_pods=(
            flag_value(flags, "skip-nodes-with-custom-controller-pods") == "true"
        ),
    )
