"""Generate the week that `kube-sunset demo` plans with: `python -m tools.make_sample_history`."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

import kube_sunset
from benchmarks.clusters.history import daily_wave, with_waves
from kube_sunset.model.frozen import FrozenMap, Resources
from kube_sunset.model.history import (
    History,
    PastContainer,
    RequestPeriod,
    WorkloadKey,
    pack_usage,
    usage_codes,
    workload_key,
)
from kube_sunset.model.pod import Pod
from kube_sunset.service.history_file import history_bytes

DATA = Path(kube_sunset.__file__).parent / "data"
NOW = datetime(2026, 12, 2, tzinfo=UTC)
DAYS = 7


def can_vary(key: WorkloadKey, pod: Pod) -> bool:
    """Leave out what an extra replica might find no place for, however much room there is."""
    spec = pod.spec
    bound = pod.claims or spec.anti_affinity or any(each.host_ports for each in spec.containers)
    scarce = any("/" in name for each in spec.containers for name in each.milli_requests)
    return key[1] == "Deployment" and key[0] != "kube-system" and not (bound or scarce)


def _periods(milli: Resources) -> tuple[RequestPeriod, ...]:
    amounts = FrozenMap({name: n if name == "cpu" else n // 1000 for name, n in milli.items()})
    return (RequestPeriod(0, amounts),) if amounts else ()


def containers(history: History, pods: dict[WorkloadKey, Pod]) -> Iterator[PastContainer]:
    """Most use well under their requests, and one in ten uses more cpu than it asks for."""
    random, steps = np.random.default_rng(1), len(history.observed)
    for row, workload in enumerate(history.workloads):
        if not (workload.name and (pod := pods.get(workload.key))):
            continue
        replicas = history.replicas[row].astype(float)
        sidecars = (each for each in pod.spec.init_containers if each.sidecar)
        for each in (*pod.spec.containers, *sidecars):
            share = 1.2 if random.random() < 0.1 else random.uniform(0.15, 0.55)
            load = 0.55 + 0.45 * daily_wave(random, DAYS)
            cpu = each.milli_requests.get("cpu", 50) * share * load.round(2)
            cpu = np.minimum(cpu, each.milli_limits.get("cpu", np.inf) / 1.1)
            memory = each.milli_requests.get("memory", 2**26 * 1000) / 1000
            memory *= random.uniform(0.3, 0.75)
            series = {
                "cpu_total": cpu * replicas,
                "cpu_max": cpu * np.where(replicas > 1, 1.1, 1),
                "memory_max": memory * (0.8 + 0.2 * load).round(2),
                "measured": replicas,
                "pod_starts": np.diff(replicas, prepend=replicas[0]).clip(0),
                **dict.fromkeys(("throttled_percent", "restarts", "memory_kills"), np.zeros(steps)),
            }
            yield PastContainer(
                row,
                each.name,
                pack_usage({name: usage_codes(values) for name, values in series.items()}, steps),
                _periods(each.milli_requests),
                _periods(each.milli_limits),
                ((0, each.image),),
            )


def sample_history() -> History:
    situation = kube_sunset.load(DATA / "sample.json.gz", now=NOW)
    pods = {workload_key(situation.cluster, pod): pod for pod in situation.cluster.pods}
    history = with_waves(situation, DAYS, lambda each: can_vary(each.key, pods[each.key]), 1.25)
    return replace(history, containers=tuple(containers(history, pods)))


if __name__ == "__main__":
    (DATA / "sample.history").write_bytes(history_bytes(sample_history()))
