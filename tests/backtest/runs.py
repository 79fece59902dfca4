"""Short ways to backtest a hand-made cluster."""

from typing import NamedTuple

from kube_sunset.backtest.backtester import Backtester
from kube_sunset.backtest.demand import Demand
from kube_sunset.backtest.run import Pace, Run
from kube_sunset.backtest.stock import Stock
from kube_sunset.model.configuration import Configuration
from tests.backtest.days import with_past
from tests.support import objects as k8s

SCALED = {"scaled_by": "cluster-autoscaler"}


def scaled(items, replicas=None, **policy):
    """A situation whose managed groups Cluster Autoscaler scales."""
    groups = {i["metadata"]["labels"].get(k8s.GROUP) for i in items if i["kind"] == "Node"} - {None}
    stated = policy.pop("groups", {})
    policy["groups"] = {name: SCALED | stated.get(name, {}) for name in groups}
    situation = k8s.situation(items, **policy)
    return with_past(situation, replicas) if replicas else situation


class Result(NamedTuple):
    run: Run
    # In each hour.
    nodes: list[float]
    launched: set[str]


def backtest(situation, flags=None, groups=None, seed=0):
    demand = Demand(situation)
    backtester = Backtester(situation, demand, Stock(situation), groups or ())
    groups = groups or tuple(backtester.present.values())
    configuration = Configuration(groups=groups, cluster_autoscaler_flags=flags or {})
    run = backtester.run(configuration, Pace(0, demand.steps), seed)
    offers = (host - len(situation.cluster.nodes) for host in run.hosts)
    launched = {backtester.stock.offers[at].instance_type for at in offers if at >= 0}
    return Result(run, run.nodes.sum(axis=0).round(2).tolist(), launched)
