"""Workloads with a history of usage, and the advice for them."""

import json
import shlex
from dataclasses import replace
from datetime import timedelta

import numpy as np

from kube_sunset.advisor import rightsize
from kube_sunset.model.frozen import FrozenMap
from kube_sunset.model.history import PastContainer, RequestPeriod, pack_usage, usage_codes
from kube_sunset.model.recording import of_moment
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.report.formats import Terminal, render_rightsizing
from tests.rightsizing.builders import app, deployment
from tests.support import objects
from tests.support.objects import node, resource

MIB, DAY, STEP = 2**20, 48, timedelta(minutes=30)
WEEK = 7 * DAY
CPU_CUT, MEMORY_CUT = {"cpu": "235m"}, {"memory": "354Mi"}
BIG = node("a", cpu=16, memory="64Gi")


def web(name="web", cpu=1000, memory=1024, **fields):
    return deployment(name, app(cpu=cpu, memory=memory, **fields), replicas=2)


def used(cpu=200, memory=300, past=None, **series):
    return {"cpu_max": cpu, "memory_max": np.multiply(memory, MIB), **series}, past or {}


def at(step, value, otherwise=0):
    series = np.full(WEEK, otherwise, float)
    series[step] = value
    return series


def situation(items, usage=None, *, days=7, replicas=None, sizing=None, others=None, **policy):
    """Every workload's container `app` has `usage`, and `others` has more by container."""
    found = objects.situation(items, rightsizing=sizing or {}, **policy)
    moment, steps = of_moment(found, STEP), round(days * DAY)
    counts = moment.replicas.repeat(steps, axis=1)
    if replicas is not None:
        counts[:] = replicas
    containers = []
    for row in range(len(counts)):
        for name, (given, past) in {"app": usage or used(), **(others or {})}.items():
            series = {key: np.broadcast_to(each, steps) * 1.0 for key, each in given.items()}
            series["cpu_total"] = series["cpu_max"] * counts[row]
            codes = {key: usage_codes(each) for key, each in series.items()}
            containers.append(PastContainer(row, name, pack_usage(codes, steps), **past))
    history = replace(
        moment,
        start=moment.start - (steps - 1) * STEP,
        observed=np.ones(steps, bool),
        replicas=counts,
        containers=tuple(containers),
    )
    return replace(found, history=history)


def advised(*items, **given):
    return rightsize(situation([BIG, *items], **given), SearchBudget(limit=0))


def first(*items, **given):
    return advised(*items, **given).recommendations[0]


def codes(row):
    return {note.code for each in row.resources for note in each.notes}


def periods(name, *pairs):
    return tuple(RequestPeriod(step, FrozenMap({name: amount})) for step, amount in pairs)


def commands(found):
    lines = render_rightsizing(found, "kubectl", Terminal()).splitlines()
    return [words[2:] for line in lines if (words := shlex.split(line, True))[:1] == ["kubectl"]]


def patches(found):
    made = (each for each in commands(found) if each[0] == "patch" and len(each) == 4)
    return [(each[1], json.loads(each[3].removeprefix("--patch="))) for each in made]


LOAD = 3000 + 2000 * np.sin(np.arange(WEEK) * 2 * np.pi / DAY)
REPLICAS = np.ceil(LOAD / 400)
SCALED = {"usage": used(LOAD / REPLICAS), "replicas": REPLICAS}


def limit_range(**item):
    return resource("v1", "LimitRange", "range", "default", spec={"limits": [item]})


def quota(hard, used):
    status = {"hard": hard, "used": used}
    return resource("v1", "ResourceQuota", "team", "default", spec={"hard": hard}, status=status)
