"""A generated past for a snapshot: daily waves that end at its replicas, at a quiet hour."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from kube_sunset.model.history import History, PastWorkload
from kube_sunset.model.recording import of_moment
from kube_sunset.model.situation import Situation
from kube_sunset.service.history_file import history_bytes

STEP = timedelta(minutes=5)
PER_DAY = timedelta(days=1) // STEP


def daily_wave(random: np.random.Generator, days: int) -> NDArray[np.float64]:
    """From 0 to about 1, with a peak some 9 to 19 hours after the time of the last step."""
    hours = np.arange(1, days * PER_DAY + 1) * 24 / PER_DAY
    bump = np.exp(-(((hours % 24 - random.uniform(9, 19)) / random.uniform(2.5, 4.5)) ** 2))
    knots = np.arange(days * 24 + 1)
    noise = np.interp(hours, knots, random.normal(1, 0.06, len(knots)))
    wave: NDArray[np.float64] = bump * noise * random.uniform(0.75, 1, days).repeat(PER_DAY)
    return (wave - wave[-1]).clip(0)


def with_waves(
    situation: Situation,
    days: int,
    varies: Callable[[PastWorkload], bool],
    peak: float,
    seed: int = 0,
) -> History:
    """At their busiest, the workloads that vary ask for about `peak` times their cpu of now."""
    moment, random, steps = of_moment(situation, STEP), np.random.default_rng(seed), days * PER_DAY
    rows = [row for row, each in enumerate(moment.workloads) if each.periods and varies(each)]
    now = moment.replicas[rows].astype(np.float32)
    waves = np.array([daily_wave(random, days).astype(np.float32) for _ in rows]).reshape(-1, steps)
    waves *= now * random.uniform(0.4, 1.6, now.shape)
    cpu = np.array([moment.workloads[row].periods[0].requests.get("cpu", 0) for row in rows])
    waves *= (peak - 1) * (cpu @ now) / max((cpu @ waves).max(), 1)
    replicas = moment.replicas.repeat(steps, axis=1)
    replicas[rows] += np.rint(waves).astype(np.uint16)
    return replace(
        moment,
        source="generated",
        start=moment.start - (steps - 1) * STEP,
        observed=np.ones(steps, bool),
        replicas=replicas,
        nodes=tuple(structs.replace(node, end_step=steps) for node in moment.nodes),
    )


def write_history(path: Path, situation: Situation, days: int = 14, seed: int = 0) -> Path:
    """A third of the Deployments vary."""
    random = np.random.default_rng([seed, 1])
    history = with_waves(
        situation,
        days,
        lambda each: each.kind == "Deployment" and random.random() < 1 / 3,
        1.5,
        seed,
    )
    path.write_bytes(history_bytes(history))
    return path
