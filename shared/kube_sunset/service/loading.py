"""Gathering everything that a decision depends on, from files or from a live cluster."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

from kube_sunset.kube.snapshot import read_cluster
from kube_sunset.model.cloud import CloudFacts
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.policy import Policy
from kube_sunset.model.rightsizing import MOST_PODS_TO_ESTIMATE
from kube_sunset.model.situation import Situation
from kube_sunset.service.catalog_file import read_catalog
from kube_sunset.service.config_file import read_policy
from kube_sunset.service.stored_files import read_state, read_versioned

# Durations are added to the time and taken from it, which must not leave datetime's range.
_YEARS = range(2000, 3000)


def load_situation(
    snapshots: Sequence[str],
    *,
    kubeconfig: Path | None = None,
    context: str | None = None,
    catalog: Path | None = None,
    config: Path | None = None,
    settings: Mapping[str, Any] | None = None,
    cloud_facts: Path | None = None,
    state: Path | None = None,
    now: datetime | None = None,
    seed: int = 0,
    usage: bool | None = False,
    recent: bool = False,
    progress: Callable[[str], None] = lambda _: None,
) -> Situation:
    """With `recent`, what each node and pod uses now is read as well."""
    policy = read_policy(config, settings)
    # The cluster comes last, so that a mistake in a small file is reported at once.
    situation = Situation(
        now=checked_time(now),
        seed=_checked_seed(seed),
        policy=policy,
        catalog=read_catalog(catalog),
        cloud=_read_cloud_facts(cloud_facts) if cloud_facts else CloudFacts(),
        memory=read_state(state) if state else None,
        cluster=load_cluster(
            snapshots,
            kubeconfig,
            context,
            annotations_read(policy),
            allow_partial=policy.plan.allow_partial,
            metrics=recent,
        ),
    )
    if not (cloud_facts or recent) and _wants_commitments(situation):
        from kube_sunset.service.commitments import with_own_credentials

        progress("Reading Savings Plans and reservations")
        situation = with_own_credentials(situation)
    if not (policy.history.file or policy.history.prometheus):
        return situation
    from kube_sunset.service.histories import load_history, matched

    now = situation.now
    if usage is None:  # read it where that is quick, and a plan would use it
        usage = bool(policy.history.file) and len(situation.cluster.pods) <= MOST_PODS_TO_ESTIMATE
    history = load_history(
        policy.history, now, kubeconfig, context, usage=usage, recent=recent, progress=progress
    )
    return replace(situation, history=matched(history, situation.cluster, now))


def _wants_commitments(situation: Situation) -> bool:
    prices = situation.policy.prices
    by_default = prices.cost_explorer or situation.cluster.is_live_eks
    is_wanted = by_default if prices.aws_commitments is None else prices.aws_commitments
    return is_wanted and not situation.policy.commitments


def load_cluster(
    snapshots: Sequence[str],
    kubeconfig: Path | None,
    context: str | None,
    keep_annotations: Collection[str],
    copy_to: BinaryIO | None = None,
    *,
    allow_partial: bool = True,
    metrics: bool = False,
) -> Cluster:
    """Read the dumps or, with none, the kubeconfig's cluster."""
    if snapshots:
        return read_cluster(
            snapshots, copy_to, keep_annotations=keep_annotations, allow_partial=allow_partial
        )
    from kube_sunset.kube.client import connect  # a dump needs no network library
    from kube_sunset.kube.live import read_live

    return read_live(
        connect(kubeconfig, context), copy_to, keep_annotations=keep_annotations, metrics=metrics
    )


def annotations_read(policy: Policy) -> set[str]:
    """Return the annotations that the reader must keep because the settings name them."""
    return {key for pairs in policy.eviction.qos_annotations.values() for key in pairs}


def checked_time(now: datetime | None) -> datetime:
    if now is None:
        return datetime.now(UTC).replace(microsecond=0)
    if now.tzinfo is None:
        raise BadInputError(f"the time {now.isoformat()} has no time zone: add Z for UTC")
    if now.year not in _YEARS:
        raise BadInputError(f"the time {now.isoformat()} is not in the years 2000 to 2999")
    return now.astimezone(UTC)


def _checked_seed(seed: int) -> int:
    if not 0 <= seed < 2**32:
        raise BadInputError(f"the seed {seed} is not between 0 and {2**32 - 1}")
    return seed


def _read_cloud_facts(path: Path) -> CloudFacts:
    return read_versioned(
        path,
        CloudFacts,
        noun="file of cloud facts",
        marker="instances",
        largest=64 * 2**20,
        remedy="Download it again.",
    )
