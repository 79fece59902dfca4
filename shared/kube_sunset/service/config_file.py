"""The TOML config file: reading it into a Policy, and writing a Policy as one."""

import json
import re
import textwrap
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from kube_sunset.model.errors import BadInputError
from kube_sunset.model.policy import Policy
from kube_sunset.model.policy.commitments import Commitment
from kube_sunset.model.policy.presets import overlay
from kube_sunset.model.policy.tables import GroupSettings
from kube_sunset.service.config_faults import describe_fault, key_text

LARGEST_CONFIG = 2**20
_LONGEST_LINE = 4096


def read_policy(path: Path | None, overrides: Mapping[str, Any] | None = None) -> Policy:
    """Layer the preset, the file and the nested `overrides` of the flags, in that order."""
    if path is None:
        return _validate(overrides or {}, "the flags")
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_CONFIG + 1)
    except OSError as error:
        raise BadInputError(f"{path}: cannot read the config file: {error.strerror}.") from error
    return parse_policy(data, str(path), overrides)


def parse_policy(
    content: str | bytes, source: str, overrides: Mapping[str, Any] | None = None
) -> Policy:
    """Read TOML. `source` names it in an error."""
    if len(content) > LARGEST_CONFIG:
        raise BadInputError(f"{source}: a config file may be at most {LARGEST_CONFIG >> 20} MiB.")
    if isinstance(content, bytes):
        content = content.decode(json.detect_encoding(content), errors="replace")
    stated = _tables(content, source)
    version, known = stated.get("version"), Policy().version
    if isinstance(version, int) and version > known:
        raise BadInputError(
            f"{source}: the config has version {version}, and this kube-sunset reads "
            f"version {known}. Upgrade kube-sunset."
        )
    policy = _validate(stated, source)
    return _validate(overlay(stated, overrides), "the flags") if overrides else policy


def policy_toml(policy: Policy) -> str:
    """Return every setting with its description. The text reads back to an equal Policy."""
    values = policy.model_dump(mode="json")
    groups, commitments = values.pop("groups"), values.pop("commitments")
    tables = {name: value for name, value in policy if isinstance(value, BaseModel)}
    lines = list(_settings(Policy, {k: v for k, v in values.items() if k not in tables}))
    for name, section in tables.items():
        lines += "", f"[{name}]", *_settings(type(section), values[name])
    for commitment in commitments:
        lines += "", "[[commitments]]", *_settings(Commitment, commitment)
    for name in sorted(groups):
        lines += "", f"[groups.{key_text(name)}]", *_settings(GroupSettings, groups[name])
    if not groups:
        lines += "", "# [groups.NAME]", *_settings(GroupSettings, GroupSettings().model_dump())
    return "\n".join(lines) + "\n"


def _tables(text: str, source: str) -> dict[str, Any]:
    lines = text.split("\n")
    # tomllib takes quadratic time and memory over the parts of one dotted key.
    if max(map(len, lines)) > _LONGEST_LINE:
        raise BadInputError(f"{source}: a line may have at most {_LONGEST_LINE:,} characters.")
    try:
        return tomllib.loads(text)
    except RecursionError as error:
        raise BadInputError(f"{source}: not a config file: it is nested too deeply.") from error
    except ValueError as error:
        at = re.search(r"at line (\d+)", str(error))
        line = lines[int(at[1]) - 1 if at else -1].strip()
        unquoted = re.fullmatch(r"[\w.]+\s*=\s*[\w -]*[A-Za-z][\w -]*(#.*)?", line)
        hint = ' Put text and durations in quotes, as in "10m".' if unquoted else ""
        line = re.sub("://.*", "://...", line)  # a URL may hold a password
        shown = f": {line[:80]!r}" if line else ""
        raise BadInputError(f"{source}: not valid TOML: {error}{shown}.{hint}") from error


def _validate(stated: Mapping[str, Any], source: str) -> Policy:
    try:
        return Policy.model_validate(dict(stated))
    except ValidationError as error:
        raise BadInputError(f"{source}: {describe_fault(error)}") from error


def _settings(section: type[BaseModel], values: Mapping[str, Any]) -> Iterator[str]:
    for name, value in values.items():
        description = section.model_fields[name].description or ""
        yield from textwrap.wrap(description, 100, initial_indent="# ", subsequent_indent="# ")
        yield f"# {name} is not set" if value is None else f"{name} = {_value_text(value)}"


def _value_text(value: Any) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(f"{key_text(k)} = {_value_text(v)}" for k, v in sorted(value.items()))
        return f"{{ {pairs} }}" if pairs else "{}"
    # JSON's booleans, numbers, strings and arrays of them are TOML too.
    return json.dumps(value, ensure_ascii=False)
