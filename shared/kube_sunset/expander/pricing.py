"""The yardstick price of a pod. It is never an AWS cost."""

from collections.abc import Callable

from kube_sunset.model.frozen import FrozenMap, Resources
from kube_sunset.model.policy.expander import ExpanderSettings
from kube_sunset.model.requests import CPU, EPHEMERAL_STORAGE, MEMORY

# Dollars an hour for a pod's requests, or None if it cannot be priced.
PodPricing = Callable[[Resources], float | None]

# Added to both sides of the ratio, so that tiny pods do not make it explode.
STABILISATION_POD: Resources = FrozenMap({CPU: 500, MEMORY: 500 * 2**20})


def rate_pricing(settings: ExpanderSettings) -> PodPricing:
    rates = {
        CPU: settings.cpu_rate / 1000,
        MEMORY: settings.memory_rate / 2**30,
        "nvidia.com/gpu": settings.gpu_rate,
        EPHEMERAL_STORAGE: settings.storage_rate / 2**30,
    }
    return lambda requests: sum(rate * requests.get(name, 0) for name, rate in rates.items())
