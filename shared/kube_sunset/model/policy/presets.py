"""Named sets of defaults, and how one layer of settings goes over another."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    # Where the defaults of Cluster Autoscaler 1.34 differ from ours.
    "cluster-autoscaler": {
        "plan": {"replace": False, "demand": "now"},
        "scale_down": {
            "utilization_threshold": 0.5,
            "gpu_utilization_threshold": 0.5,
            "delay_type_local": False,
            "max_scale_down_parallelism": 10,
            "max_drain_parallelism": 1,
        },
        "drain": {"expendable_pods_priority_cutoff": -10, "builtin_exemptions": False},
    },
}


def overlay(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    """Merge nested settings. Those of `above` win."""
    merged = dict(below)
    for key, value in above.items():
        stated = value.model_dump(exclude_unset=True) if isinstance(value, BaseModel) else value
        both_tables = isinstance(stated, Mapping) and isinstance(below.get(key), Mapping)
        merged[key] = overlay(below[key], stated) if both_tables else value
    return merged
