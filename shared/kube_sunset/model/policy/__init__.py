"""Every setting, in the shape of the config file."""

from typing import Any, Literal

from pydantic import Field, model_validator

from kube_sunset.model.policy.commitments import Commitment
from kube_sunset.model.policy.history import HistorySettings
from kube_sunset.model.policy.presets import PRESETS, overlay
from kube_sunset.model.policy.rightsizing import RightsizingSettings
from kube_sunset.model.policy.section import Section
from kube_sunset.model.policy.tables import (
    BacktestSettings,
    DrainSettings,
    EvictionSettings,
    ExpanderSettings,
    GroupSettings,
    PlanSettings,
    PriceSettings,
    ReplacementSettings,
    ScaleDownSettings,
)


class Policy(Section):
    version: Literal[1] = Field(default=1, description="The version of the config file's format.")
    preset: Literal["default", "cluster-autoscaler"] = Field(
        default="default", description="The defaults that the other settings start from."
    )
    plan: PlanSettings = PlanSettings()
    history: HistorySettings = HistorySettings()
    replacements: ReplacementSettings = ReplacementSettings()
    scale_down: ScaleDownSettings = ScaleDownSettings()
    drain: DrainSettings = DrainSettings()
    eviction: EvictionSettings = EvictionSettings()
    rightsizing: RightsizingSettings = RightsizingSettings()
    expander: ExpanderSettings = ExpanderSettings()
    prices: PriceSettings = PriceSettings()
    commitments: tuple[Commitment, ...] = Field(
        default=(), description="Savings Plans and reservations. With any, AWS's are not used."
    )
    backtest: BacktestSettings = BacktestSettings()
    groups: dict[str, GroupSettings] = Field(
        default_factory=dict, description="The settings of single node groups, by name."
    )

    @model_validator(mode="before")
    @classmethod
    def _start_from_preset(cls, stated: Any) -> Any:
        if not isinstance(stated, dict):
            return stated
        return overlay(PRESETS.get(str(stated.get("preset")), {}), stated)
