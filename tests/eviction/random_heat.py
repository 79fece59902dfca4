"""Small random clusters whose pods use more or less than they request."""

import random
from dataclasses import dataclass

from tests.eviction.hot_clusters import CRITICAL, RECLAIMED, node
from tests.support.objects import budget, taint, workload

_KINDS = ({}, {}, {"priority": 10}, {"priority": 1000}, {"annotations": RECLAIMED}, CRITICAL)


@dataclass
class Heat:
    nodes: list
    # By workload, its fields and the node of each replica.
    specs: dict
    places: dict
    budgets: list
    # By pod name, GiB and millicores.
    memory: dict
    cpu: dict

    def items(self):
        pods = [workload(name, self.places[name], **spec) for name, spec in self.specs.items()]
        return [*self.nodes, *self.budgets, *(each for group in pods for each in group)]

    def move(self, pod, to):
        name, _, number = pod.rpartition("-")
        self.places[name][int(number)] = to

    def shares(self, name):
        """By scope, what the node's pods use of it."""
        on = [
            f"{w}-{i}" for w, nodes in self.places.items() for i, n in enumerate(nodes) if n == name
        ]
        return {
            "memory": sum(self.memory[pod] for pod in on) / 10,
            "cpu": sum(self.cpu[pod] for pod in on) / 4000,
        }


def random_heat(seed, *, going=False):
    rng = random.Random(seed)
    names = [f"n{number}" for number in range(rng.randint(3, 7))]
    nodes = [node(name, zone=f"us-east-1{rng.choice('abc')}") for name in names]
    if going:
        nodes[-1]["spec"]["taints"].append(taint("karpenter.sh/disrupted"))
    heat = Heat(nodes, {}, {}, [], {}, {})
    for name in (f"w{number}" for number in range(len(names) + 2)):
        asked = {
            "cpu": f"{rng.choice((50, 100, 300))}m",
            "memory": f"{rng.choice((128, 512, 900))}Mi",
        }
        heat.specs[name] = asked | rng.choice(_KINDS)
        heat.places[name] = rng.choices(names, k=rng.randint(2, 5))
        if rng.random() < 0.3:
            heat.budgets.append(
                budget(name, allowed=rng.randint(0, 1), healthy=len(heat.places[name]))
            )
    for name in names:
        on = [
            f"{w}-{i}" for w, nodes in heat.places.items() for i, n in enumerate(nodes) if n == name
        ]
        for use, size in ((heat.memory, 10), (heat.cpu, 4000)):
            share = rng.uniform(0.91, 0.99) if rng.random() < 0.25 else rng.uniform(0.1, 0.6)
            weights = [rng.uniform(0.1, 1) ** 2 for _ in on]
            use |= {
                pod: size * share * w / sum(weights) for pod, w in zip(on, weights, strict=True)
            }
    return heat
