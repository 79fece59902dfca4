"""One sentence on what is wrong with a config, with the nearest thing that would be right."""

import json
import re
from collections.abc import Sequence
from difflib import SequenceMatcher, get_close_matches

from pydantic import BaseModel, ValidationError

from kube_sunset.model.policy import Policy
from kube_sunset.model.policy.commitments import Commitment
from kube_sunset.model.policy.tables import GroupSettings

_LONGEST_SHOWN = 80


def describe_fault(error: ValidationError) -> str:
    first, *others = error.errors()
    path = [str(part) for part in first["loc"] if part != "[key]"]
    key, stated = ".".join(map(key_text, path))[: 2 * _LONGEST_SHOWN], first["input"]
    more = f" ({len(others)} more to mend after this.)" if others else ""
    if first["type"] == "extra_forbidden":
        if path[0] == "groups" and isinstance(stated, dict):
            name = key_text(".".join(path[1:]))
            return (
                f"unknown key {key}. Quote a group's name if it has a dot: [groups.{name}].{more}"
            )
        return f"unknown key {key}. The nearest valid key is {_nearest_key(path)}.{more}"
    if path[:1] == ["commitments"] and len(path) < 3:
        if len(path) == 1 or first["type"] == "model_type":
            return f"each commitment is a table headed [[commitments]], in double brackets.{more}"
        cause = first["msg"].removeprefix("Value error, ")
        return f"commitment {int(path[1]) + 1}: {cause}.{more}"
    if first["type"] == "missing":
        return f"{key} is missing.{more}"
    if first["type"] in ("model_type", "dict_type"):
        cause = f"expected a table, headed [{key}]"
    elif first["type"] == "tuple_type":
        cause = "expected a list in square brackets"
    else:
        cause = first["msg"].removeprefix("Value error, ").replace("Input should be", "it must be")
    if first["type"] == "literal_error":
        close = get_close_matches(str(stated).lower(), re.findall(r"'(.*?)'", cause), n=1)
        cause += f"; the nearest is '{close[0]}'" if close else ""
    shown = json.dumps(stated, default=str)[:_LONGEST_SHOWN]
    return f"bad value {shown} for {key}: {cause}.{more}"


def key_text(key: str) -> str:
    """Quote one part of a TOML key, if it needs it."""
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else json.dumps(key, ensure_ascii=False)


def _nearest_key(path: Sequence[str]) -> str:
    """Look in every table, since a right name in the wrong table is as common as a typing slip."""
    *table, name = path
    if table[:1] == ["groups"]:
        nearest = max(GroupSettings.model_fields, key=lambda each: _likeness(name, each))
        return f"groups.{key_text(table[1])}.{nearest}"
    if table[:1] == ["commitments"]:
        return max(Commitment.model_fields, key=lambda each: _likeness(name, each))
    keys: list[tuple[str, ...]] = [(each,) for each in Policy.model_fields]
    for title, section in Policy():
        if isinstance(section, BaseModel):
            keys += [(title, each) for each in type(section).model_fields]

    def closeness(key: tuple[str, ...]) -> float:
        # Cluster Autoscaler's flags, such as scale-down-unneeded-time, have the table in them.
        likeness = max(_likeness(name, key[-1]), _likeness(name, "_".join(key)))
        return likeness + (0.15 if list(key[:-1]) == table else 0)

    return ".".join(max(keys, key=closeness))


def _likeness(typed: str, valid: str) -> float:
    one, other = (text[:_LONGEST_SHOWN].lower().replace("-", "_") for text in (typed, valid))
    return SequenceMatcher(None, one, other).ratio()
