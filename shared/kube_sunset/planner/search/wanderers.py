"""The pods whose zone, once they are evicted, depends on chance. wanderers.c finds them."""

import numpy as np

from kube_sunset.model.node import HOSTNAME, ZONE
from kube_sunset.planner.search.pools import Pool
from kube_sunset.scheduler.kernel import native
from kube_sunset.scheduler.kernel.native import Ints

_find_wanderers = native.function("find_wanderers", "world array i32 array i32 i32 array")
_EXAMPLES_PER_ZONE = 3


def wanderers(pool: Pool, order: Ints) -> Ints:
    """`order` has positions in `pool.pods`. The result has pods, in the same order."""
    simulation = pool.problem.simulation
    key_of = simulation.compiled.tables.label_key
    zones = simulation.arrays["domain"][key_of(ZONE), pool.nodes]
    examples = np.concatenate(
        [pool.nodes[zones == z][:_EXAMPLES_PER_ZONE] for z in np.unique(zones)]
    )
    pods = pool.pods[order[pool.tied_to_zone[order]]]
    wanders = np.zeros(len(pods), dtype=np.bool_)
    _find_wanderers(
        simulation.world, pods, len(pods), examples, len(examples), key_of(HOSTNAME), wanders
    )
    found: Ints = pods[wanders]
    return found
