"""Cluster Autoscaler's choice among the groups that could take Pending pods."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from kube_sunset.expander.scoring import Option, rank_options, rate_pricing
from kube_sunset.model.offers import Offer
from kube_sunset.model.policy.tables import ExpanderSettings
from kube_sunset.model.requests import CPU, MEMORY
from kube_sunset.scheduler.replay import Estimate
from kube_sunset.scheduler.simulation import Simulation


class Expansion(NamedTuple):
    # A position among the autoscaler's groups.
    group: int
    offer: Offer
    estimate: Estimate


class Expanders:
    """Each keeps its best options for the next, and chance decides among those that are left."""

    def __init__(self, names: Sequence[str], simulation: Simulation, seed: int) -> None:
        self._simulation, self._random = simulation, Random(seed)
        scores = {
            "least-waste": self._waste,
            "most-pods": lambda option, _: -len(option.estimate.hosted),
            "least-nodes": lambda option, _: option.estimate.nodes,
            "price": self._price,
        }
        self._scores = [scores[name] for name in names if name in scores]

    def choose(self, options: Sequence[Expansion], cluster_size: int) -> Expansion:
        for score in self._scores if len(options) > 1 else ():
            scores = [score(each, cluster_size) for each in options]
            best = min(scores)
            options = [each for each, own in zip(options, scores, strict=True) if own == best]
        return self._random.choice(options)

    def _waste(self, option: Expansion, _: int) -> float:
        asked = self._simulation.requests[option.estimate.hosted, :2].sum(axis=0).tolist()
        capacity = (option.offer.node.capacity[name] for name in (CPU, MEMORY))
        shares = (amount / whole for amount, whole in zip(asked, capacity, strict=True))
        return float(2 - sum(shares) / option.estimate.nodes)

    def _price(self, option: Expansion, cluster_size: int) -> float:
        offer, estimate = option.offer, option.estimate
        scored = Option(
            offer.group,
            offer.instance_type,
            offer.node,
            offer.hourly_price,
            (offer.zone,) * estimate.nodes,
            tuple(self._simulation.pods[pod] for pod in estimate.hosted.tolist()),
        )
        ranking = rank_options([scored], rate_pricing(ExpanderSettings()), cluster_size)
        return min((each.score for each in ranking.options), default=float("inf"))
