"""The ranking of node groups for the Pending pods, as it is published."""

from pydantic import Field

from kube_sunset.model.frozen import Document


class ExpansionOption(Document):
    """Growing one group, with every term of its score. Prices are for one hour."""

    node_group: str
    instance_type: str
    zones: dict[str, int] = Field(default_factory=dict, description="New nodes, by zone.")
    exists: bool = Field(default=True, description="False if the group must be created first.")
    node_count: int
    node_price: float = Field(description="The mean over the new nodes.")
    total_node_price: float
    total_pod_price: float = Field(description="A yardstick for the ratio, and not an AWS cost.")
    ratio: float
    unfitness: float
    suppressed: float = Field(description="The unfitness, which matters less for many nodes.")
    score: float = Field(description="The lowest wins.")
    pods: tuple[str, ...] = Field(description="`namespace/name` of the pods that it would host.")
    pods_left_over: int = Field(default=0, description="How many pods it would leave Pending.")


class SkippedOption(Document):
    node_group: str
    instance_type: str | None = None
    reason: str


class LeftOverPod(Document):
    pod: str = Field(description="`namespace/name`")
    reason: str


class Expansion(Document):
    schema_version: int = 1
    message: str = Field(description="The recommendation in a sentence, or why there is none.")
    pending_pods: int = 0
    preferred_cpus: float | None = Field(default=None, description="For a cluster of this size.")
    options: tuple[ExpansionOption, ...] = Field(default=(), description="The best first.")
    skipped: tuple[SkippedOption, ...] = ()
    left_over: tuple[LeftOverPod, ...] = Field(
        default=(), description="The pods that the best option does not host."
    )
    fit_already: tuple[str, ...] = Field(
        default=(), description="Pending pods that have room on the nodes of today."
    )
    warnings: tuple[str, ...] = ()
