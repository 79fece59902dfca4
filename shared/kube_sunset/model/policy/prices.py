"""The settings that adjust list prices."""

from typing import Annotated

from pydantic import Field

from kube_sunset.model.policy.section import Section


class PriceSettings(Section):
    discounts: dict[str, Annotated[float, Field(ge=0, lt=100)]] = Field(
        default_factory=dict,
        description="Percent off the on-demand price, by family, type or pattern, such as `m5`, "
        "`m5.large`, `c7*` or `*`. The most exact key applies.",
    )
