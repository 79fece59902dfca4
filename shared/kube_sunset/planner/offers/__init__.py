"""The nodes that a plan may add."""

from kube_sunset.model.autoscaling import room_in_pool
from kube_sunset.planner.offers.replacements import replacement_offers

__all__ = ["replacement_offers", "room_in_pool"]
