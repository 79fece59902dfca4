"""The two functions of the public Python API, which `kube_sunset` exports."""

from collections.abc import Mapping
from datetime import datetime
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from kube_sunset.model.advice import Advice
from kube_sunset.model.policy.history import history_overrides
from kube_sunset.model.policy.presets import overlay
from kube_sunset.model.situation import Situation
from kube_sunset.service.analysis import analyse
from kube_sunset.service.loading import load_situation

AnyPath = str | PathLike[str]


def load(
    *snapshots: AnyPath,
    kubeconfig: AnyPath | None = None,
    context: str | None = None,
    catalog: AnyPath | None = None,
    config: AnyPath | None = None,
    settings: Mapping[str, Any] | None = None,
    now: datetime | None = None,
    seed: int = 0,
    prometheus: str | None = None,
    history: AnyPath | None = None,
    usage: bool = False,
) -> Situation:
    """Read the snapshots or, with none, the kubeconfig's cluster.

    `settings` has the shape of the config file and overrides it. Its `history` says how to sign in
    to `prometheus`. With `usage`, the containers' usage is read as well.
    Raises `BadInputError` or `UnreachableError`.
    """
    return load_situation(
        [fspath(snapshot) for snapshot in snapshots],
        kubeconfig=Path(kubeconfig) if kubeconfig else None,
        context=context,
        catalog=Path(catalog) if catalog else None,
        config=Path(config) if config else None,
        settings=overlay(
            dict(settings or {}), history_overrides(history and fspath(history), prometheus)
        ),
        usage=usage,
        now=now,
        seed=seed,
    )


def advise(situation: Situation) -> Advice:
    """Return the plan, the cost table, right-sizing and the expander's ranking. It does no I/O."""
    return analyse(situation)
