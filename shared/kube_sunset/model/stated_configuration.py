"""A configuration as a user writes it. A slip is refused, since a backtest would pass over it."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

from pydantic import field_validator, model_validator

from kube_sunset.model.autoscaler_flags import FLAGS, checked_value
from kube_sunset.model.configuration import AdvisedGroup, Configuration, GroupAdvice, GroupSpec

MOST_GROUPS = 1000


def _check_names(stated: Any, known: Collection[str], noun: str) -> Any:
    for name in stated if isinstance(stated, dict) else ():
        if name not in known:
            [nearest] = get_close_matches(name[:80], known, n=1, cutoff=0)
            raise ValueError(f"{name[:80]!r} is no {noun}. The nearest is {nearest}")
    return stated


class StatedGroup(GroupSpec):
    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, stated: Any) -> Any:
        return _check_names(stated, AdvisedGroup.model_fields, "key of a group")


class StatedConfiguration(Configuration):
    groups: tuple[StatedGroup, ...]

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, stated: Any) -> Any:
        return _check_names(stated, GroupAdvice.model_fields, "key of a configuration")

    @field_validator("groups", mode="before")
    @classmethod
    def _are_not_too_many(cls, stated: Any) -> Any:
        if isinstance(stated, list) and not 0 < len(stated) <= MOST_GROUPS:
            raise ValueError(f"it must have from 1 to {MOST_GROUPS:,} groups")
        return stated

    @field_validator("cluster_autoscaler_flags", mode="before")
    @classmethod
    def _as_on_a_command_line(cls, stated: Any) -> Any:
        if not isinstance(stated, dict):
            return stated
        flags = {name.strip().lstrip("-").replace("_", "-"): text for name, text in stated.items()}
        for name, text in _check_names(flags, FLAGS, "flag that the backtest models").items():
            try:
                flags[name] = checked_value(name, str(text))
            except ValueError as error:
                raise ValueError(f"{name} is {str(text)[:80]!r}: {error}") from None
        return flags
