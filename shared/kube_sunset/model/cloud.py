"""What AWS says about a cluster's nodes. For a dump, nothing is known."""

from pydantic import Field

from kube_sunset.model.frozen import Document
from kube_sunset.model.launches import FailedLaunch
from kube_sunset.model.policy.commitments import Commitment


class CloudGroup(Document):
    """A managed node group, or an Auto Scaling group that belongs to none."""

    name: str
    managed: bool = False
    auto_scaling_groups: tuple[str, ...] = ()
    desired_size: int | None = None
    min_size: int | None = None
    max_size: int | None = None
    instance_types: tuple[str, ...] = Field(default=(), description="In order of priority.")
    launches_in_order: bool = Field(
        default=True, description="False where on-demand launches ignore that order."
    )
    tags: dict[str, str] = Field(default_factory=dict)
    suspended_processes: tuple[str, ...] = ()
    free_addresses: dict[str, int] = Field(
        default_factory=dict, description="Addresses left in the group's subnets, by zone."
    )


class CloudInstance(Document):
    instance_type: str | None = None
    group: str | None = Field(default=None, description="The name of its CloudGroup.")
    auto_scaling_group: str | None = None
    spot: bool = False


class Departure(Document):
    """Why a node is going whatever we do."""

    message: str = Field(description="A sentence, such as `EC2 retires instance i-1 on 3 May.`")
    is_imminent: bool = Field(default=True, description="False for a scheduled retirement.")


class CloudFacts(Document):
    schema_version: int = 1
    cluster_name: str | None = None
    region: str | None = None
    groups: dict[str, CloudGroup] = Field(default_factory=dict)
    instances: dict[str, CloudInstance] = Field(default_factory=dict, description="By ID.")
    interrupted: tuple[str, ...] = Field(default=(), description="IDs of instances about to go.")
    departures: dict[str, Departure] | None = Field(
        default=None,
        description="By ID, the instances that are sure to go. An interrupted one that is not "
        "among them is only at risk. Null: every interrupted one is sure to go.",
    )
    offerings: dict[str, tuple[str, ...]] = Field(
        default_factory=dict, description="The types offered, by zone. A missing zone is unknown."
    )
    commitments: tuple[Commitment, ...] = ()
    failed_launches: tuple[FailedLaunch, ...] = ()
    warnings: tuple[str, ...] = ()
