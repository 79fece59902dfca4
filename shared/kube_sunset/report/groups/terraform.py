"""The groups to create, as resources of Terraform's AWS provider."""

import json
import re
import zlib
from collections.abc import Iterable, Mapping
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from kube_sunset.model.configuration import GroupAdvice, PresentGroup
from kube_sunset.report.groups import wording
from kube_sunset.report.groups.comments import (
    about_group,
    comment,
    opening,
    without_code,
)
from kube_sunset.report.groups.migration import first_size, parts, region_option
from kube_sunset.report.runbook.shell import quoted

_ABOUT = (
    "This file has only the groups to create. Each variable is a BLANK: it stands for what a dump "
    "cannot tell, and has no default, so Terraform stops until it is set. Its fields have AWS's "
    "names, and the command above it saves the old group's values where Terraform finds them. "
    "They stay valid once the old group is gone. Notifications, scaling policies, scheduled "
    "actions and warm pools are not copied."
)
_ASG_OF_NODE_GROUP = "nodegroup.resources.autoScalingGroups[0].name"
_EFFECTS = {
    "NoSchedule": "NO_SCHEDULE",
    "NoExecute": "NO_EXECUTE",
    "PreferNoSchedule": "PREFER_NO_SCHEDULE",
}


def render_terraform(advice: GroupAdvice) -> str:
    if not (new := wording.with_status(advice, "new")):
        return without_code(advice, "There is no node group to create")
    owners = {group.like: group.owner for group in new}
    olds = {
        name: wording.present(advice, name).model_copy(update={"owner": owner})
        for name, owner in owners.items()
    }
    return opening(advice, [_ABOUT], ["terraform apply"]) + _template().render(
        advice=advice, new=new, olds=olds
    )


def hcl(value: str | Iterable[str]) -> str:
    """Return a string or a list in which nothing is interpolated."""
    if not isinstance(value, str):
        return f"[{', '.join(map(hcl, value))}]"
    text = value.encode(errors="backslashreplace").decode()
    # A percent or dollar sign before a brace is spelled out too, as `$${` has no escape of its own.
    spelled = re.sub(r'[^ -~]|["\\]|[$%](?=[$%]*\{)', lambda found: f"\\U{ord(found[0]):08X}", text)
    return f'"{spelled}"'


def _identifier(name: str) -> str:
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name):
        return name
    digest = zlib.crc32(name.encode(errors="backslashreplace"))
    return f"group_{re.sub(r'[^A-Za-z0-9-]', '_', name)}_{digest:08x}"


def _pairs(mapping: Mapping[str, str], indent: int) -> str:
    """Return the lines of a map, aligned as `terraform fmt` would."""
    width = max(len(hcl(key)) for key in mapping)
    lines = (f"{' ' * indent}{hcl(key):<{width}} = {hcl(value)}" for key, value in mapping.items())
    return "\n".join(lines)


def _labels_and_taints(old: PresentGroup) -> str:
    labels = (f"{key}={value}" for key, value in old.labels.items())
    taints = (f"{each.key}={each.value}:{each.effect}" for each in old.taints)
    return f"The old nodes have {', '.join((*labels, *taints))}."


def _saving_command(advice: GroupAdvice, old: PresentGroup, part: str) -> str:
    """Return the comment with the command that fills the variable for this part of a group."""
    region = region_option(advice)
    cluster = quoted(advice.cluster.name) if advice.cluster.name else '"${CLUSTER_NAME:?}"'
    eks = f"eks describe-nodegroup{region} --cluster-name={cluster}"
    eks += f" --nodegroup-name={quoted(old.name)}"
    if old.owner == "managed-group":
        name = f'"$(aws {eks} --query={quoted(_ASG_OF_NODE_GROUP)} --output=text)"'
    else:
        name = '"${ASG_NAME:?}"' if old.owner == "unknown" else quoted(old.name)
    command, query = {
        "node_group": (eks, "nodegroup"),
        "auto_scaling_group": (
            f"autoscaling describe-auto-scaling-groups{region} --auto-scaling-group-names={name}",
            "AutoScalingGroups[0]",
        ),
        "lifecycle_hooks": (
            f"autoscaling describe-lifecycle-hooks{region} --auto-scaling-group-name={name}",
            "LifecycleHooks",
        ),
    }[part]
    variable = f"{_identifier(old.name)}_{part}"
    query = quoted(f"{{{json.dumps(variable)}: {query}}}")
    return f"# aws {command} --query={query} --output=json > {variable}.auto.tfvars.json"


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("kube_sunset.report.groups", "hcl"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(hcl=hcl, id=_identifier, pairs=_pairs, comment=comment)
    environment.globals.update(
        about_group=about_group,
        effects=_EFFECTS,
        first_size=first_size,
        labels_and_taints=_labels_and_taints,
        parts=parts,
        saving_command=_saving_command,
    )
    return environment.get_template("groups.tf.j2")
