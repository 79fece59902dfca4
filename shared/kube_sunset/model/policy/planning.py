"""The settings of the search for a plan."""

from typing import Literal

from pydantic import Field

from kube_sunset.model.policy.section import Section


class PlanSettings(Section):
    strategy: Literal["best", "all-at-once", "one-by-one"] = Field(
        default="best", description="How nodes are chosen. `best` is never dearer than the others."
    )
    replace: bool = Field(default=True, description="Whether the plan may add cheaper nodes.")
    demand: Literal["peak", "now"] = Field(
        default="peak",
        description="`peak` keeps room for the peak and for rollouts. `now` is for this moment.",
    )
    peak_margin: float = Field(
        default=3.0,
        ge=0,
        le=1000,
        description="Percent added to the replicas that vary, at the peak.",
    )
    survive: Literal["none", "node", "zone"] = Field(
        default="none", description="Keep enough room to lose any one node, or any one zone."
    )
    effort: float = Field(
        default=1.0, gt=0, le=1000, description="The search's work, as a multiple of the default."
    )
    min_saving: float = Field(
        default=0.5,
        ge=0,
        le=1e9,
        description="Dollars a month that a swap must save for each eviction that it adds.",
    )
    max_evictions: int | None = Field(
        default=None, ge=0, le=10**9, description="The most evictions in the whole plan."
    )
    headroom: float = Field(
        default=0.0, ge=0, lt=100, description="Percent of each pool's cpu and memory kept free."
    )
    allow_partial: bool = Field(
        default=False, description="Plan from a snapshot that seems to lack some of the pods."
    )
    priced_blockers: int = Field(
        default=3, ge=0, le=1000, description="The most blockers to price by planning again."
    )
