"""`python -m tests.docs.reference` makes docs/reference/settings.md and the message schema."""

import json

from pydantic import BaseModel

from kube_sunset.model.messages import message_schema
from kube_sunset.model.policy import Policy
from kube_sunset.model.policy.commitments import Commitment
from kube_sunset.model.policy.presets import PRESETS
from kube_sunset.model.policy.tables import GroupSettings
from kube_sunset.model.reasons import Code
from tests.support.data import ROOT

PAGE = ROOT / "docs/reference/settings.md"
_OPENING = """\
# Settings and reason codes

This page is generated from the code by `.venv/bin/python -m tests.docs.reference`.

## Settings

`--config FILE` takes these in TOML. Flags override the file, and the file overrides the preset.
`kube-sunset config` prints the result. Write a duration in quotes and with its unit: `"1h30m"`.

```toml
[plan]
survive = "node"

[groups.general]
min_size = 3
```
"""
_CODES = """\
## Reason codes

Each node that stays has all of its reasons in `nodes[].reasons`. A code is never renamed or reused.
"""
_BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}


def reference():
    tables = {name: type(value) for name, value in Policy() if isinstance(value, BaseModel)}
    parts = [_OPENING, _settings("Top level", Policy, without={*tables, "groups", "commitments"})]
    parts += [_settings(f"`[{name}]`", section) for name, section in tables.items()]
    parts.append(_settings("`[groups.NAME]`", GroupSettings))
    parts.append(_settings("`[[commitments]]`", Commitment))
    changes = [
        (f"`{preset}`", f"`{table}.{key}`", f"`{json.dumps(value)}`")
        for preset, changed in PRESETS.items()
        for table, values in changed.items()
        for key, value in values.items()
    ]
    parts += ["## Presets\n", _table(("Preset", "Setting", "Value"), changes)]
    codes = [(f"`{code}`", code.verdict, code.meaning) for code in Code]
    parts += [_CODES, _table(("Code", "Verdict", "Meaning"), codes)]
    return "\n".join(parts)


def _settings(title, section, without=()):
    schemas = section.model_json_schema()["properties"]
    rows = [
        (
            f"`{name}`",
            "not set" if value is None else f"`{json.dumps(value)}`",
            _allowed(schemas[name]),
            section.model_fields[name].description,
        )
        for name, value in (
            dict.fromkeys(schemas) | section.model_construct().model_dump(mode="json")
        ).items()
        if name not in without
    ]
    return f"### {title}\n\n" + _table(("Setting", "Default", "Values", "Meaning"), rows)


def _allowed(schema):
    schema = schema.get("anyOf", [schema])[0]
    if choices := schema.get("enum"):
        return ", ".join(f"`{choice}`" for choice in choices)
    if "examples" in schema:
        return "duration"
    kind = {"array": "list", "object": "table"}.get(schema["type"], schema["type"])
    bounds = [f"{sign} {schema[key]:g}" for key, sign in _BOUNDS.items() if key in schema]
    return ", ".join([kind, *bounds])


def _table(columns, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in (columns, ["---"] * len(columns), *rows))


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
    schema = json.dumps(message_schema(), indent=2) + "\n"
    (ROOT / "docs/schemas/message-v1.json").write_text(schema, encoding="utf-8")
