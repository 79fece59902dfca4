"""Instance types and their prices."""

from datetime import date

from pydantic import Field

from kube_sunset.model.frozen import Document
from kube_sunset.model.instance_name import parse_instance_name


class InstanceType(Document):
    """A field that is `None` is unknown. A type without a shape is priced, and never added."""

    name: str
    hourly_usd: float | None = None
    arch: str | None = None
    vcpu: int | None = None
    memory_mib: int | None = None
    # Stated by the catalogue; otherwise they follow from the rules of the EKS node image.
    allocatable_cpu_m: int | None = None
    allocatable_memory_mib: int | None = None
    max_pods: int | None = None
    enis: int | None = None
    ipv4_per_eni: int | None = None
    gpus: int = 0
    gpu_maker: str = ""
    burstable: bool = False
    spot_hourly_usd: dict[str, float] = Field(default_factory=dict, description="By zone.")

    @property
    def family(self) -> str:
        return self.name.partition(".")[0]

    @property
    def size(self) -> str:
        return self.name.partition(".")[2]

    @property
    def baseline_cpu_m(self) -> int | None:
        """The cpu that a burstable type sustains at its price. Other types have no baseline."""
        name = parse_instance_name(self.name)
        if not (self.burstable or name.is_burstable):
            return None
        return int((self.vcpu or 0) * 10 * name.baseline_percent)


class Catalog(Document):
    schema_version: int = 1
    types: dict[str, InstanceType]
    source: str = Field(description="`bundled`, `aws`, or the name of the user's file.")
    region: str | None = None
    as_of: date | None = None
    warnings: tuple[str, ...] = Field(
        default=(), description="Why the bill may differ, such as a Savings Plan."
    )
