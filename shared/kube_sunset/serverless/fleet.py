"""The clusters that a stack watches, and the request to analyse one."""

import re
from dataclasses import dataclass
from typing import Literal

from pydantic import AwareDatetime, Field

from kube_sunset.model.errors import BadInputError
from kube_sunset.model.frozen import Document
from kube_sunset.model.messages import WatchedCluster
from kube_sunset.serverless.settings import FleetSettings

FLEET_KEY = "config/clusters.txt"
SECRET_PREFIX = "kube-sunset/kubeconfig/"

_NAME = r"[0-9A-Za-z][0-9A-Za-z._-]{0,99}"
_REGION = r"[a-z]{2,4}(?:-[a-z]+)+-[0-9]"
_ENTRY = re.compile(rf"(?:(?:([0-9]{{12}})/)?({_REGION})/)?({_NAME})(?:@({_NAME}))?")
_EKS_ARN = re.compile(r"^arn:[a-z-]+:eks:([^:]+):([^:]+):cluster/")


class Target(WatchedCluster):
    account: str = Field(pattern=r"^[0-9]{12}$")
    region: str = Field(pattern=rf"^{_REGION}$")
    name: str = Field(pattern=rf"^{_NAME}$")
    # Set for a cluster that is not on EKS: the name of its secret, after SECRET_PREFIX.
    kubeconfig: str | None = None


class AnalysisRequest(Document):
    """A reading of the cluster that began at `due` or later answers it."""

    schema_version: Literal[1] = 1
    cluster: Target
    due: AwareDatetime
    # It asks only which pods must leave the nodes that are going.
    interruption: bool = False


@dataclass(frozen=True)
class ClusterList:
    targets: tuple[Target, ...]
    # Kept apart, so that one mistyped entry holds up no other cluster.
    mistakes: tuple[str, ...] = ()


def parse_target(entry: str, account: str, region: str) -> Target:
    match = _ENTRY.fullmatch(_EKS_ARN.sub(r"\2/\1/", entry))
    if not match:
        raise BadInputError(
            f"{entry[:120]!r} is not a cluster: write NAME, REGION/NAME, ACCOUNT/REGION/NAME "
            "or an EKS ARN, with @SECRET after it for a kubeconfig."
        )
    return Target(
        account=match[1] or account, region=match[2] or region, name=match[3], kubeconfig=match[4]
    )


def parse_fleet(text: str, account: str, region: str) -> ClusterList:
    """Entries are separated by commas or white space, and `#` starts a comment."""
    targets, mistakes = {}, []
    for entry in re.findall(r"[^,\s]+", re.sub("#.*", "", text)):
        try:
            target = parse_target(entry, account, region)
        except BadInputError as error:
            mistakes.append(str(error))
        else:
            targets[str(target)] = target
    return ClusterList(tuple(targets.values()), tuple(mistakes))


def read_fleet(settings: FleetSettings) -> ClusterList:
    """A hundred clusters do not fit a template parameter, so the bucket can list more."""
    listed = (settings.bucket.get(FLEET_KEY) or b"").decode("utf-8-sig", "replace")
    return parse_fleet(f"{settings.clusters}\n{listed}", settings.account_id, settings.aws_region)
