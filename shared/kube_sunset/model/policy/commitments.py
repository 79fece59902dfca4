"""Savings Plans and Reserved Instances, as the config or AWS states them."""

from datetime import date, datetime
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from kube_sunset.model.policy.section import Section

_Name = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]
_Dollars = Annotated[float, Field(ge=0, le=1e7)]


class Commitment(Section):
    kind: Literal["compute", "instance", "reserved"] = Field(
        description="A Compute Savings Plan, an EC2 Instance Savings Plan, or a reservation."
    )
    hourly: _Dollars | None = Field(
        default=None, description="Dollars an hour, as far as this cluster's use goes."
    )
    discount: float | None = Field(
        default=None, ge=0, lt=100, description="Percent off the on-demand price."
    )
    family: _Name | None = Field(default=None, description="Of an `instance` plan, such as `m5`.")
    type: _Name | None = Field(default=None, description="Of a reservation, such as `m5.xlarge`.")
    count: float | None = Field(
        default=None,
        gt=0,
        le=1e6,
        description="Of a reservation. Unset, it follows from `hourly` and `discount`.",
    )
    zone: _Name | None = Field(default=None, description="Of a zonal reservation.")
    ends: date | None = Field(default=None, description="The day on which it ends.")
    name: str = Field(default="", description="What the outputs call it.")
    rates: dict[str, Annotated[float, Field(gt=0, le=1e7)]] = Field(
        default_factory=dict,
        description="A plan's dollars an hour, by instance type. `discount` is for the others.",
    )
    outside_hourly: _Dollars | None = Field(
        default=None,
        description="The part of a plan's `hourly` that use outside the cluster takes.",
    )

    @field_validator("ends", mode="before")
    @classmethod
    def _day_of(cls, stated: object) -> object:
        return stated.date() if isinstance(stated, datetime) else stated

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.discount is not None and 0 < self.discount < 1:
            raise ValueError(f"discount is in percent: write {100 * self.discount:g}")
        if self.kind == "reserved":
            if "." not in (self.type or ""):
                raise ValueError('a reservation needs its type, such as type = "m5.xlarge"')
            if [self.count, self.hourly, self.discount].count(None) > 1:
                raise ValueError("a reservation needs two of count, hourly and discount")
        elif self.hourly is None or (self.discount is None and not self.rates):
            raise ValueError("a Savings Plan needs hourly and discount")
        elif self.kind == "instance" and (not self.family or "." in self.family):
            raise ValueError('an instance plan needs its family, such as family = "m5"')
        for field, kinds in _BELONGS_TO.items():
            if getattr(self, field) and self.kind not in kinds:
                raise ValueError(f'{field} does not go with kind = "{self.kind}"')
        return self

    @property
    def title(self) -> str:
        if self.kind == "reserved":
            count = f"{self.count:g} " if self.count else ""
            terms = f"reservation of {count}{self.type}"
        else:
            kind = f"{self.family} Instance" if self.family else "Compute"
            terms = f"{kind} Savings Plan of ${self.hourly:,.2f} an hour"
        return f"{terms} ({self.name})" if self.name else terms


_BELONGS_TO = {
    "family": ("instance",),
    "type": ("reserved",),
    "count": ("reserved",),
    "zone": ("reserved",),
    "rates": ("compute", "instance"),
    "outside_hourly": ("compute", "instance"),
}
